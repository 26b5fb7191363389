//! Reads the fields of a message or of a binary value.
//!
//! Invariant: nothing is allocated on the word of a count or a length, only for what is really there.

use skink_sql::{Error, Result, State};

use super::violation;

pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| violation("the message ends in the middle of a field"))
    }

    pub fn array<const SIZE: usize>(&mut self) -> Result<[u8; SIZE]> {
        self.bytes(SIZE).map(|bytes| std::array::from_fn(|place| bytes[place]))
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn oid(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        let length = self.0.iter().position(|&byte| byte == 0);
        let length = length.ok_or_else(|| violation("a string in the message has no end"))?;
        utf8(&self.bytes(length + 1)?[..length])
    }

    /// A length and that many bytes, or `None` for NULL.
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.i32()? {
            -1 => Ok(None),
            length @ 0.. => self.bytes(length as usize).map(Some),
            length => Err(violation(format!("a value claims a length of {length} bytes"))),
        }
    }

    /// A count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u16()?).map(|_| item(self)).collect()
    }

    pub fn end(&self) -> Result<()> {
        match self.0.len() {
            0 => Ok(()),
            extra => Err(violation(format!("{extra} bytes follow the last field"))),
        }
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    let invalid = |cause: std::str::Utf8Error| format!("text is not valid UTF-8 after byte {}", cause.valid_up_to());
    str::from_utf8(bytes).map_err(|cause| Error::new(State("22021"), invalid(cause)))
}

/// Which values are in binary: none, all, or each as it says.
#[derive(Default)]
pub struct Formats(Vec<bool>);

impl Formats {
    pub fn read(fields: &mut Fields<'_>) -> Result<Self> {
        let is_binary = |fields: &mut Fields<'_>| match fields.u16()? {
            code @ (0 | 1) => Ok(code == 1),
            code => Err(violation(format!("the format code {code} is neither text nor binary"))),
        };
        fields.list(is_binary).map(Self)
    }

    pub fn check(&self, count: usize, what: &str) -> Result<()> {
        match self.0.len() {
            given @ 2.. if given != count => Err(violation(format!("Bind gives {given} formats for {count} {what}"))),
            _ => Ok(()),
        }
    }

    /// Whether any row can be sent so.
    pub fn is_plain_text(&self) -> bool {
        matches!(self.0[..], [] | [false])
    }

    pub fn is_binary(&self, place: usize) -> bool {
        self.0.get(place).or(self.0.first()) == Some(&true)
    }
}
