//! What an operator asks of one value.

use std::cmp::Ordering;

use skink_value::{Array, Collation, Kind, Number, Result, Value, ValueBuf, compare};

use super::bits::BitTest;
use super::element::ElementTest;
use super::regex::Pattern;
use super::set::ValueSet;
use crate::geo::{GeoTest, Near};

#[derive(Debug)]
pub(crate) enum Test {
    Compare(Comparison, ValueBuf),
    In(ValueSet),
    Exists,
    Type(Vec<Kind>),
    Size(usize),
    /// The divisor is not zero.
    Mod {
        divisor: i64,
        remainder: i64,
    },
    Regex(Box<Pattern>),
    Bits(BitTest),
    ElemMatch(Box<ElementTest>),
    Geo(Box<GeoTest>),
    /// Passes any value: the plan measures the distance.
    Near(Box<Near>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Comparison {
    Lte,
    Lt,
    Eq,
    Gt,
    Gte,
}

impl Comparison {
    /// Whether a value that orders so against the operand passes.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Comparison::Lte => order.is_le(),
            Comparison::Lt => order.is_lt(),
            Comparison::Eq => order.is_eq(),
            Comparison::Gt => order.is_gt(),
            Comparison::Gte => order.is_ge(),
        }
    }

    /// Values compare only within a rank, except with MinKey and MaxKey. NaN equals itself and is in no range.
    #[inline]
    fn holds(self, value: Value<'_>, operand: Value<'_>, collation: &Collation) -> bool {
        match (value, operand) {
            (Value::Int32(value), Value::Int32(operand)) => self.accepts(value.cmp(&operand)),
            (Value::String(value), Value::String(operand)) => self.accepts(collation.compare(value, operand)),
            _ => {
                let is_nan = |value: Value<'_>| value.as_number().is_some_and(Number::is_nan);
                let comparable = matches!(operand, Value::MinKey | Value::MaxKey)
                    || (value.kind().rank() == operand.kind().rank() && is_nan(value) == is_nan(operand));
                comparable && self.accepts(compare(value, operand, collation))
            }
        }
    }
}

impl Test {
    /// Whether an array at the end of the path is also tested element by element.
    #[inline]
    pub fn applies_to_elements(&self) -> bool {
        !matches!(self, Test::Size(_) | Test::ElemMatch(_))
    }

    /// `None` is a missing value, which compares as null.
    #[inline]
    pub fn passes(&self, value: Option<Value<'_>>, collation: &Collation) -> Result<bool> {
        match self {
            Test::Compare(comparison, operand) => {
                Ok(comparison.holds(value.unwrap_or(Value::Null), operand.get(), collation))
            }
            _ => self.passes_other(value, collation),
        }
    }

    fn passes_other(&self, value: Option<Value<'_>>, collation: &Collation) -> Result<bool> {
        Ok(match (self, value) {
            (Test::In(set), _) => set.contains(value.unwrap_or(Value::Null), collation)?,
            (Test::Exists | Test::Near(_), Some(_)) => true,
            (Test::Geo(test), Some(value)) => test.matches(value),
            (Test::Type(kinds), Some(value)) => kinds.contains(&value.kind()),
            (Test::Size(size), Some(Value::Array(array))) => has_size(array, *size),
            (&Test::Mod { divisor, remainder }, Some(value)) => {
                let dividend = value.as_number().and_then(Number::truncate_to_i64);
                dividend.is_some_and(|dividend| dividend.wrapping_rem(divisor) == remainder)
            }
            (Test::Regex(pattern), Some(value)) => pattern.matches(value)?,
            (Test::Bits(bits), Some(value)) => bits.matches(value),
            (Test::ElemMatch(test), Some(Value::Array(array))) => test.first_match(array, collation)?.is_some(),
            _ => false,
        })
    }
}

fn has_size(array: &Array, size: usize) -> bool {
    array.as_doc().iter().take(size + 1).count() == size
}
