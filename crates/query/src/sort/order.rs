//! A sort specification, and the key that it gives each row.
//!
//! A row sorts by the first key that it would have in an index on the same fields, so an index can stand in for a sort.

use skink_value::key::{self, Direction, KeyReader};
use skink_value::{
    Code, Collation, Doc, DocBuf, Error, Field, FieldPath, MAX_MESSAGE_DEPTH, Number, Result, Value, array_index, bail,
    doc, ensure, error,
};

use super::operator::Sort;
use crate::expression::Measure;
use crate::filter::Comparison;
use crate::index::tuples::{self, Slot};
use crate::index::{KeyField, MAX_KEY_FIELDS, Multikey};
use crate::{Band, Plan, Row, Scope};

#[derive(Clone, Debug)]
pub struct SortOrder {
    fields: Vec<KeyField>,
    collation: Collation,
    /// Whether no field is a `$meta`, and no path could name a position in an array.
    is_plain: bool,
}

impl SortOrder {
    /// `spec` has at least one field.
    pub fn parse(spec: &Doc, scope: &Scope) -> Result<Self> {
        ensure!(spec.iter().nth(MAX_KEY_FIELDS).is_none(), 13103, "a sort can have at most {MAX_KEY_FIELDS} fields");
        let fields: Vec<KeyField> = spec.iter().map(key_field).collect::<Result<_>>()?;
        let is_plain = |KeyField { path, .. }: &KeyField| {
            Measure::at_path(path.dotted()).is_none() && path.parts().iter().all(|part| array_index(part).is_none())
        };
        Ok(Self { is_plain: fields.iter().all(is_plain), fields, collation: scope.collation().clone() })
    }

    /// A `$meta` has its reserved path.
    pub fn fields(&self) -> &[KeyField] {
        &self.fields
    }

    pub fn to_doc(&self) -> DocBuf {
        DocBuf::build(|spec| {
            for field in &self.fields {
                match Measure::at_path(field.path.dotted()) {
                    Some(measure) => spec.push(measure.name(), doc! { "$meta": measure.name() }),
                    None => {
                        spec.push(field.path.dotted(), if field.direction == Direction::Ascending { 1 } else { -1 })
                    }
                };
            }
        })
    }

    /// Appends bytes that order as the row does.
    pub fn key(&self, row: Row<'_>, key: &mut Vec<u8>) -> Result<()> {
        let start = key.len();
        let mut keep_least = |tuple: &[Slot<'_>]| {
            let least_end = key.len();
            for (slot, field) in tuple.iter().zip(&self.fields) {
                let value =
                    Measure::at_path(field.path.dotted()).map_or(slot.value, |measure| measure.of(row.metadata));
                key::encode(value.unwrap_or(Value::Null), field.direction, &self.collation, key);
            }
            if least_end > start {
                let loser =
                    if key[least_end..] < key[start..least_end] { start..least_end } else { least_end..key.len() };
                key.drain(loser);
            }
            Ok(())
        };
        tuples::for_each(&self.fields, row.document, &mut Multikey::default(), &mut keep_least).map_err(|error| {
            if error.code() == Code::CannotIndexParallelArrays {
                error!(BadValue, "cannot sort by {}: two of its fields are arrays in one document", self.to_doc())
            } else {
                error
            }
        })
    }

    /// Whether the row's key is below `cutoff`, if there is one. If so, it has replaced the contents of `key`.
    #[inline]
    pub(super) fn key_below(&self, row: Row<'_>, cutoff: Option<&[u8]>, key: &mut Vec<u8>) -> Result<bool> {
        key.clear();
        for (done, field) in (1..).zip(&self.fields) {
            let Some(value) = self.is_plain.then(|| only_value(row, &field.path)).flatten() else {
                key.clear();
                self.key(row, key)?;
                break;
            };
            key::encode(value, field.direction, &self.collation, key);
            // Two fields that are left could both be arrays, and a limit must not hide that error.
            if self.fields.len() - done <= 1 && cutoff.is_some_and(|cutoff| starts_above(key, cutoff)) {
                return Ok(false);
            }
        }
        Ok(cutoff.is_none_or(|cutoff| **key < *cutoff))
    }

