//! From streams to documents.
//!
//! Short names and values are copied sixteen bytes at a time, and what follows writes over the excess.

use crate::field::{Class, ElementName, take_odd};
use crate::{END, column, varint};

const WIDE: usize = 16;

/// With this much room to spare beyond the documents, `join` does not make its output grow.
pub const SLACK: usize = 2 * WIDE;

/// Deeper than `split` goes.
const MOST_LEVELS: usize = 257;

/// Appends the documents that were split, which must come to `size` bytes. Returns `None` if the streams are malformed.
pub fn join(mut loose: &[u8], mut dense: &[u8], size: usize, out: &mut Vec<u8>) -> Option<()> {
    let mut stream = || loose.split_off(..varint::take_size(&mut dense)?);
    let (text, shape, odd) = (stream()?, stream()?, stream()?);
    let count = *dense.split_off_first()?;
    let mut fields = Vec::with_capacity(count.into());
    for _ in 0..count {
        let head = loose.split_off(..memchr::memchr(0, loose).filter(|&end| end > 0)? + 1)?;
        let (mut padded, class) = ([0; WIDE], Class::of(head[0]));
        padded.iter_mut().zip(head).for_each(|(padded, &byte)| *padded = byte);
        fields.push(Field { head, padded, class, width: class.width().unwrap_or(0), next_value: 0 });
    }
    let (mut values, mut numbers) = (Vec::with_capacity(size / 2), Vec::new());
    for field in fields.iter_mut().filter(|field| field.width > 0) {
        field.next_value = values.len();
        column::take((field.head[0], field.width), (&mut loose, &mut dense), &mut values, size, &mut numbers)?;
    }
    values.extend([0; WIDE]);

    let start = out.len();
    out.resize(start.checked_add(size)?.checked_add(SLACK)?, 0);
    let mut joiner = Joiner { fields, values, text, shape: shape.iter(), odd, out: &mut out[start..] };
    let mut at = 0;
    while joiner.shape.len() > 0 {
        at = joiner.document::<false>(at, MOST_LEVELS)?;
    }
    out.truncate(start + size);
    (at == size).then_some(())
}

struct Field<'a> {
    /// The type, the name and its terminator.
    head: &'a [u8],
    padded: [u8; WIDE],
    class: Class,
    width: usize,
    /// Its place in `values`.
    next_value: usize,
}

struct Joiner<'a> {
    fields: Vec<Field<'a>>,
    /// Every column, unpacked.
    values: Vec<u8>,
    text: &'a [u8],
    shape: std::slice::Iter<'a, u8>,
    odd: &'a [u8],
    out: &'a mut [u8],
}

impl Joiner<'_> {
    /// Writes a document at `start`, and returns where it ends.
    fn document<const IS_ARRAY: bool>(&mut self, start: usize, levels_left: usize) -> Option<usize> {
        let (mut at, mut element, levels_left) = (start + 4, ElementName::FIRST, levels_left.checked_sub(1)?);
        while let id @ 1.. = *self.shape.next()? {
            let field = self.fields.get_mut(usize::from(id) - 1)?;
            if IS_ARRAY {
                put(self.out, at, &field.padded[..1])?;
                put(self.out, at + 1, &element.bytes)?;
                at += 1 + element.size;
                element.count_up();
            } else {
                if field.head.len() <= WIDE {
                    put(self.out, at, &field.padded)
                } else {
                    put(self.out, at, field.head)
                }?;
                at += field.head.len();
            }
            if field.width > 0 {
                put(self.out, at, self.values.get(field.next_value..)?.first_chunk::<WIDE>()?)?;
                (at, field.next_value) = (at + field.width, field.next_value + field.width);
                continue;
            }
            at = match field.class {
                Class::Text => self.string(at)?,
                Class::Document => self.document::<false>(at, levels_left)?,
                Class::Array => self.document::<true>(at, levels_left)?,
                _ => put(self.out, at, take_odd(field.padded[0], &mut self.odd)?)?,
            };
        }
        let end = put(self.out, at, &[END])?;
        put(self.out, start, &((end - start) as u32).to_le_bytes()).map(|_| end)
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Option<usize> {
        const ONES: u128 = u128::MAX / 0xFF;
        let start = self.text.first_chunk::<WIDE>();
        let word = start.map_or(u128::MAX, |start| u128::from_le_bytes(*start));
        let size = match (start, word.wrapping_sub(ONES) & !word & ONES << 7) {
            (Some(start), zeros @ 1..) => {
                put(self.out, at + 4, start).map(|_| zeros.trailing_zeros() as usize / 8 + 1)?
            }
            _ => put(self.out, at + 4, &self.text[..=memchr::memchr(0, self.text)?])? - at - 4,
        };
        self.text = &self.text[size..];
        put(self.out, at, &(size as u32).to_le_bytes()).map(|end| end + size)
    }
}

/// Returns where the bytes end.
#[inline(always)]
fn put(out: &mut [u8], at: usize, bytes: &[u8]) -> Option<usize> {
    out.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
    Some(at + bytes.len())
}
