//! Equality for `enum` and `uniqueItems`, to which the order of a document's fields means nothing.

use std::cmp::Ordering;

use skink_value::{Array, Collation, Doc, Field, Value, compare};

pub(super) fn order(a: Value<'_>, b: Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Document(a), Value::Document(b)) => {
            order_each(by_name(a), by_name(b), |a, b| a.name().cmp(b.name()).then_with(|| order(a.value(), b.value())))
        }
        (Value::Array(a), Value::Array(b)) => order_each(a.iter(), b.iter(), order),
        _ => compare(a, b, Collation::simple()),
    }
}

/// The elements in ascending order, unless two are equal.
pub(super) fn sorted_if_distinct(array: &Array) -> Option<Vec<Value<'_>>> {
    let mut elements: Vec<_> = array.iter().collect();
    elements.sort_unstable_by(|&a, &b| order(a, b));
    elements.is_sorted_by(|&a, &b| order(a, b).is_lt()).then_some(elements)
}

fn by_name(document: &Doc) -> Vec<Field<'_>> {
    let mut fields: Vec<_> = document.iter().collect();
    fields.sort_by_key(|field| field.name());
    fields
}

fn order_each<T>(
    a: impl IntoIterator<Item = T>,
    b: impl IntoIterator<Item = T>,
    order: impl Fn(T, T) -> Ordering,
) -> Ordering {
    let (mut a, mut b) = (a.into_iter(), b.into_iter());
    loop {
        match (a.next(), b.next()) {
            (Some(a), Some(b)) => match order(a, b) {
                Ordering::Equal => {}
                unequal => return unequal,
            },
            (a, b) => return a.is_some().cmp(&b.is_some()),
        }
    }
}
