//! 2d and 2dsphere indexes: their options, and a document's keys.
//!
//! A key has the id of a cell, as binary data, in the place of each geospatial field. A point is filed under the
//! smallest cell, and a line or a polygon under a few cells of one size that cover the box around it. A document has a
//! key for every combination of its cells and its other fields' values.
//!
//! Invariants: every part of every location that a filter can see at a field is in one of that field's cells. Unless
//! the field is marked multikey, all of its cells are of the smallest size. Keys are the same on every platform.

use std::ops::RangeInclusive;

use skink_value::{Doc, DocBuf, DocWriter, Error, FieldPath, Kind, Number, Result, Value, bail, ensure, error};
use smallvec::SmallVec;

use super::geojson::{Reader, brief};
use super::grid::{CellId, Grid};
use super::position::{Position, as_f64, as_list, reproducible};
use super::shape::Shape;
use super::{Cell, GeoTest, Location};
use crate::filter;
use crate::index::{IndexKeys, IndexKind, IndexSpec, KeyField, Multikey, pattern, tuples};

const READER: Reader = Reader { trigonometry: reproducible, is_query: false };

const CELLS_PER_SHAPE: usize = 12;
/// How many cells a shape may take so as not to have any larger than `coarsestIndexedLevel` asks.
const CELLS_PER_LARGE_SHAPE: usize = 256;
const MAX_KEYS_PER_DOCUMENT: usize = 1 << 22;

/// What a 2d or 2dsphere index knows beside its fields.
#[derive(Debug)]
pub(crate) struct GeoIndex {
    pub grid: Grid,
    /// The positions of the geospatial fields in the key. There is at least one.
    pub fields: Vec<usize>,
    /// Of the cells for lines and polygons.
    levels: RangeInclusive<u8>,
    /// Version 1 of 2dsphere has keys for documents with no location, and takes no multi-part GeoJSON.
    is_first_version: bool,
}

impl GeoIndex {
    /// Reads a specification whose key pattern names `2d` or `2dsphere`, and lists the options particular to it.
    pub fn parse(spec: &Doc, key_pattern: &Doc, listed: &mut DocWriter<'_>) -> Result<(Self, Vec<KeyField>)> {
        let (mut fields, mut plain) = (Vec::new(), DocBuf::new());
        for (position, field) in key_pattern.iter().enumerate() {
            let is_geospatial = field.kind() == Kind::String;
            fields.extend(is_geospatial.then_some(position));
            plain.push(field.name(), if is_geospatial { Value::Int32(1) } else { field.value() });
        }
        let key_fields = plain.iter().map(pattern::field).collect::<Result<_>>()?;
        let is_flat = key_pattern.iter().any(|field| field.value().as_str() == Some("2d"));
        let options = Options { spec, listed };
        let index = if is_flat { options.flat(fields) } else { options.sphere(fields) };
        Ok((index?, key_fields))
    }

    pub fn of(spec: &IndexSpec) -> Option<&Self> {
        if let IndexKind::Geo(geo) = spec.kind() { Some(geo) } else { None }
    }

    pub fn is_flat(&self) -> bool {
        self.grid.is_flat()
    }

    /// The ids under which a location that passes the test may be filed, unless the index cannot tell.
    pub fn ids_for(&self, test: &GeoTest, has_large_cells: bool) -> Option<Vec<RangeInclusive<CellId>>> {
        let cells = test.cells(&self.grid)?;
        let mut larger = Vec::new();
        if has_large_cells {
            larger.extend(cells.iter().flat_map(|cell| cell.ancestors().take(usize::from(*self.levels.end()) + 1)));
            larger.push(Cell::ROOT);
            larger.sort_unstable();
            larger.dedup();
        }
        let larger = larger.into_iter().map(|cell| self.grid.id(cell)).map(|id| id..=id);
        Some(cells.iter().map(|&cell| self.grid.ids_within(cell)).chain(larger).collect())
    }

