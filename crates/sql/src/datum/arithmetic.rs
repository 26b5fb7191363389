//! `+`, `-`, `*`, `/` and `%`, on numbers and on times.

use skink_value::{Decimal, DecimalParts, Number, Rounding};

use super::time::{self, DAY};
use super::{Datum, Interval, Type, parse_number};
use crate::{Error, Result};

/// A quotient of decimals keeps this many places, and at least this many significant digits.
const QUOTIENT_DIGITS: i32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%"][self as usize]
    }

    #[inline]
    pub fn apply(self, a: &Datum, b: &Datum) -> Result<Datum> {
        match (a, b) {
            (Datum::Number(a), Datum::Number(b)) => self.on_numbers(*a, *b).map(Datum::Number),
            _ => self.on_others(&a.plain(), &b.plain()),
        }
    }

    /// Integers widen to 64 bits. A double makes the result a double, and otherwise a decimal makes it a decimal.
    #[inline]
    pub fn on_numbers(self, a: Number, b: Number) -> Result<Number> {
        ensure!(!(matches!(self, Divide | Remainder) && b.is_zero()), DIVISION_BY_ZERO, "division by zero");
        match (a, b) {
            (Number::Double(_), _) | (_, Number::Double(_)) => {
                let (a, b) = (a.to_f64(), b.to_f64());
                let result = self.on(a, b);
                ensure!(result.is_finite() || !(a.is_finite() && b.is_finite()), OUT_OF_RANGE, "a double overflows");
                Ok(Number::Double(result))
            }
            (Number::Decimal(_), _) | (_, Number::Decimal(_)) => {
                let (a, b) = (a.to_decimal(), b.to_decimal());
                let result = self.on(a, b);
                ensure!(is_finite(result) || !(is_finite(a) && is_finite(b)), OUT_OF_RANGE, "a numeric overflows");
                Ok(Number::Decimal(if self == Divide { shorten(result) } else { result }))
            }
            _ => {
                let wide = |number: Number| i128::from(number.to_exact_i64().unwrap_or_default());
                let result = i64::try_from(self.on(wide(a), wide(b)));
                let result = result.map_err(|_| error!(OUT_OF_RANGE, "bigint out of range"))?;
                let is_narrow = matches!((a, b), (Number::Int32(_), Number::Int32(_)));
                Ok(if is_narrow { Number::narrowest(result) } else { Number::Int64(result) })
            }
        }
    }

    #[inline]
    fn on<T>(self, a: T, b: T) -> T
    where
        T: std::ops::Add<Output = T> + std::ops::Sub<Output = T> + std::ops::Mul<Output = T>,
        T: std::ops::Div<Output = T> + std::ops::Rem<Output = T>,
    {
        match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Remainder => a % b,
        }
    }

    fn on_others(self, a: &Datum, b: &Datum) -> Result<Datum> {
        let sign = if self == Subtract { -1 } else { 1 };
        Ok(match (self, a, b) {
            (_, Datum::Null, _) | (_, _, Datum::Null) => Datum::Null,
            (_, Datum::Number(a), Datum::Number(b)) => Datum::Number(self.on_numbers(*a, *b)?),
            (_, _, Datum::Untyped(text)) => self.on_others(a, &self.read_operand(text, a)?)?,
            (_, Datum::Untyped(text), _) => self.on_others(&self.read_operand(text, b)?, b)?,
            (Add | Subtract, Datum::Date(days), Datum::Number(Number::Int32(_) | Number::Int64(_))) => {
                let moved = self.on(i128::from(*days), b.integer()?.into());
                Datum::Date(moved.try_into().map_err(|_| time::overflow())?)
            }
            (Subtract, Datum::Date(a), Datum::Date(b)) => Datum::int(i64::from(*a) - i64::from(*b)),
            (Add, Datum::Date(days), Datum::Time(millis)) => {
                Datum::Timestamp { millis: i64::from(*days) * DAY + millis, zoned: false }
            }
            (Add | Subtract, Datum::Date(_) | Datum::Timestamp { .. }, Datum::Interval(interval)) => Datum::Timestamp {
                millis: interval.times(sign.into())?.add_to(a.instant()?)?,
                zoned: a.kind() == Type::TimestampTz,
            },
            (Subtract, Datum::Date(_) | Datum::Timestamp { .. }, Datum::Date(_) | Datum::Timestamp { .. }) => {
                let millis = a.instant()?.checked_sub(b.instant()?).ok_or_else(time::overflow)?;
                let days = (millis / DAY).try_into().map_err(|_| time::overflow())?;
                Datum::Interval(Interval { months: 0, days, millis: millis % DAY })
            }
            (Add | Subtract, Datum::Time(millis), Datum::Interval(interval)) => {
                Datum::Time(self.on(*millis, interval.millis % DAY).rem_euclid(DAY))
            }
            (Subtract, Datum::Time(a), Datum::Time(b)) => Datum::Interval(Interval { millis: a - b, ..Interval::ZERO }),
            (Add | Subtract, Datum::Interval(a), Datum::Interval(b)) => Datum::Interval(a.plus(b.times(sign.into())?)?),
            (Multiply, Datum::Interval(interval), Datum::Number(factor)) => {
                Datum::Interval(interval.times(factor.to_f64())?)
            }
            (Divide, Datum::Interval(interval), Datum::Number(divisor)) => {
                Datum::Interval(interval.times(self.on_numbers(Number::Double(1.0), *divisor)?.to_f64())?)
            }
            (Add, Datum::Number(_) | Datum::Time(_), Datum::Date(_))
            | (Add, Datum::Interval(_), Datum::Date(_) | Datum::Timestamp { .. } | Datum::Time(_))
            | (Multiply, Datum::Number(_), Datum::Interval(_)) => self.on_others(b, a)?,
            (Subtract, Datum::Bson(_), _) => crate::functions::json::without(a, b)?,
            _ => return Err(self.mismatch(a, b)),
        })
    }

    fn read_operand(self, text: &str, other: &Datum) -> Result<Datum> {
        match (self, other.kind()) {
            (Subtract, Type::Jsonb) => Ok(Datum::text(text)),
            (Subtract, kind) if kind.is_instant() || kind == Type::Time => {
                Datum::parse(text, kind).or_else(|_| Datum::parse(text, Type::Interval))
            }
            (Add | Subtract, kind) if kind.is_instant() || matches!(kind, Type::Time | Type::Interval) => {
                Datum::parse(text, Type::Interval).or_else(|_| Datum::parse(text, Type::Timestamp))
            }
            _ => parse_number(text).map_or_else(|| Datum::parse(text, Type::Numeric), |n| Ok(Datum::Number(n))),
        }
    }

    fn mismatch(self, a: &Datum, b: &Datum) -> Error {
        error!(UNDEFINED_FUNCTION, "operator does not exist: {} {} {}", a.kind().name(), self.symbol(), b.kind().name())
    }

    /// The type of the result, for describing a statement that has not run.
    pub fn result(self, a: Type, b: Type) -> Type {
        match (a, b) {
            (Type::Float8, other) | (other, Type::Float8) if other != Type::Interval => Type::Float8,
            (Type::Date, Type::Date) => Type::Int4,
            (Type::Time, Type::Time) => Type::Interval,
            (a, b) if a.is_instant() && b.is_instant() => Type::Interval,
            (Type::Date, other) | (other, Type::Date) => {
                if other.is_number() {
                    Type::Date
                } else {
                    Type::Timestamp
                }
            }
            (a, _) if a.is_instant() || a == Type::Time => a,
            (_, b) if b.is_instant() || b == Type::Time => b,
            (Type::Interval, _) | (_, Type::Interval) => Type::Interval,
            (Type::Unknown, _) | (_, Type::Unknown) => Type::Numeric,
            _ => a.unite(b).unite(Type::Int8),
        }
    }
}

fn is_finite(number: Decimal) -> bool {
    matches!(number.parts(), DecimalParts::Finite { .. })
}

pub fn shorten(number: Decimal) -> Decimal {
    let DecimalParts::Finite { coefficient: coefficient @ 1.., exponent, .. } = number.parts() else { return number };
    let last_place = (exponent + coefficient.ilog10() as i32 + 1 - QUOTIENT_DIGITS).min(-QUOTIENT_DIGITS);
    if exponent < last_place { number.quantize(last_place, Rounding::HalfUp) } else { number }
}
