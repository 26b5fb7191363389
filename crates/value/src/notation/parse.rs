//! Reads the notation.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    ArrayBuf, Decimal, DocBuf, Error, MAX_MESSAGE_DEPTH, Number, ObjectId, Result, Timestamp, Value, ValueBuf, ensure,
    error,
};

/// Reads values that are separated by white space.
pub fn parse_values(text: &str) -> Result<Vec<ValueBuf>> {
    let mut parser = Parser { rest: text.trim() };
    std::iter::from_fn(|| (!parser.rest.is_empty()).then(|| parser.value(MAX_MESSAGE_DEPTH))).collect()
}

pub fn parse_value(text: &str) -> Result<ValueBuf> {
    let [value] = parse_values(text)?.try_into().map_err(|_| error!(FailedToParse, "expected one value in: {text}"))?;
    Ok(value)
}

pub fn parse_document(text: &str) -> Result<DocBuf> {
    let value = parse_value(text)?;
    value.get().as_doc().map(ToOwned::to_owned).ok_or_else(|| error!(FailedToParse, "expected a document in: {text}"))
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$.+-".contains(&byte)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        error!(FailedToParse, "expected {what} at: {:.40}", self.rest)
    }

    fn eat(&mut self, token: char) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let start = self.rest.trim_start();
        let (word, rest) = start.split_at(start.bytes().take_while(|&byte| is_word_byte(byte)).count());
        self.rest = rest;
        word
    }

    fn list(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(',') && !self.rest.trim_start().starts_with(close) {
                return Err(self.expected(&format!("',' or '{close}'")));
            }
        }
        Ok(())
    }

    fn elements(&mut self, close: char, levels_left: usize) -> Result<ArrayBuf> {
        let mut array = ArrayBuf::new();
        self.list(close, |parser| parser.value(levels_left - 1).map(|value| _ = array.push(value)))?;
        Ok(array)
    }

    fn value(&mut self, levels_left: usize) -> Result<ValueBuf> {
        ensure!(levels_left > 0, Overflow, "values are nested deeper than {MAX_MESSAGE_DEPTH} levels");
        if self.eat('{') {
            return self.document(levels_left).map(ValueBuf::new);
        } else if self.eat('[') {
            return self.elements(']', levels_left).map(ValueBuf::new);
        } else if self.eat('/') {
            return self.regex();
        } else if let Some(text) = self.quoted()? {
            return Ok(ValueBuf::new(text));
        }
        let word = self.word();
        let value = if self.eat('(') {
            construct(word, &self.elements(')', levels_left)?.iter().collect::<Vec<_>>())
        } else {
            literal(word).map(ValueBuf::new)
        };
        value.ok_or_else(|| self.expected(&format!("a value, not '{word}',")))
    }

    fn document(&mut self, levels_left: usize) -> Result<DocBuf> {
        let mut doc = DocBuf::new();
        self.list('}', |parser| {
            let name = parser.quoted()?.unwrap_or_else(|| parser.word().to_owned());
            if name.contains('\0') || !parser.eat(':') {
                return Err(parser.expected("a field name and ':'"));
            }
            doc.push(name, parser.value(levels_left - 1)?);
            Ok(())
        })?;
        Ok(doc)
    }

    fn quoted(&mut self) -> Result<Option<String>> {
        let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.eat(quote)) else { return Ok(None) };
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            let character = match characters.next() {
                Some(character) if character == quote => break,
                Some('\\') => match characters.next() {
                    Some('n') => Some('\n'),
                    Some('t') => Some('\t'),
                    Some('u') => {
                        let digits: String = characters.by_ref().take(4).collect();
                        u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                    }
                    other => other,
                },
                other => other,
            };
            text.push(character.ok_or_else(|| self.expected("a complete string"))?);
        }
        self.rest = characters.as_str();
        Ok(Some(text))
    }

    fn regex(&mut self) -> Result<ValueBuf> {
        let mut escaped = false;
        let (pattern, rest) = self
            .rest
            .split_once(|character| {
                let ends = character == '/' && !escaped;
                escaped = character == '\\' && !escaped;
                ends
            })
            .ok_or_else(|| self.expected("a complete regular expression"))?;
        let (options, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        self.rest = rest;
        Ok(ValueBuf::new(Value::Regex { pattern: pattern.into(), options: options.into() }))
    }
}

fn literal(word: &str) -> Option<Value<'static>> {
    Some(match word {
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        "null" => Value::Null,
        "undefined" => Value::Undefined,
        _ => word.parse().map(Number::narrowest).or_else(|_| word.parse().map(Number::Double)).ok()?.to_value(),
    })
}

fn construct(name: &str, arguments: &[Value<'_>]) -> Option<ValueBuf> {
    let integer = |value: Value<'_>| value.as_number()?.to_exact_i64();
    let decoded;
    Some(ValueBuf::new(match (name, arguments) {
        ("MinKey", []) => Value::MinKey,
        ("MaxKey", []) => Value::MaxKey,
        ("Long", &[number]) => Value::Int64(integer(number)?),
        ("Decimal128", &[text]) => Value::Decimal(Decimal::parse(text.as_str()?)?),
        ("ObjectId", &[text]) => Value::ObjectId(ObjectId::from_hex(format!("{:0>24}", text.as_str()?).as_bytes())?),
        ("ISODate", &[when]) => Value::Date(integer(when).or_else(|| milliseconds(when.as_str()?))?),
        ("Timestamp", &[seconds, increment]) => Value::Timestamp(Timestamp {
            seconds: integer(seconds)?.try_into().ok()?,
            increment: integer(increment)?.try_into().ok()?,
        }),
        ("BinData", &[subtype, Value::String(text)]) => {
            decoded = BASE64_STANDARD.decode(text).ok()?;
            Value::Binary { subtype: integer(subtype)?.try_into().ok()?, bytes: &decoded }
        }
        ("RegExp", &[Value::String(pattern), Value::String(options)]) => Value::Regex { pattern, options },
        ("BSONSymbol", &[Value::String(text)]) => Value::Symbol(text),
        ("Code", &[Value::String(code)]) => Value::JavaScript(code),
        ("Code", &[Value::String(code), Value::Document(scope)]) => Value::JavaScriptWithScope { code, scope },
        ("DBPointer", &[Value::String(namespace), Value::ObjectId(id)]) => Value::DbPointer { namespace, id },
        _ => return None,
    }))
}

/// An ISO 8601 date, in UTC unless it has an offset.
fn milliseconds(text: &str) -> Option<i64> {
    let instant = text.parse().ok().or_else(|| jiff::tz::TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())?;
    Some(instant.as_millisecond())
}
