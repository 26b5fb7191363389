//! Key patterns, such as `{a: 1, "b.c": -1}`.

use skink_value::key::Direction;
use skink_value::{Doc, Field, FieldPath, Result, bail, ensure};

/// In an index or a sort.
pub(crate) const MAX_KEY_FIELDS: usize = 32;

/// One field of an index or a sort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyField {
    pub path: FieldPath,
    pub direction: Direction,
}

pub(super) fn check_length(pattern: &Doc) -> Result<()> {
    ensure!(!pattern.is_empty(), CannotCreateIndex, "an index needs at least one field");
    ensure!(pattern.iter().nth(MAX_KEY_FIELDS).is_none(), 13103, "an index can have at most {MAX_KEY_FIELDS} fields");
    Ok(())
}

/// A field whose values are in the keys as they are.
pub(crate) fn field(field: Field<'_>) -> Result<KeyField> {
    Ok(KeyField { direction: direction(field)?, path: path(field.name())? })
}

pub(super) fn direction(field: Field<'_>) -> Result<Direction> {
    match field.value().as_number() {
        Some(number) if number.is_negative() => Ok(Direction::Descending),
        Some(number) if !number.is_zero() && !number.is_nan() => Ok(Direction::Ascending),
        _ => bail!(CannotCreateIndex, "cannot index '{}' by {}: use 1 or -1", field.name(), field.value()),
    }
}

pub(super) fn path(dotted: &[u8]) -> Result<FieldPath> {
    let path = FieldPath::new(dotted);
    ensure!(path.dotted() != "_fts", CannotCreateIndex, "the field '_fts' is reserved for text indexes");
    for (depth, part) in path.parts().iter().enumerate() {
        let is_in_db_ref = depth > 0 && matches!(part.as_slice(), b"$ref" | b"$id" | b"$db");
        ensure!(!part.is_empty(), CannotCreateIndex, "cannot index '{path}': a field name is empty");
        ensure!(part[0] != b'$' || is_in_db_ref, CannotCreateIndex, "cannot index '{path}': a name starts with $");
    }
    Ok(path)
}
