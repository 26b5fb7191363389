//! Filters, with no planner in the way.

use skink_query::Scope;
use skink_query::filter::{ElementFilter, Filter};
use skink_value::key::Direction;
use skink_value::{ArrayBuf, Code, MAX_MESSAGE_DEPTH, Result, Value, array, doc};

use crate::golden::{self, document};
use crate::memory::Collection;

/// `matching FILTER`: the ids of the documents that match.
fn matching(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let filter = Filter::parse(document(arguments, 0), &Scope::default())?;
    let mut records = collection.with_context(|context| context.source.scan(Direction::Ascending, None));
    let mut matched = Vec::new();
    while records.advance()? {
        if filter.matches(records.document())? {
            matched.push(records.document().to_owned());
        }
    }
    Ok(golden::ids(matched.iter().map(|document| &**document)))
}

/// `position FILTER DOCUMENT`: what `$` stands for.
fn position(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let position =
        Filter::parse(document(arguments, 0), &Scope::default())?.matched_position(document(arguments, 1))?;
    Ok(position.map_or("none".to_owned(), |position| position.to_string()))
}

/// `pull CONDITION ARRAY`: the elements that stay.
fn pull(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let condition = ElementFilter::for_pull(arguments[0], &Scope::default())?;
    let elements = arguments[1].as_array().expect("an array").iter();
    Ok(elements.filter(|&element| !condition.matches(element).unwrap()).collect::<ArrayBuf>().to_string())
}

#[test]
fn paths() {
    golden::run("filter_paths", &[("matching", matching), ("position", position), ("pull", pull)]);
}

#[test]
fn operators() {
    golden::run("filter_operators", &[("matching", matching)]);
}

#[test]
fn schemas() {
    golden::run("filter_schema", &[("matching", matching)]);
}

#[test]
fn the_deepest_schema_that_a_message_can_hold_fits_the_stack() {
    let (mut schema, mut value) = (doc! { "type": "string" }, doc! { "a": 1 });
    for _ in 0..MAX_MESSAGE_DEPTH - 3 {
        (schema, value) = (doc! { "additionalProperties": schema }, doc! { "a": value });
    }
    let filter = Filter::parse(&doc! { "$jsonSchema": schema }, &Scope::default()).unwrap();
    assert!(!filter.matches(&value).unwrap());
    assert_eq!(filter.mismatch(&value).unwrap().fields, [["a"; MAX_MESSAGE_DEPTH - 3].join(".")]);
}

#[test]
fn a_pattern_may_backtrack_deeply_but_not_for_ever() {
    let matches = |pattern: &str, text: String| {
        let filter = Filter::parse(&doc! { "a": doc! { "$regex": pattern } }, &Scope::default()).unwrap();
        filter.matches(&doc! { "a": text }).map_err(|error| error.code())
    };
    assert_eq!(matches("^(a|b)*$", "ab".repeat(50_000)), Ok(true));
    assert_eq!(matches("^(a+)+$", "a".repeat(50) + "b"), Err(Code(51156)));
}

#[test]
fn the_deepest_filter_that_a_message_can_hold_fits_the_stack() {
    let (mut condition, mut value) = (doc! { "$eq": 1 }, array![1]);
    for _ in 0..MAX_MESSAGE_DEPTH - 2 {
        (condition, value) = (doc! { "$elemMatch": condition }, array![value]);
    }
    let filter = Filter::parse(&doc! { "a": condition }, &Scope::default()).unwrap();
    assert!(filter.matches(&doc! { "a": value.get(0) }).unwrap());
    assert_eq!(filter.to_doc(), doc! { "a": condition });
}
