//! Hashed indexes, in which one field's values are replaced by their hashes.
//!
//! Invariant: values that compare equal have one hash, so a lookup misses no document.

use skink_value::key::{self, Direction};
use skink_value::{Collation, Doc, Kind, Number, Result, Value, ValueBuf, ensure, error};

use super::values::map_leaves;
use super::{IndexKeys, IndexSpec, KeyField, pattern, scalar_values};
use crate::expression::hash_value;

/// Returns the position of the hashed field, and all the fields.
pub(super) fn parse(spec: &Doc, key_pattern: &Doc) -> Result<(usize, Vec<KeyField>)> {
    let (mut fields, mut hashed_field) = (Vec::new(), None);
    for field in key_pattern {
        if field.kind() == Kind::String {
            ensure!(hashed_field.replace(fields.len()).is_none(), 31303, "an index can have only one hashed field");
            fields.push(KeyField { path: pattern::path(field.name())?, direction: Direction::Ascending });
        } else {
            fields.push(pattern::field(field)?);
        }
    }
    ensure!(!spec.get("unique").is_some_and(Value::is_truthy), 16764, "a hashed index cannot be unique");
    Ok((hashed_field.unwrap_or_default(), fields))
}

pub(super) fn keys(spec: &IndexSpec, hashed_field: usize, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
    let mut values = scalar_values(spec.fields(), document)
        .map_err(|path| error!(16766, "the hashed index {} cannot hold an array at '{path}'", spec.name()))?;
    if spec.is_sparse() && values.iter().all(Option::is_none) {
        return Ok(());
    }
    values[hashed_field] = Some(hashed(values[hashed_field].unwrap_or(Value::Null), spec.collation()));
    keys.push(spec, values.iter().map(|value| value.unwrap_or(Value::Null)))
}

/// What stands for `value` in a key.
pub(crate) fn hashed(value: Value<'_>, collation: &Collation) -> Value<'static> {
    let is_nested = matches!(value.kind(), Kind::Document | Kind::Array);
    Value::Int64(match value {
        _ if !collation.is_simple() && (is_nested || matches!(value, Value::String(_) | Value::Symbol(_))) => {
            let mut sort_key = Vec::new();
            key::encode(value, Direction::Ascending, collation, &mut sort_key);
            hash_value(Value::String(sort_key.as_slice().into()))
        }
        _ if is_nested || value.kind() == Kind::Decimal => hash_value(map_leaves(value, &with_double).get()),
        _ => hash_value(value),
    })
}

/// The hash rounds a decimal and truncates a double, which would part 3.5 from 3.5.
fn with_double(leaf: Value<'_>) -> ValueBuf {
    let double = leaf.as_number().map(|number| (number, Number::Double(number.to_f64())));
    ValueBuf::new(
        double.filter(|(number, double)| number.compare(*double).is_eq()).map_or(leaf, |(_, double)| double.to_value()),
    )
}
