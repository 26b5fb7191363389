//! Encodes values as bytes that order as the values do. Indexes store these keys; sorts and groups compare them.
//!
//! Invariants:
//! - `encode(a).cmp(encode(b)) == compare(a, b)`, so `1`, `1.0` and `Long(1)` encode alike.
//! - No encoding is a prefix of another, so a compound key is a concatenation and a descending part is inverted.
//! - No encoding starts with `0x00` or `0xFF`, in either direction, so those bytes can bound a range.
//! - What a key drops (a number's type, a decimal's exponent) goes to [`TypeBits`], and [`decode`] restores it.
//!
//! This is a stored format: see `docs/file-format.md`.

mod decode;
mod number;
mod type_bits;

pub use decode::{KeyReader, decode};
pub use type_bits::TypeBits;

use crate::{Collation, Doc, Kind, Value};

/// The first byte of each encoding. Gaps leave room for new types.
mod tag {
    pub const END: u8 = 0x00;
    pub const MIN_KEY: u8 = 0x08;
    pub const UNDEFINED: u8 = 0x10;
    pub const NULL: u8 = 0x18;
    pub const NAN: u8 = 0x20;
    /// Other numbers lie at a distance from this tag that grows with their magnitude.
    pub const ZERO: u8 = 0x30;
    pub const AFTER_NUMBERS: u8 = 0x40;
    pub const STRING: u8 = 0x48;
    pub const DOCUMENT: u8 = 0x50;
    pub const ARRAY: u8 = 0x58;
    pub const BINARY: u8 = 0x60;
    pub const OBJECT_ID: u8 = 0x68;
    pub const BOOL: u8 = 0x70;
    pub const DATE: u8 = 0x78;
    pub const TIMESTAMP: u8 = 0x80;
    pub const REGEX: u8 = 0x88;
    pub const DB_POINTER: u8 = 0x90;
    pub const JAVASCRIPT: u8 = 0x98;
    pub const JAVASCRIPT_WITH_SCOPE: u8 = 0xA0;
    pub const MAX_KEY: u8 = 0xF0;
}

/// Stands before a string's `0x00` and `0x01` bytes, which are raised by one so that only the end is `0x00`.
const ESCAPE: u8 = 0x01;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Direction {
    #[default]
    Ascending,
    Descending,
}

impl Direction {
    #[must_use]
    pub fn reversed(self) -> Self {
        match self {
            Direction::Ascending => Direction::Descending,
            Direction::Descending => Direction::Ascending,
        }
    }
}

/// Appends the key of `value`.
#[inline]
pub fn encode(value: Value<'_>, direction: Direction, collation: &Collation, key: &mut Vec<u8>) {
    Encoder { key, types: None }.part(value, direction, collation);
}

/// Appends the key of `value`, and to `types` what is needed to decode it.
#[inline]
pub fn encode_with_types(
    value: Value<'_>,
    direction: Direction,
    collation: &Collation,
    key: &mut Vec<u8>,
    types: &mut TypeBits,
) {
    Encoder { key, types: Some(types) }.part(value, direction, collation);
}

/// The first bytes of the ascending keys of every value that shares `kind`'s rank.
pub fn first_bytes(kind: Kind) -> std::ops::Range<u8> {
    let first = first_tag(kind);
    first..if kind.is_number() { tag::AFTER_NUMBERS } else { first + 1 }
}

/// Appends what the ascending keys of all strings that start with `prefix` start with, under the simple collation.
pub fn encode_string_prefix(prefix: &[u8], key: &mut Vec<u8>) {
    encode(Value::string(prefix), Direction::Ascending, Collation::simple(), key);
    key.pop();
}

/// Turns ascending key bytes into descending ones, and back.
#[inline]
pub fn invert(key: &mut [u8]) {
    key.iter_mut().for_each(|byte| *byte = !*byte);
}

