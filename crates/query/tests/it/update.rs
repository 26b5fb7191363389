//! Updates, applied to one document at a time.

use skink_query::Scope;
use skink_query::filter::Filter;
use skink_query::update::Update;
use skink_value::{ArrayBuf, Code, Doc, DocBuf, Result, Value, doc};

use crate::golden::{self, document};
use crate::memory::Collection;

/// `update DOCUMENT CHANGE [FILTER [ARRAY_FILTERS]]`: the new document.
fn update(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let scope = Scope::default();
    let update = Update::parse(arguments[1], arguments.get(3).and_then(|filters| filters.as_array()), &scope)?;
    let mut output = vec![0xFF];
    update.apply(document(arguments, 0), Some(&Filter::parse(document(arguments, 2), &scope)?), &mut output)?;
    Ok(Doc::validate(&output)?.to_string())
}

/// `upsert FILTER CHANGE`: the inserted document, with its `_id` first as the database would put it.
fn upsert(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let scope = Scope::default();
    let new = Update::parse(arguments[1], None, &scope)?.upsert(&Filter::parse(document(arguments, 0), &scope)?)?;
    let others = new.iter().filter(|field| field.name() != "_id");
    Ok(new.field("_id").into_iter().chain(others).collect::<DocBuf>().to_string())
}

fn apply(document: &Doc, change: &Doc, output: &mut Vec<u8>) -> Result<bool> {
    Update::parse(Value::Document(change), None, &Scope::default())?.apply(document, None, output)
}

/// `modifies DOCUMENT CHANGE...`: whether each counts in `nModified`.
fn modifies(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let one =
        |&change| Update::parse(change, None, &Scope::default())?.apply(document(arguments, 0), None, &mut vec![]);
    let answers = arguments[1..].iter().map(|change| Ok(one(change)?.to_string()));
    Ok(answers.collect::<Result<Vec<_>>>()?.join(" "))
}

#[test]
fn what_counts_as_modified() {
    golden::run("update_counts", &[("modifies", modifies)]);
}

#[test]
fn operators() {
    golden::run("update_operators", &[("update", update)]);
}

#[test]
fn paths_replacements_and_upserts() {
    golden::run("update_paths", &[("update", update), ("upsert", upsert)]);
}

#[test]
fn output_stops_growing_at_the_size_limit() {
    let document = doc! { "_id": 1, "a": (0..10_000).collect::<ArrayBuf>() };
    let mut output = Vec::new();
    let error = apply(&document, &doc! { "$set": doc! { "a.$[]": "x".repeat(1 << 20) } }, &mut output).unwrap_err();
    assert_eq!(error.code(), Code::BSONObjectTooLarge);
    assert!(output.len() < 18 << 20, "{} bytes were written", output.len());
}

#[test]
fn a_path_too_deep_is_refused() {
    let mut set = doc! {};
    set.push(vec!["a"; 100_000].join("."), 1);
    let error = apply(&doc! { "_id": 1 }, &doc! { "$set": set }, &mut Vec::new()).unwrap_err();
    assert_eq!(error.code(), Code::Overflow);
}

#[test]
fn current_timestamps_increase() {
    let timestamp = doc! { "$type": "timestamp" };
    let mut output = Vec::new();
    apply(
        &doc! { "_id": 1 },
        &doc! { "$currentDate": doc! { "a": timestamp, "b": timestamp, "c": true } },
        &mut output,
    )
    .unwrap();
    let values: Vec<_> = Doc::from_trusted(&output).as_array().iter().collect();
    assert!(matches!(values[1..], [Value::Timestamp(a), Value::Timestamp(b), Value::Date(_)] if a < b), "{values:?}");
}
