//! Values as JSON. What JSON has no form for is text if it has a usual one, and otherwise Extended JSON.

use skink_value::{ByteSlice, Doc, Value, doc};

use super::text::{invalid, print_number};
use super::{Datum, Type, time};
use crate::Result;

impl Datum {
    pub fn to_json(&self) -> String {
        let mut json = String::new();
        match self {
            Self::Date(_) | Self::Time(_) | Self::Interval(_) => quote(&self.to_text(Type::Text), &mut json),
            Self::Timestamp { millis, zoned: false } => quote(&time::print_instant(*millis, Some('T'), ""), &mut json),
            other => write(other.ordered(), &mut json),
        }
        json
    }

    /// As `->>` gives it: a string without its quotes, and JSON's null as SQL's.
    pub(crate) fn to_unquoted(&self) -> Self {
        match self.plain().into_owned() {
            same @ (Self::Null | Self::Text(_)) => same,
            other => {
                let json = other.to_json();
                serde_json::from_str::<String>(&json).map_or_else(|_| Self::text(json.as_str()), Self::text)
            }
        }
    }
}

fn quote(text: &str, json: &mut String) {
    json.push_str(&serde_json::Value::from(text).to_string());
}

fn write(value: Value<'_>, json: &mut String) {
    match value {
        Value::Document(document) => write_fields(document, ['{', '}'], json),
        Value::Array(array) => write_fields(array.as_doc(), ['[', ']'], json),
        Value::Null => json.push_str("null"),
        Value::Bool(truth) => json.push_str(if truth { "true" } else { "false" }),
        Value::String(text) => quote(&text.to_str_lossy(), json),
        Value::ObjectId(id) => quote(&id.to_string(), json),
        Value::Date(millis) => quote(&time::print_instant(millis, Some('T'), "+00:00"), json),
        other => match Datum::from_bson(other) {
            Datum::Number(number) => match print_number(number) {
                word if word.ends_with(char::is_alphabetic) => quote(&word, json),
                digits => json.push_str(&digits),
            },
            binary @ (Datum::Bytes(_) | Datum::Uuid(_)) => quote(&binary.to_text(Type::Text), json),
            _ => {
                let holder = bson::Document::from_reader(doc! { "": other }.as_bytes()).ok();
                let rare = holder.and_then(|mut holder| holder.remove("")).unwrap_or(bson::Bson::Undefined);
                json.push_str(&rare.into_relaxed_extjson().to_string());
            }
        },
    }
}

fn write_fields(document: &Doc, [open, close]: [char; 2], json: &mut String) {
    json.push(open);
    for (place, field) in document.iter().enumerate() {
        json.push_str(if place == 0 { "" } else { ", " });
        if open == '{' {
            quote(&field.name().to_str_lossy(), json);
            json.push_str(": ");
        }
        write(field.value(), json);
    }
    json.push(close);
}

/// Extended JSON is understood, so that any BSON type can be written.
pub fn parse(text: &str) -> Result<Datum> {
    let explained = |cause: &dyn std::fmt::Display| {
        let error = invalid(text, Type::Jsonb);
        crate::Error::new(error.state, format!("{}: {cause}", error.message))
    };
    let json: serde_json::Value = serde_json::from_str(text).map_err(|cause| explained(&cause))?;
    let value = bson::Bson::try_from(json).map_err(|cause| explained(&cause))?;
    let holder = bson::doc! { "": value }.to_vec().map_err(|cause| explained(&cause))?;
    Datum::built(Doc::validate(&holder)?.get("").unwrap_or(Value::Null))
}
