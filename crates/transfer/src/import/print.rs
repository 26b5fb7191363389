//! Prints a document as relaxed Extended JSON that reads back as the same types, in the same order.

use bson::{Bson, Document, RawDocument};
use skink_value::Doc;

use crate::error::Result;

pub fn extended_json(document: &Doc) -> Result<String> {
    Ok(object(Document::try_from(RawDocument::from_bytes(document.as_bytes())?)?))
}

fn object(document: Document) -> String {
    let fields: Vec<_> =
        document.into_iter().map(|(name, held)| format!("{}:{}", value(name.into()), value(held))).collect();
    format!("{{{}}}", fields.join(","))
}

fn value(held: Bson) -> String {
    match held {
        Bson::Document(document) => object(document),
        Bson::Array(items) => format!("[{}]", items.into_iter().map(value).collect::<Vec<_>>().join(",")),
        Bson::Int64(number) if i32::try_from(number).is_ok() => held.into_canonical_extjson().to_string(),
        other => other.into_relaxed_extjson().to_string(),
    }
}
