//! One field's values of a fixed width, as lanes of integers if that makes them much smaller.
//!
//! ```text
//! count × 2, plus 1 if packed: varint | decimal places: u8, for packed doubles | lanes
//! ```

use crate::field::{BOOL, DOUBLE, OBJECT_ID, TIMESTAMP};
use crate::{lane, varint};

/// Prices and measurements are decimals at heart. Each of these is exact as a double.
const POWERS_OF_TEN: [f64; 9] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];
/// Shorter columns would not pay for their lanes' headers.
const FEWEST_VALUES: usize = 3;

/// A part of a value that is an integer of its own.
#[derive(Clone, Copy)]
enum Part {
    Byte,
    /// At this offset.
    Int32(usize),
    Int64,
    Decimal {
        places: usize,
    },
    // The three parts of an ObjectId.
    Seconds,
    Origin,
    Counter,
}

fn parts(tag: u8, width: usize, places: usize) -> impl Iterator<Item = Part> {
    let parts = match tag {
        BOOL => [Some(Part::Byte), None, None],
        DOUBLE => [Some(Part::Decimal { places }), None, None],
        TIMESTAMP => [Some(Part::Int32(0)), Some(Part::Int32(4)), None],
        OBJECT_ID => [Part::Seconds, Part::Origin, Part::Counter].map(Some),
        _ => [Some(if width == 4 { Part::Int32(0) } else { Part::Int64 }), None, None],
    };
    parts.into_iter().flatten()
}

impl Part {
    /// Returns `None` if some value is not exactly its integer.
    fn read(self, column: &[u8], width: usize, numbers: &mut Vec<i64>) -> Option<()> {
        let (words, ids) = (column.as_chunks::<8>().0.iter(), column.as_chunks::<12>().0.iter());
        numbers.clear();
        match self {
            Part::Byte => numbers.extend(column.iter().map(|&byte| i64::from(byte))),
            Part::Int32(offset) => {
                let halves = column[offset..].as_chunks().0.iter().step_by(width / 4);
                numbers.extend(halves.map(|half| i64::from(i32::from_le_bytes(*half))));
            }
            Part::Int64 => numbers.extend(words.map(|word| i64::from_le_bytes(*word))),
            Part::Decimal { places } => {
                for word in words {
                    numbers.push(scaled(*word, places)?);
                }
            }
            Part::Seconds => numbers.extend(ids.map(|id| big_endian(&id[..4]))),
            Part::Origin => numbers.extend(ids.map(|id| big_endian(&id[4..9]))),
            Part::Counter => numbers.extend(ids.map(|id| big_endian(&id[9..]))),
        }
        Some(())
    }

    fn write(self, numbers: &[i64], column: &mut [u8], width: usize) {
        let values = column.chunks_exact_mut(width).zip(numbers);
        match self {
            Part::Byte => values.for_each(|(value, &number)| value[0] = number as u8),
            Part::Int32(at) => values.for_each(|(value, n)| value[at..at + 4].copy_from_slice(&n.to_le_bytes()[..4])),
            Part::Int64 => values.for_each(|(value, number)| value[..8].copy_from_slice(&number.to_le_bytes())),
            Part::Decimal { places } => values.for_each(|(value, &n)| value[..8].copy_from_slice(&unscaled(n, places))),
            Part::Seconds => values.for_each(|(id, number)| id[..4].copy_from_slice(&number.to_be_bytes()[4..])),
            Part::Origin => values.for_each(|(id, number)| id[4..9].copy_from_slice(&number.to_be_bytes()[3..])),
            Part::Counter => values.for_each(|(id, number)| id[9..12].copy_from_slice(&number.to_be_bytes()[5..])),
        }
    }
}

#[inline(always)]
fn big_endian(bytes: &[u8]) -> i64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}

#[inline]
fn scaled(double: [u8; 8], places: usize) -> Option<i64> {
    let product = f64::from_le_bytes(double) * POWERS_OF_TEN[places];
    Some((product + 0.5_f64.copysign(product)) as i64).filter(|&number| unscaled(number, places) == double)
}

/// IEEE 754 fixes the result of a division, so every machine gets the same bits.
#[inline]
fn unscaled(number: i64, places: usize) -> [u8; 8] {
    (number as f64 / POWERS_OF_TEN[places]).to_le_bytes()
}

/// `numbers` is only room to work in.
pub fn put(tag: u8, width: usize, column: &[u8], loose: &mut Vec<u8>, dense: &mut Vec<u8>, numbers: &mut Vec<i64>) {
    let (start, count) = (dense.len(), (column.len() / width) as u64);
    varint::put(dense, 2 * count + 1);
    if pack(tag, width, column, dense, numbers).is_none() || dense.len() - start > column.len() * 3 / 4 {
        dense.truncate(start);
        varint::put(dense, 2 * count);
        loose.extend_from_slice(column);
    }
}

fn pack(tag: u8, width: usize, column: &[u8], dense: &mut Vec<u8>, numbers: &mut Vec<i64>) -> Option<()> {
    if column.len() < FEWEST_VALUES * width {
        return None;
    }
    let mut places = 0;
    if tag == DOUBLE {
        for &double in column.as_chunks().0 {
            places = (places..POWERS_OF_TEN.len()).find(|&places| scaled(double, places).is_some())?;
        }
        dense.push(places as u8);
    }
    parts(tag, width, places).try_for_each(|part| {
        part.read(column, width, numbers)?;
        lane::pack(numbers, dense)
    })
}

/// Appends a column to `values`, unless that would make them longer than `most`.
pub fn take(
    (tag, width): (u8, usize),
    (loose, dense): (&mut &[u8], &mut &[u8]),
    values: &mut Vec<u8>,
    most: usize,
    numbers: &mut Vec<i64>,
) -> Option<()> {
    let head = varint::take_size(dense)?;
    let (count, start) = (head / 2, values.len());
    let size = count.checked_mul(width).filter(|&size| size <= most.saturating_sub(start))?;
    if head % 2 == 0 {
        values.extend_from_slice(loose.split_off(..size)?);
        return Some(());
    }
    let places = if tag == DOUBLE { usize::from(*dense.split_off_first()?) } else { 0 };
    POWERS_OF_TEN.get(places)?;
    values.resize(start + size, 0);
    numbers.resize(count, 0);
    parts(tag, width, places)
        .try_for_each(|part| lane::unpack(dense, numbers).map(|()| part.write(numbers, &mut values[start..], width)))
}
