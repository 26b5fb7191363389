//! Comparisons in three-valued logic, and the keys by which values are sorted, grouped and joined.

use std::cmp::Ordering;

use skink_value::key::{self, Direction};
use skink_value::{Collation, Number, ObjectId, Value};

use super::{Datum, Type, json, parse_array, parse_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// With its operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }

    pub fn symbol(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }

    /// Values of unrelated types are unequal, and neither is known to be the lesser.
    #[inline]
    pub fn test(self, a: &Datum, b: &Datum) -> Option<bool> {
        if a.is_null() || b.is_null() {
            return None;
        }
        match (self, compare(a, b)) {
            (Self::Equal, order) => Some(order == Some(Ordering::Equal)),
            (Self::NotEqual, order) => Some(order != Some(Ordering::Equal)),
            (Self::Less, order) => order.map(Ordering::is_lt),
            (Self::AtMost, order) => order.map(Ordering::is_le),
            (Self::Greater, order) => order.map(Ordering::is_gt),
            (Self::AtLeast, order) => order.map(Ordering::is_ge),
        }
    }
}

#[inline]
pub fn compare(a: &Datum, b: &Datum) -> Option<Ordering> {
    match (a, b) {
        (Datum::Number(a), Datum::Number(b)) => compare_numbers(*a, *b),
        (Datum::Text(a) | Datum::Untyped(a), Datum::Text(b) | Datum::Untyped(b)) => Some(a.cmp(b)),
        _ => compare_others(a, b),
    }
}

fn compare_others(a: &Datum, b: &Datum) -> Option<Ordering> {
    match (a, b) {
        (Datum::Untyped(text), typed) => compare(&read_like(text, typed)?, typed),
        (typed, Datum::Untyped(text)) => compare(typed, &read_like(text, typed)?),
        (Datum::Time(a), Datum::Time(b)) => Some(a.cmp(b)),
        (Datum::Interval(a), Datum::Interval(b)) => Some(a.length().cmp(&b.length())),
        (Datum::Time(_) | Datum::Interval(_), _) | (_, Datum::Time(_) | Datum::Interval(_)) => None,
        _ => {
            let (a, b) = (a.ordered(), b.ordered());
            match (a.as_number(), b.as_number()) {
                (Some(a), Some(b)) => compare_numbers(a, b),
                _ => (a.kind() == b.kind()).then(|| skink_value::compare(a, b, Collation::simple())),
            }
        }
    }
}

/// A decimal meets a double as a double, so that the literal `0.1` finds the double 0.1.
#[inline]
fn compare_numbers(a: Number, b: Number) -> Option<Ordering> {
    match (a, b) {
        (Number::Int32(a), Number::Int32(b)) => Some(a.cmp(&b)),
        _ if a.is_nan() || b.is_nan() => (a.is_nan() && b.is_nan()).then_some(Ordering::Equal),
        (Number::Double(_), Number::Decimal(_)) | (Number::Decimal(_), Number::Double(_)) => {
            a.to_f64().partial_cmp(&b.to_f64())
        }
        _ => Some(a.compare(b)),
    }
}

/// A literal as the type of `model`, if it can be read so.
pub fn read_like(text: &str, model: &Datum) -> Option<Datum> {
    match model {
        Datum::Number(_) => parse_number(text).map(Datum::Number),
        Datum::Date(_) => Datum::parse(text, Type::Timestamp).ok(),
        Datum::Bson(value) => match value.get() {
            Value::ObjectId(_) => ObjectId::from_hex(text.as_bytes()).map(|id| Datum::wrap(Value::ObjectId(id))),
            Value::Array(_) => parse_array(text).ok(),
            Value::Document(_) => json::parse(text).ok(),
            Value::String(_) => Some(
                text.starts_with('"').then(|| json::parse(text).ok()).flatten().unwrap_or_else(|| Datum::text(text)),
            ),
            _ => match &*model.plain() {
                Datum::Bson(_) | Datum::Null => json::parse(text).ok(),
                scalar => read_like(text, scalar),
            },
        },
        other => Datum::parse(text, other.kind()).ok(),
    }
}

/// A total order, as in `ORDER BY`: types rank as they do in BSON.
pub fn order(a: &Datum, b: &Datum) -> Ordering {
    compare(a, b).unwrap_or_else(|| skink_value::compare(a.ordered(), b.ordered(), Collation::simple()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sorting {
    pub descending: bool,
    pub nulls_first: bool,
}

/// Keys order as their values do, and are equal if those are not distinct.
#[inline]
pub fn append_sort_key(datum: &Datum, sorting: Sorting, key: &mut Vec<u8>) {
    if datum.is_null() {
        return key.push(if sorting.nulls_first { 0 } else { 2 });
    }
    key.push(1);
    let direction = if sorting.descending { Direction::Descending } else { Direction::Ascending };
    key::encode(datum.ordered(), direction, Collation::simple(), key);
}

/// Equal values have equal keys, but so have a few others: a match must be confirmed.
#[inline]
pub fn append_join_key(datum: &Datum, key: &mut Vec<u8>) {
    let value = datum.ordered();
    match value.as_number() {
        Some(number) if !number.is_nan() => key.extend((number.to_f64() + 0.0).to_le_bytes()),
        _ => key::encode(value, Direction::Ascending, Collation::simple(), key),
    }
}
