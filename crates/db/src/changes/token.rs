//! Resume tokens: `{_data: hex}` of `82`, a commit's timestamp, a version, a change's place in the commit and a part.
//!
//! Tokens order as their text does. Like MongoDB's, they start with `82` and the time, which some tools read.

use skink_value::{Doc, DocBuf, Result, Value, doc, error};

const VERSION: &str = "01";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    pub timestamp: u64,
    pub change: u32,
    /// Below [`Self::WHOLE`], the number of a fragment that is not its event's last.
    pub part: u8,
}

impl Token {
    pub const WHOLE: u8 = 0xFE;
    /// The event that ends a stream, after the change that causes it.
    pub const INVALIDATE: u8 = 0xFF;

    /// Stands for no event, but for having seen all up to a time.
    pub fn past(timestamp: u64) -> Self {
        Self { timestamp, change: u32::MAX, part: Self::WHOLE }
    }

    pub fn is_of_event(self) -> bool {
        self.change != u32::MAX
    }

    pub fn to_doc(self) -> DocBuf {
        doc! { "_data": format!("82{:016X}{VERSION}{:08X}{:02X}", self.timestamp, self.change, self.part) }
    }

    pub fn parse(token: &Doc) -> Result<Self> {
        let Some(Value::String(_)) = token.get("_data") else {
            return Err(error!(40647, "a resume token needs a string in '_data', and {token} has none"));
        };
        let text =
            token.get("_data").and_then(Value::as_str).filter(|text| text.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let text = text.ok_or_else(|| error!(FailedToParse, "the resume token {token} is not hexadecimal"))?;
        let read = || {
            let (timestamp, rest) = text.strip_prefix("82")?.split_at_checked(16)?;
            let (change, part) = rest.strip_prefix(VERSION).filter(|rest| rest.len() == 10)?.split_at(8);
            Some(Self {
                timestamp: u64::from_str_radix(timestamp, 16).ok()?,
                change: u32::from_str_radix(change, 16).ok()?,
                part: u8::from_str_radix(part, 16).ok()?,
            })
        };
        read().ok_or_else(|| error!(ChangeStreamFatalError, "the resume token {token} was not made by Skink"))
    }
}