    /// A cell as a part of a key.
    pub fn key_part(id: &CellId) -> Value<'_> {
        Value::Binary { subtype: 0, bytes: id }
    }

    pub fn keys(&self, spec: &IndexSpec, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
        let cells = self.fields.iter().map(|&field| self.cells(document, &spec.fields()[field].path));
        let cells = cells.collect::<Result<SmallVec<[_; 1]>>>()?;
        if cells.iter().all(|cells| cells.is_empty()) && !self.is_first_version {
            return Ok(());
        }
        let ids: Vec<Vec<_>> =
            cells.iter().map(|cells| cells.iter().map(|&cell| self.grid.id(cell)).collect()).collect();
        let mut choices: Vec<Vec<Value<'_>>> = Vec::new();
        for (position, field) in spec.fields().iter().enumerate() {
            let (mut values, parts) = (Vec::new(), field.path.parts().len());
            if let Some(nth) = self.fields.iter().position(|&geo| geo == position) {
                if cells[nth].len() > 1 || cells[nth].iter().any(|&cell| !self.grid.is_smallest(cell)) {
                    keys.multikey_mut().mark(position, parts - 1);
                }
                values.extend(ids[nth].iter().map(Self::key_part).chain(ids[nth].is_empty().then_some(Value::Null)));
            } else {
                let mut arrays = Multikey::default();
                tuples::for_each(std::slice::from_ref(field), document, &mut arrays, &mut |tuple| {
                    values.push(tuple[0].value.unwrap_or(Value::Null));
                    Ok(())
                })?;
                (0..parts).filter(|&part| arrays.at(0, part)).for_each(|part| keys.multikey_mut().mark(position, part));
            }
            choices.push(values);
        }
        let count = choices.iter().fold(1_usize, |count, values| count.saturating_mul(values.len()));
        ensure!(
            count <= MAX_KEYS_PER_DOCUMENT,
            ExceededMemoryLimit,
            "a document can have at most {MAX_KEYS_PER_DOCUMENT} keys in a geospatial index"
        );
        (0..count).try_for_each(|mut combination| {
            let values = choices.iter().map(|values| {
                let value = values[combination % values.len()];
                combination /= values.len();
                value
            });
            keys.push(spec, values)
        })
    }

    fn cells(&self, document: &Doc, path: &FieldPath) -> Result<Vec<Cell>> {
        let (values, mut cells) = (values_at(document, path), Vec::new());
        if values.iter().all(|value| value.is_nullish() || as_list(*value).is_some_and(Doc::is_empty)) {
            return Ok(cells);
        }
        for value in values {
            let mut found_itself = false;
            locations_in(value, READER, |location, at| {
                found_itself |=
                    at.is_identical(value) && !matches!(location, Location::Point(point) if !point.is_on_earth());
                self.add_cells(&location, &mut cells);
            });
            let checked = if self.is_flat() { self.check_flat(value) } else { self.check_sphere(value, found_itself) };
            checked.map_err(|error| error.context(format_args!("Can't extract geo keys from '{path}'")))?;
        }
        cells.sort_unstable();
        cells.dedup();
        Ok(cells)
    }

    fn add_cells(&self, location: &Location, cells: &mut Vec<Cell>) {
        match location {
            Location::Point(point) if self.is_flat() && self.grid.holds(*point) => {
                cells.push(self.grid.cell_at(point.on_plane()));
            }
            _ if self.is_flat() => cells.push(Cell::ROOT),
            _ => {
                location.passes(true, reproducible, |shape| {
                    match shape {
                        Shape::Point(point) => cells.push(self.grid.cell_at(*point)),
                        _ => cells.extend(self.cover(shape)),
                    }
                    true
                });
            }
        }
    }

    fn cover(&self, shape: &Shape) -> Vec<Cell> {
        let most = |level| match level {
            _ if level <= *self.levels.start() => CELLS_PER_LARGE_SHAPE,
            _ if level <= *self.levels.end() => CELLS_PER_SHAPE,
            _ => 0,
        };
        let extent = shape.extent();
        self.grid.cover(most, |cell| self.grid.extent(cell).overlaps(&extent))
    }

    fn check_sphere(&self, value: Value<'_>, is_valid: bool) -> Result<()> {
        let unindexable = |cause: Error| error!(16755, "{}", cause.message());
        if !is_valid && let Location::Point(point) = READER.location(value).map_err(unindexable)? {
            point.check_on_earth().map_err(unindexable)?;
        }
        let kind = value.as_doc().filter(|_| self.is_first_version).and_then(|object| object.get("type")?.as_str());
        let has_parts = kind.is_some_and(|kind| kind.starts_with("Multi") || kind == "GeometryCollection");
        ensure!(!has_parts, 16755, "GeoJSON with several parts needs 2dsphereIndexVersion 2 or 3");
        Ok(())
    }

    /// A value is a point, a list of points, or no list at all.
    fn check_flat(&self, value: Value<'_>) -> Result<()> {
        let check = |point: Value<'_>| {
            let Some(parts) = as_list(point) else { bail!(16804, "{} is not a pair of coordinates", brief(point)) };
            let mut numbers = parts.as_array().iter().map(as_f64);
            match (numbers.next(), numbers.next()) {
                (None, _) => Ok(()),
                (_, None) => bail!(13068, "{} has only one coordinate", brief(point)),
                (Some(Some(x)), Some(Some(y))) if self.grid.holds(Position { x, y }) => Ok(()),
                (Some(Some(x)), Some(Some(y))) => bail!(13027, "[{x}, {y}] is outside the index's min and max"),
                _ => bail!(13026, "the coordinates of {} are not numbers", brief(point)),
            }
        };
        let members = as_list(value).unwrap_or_default().as_array();
        if members.get(0).and_then(as_f64).is_some() { check(value) } else { members.iter().try_for_each(check) }
    }
}

