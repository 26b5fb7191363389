//! The four numeric types as one, compared exactly: no conversion rounds two different numbers together.

use std::cmp::Ordering;

use crate::{Decimal, DecimalParts, Value};

pub(crate) const TWO_TO_63: f64 = 9_223_372_036_854_775_808.0;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int32(i32),
    Int64(i64),
    Double(f64),
    Decimal(Decimal),
}

impl Number {
    /// An int if the number fits in one, and otherwise a long.
    pub fn narrowest(number: i64) -> Self {
        i32::try_from(number).map_or(Number::Int64(number), Number::Int32)
    }

    #[inline]
    pub fn to_value(self) -> Value<'static> {
        match self {
            Number::Int32(number) => Value::Int32(number),
            Number::Int64(number) => Value::Int64(number),
            Number::Double(number) => Value::Double(number),
            Number::Decimal(number) => Value::Decimal(number),
        }
    }

    /// The nearest double.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Int32(number) => number.into(),
            Number::Int64(number) => number as f64,
            Number::Double(number) => number,
            Number::Decimal(number) => number.to_f64(),
        }
    }

    /// The number without its fraction, unless that is outside a long's range or the number is NaN.
    #[inline]
    pub fn truncate_to_i64(self) -> Option<i64> {
        match self {
            Number::Int32(number) => Some(number.into()),
            Number::Int64(number) => Some(number),
            Number::Double(number) => (-TWO_TO_63..TWO_TO_63).contains(&number).then_some(number as i64),
            Number::Decimal(number) => {
                let DecimalParts::Finite { negative, coefficient, exponent } = number.parts() else { return None };
                let scale = 10_u128.checked_pow(exponent.unsigned_abs());
                let whole = match scale {
                    _ if coefficient == 0 => 0,
                    _ if exponent > 0 => coefficient.checked_mul(scale?)?,
                    Some(scale) => coefficient / scale,
                    None => 0,
                };
                let whole = i128::try_from(whole).ok()?;
                i64::try_from(if negative { -whole } else { whole }).ok()
            }
        }
    }

    /// The number as a long, if that loses nothing.
    #[inline]
    pub fn to_exact_i64(self) -> Option<i64> {
        self.truncate_to_i64().filter(|&whole| self.compare(Number::Int64(whole)).is_eq())
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        match self {
            Number::Int32(_) | Number::Int64(_) => false,
            Number::Double(number) => number.is_nan(),
            Number::Decimal(number) => number.parts() == DecimalParts::NaN,
        }
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.compare(Number::Int32(0)).is_eq()
    }

    /// Below zero. Neither NaN nor -0.0 is.
    pub fn is_negative(self) -> bool {
        !self.is_nan() && self.compare(Number::Int32(0)).is_lt()
    }

    /// The sort order: NaN equals NaN and is below everything else, and -0.0 equals 0.
    #[inline]
    pub fn compare(self, other: Number) -> Ordering {
        match (self.widen(), other.widen()) {
            (Wide::Integer(a), Wide::Integer(b)) => a.cmp(&b),
            (Wide::Double(a), Wide::Double(b)) => compare_doubles(a, b),
            (Wide::Integer(a), Wide::Double(b)) => compare_integer_with_double(a, b),
            (Wide::Double(a), Wide::Integer(b)) => compare_integer_with_double(b, a).reverse(),
            (Wide::Decimal(a), b) => compare_decimal(a, b),
            (a, Wide::Decimal(b)) => compare_decimal(b, a).reverse(),
        }
    }

    #[inline]
    fn widen(self) -> Wide {
        match self {
            Number::Int32(number) => Wide::Integer(number.into()),
            Number::Int64(number) => Wide::Integer(number),
            Number::Double(number) => Wide::Double(number),
            Number::Decimal(number) => Wide::Decimal(number),
        }
    }
}

#[derive(Clone, Copy)]
enum Wide {
    Integer(i64),
    Double(f64),
    Decimal(Decimal),
}

#[inline]
fn compare_doubles(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| b.is_nan().cmp(&a.is_nan()))
}

#[inline]
fn compare_integer_with_double(integer: i64, double: f64) -> Ordering {
    // Rounding is monotonic, so only a tie needs a closer look, and a double that ties is a whole number.
    compare_doubles(integer as f64, double).then_with(|| i128::from(integer).cmp(&(double as i128)))
}

fn compare_decimal(decimal: Decimal, other: Wide) -> Ordering {
    let parts = decimal.parts();
    match other {
        Wide::Integer(other) => compare_parts(parts, Decimal::from(other).parts()),
        Wide::Decimal(other) => compare_parts(parts, other.parts()),
        Wide::Double(other) => compare_doubles(decimal.to_f64(), other).then_with(|| match parts {
            DecimalParts::Finite { negative, coefficient: coefficient @ 1.., exponent } => {
                let order = Magnitude::new(coefficient, exponent).compare_with_double(other.abs());
                if negative { order.reverse() } else { order }
            }
            _ => Ordering::Equal,
        }),
    }
}

fn compare_parts(a: DecimalParts, b: DecimalParts) -> Ordering {
    let place = |parts| match parts {
        DecimalParts::NaN => (-3, None),
        DecimalParts::Infinite { negative } => (if negative { -2 } else { 2 }, None),
        DecimalParts::Finite { coefficient: 0, .. } => (0, None),
        DecimalParts::Finite { negative, coefficient, exponent } => {
            (if negative { -1 } else { 1 }, Some(Magnitude::new(coefficient, exponent)))
        }
    };
    let ((a_class, a), (b_class, b)): ((i8, _), (i8, _)) = (place(a), place(b));
    a_class.cmp(&b_class).then_with(|| if a_class < 0 { b.cmp(&a) } else { a.cmp(&b) })
}

/// A positive decimal scaled to exactly 34 digits, so that equal numbers are equal and the derived order is numeric.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Magnitude {
    pub exponent: i32,
    pub coefficient: u128,
}

impl Magnitude {
    /// `coefficient` must not be zero.
    pub fn new(coefficient: u128, exponent: i32) -> Self {
        let padding = Decimal::DIGITS - (coefficient.ilog10() + 1);
        Self { exponent: exponent - padding as i32, coefficient: coefficient * 10_u128.pow(padding) }
    }

    /// Compares with a double that is not negative, through the double's exact decimal expansion.
    pub fn compare_with_double(self, double: f64) -> Ordering {
        const LONGEST_EXPANSION: usize = 767;
        if double == 0.0 || double.is_infinite() {
            return if double == 0.0 { Ordering::Greater } else { Ordering::Less };
        }
        let expansion = format!("{double:.LONGEST_EXPANSION$e}");
        let (digits, exponent) = expansion.split_once('e').unwrap_or_default();
        let mut digits = digits.bytes().filter(u8::is_ascii_digit).map(|digit| u128::from(digit - b'0'));
        let leading = Self {
            exponent: exponent.parse::<i32>().unwrap_or_default() - (Decimal::DIGITS as i32 - 1),
            coefficient: digits.by_ref().take(Decimal::DIGITS as usize).fold(0, |sum, digit| sum * 10 + digit),
        };
        self.cmp(&leading).then_with(|| if digits.all(|digit| digit == 0) { Ordering::Equal } else { Ordering::Less })
    }
}
