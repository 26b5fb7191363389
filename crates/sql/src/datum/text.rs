//! Values as text, in the forms that PostgreSQL reads and prints.

use std::fmt::Write;

use skink_value::{Decimal, DecimalParts, Number, Value};

use super::time::{self, DAY};
use super::{Datum, Interval, Type, json};
use crate::{Error, Result, State};

/// Of a text that an error quotes.
const LONGEST_QUOTED: usize = 80;

impl Datum {
    pub fn parse(text: &str, as_type: Type) -> Result<Self> {
        let trimmed = text.trim();
        let parsed = match as_type {
            Type::Unknown => Some(Self::Untyped(text.into())),
            Type::Text => Some(Self::text(text)),
            Type::Jsonb => return json::parse(text),
            Type::Bool => match &trimmed.to_ascii_lowercase()[..] {
                "t" | "true" | "y" | "yes" | "on" | "1" => Some(Self::Bool(true)),
                "f" | "false" | "n" | "no" | "off" | "0" => Some(Self::Bool(false)),
                _ => None,
            },
            Type::Int4 | Type::Int8 => {
                let is_integer =
                    |_: &Number| trimmed.trim_start_matches(['+', '-']).bytes().all(|b| b.is_ascii_digit());
                parse_number(trimmed).filter(is_integer).map(|n| Self::Number(n).cast(as_type)).transpose()?
            }
            Type::Float8 => trimmed.parse().ok().map(Self::float),
            Type::Numeric => parse_number(trimmed).map(|number| Self::Number(Number::Decimal(number.to_decimal()))),
            Type::Bytea => match text.strip_prefix("\\x") {
                Some(digits) => parse_hex(digits).map(|bytes| Self::Bytes(bytes.into())),
                None => (!text.contains('\\')).then(|| Self::Bytes(text.as_bytes().into())),
            },
            Type::Uuid => parse_hex(&trimmed.replace('-', "")).and_then(|bytes| bytes.try_into().ok()).map(Self::Uuid),
            Type::Date => time::parse_instant(text).map(|(wall, _)| Self::Date(wall.div_euclid(DAY) as i32)),
            Type::Time => time::parse_clock(text).map(Self::Time),
            Type::Timestamp => time::parse_instant(text).map(|(millis, _)| Self::Timestamp { millis, zoned: false }),
            Type::TimestampTz => {
                time::parse_instant(text).map(|(wall, offset)| Self::Timestamp { millis: wall - offset, zoned: true })
            }
            Type::Interval => Interval::parse(text).map(Self::Interval),
        };
        parsed.ok_or_else(|| invalid(text, as_type))
    }

    /// JSON if `as_type` is, and otherwise the value's own form.
    pub fn to_text(&self, as_type: Type) -> String {
        match self {
            _ if as_type == Type::Jsonb => self.to_json(),
            Self::Null => String::new(),
            Self::Bool(truth) => if *truth { "t" } else { "f" }.to_owned(),
            Self::Number(number) => print_number(*number),
            Self::Text(text) | Self::Untyped(text) => text.to_string(),
            Self::Bytes(bytes) => format!("\\x{}", print_hex(bytes)),
            Self::Uuid(bytes) => [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| print_hex(&bytes[part])).join("-"),
            Self::Date(days) => time::print_instant(i64::from(*days) * DAY, None, ""),
            Self::Time(millis) => time::print_clock(*millis),
            Self::Timestamp { millis, zoned } => {
                time::print_instant(*millis, Some(' '), if *zoned { "+00" } else { "" })
            }
            Self::Interval(interval) => interval.to_string(),
            Self::Bson(value) => match value.get() {
                Value::ObjectId(id) => id.to_string(),
                _ => self.to_json(),
            },
        }
    }
}