/// An array at the end of the path stays whole.
pub(super) fn values_at<'a>(document: &'a Doc, path: &FieldPath) -> SmallVec<[Value<'a>; 2]> {
    let mut values = SmallVec::new();
    filter::for_each_value(document, path, |value| values.push(value));
    values
}

/// Gives `visit` the value if it is a location, and those of its members that are, each with its value.
pub(super) fn locations_in<'a>(value: Value<'a>, reader: Reader, mut visit: impl FnMut(Location, Value<'a>)) {
    let mut offer = |value| reader.recognise(value).map(|location| visit(location, value)).is_some();
    if !offer(value) || value.as_array().is_some() {
        as_list(value).unwrap_or_default().as_array().iter().for_each(|member| _ = offer(member));
    }
}

struct Options<'a, 'w> {
    spec: &'a Doc,
    listed: &'a mut DocWriter<'w>,
}

impl Options<'_, '_> {
    fn number(&self, name: &str) -> Result<Option<Number>> {
        let read = |given: Value<'_>| {
            given.as_number().ok_or_else(|| error!(TypeMismatch, "an index's '{name}' must be a number, not {given}"))
        };
        self.spec.get(name).map(read).transpose()
    }

    /// Lists the option if it is given.
    fn int(&mut self, name: &str, default: i32) -> Result<i32> {
        let given = self.number(name)?.map(|number| number.to_f64() as i32);
        Ok(given.inspect(|&given| _ = self.listed.push(name, given)).unwrap_or(default))
    }

    /// Lists the option if it is given.
    fn double(&mut self, name: &str, default: f64) -> Result<f64> {
        let given = self.number(name)?.map(Number::to_f64);
        Ok(given.inspect(|&given| _ = self.listed.push(name, given)).unwrap_or(default))
    }

    fn flat(mut self, fields: Vec<usize>) -> Result<GeoIndex> {
        ensure!(fields[0] == 0, 16801, "the 2d field must come first in its index");
        ensure!(fields.len() == 1, 16800, "an index can have only one 2d field");
        let locale = self.spec.get("collation").and_then(|collation| collation.as_doc()?.get("locale")?.as_str());
        ensure!(
            locale.is_none_or(|locale| locale == "simple"),
            CannotCreateIndex,
            "a 2d index cannot have a collation"
        );
        let (bits, min, max) = (self.int("bits", 26)?, self.double("min", -180.0)?, self.double("max", 180.0)?);
        ensure!((1..=32).contains(&bits), InvalidOptions, "a 2d index takes 1 to 32 bits, not {bits}");
        ensure!(min < max && (max - min).is_finite(), InvalidOptions, "a 2d index needs a finite min below its max");
        Ok(GeoIndex { grid: Grid::flat(min, max, bits as u8), fields, levels: 0..=0, is_first_version: false })
    }

    fn sphere(mut self, fields: Vec<usize>) -> Result<GeoIndex> {
        let version = match self.number("2dsphereIndexVersion")?.map_or(Some(3), Number::to_exact_i64) {
            Some(version @ 1..=3) => version as i32,
            Some(version) => bail!(CannotCreateIndex, "2dsphereIndexVersion {version} does not exist: use 1, 2 or 3"),
            None => bail!(BadValue, "2dsphereIndexVersion must be a whole number"),
        };
        self.listed.push("2dsphereIndexVersion", version);
        let (coarsest, finest) = (self.int("coarsestIndexedLevel", 2)?, self.int("finestIndexedLevel", 16)?);
        ensure!(coarsest >= 0, 16747, "coarsestIndexedLevel must be 0 or more");
        ensure!(finest <= 30, 16748, "finestIndexedLevel must be 30 or less");
        ensure!(coarsest <= finest, 16749, "coarsestIndexedLevel cannot be above finestIndexedLevel");
        Ok(GeoIndex {
            grid: Grid::SPHERE,
            fields,
            levels: coarsest as u8..=finest as u8,
            is_first_version: version == 1,
        })
    }
}
