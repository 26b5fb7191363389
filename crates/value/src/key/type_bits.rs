//! What a key leaves out so that equal values encode alike.
//!
//! Each number and string in the key adds one byte, in order. Ints and plain strings add zero and trailing zeros are
//! dropped, so the commonest keys have no type bits at all.

use crate::{Decimal, Number, Value};

const PLAIN: u8 = 0;
const LONG: u8 = 1;
pub(super) const DOUBLE: u8 = 2;
/// Followed by the eight bytes of a NaN or of -0.0.
const ODD_DOUBLE: u8 = 3;
/// Followed by the decimal's sixteen bytes.
const DECIMAL: u8 = 4;
const SYMBOL: u8 = 5;

#[derive(Clone, Debug, Default)]
pub struct TypeBits(Vec<u8>);

impl TypeBits {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The stored form.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..self.0.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
    }

    #[inline]
    pub(super) fn record(&mut self, value: Value<'_>) {
        match value {
            Value::Int32(_) | Value::String(_) => self.0.push(PLAIN),
            Value::Int64(_) => self.0.push(LONG),
            Value::Symbol(_) => self.0.push(SYMBOL),
            Value::Double(number) if number.is_nan() || number.to_bits() == (-0.0_f64).to_bits() => {
                self.0.push(ODD_DOUBLE);
                self.0.extend_from_slice(&number.to_le_bytes());
            }
            Value::Double(_) => self.0.push(DOUBLE),
            Value::Decimal(number) => {
                self.0.push(DECIMAL);
                self.0.extend_from_slice(&number.to_le_bytes());
            }
            _ => {}
        }
    }
}

/// Reads stored type bits, which go on as zeros for ever.
pub(super) struct TypeReader<'a>(pub std::slice::Iter<'a, u8>);

impl TypeReader<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.0.next().copied().unwrap_or_default())
    }

    pub fn restore_string<'a>(&mut self, text: &'a [u8]) -> Value<'a> {
        if self.bytes() == [SYMBOL] { Value::Symbol(text.into()) } else { Value::string(text) }
    }

    pub fn restore_number(&mut self, number: Number) -> Option<Value<'static>> {
        Some(match self.bytes() {
            [PLAIN] => Value::Int32(number.to_exact_i64()?.try_into().ok()?),
            [LONG] => Value::Int64(number.to_exact_i64()?),
            [DOUBLE] => Value::Double(number.to_f64()),
            [ODD_DOUBLE] => Value::Double(f64::from_le_bytes(self.bytes())),
            [DECIMAL] => Value::Decimal(Decimal::from_le_bytes(self.bytes())),
            _ => return None,
        })
    }
}
