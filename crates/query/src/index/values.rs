//! What the kinds of index share in reading and rewriting values.

use skink_value::{ArrayBuf, Doc, DocBuf, FieldPath, Value, ValueBuf};
use smallvec::SmallVec;

use super::KeyField;

/// The value of each field, or else the first path that meets an array. `None` is missing.
pub(crate) fn scalar_values<'d, 'f>(
    fields: &'f [KeyField],
    document: &'d Doc,
) -> Result<SmallVec<[Option<Value<'d>>; 4]>, &'f FieldPath> {
    let value_at = |path: &'f FieldPath| {
        path.parts().iter().try_fold(Some(Value::Document(document)), |value, part| {
            match value.and_then(Value::as_doc).and_then(|document| document.get(part)) {
                Some(Value::Array(_)) => Err(path),
                next => Ok(next),
            }
        })
    };
    fields.iter().map(|field| value_at(&field.path)).collect()
}

/// Replaces all that is neither a document nor an array.
pub(super) fn map_leaves(value: Value<'_>, map: &impl Fn(Value<'_>) -> ValueBuf) -> ValueBuf {
    match value {
        Value::Document(fields) => ValueBuf::new(Value::Document(&DocBuf::build(|document| {
            for field in fields {
                document.push(field.name(), map_leaves(field.value(), map).get());
            }
        }))),
        Value::Array(elements) => {
            let elements: Vec<_> = elements.iter().map(|element| map_leaves(element, map)).collect();
            ValueBuf::new(Value::Array(&elements.iter().collect::<ArrayBuf>()))
        }
        _ => map(value),
    }
}