#[inline]
fn first_tag(kind: Kind) -> u8 {
    match kind {
        Kind::MinKey => tag::MIN_KEY,
        Kind::Undefined => tag::UNDEFINED,
        Kind::Null => tag::NULL,
        Kind::Double | Kind::Int32 | Kind::Int64 | Kind::Decimal => tag::NAN,
        Kind::String | Kind::Symbol => tag::STRING,
        Kind::Document => tag::DOCUMENT,
        Kind::Array => tag::ARRAY,
        Kind::Binary => tag::BINARY,
        Kind::ObjectId => tag::OBJECT_ID,
        Kind::Bool => tag::BOOL,
        Kind::Date => tag::DATE,
        Kind::Timestamp => tag::TIMESTAMP,
        Kind::Regex => tag::REGEX,
        Kind::DbPointer => tag::DB_POINTER,
        Kind::JavaScript => tag::JAVASCRIPT,
        Kind::JavaScriptWithScope => tag::JAVASCRIPT_WITH_SCOPE,
        Kind::MaxKey => tag::MAX_KEY,
    }
}

struct Encoder<'a> {
    key: &'a mut Vec<u8>,
    types: Option<&'a mut TypeBits>,
}

impl Encoder<'_> {
    #[inline]
    fn part(&mut self, value: Value<'_>, direction: Direction, collation: &Collation) {
        let start = self.key.len();
        self.value(value, collation);
        if direction == Direction::Descending {
            invert(&mut self.key[start..]);
        }
    }

    fn value(&mut self, value: Value<'_>, collation: &Collation) {
        if let Some(types) = &mut self.types {
            types.record(value);
        }
        if let Some(number) = value.as_number() {
            return number::encode(number, self.key);
        }
        self.key.push(first_tag(value.kind()));
        match value {
            Value::String(text) | Value::Symbol(text) => self.string(&collation.sort_key(text)),
            Value::Document(doc) => self.document(doc, collation),
            Value::Array(array) => {
                array.iter().for_each(|element| self.value(element, collation));
                self.key.push(tag::END);
            }
            Value::Binary { subtype, bytes } => {
                self.length(bytes.len());
                self.key.push(subtype);
                self.key.extend_from_slice(bytes);
            }
            Value::ObjectId(id) => self.key.extend_from_slice(&id.0),
            Value::Bool(flag) => self.key.push(flag.into()),
            Value::Date(millis) => self.key.extend_from_slice(&(millis ^ i64::MIN).to_be_bytes()),
            Value::Timestamp(timestamp) => self.key.extend_from_slice(&timestamp.to_bits().to_be_bytes()),
            Value::Regex { pattern, options } => {
                self.string(pattern);
                self.string(options);
            }
            Value::DbPointer { namespace, id } => {
                self.length(namespace.len());
                self.key.extend_from_slice(namespace);
                self.key.extend_from_slice(&id.0);
            }
            Value::JavaScript(code) => self.string(code),
            Value::JavaScriptWithScope { code, scope } => {
                self.string(code);
                self.document(scope, Collation::simple());
            }
            Value::Double(_) | Value::Int32(_) | Value::Int64(_) | Value::Decimal(_) => {}
            Value::MinKey | Value::Undefined | Value::Null | Value::MaxKey => {}
        }
    }

    fn document(&mut self, doc: &Doc, collation: &Collation) {
        for field in doc {
            self.key.push(first_tag(field.kind()));
            self.string(field.name());
            self.value(field.value(), collation);
        }
        self.key.push(tag::END);
    }

    #[inline]
    fn string(&mut self, mut text: &[u8]) {
        while let Some(at) = memchr::memchr2(tag::END, ESCAPE, text) {
            self.key.extend_from_slice(&text[..at]);
            self.key.extend_from_slice(&[ESCAPE, text[at] + 1]);
            text = &text[at + 1..];
        }
        self.key.extend_from_slice(text);
        self.key.push(tag::END);
    }

    /// One byte, or `0xFF` and four.
    fn length(&mut self, length: usize) {
        self.key.push(length.min(0xFF) as u8);
        if length >= 0xFF {
            self.key.extend_from_slice(&(length as u32).to_be_bytes());
        }
    }
}
