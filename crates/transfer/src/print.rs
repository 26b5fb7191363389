//! Prints a document as relaxed Extended JSON that reads back as the same types, in the same order.

use bson::{Bson, Document, RawDocument};
use skink_value::{Array, Doc, Field, Value};

use crate::error::{Result, bail};

pub fn extended_json(document: &Doc) -> Result<String> {
    parsed(document).map(object)
}

/// Refuses what JSON cannot say: text that is not UTF-8, and a field that is there twice.
pub fn parsed(document: &Doc) -> Result<Document> {
    let parsed = Document::try_from(RawDocument::from_bytes(document.as_bytes())?)?;
    check_names(Value::Document(document))?;
    Ok(parsed)
}

fn check_names(held: Value<'_>) -> Result<()> {
    let mut names: Vec<_> = held.as_doc().unwrap_or_default().iter().map(Field::name).collect();
    names.sort_unstable();
    if let Some([name, _]) = names.array_windows().find(|[one, next]| one == next) {
        bail!("the field {name:?} appears twice");
    }
    let fields = held.as_doc().or(held.as_array().map(Array::as_doc)).unwrap_or_default();
    fields.iter().map(Field::value).try_for_each(check_names)
}

fn object(document: Document) -> String {
    let fields: Vec<_> =
        document.into_iter().map(|(name, held)| format!("{}:{}", value(name.into()), value(held))).collect();
    format!("{{{}}}", fields.join(","))
}

pub fn value(held: Bson) -> String {
    match held {
        Bson::Document(document) => object(document),
        Bson::Array(items) => format!("[{}]", items.into_iter().map(value).collect::<Vec<_>>().join(",")),
        Bson::Int64(number) if i32::try_from(number).is_ok() => held.into_canonical_extjson().to_string(),
        other => other.into_relaxed_extjson().to_string(),
    }
}