    /// Holds the rows whose keys are below `cutoff`, and those of which [`Self::key_below`] could fail.
    pub(super) fn band_below(&self, cutoff: &[u8]) -> Option<Band> {
        let KeyField { path, direction } = self.fields.first().filter(|_| self.is_plain && self.fields.len() <= 2)?;
        let comparison = if *direction == Direction::Ascending { Comparison::Lte } else { Comparison::Gte };
        Band::new(path, comparison, KeyReader::approximate(cutoff).next(*direction)?.get())
    }

    /// The operator that sorts `input` and keeps its first `limit` rows.
    pub fn plan(self, input: Plan, limit: Option<u64>, allow_disk_use: bool) -> Plan {
        Box::new(Sort::new(self, input, limit, allow_disk_use))
    }
}

/// Whether every key that starts so is above `cutoff`.
#[inline]
fn starts_above(start: &[u8], cutoff: &[u8]) -> bool {
    start.iter().zip(cutoff).find(|(ours, its)| ours != its).is_some_and(|(ours, its)| ours > its)
}

/// What a row sorts by at a path, unless an array is on the way.
#[inline]
fn only_value<'a>(row: Row<'a>, path: &FieldPath) -> Option<Value<'a>> {
    let (first, rest) = path.parts().split_first()?;
    let value = rest.iter().fold(row.get(first), |value, part| match value {
        Some(Value::Document(inner)) => inner.get(part),
        _ => value.filter(|value| matches!(value, Value::Array(_))),
    });
    Some(value.unwrap_or(Value::Null)).filter(|value| !matches!(value, Value::Array(_)))
}

fn key_field(field: Field<'_>) -> Result<KeyField> {
    let (name, value) = (field.name(), field.value());
    let direction = match (value, value.as_number().map(Number::truncate_to_i64)) {
        (_, Some(Some(1))) => Direction::Ascending,
        (_, Some(Some(-1))) => Direction::Descending,
        (_, Some(_)) => bail!(15975, "cannot sort '{name}' by {value}: use 1 or -1"),
        (Value::Document(spec), _) => {
            return Ok(KeyField { path: measure(spec)?.path(), direction: Direction::Descending });
        }
        _ => bail!(15974, "cannot sort '{name}' by {value}: use the number 1 or -1"),
    };
    Ok(KeyField { direction, path: strict_path(name)? })
}

fn measure(spec: &Doc) -> Result<Measure> {
    let Some(meta) = spec.first().filter(|first| first.is_named(b"$meta")) else {
        bail!(17312, "the only expression that a sort takes is $meta, not {spec}");
    };
    match meta.value().as_str() {
        _ if spec.iter().nth(1).is_some() => bail!(FailedToParse, "$meta must stand alone in {spec}"),
        Some("textScore") => Ok(Measure::TextScore),
        Some("geoNearDistance") => Ok(Measure::GeoDistance),
        Some("randVal") => Err(Error::unsupported(format_args!("sorting by {spec}"))),
        Some("searchScore" | "vectorSearchScore") => bail!(QueryFeatureNotAllowed, "cannot sort by {spec}"),
        _ => bail!(31138, "cannot sort by {spec}"),
    }
}

/// A path with no empty part and no operator, as `sort` and `distinct` need.
pub(crate) fn strict_path(dotted: &[u8]) -> Result<FieldPath> {
    ensure!(!dotted.is_empty(), 40352, "a field path cannot be empty");
    let dots = dotted.iter().filter(|&&byte| byte == b'.').count();
    ensure!(dots < MAX_MESSAGE_DEPTH, Overflow, "a field path can have at most {MAX_MESSAGE_DEPTH} parts");
    let path = FieldPath::new(dotted);
    ensure!(!dotted.ends_with(b"."), 40353, "the field path '{path}' ends with a dot");
    for part in path.parts() {
        ensure!(!part.is_empty(), 15998, "the field path '{path}' has an empty part");
        let is_reserved = matches!(part.as_slice(), b"$ref" | b"$id" | b"$db" | b"$recordId");
        ensure!(part[0] != b'$' || is_reserved, 16410, "a part of the field path '{path}' starts with $");
    }
    Ok(path)
}
