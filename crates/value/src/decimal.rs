//! IEEE 754 decimal128 in BSON's encoding, which has a binary coefficient.

use std::fmt;

pub use dec::Rounding;

const EXPONENT_BIAS: i32 = 6176;
const COEFFICIENT_BITS: u32 = 113;
const LARGEST_COEFFICIENT: u128 = 10_u128.pow(Decimal::DIGITS) - 1;

/// A decimal128. `==` compares bits; compare values as [`crate::Number`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal([u8; 16]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalParts {
    NaN,
    Infinite {
        negative: bool,
    },
    /// `coefficient` × 10^`exponent`, with at most 34 digits and an exponent from -6176 to 6111.
    Finite {
        negative: bool,
        coefficient: u128,
        exponent: i32,
    },
}

impl Decimal {
    pub const DIGITS: u32 = 34;

    pub fn from_le_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    pub fn to_le_bytes(self) -> [u8; 16] {
        self.0
    }

    /// `parts` must be within the ranges that [`DecimalParts::Finite`] states.
    pub fn from_parts(parts: DecimalParts) -> Self {
        let bits = match parts {
            DecimalParts::NaN => 0b11111 << 122,
            DecimalParts::Infinite { negative } => u128::from(negative) << 127 | 0b11110 << 122,
            DecimalParts::Finite { negative, coefficient, exponent } => {
                u128::from(negative) << 127 | ((exponent + EXPONENT_BIAS) as u128) << COEFFICIENT_BITS | coefficient
            }
        };
        Self(bits.to_le_bytes())
    }

    pub fn parts(self) -> DecimalParts {
        let bits = u128::from_le_bytes(self.0);
        let negative = bits >> 127 == 1;
        let (biased_exponent, coefficient) = match bits >> 122 & 0b11111 {
            0b11111 => return DecimalParts::NaN,
            0b11110 => return DecimalParts::Infinite { negative },
            // This form only holds coefficients past 34 digits, and the standard reads all of those as zero.
            0b11000.. => (bits >> (COEFFICIENT_BITS - 2), 0),
            _ => (bits >> COEFFICIENT_BITS, bits & ((1 << COEFFICIENT_BITS) - 1)),
        };
        DecimalParts::Finite {
            negative,
            coefficient: if coefficient > LARGEST_COEFFICIENT { 0 } else { coefficient },
            exponent: (biased_exponent & 0x3FFF) as i32 - EXPONENT_BIAS,
        }
    }

    /// Reads a number in plain or scientific notation, rounding half to even past 34 digits.
    pub fn parse(text: &str) -> Option<Self> {
        dec::Context::<dec::Decimal128>::default().parse(text).ok().map(Self::from)
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// A double as arithmetic and conversions read it: with exactly 15 digits, so that `0.1` stays a tenth.
    pub fn from_f64(number: f64) -> Self {
        let text = if number == 0.0 { number.to_string() } else { format!("{number:.14e}") };
        Self::parse(&text).unwrap_or(Self::from_parts(DecimalParts::NaN))
    }

    /// The decimal nearest to the double's true value, as sums read it.
    pub fn nearest_to_f64(number: f64) -> Self {
        // A double has as many decimal places as binary ones, so this many print it exactly.
        let bits = number.to_bits();
        let lowest_power = (bits >> 52 & 0x7FF).max(1) as usize + (bits | 1 << 52).trailing_zeros() as usize;
        let places = if number == 0.0 { 0 } else { 1075_usize.saturating_sub(lowest_power) };
        Self::parse(&format!("{number:.places$}")).unwrap_or(Self::from_parts(DecimalParts::NaN))
    }

    #[must_use]
    pub fn abs(self) -> Self {
        Self((u128::from_le_bytes(self.0) & u128::MAX >> 1).to_le_bytes())
    }

    /// Rounds or pads to a multiple of 10^`exponent`. NaN if that takes more than 34 digits.
    #[must_use]
    pub fn quantize(self, exponent: i32, rounding: Rounding) -> Self {
        let mut context = dec::Context::<dec::Decimal128>::default();
        context.set_rounding(rounding);
        let unit = Self::from_parts(DecimalParts::Finite { negative: false, coefficient: 1, exponent });
        context.quantize(self.into(), unit.into()).into()
    }
}

macro_rules! decimal_operators {
    ($($operator:ident $method:ident $exactly:expr,)*) => {$(
        impl std::ops::$operator for Decimal {
            type Output = Decimal;

            fn $method(self, other: Decimal) -> Decimal {
                let exactly: fn(Small, Small) -> Option<Small> = $exactly;
                let exact = Small::of(self).zip(Small::of(other)).and_then(|(a, b)| exactly(a, b)?.to_decimal());
                exact.unwrap_or_else(|| dec::Context::<dec::Decimal128>::default().$method(self.into(), other.into()).into())
            }
        }
    )*};
}

decimal_operators! {
    Add add Small::plus,
    Sub sub |a, b| a.plus(Small { negative: !b.negative, ..b }),
    Mul mul Small::times,
    Div div |_, _| None,
}

/// A finite decimal of an ordinary size. Most sums and products need no rounding, and integers make them far faster.
#[derive(Clone, Copy)]
struct Small {
    negative: bool,
    coefficient: u128,
    exponent: i32,
}

impl Small {
    #[inline]
    fn of(number: Decimal) -> Option<Self> {
        match number.parts() {
            DecimalParts::Finite { negative, coefficient, exponent: exponent @ -1000..=1000 } => {
                Some(Self { negative, coefficient, exponent })
            }
            _ => None,
        }
    }

