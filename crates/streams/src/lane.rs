//! Packs integers into as few bits as their spread needs.
//!
//! ```text
//! bits each, plus 128 for steps: u8 | first: signed, for steps | least: signed | unit: varint, unless no bits | bits
//! ```
//!
//! An item is `least + unit × bits`, and is either a number or the step to it from the one before. All of it wraps.

use crate::varint;

const STEPS: u8 = 0x80;
/// Wider items gain little, and are left to a compressor, which may find that they repeat.
const MOST_BITS: u32 = 40;

/// Returns `None` if the numbers are spread too widely. It overwrites them either way.
pub fn pack(numbers: &mut [i64], out: &mut Vec<u8>) -> Option<()> {
    let first = *numbers.first()?;
    let (mut plain, mut steps, mut previous) = (Span::of(first), Span::EMPTY, first);
    for &number in &numbers[1..] {
        (plain, steps, previous) = (plain.with(number), steps.with(number.wrapping_sub(previous)), number);
    }
    let as_steps = numbers.len() > 2 && steps.spread() < plain.spread() / 2;
    let (span, items) = if as_steps { (steps, &mut numbers[1..]) } else { (plain, numbers) };
    let (mut previous, mut unit) = (if as_steps { first } else { 0 }, 0);
    for item in &mut *items {
        let number = *item;
        *item = number.wrapping_sub(previous).wrapping_sub(span.least);
        previous = if as_steps { number } else { 0 };
        if unit != 1 {
            unit = greatest_common_divisor(*item as u64, unit);
        }
    }
    let bits = u64::BITS - (span.spread() / unit.max(1)).leading_zeros();
    if bits > MOST_BITS {
        return None;
    }

    out.push(bits as u8 | if as_steps { STEPS } else { 0 });
    if as_steps {
        varint::put_signed(out, first);
    }
    varint::put_signed(out, span.least);
    if bits > 0 {
        varint::put(out, unit);
        if unit > 1 {
            items.iter_mut().for_each(|item| *item = (*item as u64 / unit) as i64);
        }
        put_bits(items, bits, out);
    }
    Some(())
}

/// Fills `numbers` from the front of `dense`.
pub fn unpack(dense: &mut &[u8], numbers: &mut [i64]) -> Option<()> {
    let head = *dense.split_off_first()?;
    let (bits, as_steps) = (usize::from(head & !STEPS), head & STEPS != 0);
    let (mut previous, mut items) = (0, numbers);
    if as_steps {
        previous = varint::take_signed(dense)?;
        *items.split_off_first_mut()? = previous;
    }
    let least = varint::take_signed(dense)?;
    let unit = if bits > 0 { varint::take(dense)? } else { 0 };
    if bits > MOST_BITS as usize {
        return None;
    }
    let (packed, mask) = (*dense, (1 << bits) - 1);
    dense.split_off(..(items.len() * bits).div_ceil(8))?;
    for (place, item) in items.iter_mut().enumerate() {
        let rest = &packed[place * bits / 8..];
        let last_bytes = || rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let word = rest.first_chunk().map_or_else(last_bytes, |word| u64::from_le_bytes(*word));
        *item =
            previous.wrapping_add(least).wrapping_add((word >> (place * bits % 8) & mask).wrapping_mul(unit) as i64);
        previous = if as_steps { *item } else { 0 };
    }
    Some(())
}

fn put_bits(items: &[i64], bits: u32, out: &mut Vec<u8>) {
    let (mut at, end) = (out.len(), out.len() + (items.len() * bits as usize).div_ceil(8));
    out.resize(end + 8, 0);
    let (mut word, mut filled) = (0, 0);
    for &item in items {
        word |= (item as u64) << filled;
        out[at..at + 8].copy_from_slice(&word.to_le_bytes());
        let whole_bytes = (filled + bits) / 8;
        (at, word, filled) = (at + whole_bytes as usize, word >> (8 * whole_bytes), (filled + bits) % 8);
    }
    out.truncate(end);
}

#[derive(Clone, Copy)]
struct Span {
    least: i64,
    most: i64,
}

impl Span {
    const EMPTY: Self = Self { least: i64::MAX, most: i64::MIN };

    fn of(number: i64) -> Self {
        Self { least: number, most: number }
    }

    fn with(self, number: i64) -> Self {
        Self { least: self.least.min(number), most: self.most.max(number) }
    }

    fn spread(self) -> u64 {
        self.most.abs_diff(self.least)
    }
}

#[inline]
fn greatest_common_divisor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
