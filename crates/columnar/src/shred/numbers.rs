//! What a column's numbers span, which decides the types that hold them all exactly.

use skink_value::{Decimal, DecimalParts};

use crate::types::Type;

/// Every whole number up to this is a double.
const LARGEST_EXACT_DOUBLE: u64 = 1 << 53;

#[derive(Clone, Copy, Debug, Default)]
pub struct Digits {
    /// The most before the point.
    whole: u32,
    /// The least and the most exponent.
    exponents: Option<(i32, i32)>,
    /// NaN, an infinity or a negative zero, which Parquet's decimals lack.
    has_special: bool,
    exceeds_doubles: bool,
}

impl Digits {
    /// Takes in values as a node keeps them.
    pub fn observe(&mut self, kind: Type, values: &[u8]) {
        let largest = match kind {
            Type::Int32 => Some(1 << 31),
            Type::Int64 => values.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes).unsigned_abs()).max(),
            Type::Decimal => {
                values.as_chunks().0.iter().for_each(|&bytes| self.observe_decimal(Decimal::from_le_bytes(bytes)));
                None
            }
            _ => None,
        };
        if let Some(largest) = largest {
            self.observe_finite(largest.into(), 0);
            self.exceeds_doubles |= largest > LARGEST_EXACT_DOUBLE;
        }
    }

    fn observe_decimal(&mut self, number: Decimal) {
        match number.parts() {
            DecimalParts::Finite { negative, coefficient, exponent } if coefficient > 0 || !negative => {
                self.observe_finite(coefficient, exponent)
            }
            _ => self.has_special = true,
        }
    }

    fn observe_finite(&mut self, coefficient: u128, exponent: i32) {
        let digits = coefficient.checked_ilog10().map_or(0, |log| log + 1);
        let (whole, exponents) = (digits.saturating_add_signed(exponent), Some((exponent, exponent)));
        *self = self.with(Self { whole, exponents, ..Self::default() });
    }

    pub fn with(self, other: Self) -> Self {
        let exponents = self.exponents.into_iter().chain(other.exponents);
        Self {
            whole: self.whole.max(other.whole),
            exponents: exponents.reduce(|ours, theirs| (ours.0.min(theirs.0), ours.1.max(theirs.1))),
            has_special: self.has_special || other.has_special,
            exceeds_doubles: self.exceeds_doubles || other.exceeds_doubles,
        }
    }

    pub fn fit_doubles(self) -> bool {
        !self.exceeds_doubles
    }

    /// The places after the point of a fixed-point type that holds every value, and that a BSON decimal holds in turn.
    pub fn common_scale(self) -> Option<u32> {
        let scale = self.exponents?.0.min(0).unsigned_abs();
        (!self.has_special && self.whole + scale <= Decimal::DIGITS).then_some(scale)
    }

    /// The same, if every value has just that many places, so that `1.5` does not come back as `1.50`.
    pub fn only_scale(self) -> Option<u32> {
        self.common_scale().filter(|_| self.exponents.is_some_and(|(least, most)| least == most && most <= 0))
    }
}
