//! From documents to streams.

use crate::field::{Class, ElementName, length_prefix, take_odd};
use crate::{END, column, varint};

/// Appends the streams of some whole documents: to `loose` what a compressor can shrink, and to `dense` what it cannot.
///
/// Returns `None`, with rubbish appended, unless the bytes are BSON that has at most 255 different fields, no NUL
/// within a string, and arrays whose elements are numbered as usual.
pub fn split(mut documents: &[u8], loose: &mut Vec<u8>, dense: &mut Vec<u8>) -> Option<()> {
    let (text_start, mut fields) = (loose.len(), Vec::with_capacity(64));
    loose.reserve(documents.len());
    fields.push(Field::new(END, 0, &[]));
    let shape = Vec::with_capacity(documents.len() / 8);
    let mut splitter = Splitter { fields, text: loose, strings: 0, shape, odd: Vec::new() };
    while !documents.is_empty() {
        splitter.document::<false>(&mut documents, END)?;
    }
    let Splitter { fields, strings, shape, odd, .. } = splitter;
    if memchr::memchr_iter(0, &loose[text_start..]).count() != strings {
        return None;
    }

    for size in [loose.len() - text_start, shape.len(), odd.len()] {
        varint::put(dense, size as u64);
    }
    dense.push((fields.len() - 1) as u8);
    loose.extend_from_slice(&shape);
    loose.extend_from_slice(&odd);
    for field in &fields[1..] {
        loose.push(field.tag);
        loose.extend_from_slice(field.name);
        loose.push(0);
    }
    let mut numbers = Vec::new();
    for (field, width) in fields[1..].iter().filter_map(|field| Some((field, field.class.width()?))) {
        column::put(field.tag, width, &field.column, loose, dense, &mut numbers);
    }
    Some(())
}

/// A name and a type, within one other field. An array's elements have no name.
struct Field<'a> {
    parent: u8,
    tag: u8,
    class: Class,
    name: &'a [u8],
    /// The type, the name and its terminator as one number, and which of its bits count. Zero if they do not fit.
    head: (u128, u128),
    /// What last came after this field, and first within it. Documents are alike, so these are nearly always right.
    next: u8,
    first: u8,
    column: Vec<u8>,
}

impl<'a> Field<'a> {
    fn new(parent: u8, tag: u8, name: &'a [u8]) -> Self {
        let mut head = (1, 0);
        if tag != END && name.len() <= 14 {
            let bytes = name.iter().rfold(0, |bytes, &byte| bytes << 8 | u128::from(byte));
            head = (bytes << 8 | u128::from(tag), u128::MAX >> (8 * (14 - name.len())));
        }
        let class = Class::of(tag);
        let column = Vec::with_capacity(class.width().unwrap_or(0) * 128);
        Self { parent, tag, class, name, head, next: END, first: END, column }
    }

    #[inline(always)]
    fn starts(&self, bytes: &[u8]) -> bool {
        match bytes.first_chunk() {
            Some(start) if self.head.1 != 0 => u128::from_le_bytes(*start) & self.head.1 == self.head.0,
            _ => {
                bytes[0] == self.tag && bytes[1..].strip_prefix(self.name).is_some_and(|rest| rest.first() == Some(&0))
            }
        }
    }
}

struct Splitter<'a, 'o> {
    /// The first stands for the documents themselves, and matches no field.
    fields: Vec<Field<'a>>,
    text: &'o mut Vec<u8>,
    strings: usize,
    shape: Vec<u8>,
    odd: Vec<u8>,
}

impl<'a> Splitter<'a, '_> {
    /// Takes a document off the front of `input`. Each level needs a field of its own, which bounds the recursion.
    fn document<const IS_ARRAY: bool>(&mut self, input: &mut &'a [u8], parent: u8) -> Option<()> {
        let left_after = input.len().checked_sub(length_prefix(input)?)?;
        let (mut rest, mut element) = (&input[4..], ElementName::FIRST);
        let (mut previous, mut expected) = (END, self.fields[usize::from(parent)].first);
        while let tag @ 1.. = *rest.first()? {
            let guess = &self.fields[usize::from(expected)];
            let is_right = if IS_ARRAY { guess.tag == tag } else { guess.starts(rest) };
            let id = if is_right { expected } else { self.look_up(rest, parent, previous, IS_ARRAY)? };
            let field = &mut self.fields[usize::from(id)];
            if IS_ARRAY {
                rest = rest[1..].strip_prefix(&element.bytes[..element.size])?;
                element.count_up();
            } else {
                rest = &rest[field.name.len() + 2..];
            }
            self.shape.push(id);
            (previous, expected) = (id, field.next);
            match field.class {
                Class::OneByte => move_value::<1>(&mut rest, &mut field.column)?,
                Class::FourBytes => move_value::<4>(&mut rest, &mut field.column)?,
                Class::EightBytes => move_value::<8>(&mut rest, &mut field.column)?,
                Class::TwelveBytes => move_value::<12>(&mut rest, &mut field.column)?,
                Class::Text => {
                    let text;
                    (text, rest) = rest[4.min(rest.len())..].split_at_checked(length_prefix(rest)?)?;
                    (*text.last()? == 0).then(|| self.text.extend_from_slice(text))?;
                    self.strings += 1;
                }
                Class::Document => self.document::<false>(&mut rest, id)?,
                Class::Array => self.document::<true>(&mut rest, id)?,
                Class::Odd => self.odd.extend_from_slice(take_odd(tag, &mut rest)?),
            }
        }
        self.shape.push(END);
        *input = &rest[1..];
        (input.len() == left_after).then_some(())
    }

    /// Finds or adds the field that `bytes` start with, and expects it after `previous` from now on.
    #[inline(never)]
    fn look_up(&mut self, bytes: &'a [u8], parent: u8, previous: u8, is_element: bool) -> Option<u8> {
        let is_it =
            |field: &Field<'_>| field.parent == parent && field.tag == bytes[0] && (is_element || field.starts(bytes));
        let place = self.fields.iter().position(is_it).unwrap_or(self.fields.len());
        let id = u8::try_from(place).ok()?;
        if place == self.fields.len() {
            let name = if is_element { &[] } else { &bytes[1..memchr::memchr(0, bytes)?] };
            self.fields.push(Field::new(parent, bytes[0], name));
        }
        match previous {
            END => self.fields[usize::from(parent)].first = id,
            _ => self.fields[usize::from(previous)].next = id,
        }
        Some(id)
    }
}

#[inline(always)]
fn move_value<const WIDTH: usize>(input: &mut &[u8], column: &mut Vec<u8>) -> Option<()> {
    let value: &[u8; WIDTH];
    (value, *input) = input.split_first_chunk()?;
    column.extend_from_slice(value);
    Some(())
}