    #[inline]
    fn to_decimal(self) -> Option<Decimal> {
        let Self { negative, coefficient, exponent } = self;
        let fits = coefficient < const { 10u128.pow(Decimal::DIGITS) };
        fits.then(|| Decimal::from_parts(DecimalParts::Finite { negative, coefficient, exponent }))
    }

    #[inline]
    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let aligned =
            |number: Self| number.coefficient.checked_mul(10u128.checked_pow(number.exponent.abs_diff(exponent))?);
        let (a, b) = (aligned(self)?, aligned(other)?);
        Some(match self.negative == other.negative {
            true => Self { coefficient: a.checked_add(b)?, exponent, ..self },
            // Opposites cancel to a positive zero.
            false => Self { negative: a != b && self.negative == (a > b), coefficient: a.abs_diff(b), exponent },
        })
    }

    #[inline]
    fn times(self, other: Self) -> Option<Self> {
        let coefficient = self.coefficient.checked_mul(other.coefficient)?;
        Some(Self { negative: self.negative != other.negative, coefficient, exponent: self.exponent + other.exponent })
    }
}

/// The exact remainder of a truncating division. The library gives up when the quotient has over 34 digits.
impl std::ops::Rem for Decimal {
    type Output = Decimal;

    fn rem(self, divisor: Decimal) -> Decimal {
        match (self.parts(), divisor.parts()) {
            (
                DecimalParts::Finite { negative, coefficient, exponent: high },
                DecimalParts::Finite { coefficient: modulus @ 1.., exponent, .. },
            ) if high > exponent => {
                let coefficient = (exponent..high).fold(coefficient % modulus, |rest, _| rest * 10 % modulus);
                Self::from_parts(DecimalParts::Finite { negative, coefficient, exponent })
            }
            _ => dec::Context::<dec::Decimal128>::default().rem(self.into(), divisor.into()).into(),
        }
    }
}

impl From<Decimal> for dec::Decimal128 {
    fn from(number: Decimal) -> Self {
        let mut context = dec::Context::<dec::Decimal128>::default();
        match number.parts() {
            DecimalParts::Finite { negative, coefficient: coefficient @ 1.., exponent } => {
                let mut converted = context.from_i128(if negative { -1 } else { 1 } * coefficient as i128);
                context.set_exponent(&mut converted, exponent);
                converted
            }
            _ => context.parse(number.to_string()).unwrap_or(Self::NAN),
        }
    }
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        let coefficient = number.unsigned_abs().into();
        Self::from_parts(DecimalParts::Finite { negative: number < 0, coefficient, exponent: 0 })
    }
}

impl From<dec::Decimal128> for Decimal {
    fn from(number: dec::Decimal128) -> Self {
        let negative = number.is_signed();
        Self::from_parts(if number.is_nan() {
            DecimalParts::NaN
        } else if number.is_infinite() {
            DecimalParts::Infinite { negative }
        } else {
            let coefficient = number.coefficient().unsigned_abs();
            DecimalParts::Finite { negative, coefficient, exponent: number.exponent() }
        })
    }
}

/// The standard's scientific string, which keeps trailing zeros.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (negative, coefficient, exponent) = match self.parts() {
            DecimalParts::NaN => return f.write_str("NaN"),
            DecimalParts::Infinite { negative } => return f.write_str(if negative { "-Infinity" } else { "Infinity" }),
            DecimalParts::Finite { negative, coefficient, exponent } => (negative, coefficient, exponent),
        };
        let sign = if negative { "-" } else { "" };
        let digits = coefficient.to_string();
        let whole_digits = digits.len() as i32 + exponent;
        if exponent > 0 || whole_digits < -5 {
            let (first, rest) = digits.split_at(1);
            let point = if rest.is_empty() { "" } else { "." };
            write!(f, "{sign}{first}{point}{rest}E{:+}", whole_digits - 1)
        } else if exponent == 0 {
            write!(f, "{sign}{digits}")
        } else if whole_digits > 0 {
            let (whole, fraction) = digits.split_at(whole_digits as usize);
            write!(f, "{sign}{whole}.{fraction}")
        } else {
            write!(f, "{sign}0.{digits:0>width$}", width = exponent.unsigned_abs() as usize)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_sums_and_products_are_the_librarys_to_the_bit() {
        let (mut random, mut library) = (fastrand::Rng::with_seed(1), dec::Context::<dec::Decimal128>::default());
        let mut number = || {
            let (digits, spread) =
                (random.choice([0, 1, 1, 9, 17, 33, 34]).unwrap(), random.choice([1, 4, 40, 1100]).unwrap());
            let (coefficient, exponent) = (random.u128(..10u128.pow(digits)), random.i32(-spread..spread));
            Decimal::from_parts(DecimalParts::Finite { negative: random.bool(), coefficient, exponent })
        };
        for (a, b) in (0..50_000).map(|_| (number(), number())) {
            let (x, y) = (a.into(), b.into());
            let expected = [library.add(x, y), library.sub(x, y), library.mul(x, y)].map(Decimal::from);
            assert_eq!([a + b, a - b, a * b].map(Decimal::to_le_bytes), expected.map(Decimal::to_le_bytes), "{a} {b}");
        }
    }
}