pub(super) fn invalid(text: &str, as_type: Type) -> Error {
    let is_time = as_type.is_instant() || matches!(as_type, Type::Time | Type::Interval);
    let quoted: String = text.chars().take(LONGEST_QUOTED).collect();
    let message = format!("invalid input syntax for type {}: \"{quoted}\"", as_type.name());
    Error::new(if is_time { State::INVALID_TIME } else { State::INVALID_TEXT }, message)
}

/// An integer if it is one that fits, and otherwise a decimal.
pub fn parse_number(text: &str) -> Option<Number> {
    let text = text.trim();
    let decimal = || text.parse::<f64>().ok().and_then(|_| Decimal::parse(text)).map(Number::Decimal);
    text.parse().ok().map(Number::narrowest).or_else(decimal)
}

pub(crate) fn print_number(number: Number) -> String {
    match number {
        Number::Int32(number) => number.to_string(),
        Number::Int64(number) => number.to_string(),
        Number::Double(number) if number.is_infinite() => {
            if number < 0.0 { "-Infinity" } else { "Infinity" }.to_owned()
        }
        Number::Double(number) if number == 0.0 || number.is_nan() || (1e-4..1e15).contains(&number.abs()) => {
            number.to_string()
        }
        Number::Double(number) => {
            let short = format!("{number:e}");
            let (digits, exponent) = short.split_once('e').unwrap_or_default();
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        Number::Decimal(number) => match number.parts() {
            DecimalParts::Finite { negative, coefficient, exponent } => {
                let (sign, places) =
                    (if negative && coefficient > 0 { "-" } else { "" }, exponent.unsigned_abs() as usize);
                if exponent >= 0 {
                    return format!("{sign}{coefficient}{}", "0".repeat(if coefficient == 0 { 0 } else { places }));
                }
                let digits = format!("{coefficient:0width$}", width = places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                format!("{sign}{whole}.{fraction}")
            }
            _ => number.to_string(),
        },
    }
}

pub(crate) fn print_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    digits.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8)).collect()
}

/// The elements of `{a,"b c",NULL}`, which have no type yet.
pub(crate) fn parse_elements(text: &str) -> Result<Vec<Datum>> {
    let malformed =
        || error!(INVALID_TEXT, "malformed array literal: only one dimension, as in '{{a,\"b c\"}}', is read");
    let inner = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or_else(malformed)?;
    let (mut elements, mut rest) = (Vec::new(), inner.trim().chars().peekable());
    while rest.peek().is_some() {
        while rest.next_if(|next| next.is_whitespace()).is_some() {}
        let (is_quoted, mut element) = (rest.next_if_eq(&'"').is_some(), String::new());
        let mut is_open = is_quoted;
        while let Some(next) = rest.next().filter(|next| is_open || *next != ',') {
            match next {
                '\\' => element.push(rest.next().ok_or_else(malformed)?),
                '"' if is_open => is_open = false,
                '"' | '{' | '}' if !is_open => return Err(malformed()),
                _ if is_quoted && !is_open => next.is_whitespace().then_some(()).ok_or_else(malformed)?,
                _ => element.push(next),
            }
        }
        elements.push(match element.trim_end() {
            _ if is_open => return Err(malformed()),
            _ if is_quoted => Datum::Untyped(element.into()),
            bare if bare.eq_ignore_ascii_case("null") => Datum::Null,
            bare => Datum::Untyped(bare.into()),
        });
    }
    Ok(elements)
}

/// `[1, "a"]`, or `{1,a}`, whose elements are numbers if all of them read as such.
pub fn parse_array(text: &str) -> Result<Datum> {
    if text.trim_start().starts_with('[') {
        return json::parse(text);
    }
    let elements = parse_elements(text)?;
    let as_number = |element: &Datum| match element {
        Datum::Untyped(text) => parse_number(text).map(|number| Datum::Number(number).as_literal()),
        _ => Some(Datum::Null),
    };
    Datum::array(&elements.iter().map(as_number).collect::<Option<Vec<_>>>().unwrap_or(elements))
}
