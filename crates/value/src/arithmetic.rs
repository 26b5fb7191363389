//! Arithmetic across the four numeric types.
//!
//! The result has the wider operand's type, in the order int, long, double, decimal. An int that overflows becomes a
//! long. A long that overflows gives `None`, because an update then fails while an expression goes on in doubles.

use std::ops::{Add, Mul, Sub};

use crate::{Decimal, Number};

impl Number {
    /// A double keeps 15 digits; see [`Decimal::from_f64`].
    pub fn to_decimal(self) -> Decimal {
        match self {
            Number::Int32(number) => i64::from(number).into(),
            Number::Int64(number) => number.into(),
            Number::Double(number) => Decimal::from_f64(number),
            Number::Decimal(number) => number,
        }
    }

    #[inline]
    pub fn checked_add(self, other: Number) -> Option<Number> {
        self.combine(other, i64::checked_add, f64::add, Decimal::add)
    }

    #[inline]
    pub fn checked_sub(self, other: Number) -> Option<Number> {
        self.combine(other, i64::checked_sub, f64::sub, Decimal::sub)
    }

    #[inline]
    pub fn checked_mul(self, other: Number) -> Option<Number> {
        self.combine(other, i64::checked_mul, f64::mul, Decimal::mul)
    }

    /// Applies whichever form of an operation suits the wider operand.
    #[inline]
    pub fn combine(
        self,
        other: Number,
        integers: impl FnOnce(i64, i64) -> Option<i64>,
        doubles: impl FnOnce(f64, f64) -> f64,
        decimals: impl FnOnce(Decimal, Decimal) -> Decimal,
    ) -> Option<Number> {
        Some(match (self, other) {
            (Number::Int32(a), Number::Int32(b)) => Number::narrowest(integers(a.into(), b.into())?),
            (Number::Decimal(_), _) | (_, Number::Decimal(_)) => {
                Number::Decimal(decimals(self.to_decimal(), other.to_decimal()))
            }
            (Number::Double(_), _) | (_, Number::Double(_)) => Number::Double(doubles(self.to_f64(), other.to_f64())),
            _ => Number::Int64(integers(self.truncate_to_i64()?, other.truncate_to_i64()?)?),
        })
    }
}
