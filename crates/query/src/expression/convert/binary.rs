//! The formats in which `$convert` writes binary data as text, and reads it back.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use skink_value::{BStr, ByteSlice, Result, Value, bail, ensure, error};

use crate::expression::call::{Call, present};

pub(super) const UUID_SUBTYPE: u8 = 4;
const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Auto,
    Base64,
    Base64Url,
    Hex,
    Utf8,
    Uuid,
}

pub(super) fn subtype<'a>(call: &Call<'a, '_>, given: Option<Value<'a>>) -> Result<u8> {
    let Some(given) = present(given) else { return Ok(0) };
    match call.int(given, [4341108, 4341106])? {
        subtype @ (0..=8 | 128..=255) => Ok(subtype as u8),
        _ => Err(call.needs(4341107, "a subtype of binary data", given)),
    }
}

fn to_hex(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789ABCDEF"[usize::from(digit)]).collect()
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

impl Format {
    pub fn parse(name: &BStr) -> Result<Self> {
        Ok(match name.as_bytes() {
            b"auto" => Format::Auto,
            b"base64" => Format::Base64,
            b"base64url" => Format::Base64Url,
            b"hex" => Format::Hex,
            b"utf8" => Format::Utf8,
            b"uuid" => Format::Uuid,
            _ => bail!(4341125, "$convert knows no format '{name}'"),
        })
    }

    pub fn print(self, subtype: u8, bytes: &[u8]) -> Result<Vec<u8>> {
        let is_uuid = subtype == UUID_SUBTYPE && bytes.len() == 16;
        Ok(match self {
            Format::Auto | Format::Uuid if is_uuid => {
                let mut digits = to_hex(bytes).to_ascii_lowercase().into_iter();
                bstr::join("-", UUID_GROUPS.map(|length| digits.by_ref().take(length).collect::<Vec<_>>()))
            }
            Format::Auto | Format::Base64 => BASE64_STANDARD.encode(bytes).into(),
            Format::Base64Url => BASE64_URL_SAFE_NO_PAD.encode(bytes).into(),
            Format::Hex => to_hex(bytes),
            Format::Utf8 if bytes.is_utf8() => bytes.into(),
            Format::Utf8 | Format::Uuid => bail!(ConversionFailure, "the binary data is not in the format asked for"),
        })
    }

    pub fn read(self, subtype: u8, text: &[u8]) -> Result<Vec<u8>> {
        let agree = (self == Format::Uuid) == (subtype == UUID_SUBTYPE);
        ensure!(agree, ConversionFailure, "the format 'uuid' and the subtype {UUID_SUBTYPE} go only with each other");
        let bytes = match self {
            Format::Base64 => BASE64_STANDARD.decode(text).ok(),
            Format::Base64Url => BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_with(|end| end == '=')).ok(),
            Format::Hex => from_hex(text),
            Format::Utf8 => Some(text.into()),
            Format::Uuid if text.split_str("-").map(<[u8]>::len).eq(UUID_GROUPS) => from_hex(&text.replace("-", "")),
            Format::Uuid | Format::Auto => None,
        };
        bytes.ok_or_else(|| error!(ConversionFailure, "the string is not binary data in the format given"))
    }
}
