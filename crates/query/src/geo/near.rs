//! `$near` and its kin, which order documents by distance and so are answered by a plan and not by a test.

use skink_value::{Doc, DocBuf, FieldPath, Result, Value, bail, ensure};

use super::geojson::{self, Reader};
use super::index::{locations_in, values_at};
use super::position::{Position, as_f64, as_list, native};
use super::vector::Vector;
use super::{Cell, GeoIndex, Location};

/// In meters: the figure that MongoDB uses.
const EARTH_RADIUS: f64 = 6_378_100.0;

#[derive(Clone, Debug)]
pub(crate) struct Near {
    center: Position,
    /// The same point, for distances on the sphere.
    direction: Vector,
    unit: Unit,
    pub min_distance: f64,
    pub max_distance: f64,
    /// The operator and its options.
    pub spec: DocBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    /// That of the coordinates, on a plane.
    Flat,
    Radians,
    Meters,
}

impl Near {
    pub const OPERATORS: [&str; 3] = ["$near", "$nearSphere", "$geoNear"];

    pub fn is_spelled_by(spec: &Doc) -> bool {
        spec.first().is_some_and(|first| Self::OPERATORS.contains(&first.keyword()))
    }

    /// `spec` starts with the operator. The limits stand beside it, or else within it beside a `$geometry`.
    pub fn parse(spec: &Doc) -> Result<Self> {
        let mut near = Self {
            center: Position { x: 0.0, y: 0.0 },
            direction: Vector([0.0; 3]),
            unit: Unit::Flat,
            min_distance: 0.0,
            max_distance: f64::INFINITY,
            spec: spec.to_owned(),
        };
        match spec.first().and_then(|operator| operator.value().as_doc()) {
            Some(inner) if inner.contains("$geometry") => {
                ensure!(spec.iter().count() == 1, BadValue, "with a $geometry, $near's options go inside it");
                near.read_inner(inner)?;
            }
            _ => near.read_outer(spec)?,
        }
        if near.unit != Unit::Flat {
            near.direction = near.center.check_on_earth()?.on_sphere(native);
        }
        Ok(near)
    }

    fn read_inner(&mut self, spec: &Doc) -> Result<()> {
        for field in spec {
            match (field.keyword(), field.value(), as_f64(field.value())) {
                ("$geometry", Value::Document(point), _) => {
                    (self.center, self.unit) = (geojson::point(point)?, Unit::Meters)
                }
                ("$minDistance", _, Some(distance @ 0.0..)) => self.min_distance = distance,
                ("$maxDistance", _, Some(distance @ 0.0..)) => self.max_distance = distance,
                (name, value, _) => bail!(
                    BadValue,
                    "$near takes a GeoJSON point and distances of 0 or more, not {name}: {}",
                    geojson::brief(value)
                ),
            }
        }
        Ok(())
    }

    fn read_outer(&mut self, spec: &Doc) -> Result<()> {
        for field in spec {
            match (field.keyword(), as_f64(field.value())) {
                (name, _) if Self::OPERATORS.contains(&name) => self.read_center(name, field.value())?,
                ("$minDistance", Some(distance @ 0.0..)) => self.min_distance = distance,
                ("$minDistance", Some(_)) => bail!(16894, "$minDistance must be 0 or more"),
                ("$minDistance", None) => bail!(16893, "$minDistance must be a number"),
                ("$maxDistance", Some(distance @ 0.0..)) => self.max_distance = distance,
                ("$maxDistance", Some(_)) => bail!(16896, "$maxDistance must be 0 or more"),
                ("$maxDistance", None) => bail!(16895, "$maxDistance must be a number"),
                // Old drivers send it, and each document is returned once in any case.
                ("$uniqueDocs", _) => {}
                (name, _) => bail!(34413, "{name} cannot share a document with $near: use $and"),
            }
        }
        Ok(())
    }

    fn read_center(&mut self, operator: &str, operand: Value<'_>) -> Result<()> {
        let list = as_list(operand).unwrap_or_default();
        let Some(center) = Position::leading(list) else {
            let Value::Document(point) = operand else { bail!(BadValue, "{operator} takes a point, not {operand}") };
            (self.center, self.unit) = (geojson::point(point)?, Unit::Meters);
            return Ok(());
        };
        (self.center, self.unit) = (center, if operator == "$nearSphere" { Unit::Radians } else { Unit::Flat });
        match (list.as_array().get(2).map(as_f64), list.as_array().get(3)) {
            (None, _) => {}
            (Some(Some(distance @ 0.0..)), None) => self.max_distance = distance,
            (Some(Some(_)), None) => bail!(18522, "the distance that follows {operator}'s point must be 0 or more"),
            _ => bail!(BadValue, "{operator} takes two coordinates and perhaps a distance, not {operand}"),
        }
        Ok(())
    }

    /// Whether the index is of a kind that MongoDB would search.
    pub fn suits(&self, index: &GeoIndex) -> bool {
        self.unit == Unit::Radians || (self.unit == Unit::Flat) == index.is_flat()
    }

    pub fn check_center(&self, index: &GeoIndex) -> Result<()> {
        let is_in_range = !index.is_flat() || index.grid.holds(self.center);
        ensure!(is_in_range, 16433, "the point of $near is outside the range of the 2d index");
        Ok(())
    }

    /// The distance to the nearest location at `path`, and that location.
    pub fn nearest<'a>(&self, document: &'a Doc, path: &FieldPath) -> Option<(f64, Value<'a>)> {
        let mut nearest = None;
        for value in values_at(document, path) {
            locations_in(value, Reader { trigonometry: native, is_query: false }, |location, value| {
                let mut offer = |distance: f64| {
                    if nearest.is_none_or(|(least, _)| distance < least) {
                        nearest = Some((distance, value));
                    }
                    true
                };
                match (&location, self.unit) {
                    (Location::Point(point), Unit::Flat) => offer(self.center.distance_on_plane(*point)),
                    (_, Unit::Flat) => false,
                    _ => location.passes(true, native, |shape| offer(self.in_unit(shape.distance_to(self.direction)))),
                };
            });
        }
        nearest
    }

    /// Less than the distance to anything in the cell, and more.
    pub fn distances_to(&self, cell: Cell, index: &GeoIndex) -> (f64, f64) {
        let (least, most) = if cell == Cell::ROOT {
            return (f64::NEG_INFINITY, f64::INFINITY);
        } else if self.unit == Unit::Flat {
            index.grid.extent(cell).reach(self.center.on_plane())
        } else {
            let (least, most) = index.grid.angles_from(self.direction, cell);
            (self.in_unit(least), self.in_unit(most))
        };
        (least.next_down(), most)
    }

    /// MongoDB's radians have been through meters, which can change the last digit.
    fn in_unit(&self, radians: f64) -> f64 {
        let meters = radians * EARTH_RADIUS;
        if self.unit == Unit::Meters { meters } else { meters / EARTH_RADIUS }
    }
}
