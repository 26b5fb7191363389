//! One key for each numeric value, whatever its type.
//!
//! The tag gives the sign and a class of magnitude; a negative number's other bytes are inverted.
//!
//! | Class | Magnitude | Bytes after the tag |
//! | --- | --- | --- |
//! | 1 | below 1 | tail |
//! | 2 to 9 | below 2^63 | the whole part × 2, plus 1 if a tail follows, in 1 to 8 bytes |
//! | 10 | the rest | tail |
//!
//! A tail describes the entire magnitude: the bits of the largest double not above it × 2, plus 1 if that double is
//! not exact. In that case the exact decimal exponent and 34-digit coefficient follow.

use std::cmp::Ordering;

use super::decode::KeyReader;
use super::{invert, tag};
use crate::number::{Magnitude, TWO_TO_63};
use crate::{Decimal, DecimalParts, Number};

const FRACTION_CLASS: u8 = 1;
const HUGE_CLASS: u8 = 10;
const EXPONENT_OFFSET: i32 = 1 << 15;
const COEFFICIENT_BYTES: usize = 15;

struct Tail {
    floor: f64,
    inexact: Option<Magnitude>,
}

#[inline]
pub fn encode(number: Number, key: &mut Vec<u8>) {
    match number {
        Number::Int32(integer) => encode_integer(integer.into(), key),
        Number::Int64(integer) => encode_integer(integer, key),
        _ if number.is_nan() => key.push(tag::NAN),
        _ => match number.to_exact_i64() {
            Some(integer) => encode_integer(integer, key),
            None => {
                let whole = number.truncate_to_i64().map_or(u64::MAX, i64::unsigned_abs);
                encode_magnitude(number.is_negative(), whole, Some(Tail::of(number)), key);
            }
        },
    }
}

#[inline]
fn encode_integer(integer: i64, key: &mut Vec<u8>) {
    match integer {
        0 => key.push(tag::ZERO),
        i64::MIN => encode_magnitude(true, u64::MAX, Some(Tail { floor: TWO_TO_63, inexact: None }), key),
        _ => encode_magnitude(integer < 0, integer.unsigned_abs(), None, key),
    }
}

#[inline]
fn encode_magnitude(negative: bool, whole: u64, tail: Option<Tail>, key: &mut Vec<u8>) {
    let marked = whole << 1 | u64::from(tail.is_some());
    let (class, width) = match whole {
        0 => (FRACTION_CLASS, 0),
        0x8000_0000_0000_0000.. => (HUGE_CLASS, 0),
        _ => {
            let width = 8 - marked.leading_zeros() as u8 / 8;
            (FRACTION_CLASS + width, width)
        }
    };
    key.push(if negative { tag::ZERO - class } else { tag::ZERO + class });
    let start = key.len();
    // Copying a fixed size and cutting it short avoids a call to `memcpy`.
    key.extend_from_slice(&marked.wrapping_shl(64 - 8 * u32::from(width)).to_be_bytes());
    key.truncate(start + usize::from(width));
    if let Some(Tail { floor, inexact }) = tail {
        key.extend_from_slice(&(floor.to_bits() << 1 | u64::from(inexact.is_some())).to_be_bytes());
        if let Some(Magnitude { exponent, coefficient }) = inexact {
            key.extend_from_slice(&((exponent + EXPONENT_OFFSET) as u16).to_be_bytes());
            key.extend_from_slice(&coefficient.to_be_bytes()[16 - COEFFICIENT_BYTES..]);
        }
    }
    if negative {
        invert(&mut key[start..]);
    }
}

impl Tail {
    fn of(number: Number) -> Self {
        let nearest = number.to_f64().abs();
        if let Number::Decimal(decimal) = number
            && let DecimalParts::Finite { coefficient: coefficient @ 1.., exponent, .. } = decimal.parts()
        {
            let magnitude = Magnitude::new(coefficient, exponent);
            match magnitude.compare_with_double(nearest) {
                Ordering::Less => return Self { floor: nearest.next_down(), inexact: Some(magnitude) },
                Ordering::Greater => return Self { floor: nearest, inexact: Some(magnitude) },
                Ordering::Equal => {}
            }
        }
        Self { floor: nearest, inexact: None }
    }
}

/// Reads the bytes after a number's tag, as a long or a double.
///
/// A value that is neither was a decimal, which the type bits hold whole, so an approximation serves for it.
pub fn decode(first: u8, reader: &mut KeyReader<'_>) -> Option<Number> {
    match first {
        tag::NAN => return Some(Number::Double(f64::NAN)),
        tag::ZERO => return Some(Number::Int64(0)),
        _ => {}
    }
    let (negative, class) = (first < tag::ZERO, first.abs_diff(tag::ZERO));
    let mut read = |width: u8| {
        (0..width).try_fold(0_u64, |sum, _| {
            let byte = reader.byte()?;
            Some(sum << 8 | u64::from(if negative { !byte } else { byte }))
        })
    };
    if !matches!(class, FRACTION_CLASS | HUGE_CLASS) {
        let marked = read(class - FRACTION_CLASS)?;
        if marked & 1 == 0 {
            let whole = (marked >> 1) as i64;
            return Some(Number::Int64(if negative { -whole } else { whole }));
        }
    }
    let marked = read(8)?;
    if marked & 1 == 1 {
        read(2 + COEFFICIENT_BYTES as u8)?;
    }
    let floor = f64::from_bits(marked >> 1);
    Some(Number::Double(if negative { -floor } else { floor }))
}

const _: () = assert!(10_u128.pow(Decimal::DIGITS) < 1 << (8 * COEFFICIENT_BYTES));
