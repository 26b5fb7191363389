//! MongoDB's total order over BSON values. [`crate::key`] encodes the same order as bytes.

use std::cmp::Ordering;

use crate::{Collation, Doc, Field, Value};

/// Orders two values: by [`crate::Kind::rank`], and then by value.
#[inline]
pub fn compare(a: Value<'_>, b: Value<'_>, collation: &Collation) -> Ordering {
    match (a, b) {
        (Value::Int32(a), Value::Int32(b)) => a.cmp(&b),
        (Value::String(a), Value::String(b)) => collation.compare(a, b),
        _ => compare_any(a, b, collation),
    }
}

fn compare_any(a: Value<'_>, b: Value<'_>, collation: &Collation) -> Ordering {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return a.compare(b);
    }
    match (a, b) {
        (Value::String(a) | Value::Symbol(a), Value::String(b) | Value::Symbol(b)) => collation.compare(a, b),
        (Value::Document(a), Value::Document(b)) => compare_documents(a, b, collation),
        (Value::Array(a), Value::Array(b)) => {
            compare_fields(a.as_doc(), b.as_doc(), |a, b| compare(a.value(), b.value(), collation))
        }
        (Value::Binary { subtype: a_subtype, bytes: a }, Value::Binary { subtype: b_subtype, bytes: b }) => {
            (a.len(), a_subtype, a).cmp(&(b.len(), b_subtype, b))
        }
        (Value::ObjectId(a), Value::ObjectId(b)) => a.cmp(&b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
        (Value::Date(a), Value::Date(b)) => a.cmp(&b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(&b),
        (Value::Regex { pattern: a, options: a_options }, Value::Regex { pattern: b, options: b_options }) => {
            (a, a_options).cmp(&(b, b_options))
        }
        (Value::DbPointer { namespace: a, id: a_id }, Value::DbPointer { namespace: b, id: b_id }) => {
            (a.len(), a, a_id).cmp(&(b.len(), b, b_id))
        }
        (Value::JavaScript(a), Value::JavaScript(b)) => a.cmp(b),
        (
            Value::JavaScriptWithScope { code: a, scope: a_scope },
            Value::JavaScriptWithScope { code: b, scope: b_scope },
        ) => a.cmp(b).then_with(|| compare_documents(a_scope, b_scope, Collation::simple())),
        _ => a.kind().rank().cmp(&b.kind().rank()),
    }
}

/// Orders documents field by field: by the value's rank, then the name, then the value.
pub fn compare_documents(a: &Doc, b: &Doc, collation: &Collation) -> Ordering {
    compare_fields(a, b, |a, b| {
        (a.kind().rank(), a.name())
            .cmp(&(b.kind().rank(), b.name()))
            .then_with(|| compare(a.value(), b.value(), collation))
    })
}

fn compare_fields(a: &Doc, b: &Doc, compare_pair: impl Fn(Field<'_>, Field<'_>) -> Ordering) -> Ordering {
    let (mut a, mut b) = (a.iter(), b.iter());
    loop {
        match (a.next(), b.next()) {
            (Some(a), Some(b)) => match compare_pair(a, b) {
                Ordering::Equal => {}
                order => return order,
            },
            (a, b) => return a.is_some().cmp(&b.is_some()),
        }
    }
}
