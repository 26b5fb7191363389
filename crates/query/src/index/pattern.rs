//! Key patterns, such as `{a: 1, "b.c": -1}`.

use skink_value::key::Direction;
use skink_value::{Doc, Error, Field, FieldPath, Result, Value, bail, ensure};

/// In an index or a sort.
pub(crate) const MAX_KEY_FIELDS: usize = 32;

const SPECIAL_KINDS: [&str; 4] = ["hashed", "text", "2d", "2dsphere"];

/// One field of an index or a sort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyField {
    pub path: FieldPath,
    pub direction: Direction,
}

pub(super) fn parse(pattern: &Doc) -> Result<Vec<KeyField>> {
    ensure!(!pattern.is_empty(), CannotCreateIndex, "an index needs at least one field");
    ensure!(pattern.iter().nth(MAX_KEY_FIELDS).is_none(), 13103, "an index can have at most {MAX_KEY_FIELDS} fields");
    pattern.iter().map(|field| Ok(KeyField { direction: direction(field)?, path: path(field)? })).collect()
}

fn direction(field: Field<'_>) -> Result<Direction> {
    match (field.value(), field.value().as_number()) {
        (_, Some(number)) if number.is_negative() => Ok(Direction::Descending),
        (_, Some(number)) if !number.is_zero() && !number.is_nan() => Ok(Direction::Ascending),
        (Value::String(kind), _) if SPECIAL_KINDS.iter().any(|special| kind == special) => {
            Err(Error::unsupported(format_args!("{kind} indexes")))
        }
        (value, _) => bail!(CannotCreateIndex, "cannot index '{}' by {value}: use 1 or -1", field.name()),
    }
}

fn path(field: Field<'_>) -> Result<FieldPath> {
    let path = FieldPath::new(field.name());
    if path.parts().last().is_some_and(|last| last == "$**") {
        return Err(Error::unsupported("wildcard indexes"));
    }
    ensure!(path.dotted() != "_fts", CannotCreateIndex, "the field '_fts' is reserved for text indexes");
    for (depth, part) in path.parts().iter().enumerate() {
        let is_in_db_ref = depth > 0 && matches!(part.as_slice(), b"$ref" | b"$id" | b"$db");
        ensure!(!part.is_empty(), CannotCreateIndex, "cannot index '{path}': a field name is empty");
        ensure!(part[0] != b'$' || is_in_db_ref, CannotCreateIndex, "cannot index '{path}': a name starts with $");
    }
    Ok(path)
}
