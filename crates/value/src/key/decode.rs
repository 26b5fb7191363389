//! Turns keys back into values. Under a collation other than the simple one, a string comes back as its sort key.

use super::type_bits::TypeReader;
use super::{Direction, ESCAPE, number, tag};
use crate::{ArrayBuf, DocBuf, MAX_MESSAGE_DEPTH, ObjectId, Timestamp, Value, ValueBuf};

/// Decodes a key of one ascending part.
pub fn decode(key: &[u8], types: &[u8]) -> Option<ValueBuf> {
    KeyReader::new(key, types).next(Direction::Ascending)
}

/// Reads the parts of a compound key in turn. Every method returns `None` if the key is malformed.
pub struct KeyReader<'a> {
    rest: &'a [u8],
    types: TypeReader<'a>,
    mask: u8,
}

impl<'a> KeyReader<'a> {
    pub fn new(key: &'a [u8], types: &'a [u8]) -> Self {
        Self { rest: key, types: TypeReader(types.iter()), mask: 0 }
    }

    /// For a key without its type bits. If its first part is a number, that is read as a double which is close to it.
    pub fn approximate(key: &'a [u8]) -> Self {
        Self::new(key, &[super::type_bits::DOUBLE])
    }

    pub fn next(&mut self, direction: Direction) -> Option<ValueBuf> {
        let first = self.start_part(direction)?;
        self.value(first, MAX_MESSAGE_DEPTH)
    }

    /// The next part's bytes, as they are in the key. Type bits are not read, so do not mix this with `next`.
    pub fn skip(&mut self, direction: Direction) -> Option<&'a [u8]> {
        let start = self.rest;
        let first = self.start_part(direction)?;
        self.skip_value(first, MAX_MESSAGE_DEPTH)?;
        Some(&start[..start.len() - self.rest.len()])
    }

    fn start_part(&mut self, direction: Direction) -> Option<u8> {
        self.mask = if direction == Direction::Descending { 0xFF } else { 0 };
        self.byte()
    }

    fn value(&mut self, first: u8, levels_left: usize) -> Option<ValueBuf> {
        Some(match first {
            tag::MIN_KEY => ValueBuf::new(Value::MinKey),
            tag::UNDEFINED => ValueBuf::new(Value::Undefined),
            tag::NULL => ValueBuf::new(Value::Null),
            tag::NAN..tag::AFTER_NUMBERS => {
                let number = number::decode(first, self)?;
                ValueBuf::new(self.types.restore_number(number)?)
            }
            tag::STRING => {
                let text = self.string()?;
                ValueBuf::new(self.types.restore_string(&text))
            }
            tag::DOCUMENT => ValueBuf::new(self.document(levels_left)?),
            tag::ARRAY => {
                let mut array = ArrayBuf::new();
                while let first @ 1.. = self.byte()? {
                    array.push(self.value(first, levels_left.checked_sub(1)?)?);
                }
                ValueBuf::new(array)
            }
            tag::BINARY => {
                let (length, subtype) = (self.length()?, self.byte()?);
                ValueBuf::new(Value::Binary { subtype, bytes: &self.bytes(length)? })
            }
            tag::OBJECT_ID => ValueBuf::new(ObjectId(self.fixed()?)),
            tag::BOOL => ValueBuf::new(self.byte()? != 0),
            tag::DATE => ValueBuf::new(Value::Date(i64::from_be_bytes(self.fixed()?) ^ i64::MIN)),
            tag::TIMESTAMP => ValueBuf::new(Timestamp::from_bits(u64::from_be_bytes(self.fixed()?))),
            tag::REGEX => {
                let (pattern, options) = (self.string()?, self.string()?);
                ValueBuf::new(Value::Regex { pattern: pattern[..].into(), options: options[..].into() })
            }
            tag::DB_POINTER => {
                let length = self.length()?;
                let (namespace, id) = (self.bytes(length)?, ObjectId(self.fixed()?));
                ValueBuf::new(Value::DbPointer { namespace: namespace[..].into(), id })
            }
            tag::JAVASCRIPT => ValueBuf::new(Value::JavaScript(self.string()?[..].into())),
            tag::JAVASCRIPT_WITH_SCOPE => {
                let (code, scope) = (self.string()?, self.document(levels_left)?);
                ValueBuf::new(Value::JavaScriptWithScope { code: code[..].into(), scope: &scope })
            }
            tag::MAX_KEY => ValueBuf::new(Value::MaxKey),
            _ => return None,
        })
    }

    fn document(&mut self, levels_left: usize) -> Option<DocBuf> {
        let mut doc = DocBuf::new();
        while self.byte()? != tag::END {
            let (name, first) = (self.string()?, self.byte()?);
            doc.push(name, self.value(first, levels_left.checked_sub(1)?)?);
        }
        Some(doc)
    }

    fn skip_value(&mut self, first: u8, levels_left: usize) -> Option<()> {
        match first {
            tag::NAN..tag::AFTER_NUMBERS => _ = number::decode(first, self)?,
            tag::STRING => _ = self.escaped_string()?,
            tag::DOCUMENT => {
                while self.byte()? != tag::END {
                    let (_name, first) = (self.escaped_string()?, self.byte()?);
                    self.skip_value(first, levels_left.checked_sub(1)?)?;
                }
            }
            tag::ARRAY => {
                while let first @ 1.. = self.byte()? {
                    self.skip_value(first, levels_left.checked_sub(1)?)?;
                }
            }
            tag::JAVASCRIPT_WITH_SCOPE => {
                self.escaped_string()?;
                self.skip_value(tag::DOCUMENT, levels_left)?;
            }
            // The other kinds have no type bits.
            _ => _ = self.value(first, levels_left)?,
        }
        Some(())
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().map(|byte| byte ^ self.mask)
    }

    fn bytes(&mut self, length: usize) -> Option<Vec<u8>> {
        Some(self.rest.split_off(..length)?.iter().map(|byte| byte ^ self.mask).collect())
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk::<N>()?;
        self.rest = rest;
        Some(bytes.map(|byte| byte ^ self.mask))
    }

    fn length(&mut self) -> Option<usize> {
        Some(match self.byte()? {
            0xFF => u32::from_be_bytes(self.fixed()?) as usize,
            short => short.into(),
        })
    }

    fn escaped_string(&mut self) -> Option<&'a [u8]> {
        let escaped = self.rest.split_off(..memchr::memchr(tag::END ^ self.mask, self.rest)?)?;
        self.byte()?;
        Some(escaped)
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        let mut escaped = self.escaped_string()?.iter().map(|byte| byte ^ self.mask);
        let mut text = Vec::with_capacity(escaped.len());
        while let Some(byte) = escaped.next() {
            text.push(if byte == ESCAPE { escaped.next()?.checked_sub(1)? } else { byte });
        }
        Some(text)
    }
}
