//! Geospatial operators, the `$geoNear` stage, and the keys and plans of 2d and 2dsphere indexes.

use std::fmt::Write;

use skink_query::index::{IndexKeys, IndexSpec};
use skink_query::pipeline::Pipeline;
use skink_query::{Description, RecordId, Scope};
use skink_value::notation::parse_document;
use skink_value::{Code, Collation, DocBuf, Result, Value, array, doc};

use crate::golden::{self, Command, document};
use crate::memory::Collection;
use crate::plan::{batch, plan_find};

const COMMANDS: &[(&str, Command)] = &[
    ("ids", |collection, arguments| Ok(golden::ids(find(collection, arguments)?.0.iter().map(|row| &**row)))),
    ("set", set),
    ("stages", |collection, arguments| Ok(stages(&find(collection, arguments)?.1))),
    ("aggregate", aggregate),
    ("try", try_values),
    ("list", |collection, _| Ok(collection.indexes.last().expect("an index").spec.as_doc().to_string())),
    ("cells", cells),
];

fn find(collection: &Collection, arguments: &[Value<'_>]) -> Result<(Vec<DocBuf>, Description)> {
    let mut plan = plan_find(collection, document(arguments, 0), document(arguments, 1))?;
    Ok((batch(collection, &mut plan, usize::MAX)?, plan.describe()))
}

/// `set FILTER`: the ids that match, in ascending order.
fn set(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let (rows, _) = find(collection, &[arguments[0], Value::Document(&doc! { "sort": doc! { "_id": 1 } })])?;
    Ok(golden::ids(rows.iter().map(|row| &**row)))
}

fn stages(plan: &Description) -> String {
    let name = plan.details.get("indexName").and_then(Value::as_str).map_or(String::new(), |name| format!(" {name}"));
    plan.inputs.iter().fold(format!("{}{name}", plan.stage), |line, input| format!("{line} ({})", stages(input)))
}

/// `aggregate STAGES [LET]`
fn aggregate(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let scope = Scope::new(Collation::default(), Some(document(arguments, 1)))?;
    let pipeline = Pipeline::parse(arguments[0].as_array().expect("stages"), &scope)?;
    let mut plan = collection.with_context(|context| pipeline.plan(None, true, context))?;
    Ok(batch(collection, &mut plan, usize::MAX)?.iter().map(|row| format!("{row}\n")).collect())
}

/// `try VALUES`: what becomes of inserting each as the field `a`.
fn try_values(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let outcome =
        |value| collection.insert(&doc! { "a": value }).map_or_else(|error| error.code().0, |_| 0).to_string();
    Ok(arguments[0].as_array().expect("values").iter().map(outcome).collect::<Vec<_>>().join(" "))
}

/// `cells INDEX DOCUMENT`: the document's keys, as they are stored.
fn cells(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let (mut keys, mut lines) = (IndexKeys::default(), String::new());
    IndexSpec::parse(document(arguments, 0), false)?.keys(document(arguments, 1), &mut keys)?;
    for key in keys.iter() {
        key.bytes.iter().for_each(|byte| write!(lines, "{byte:02x}").unwrap());
        lines.push('\n');
    }
    Ok(lines)
}

#[test]
fn shapes() {
    golden::run("geo_shapes", COMMANDS);
}

#[test]
fn near() {
    golden::run("geo_near", COMMANDS);
}

#[test]
fn indexes() {
    golden::run("geo_indexes", COMMANDS);
}

#[test]
fn keys_and_plans() {
    golden::run("geo_keys", COMMANDS);
}

/// A square of points that are 0.01 degrees apart, numbered row by row.
fn lattice(kind: &str, side: i32) -> Collection {
    let mut collection = Collection::default();
    collection.create_index(&doc! { "key": doc! { "a": kind }, "name": "a" }).unwrap();
    for id in 0..side * side {
        let at = array![f64::from(id % side) / 100.0, f64::from(id / side) / 100.0];
        collection.insert(&doc! { "_id": id, "a": at }).unwrap();
    }
    collection
}

#[test]
fn a_search_reads_little_of_a_large_index() {
    for kind in ["2d", "2dsphere"] {
        let collection = lattice(kind, 70);
        let work = |filter: &str, rows| {
            let mut plan = plan_find(&collection, &parse_document(filter).unwrap(), &doc! {}).unwrap();
            assert_eq!(batch(&collection, &mut plan, rows).unwrap().len(), rows.min(5), "{filter}");
            let description = plan.describe();
            (description.inputs[0].keys_examined, description.documents_examined)
        };
        let (keys, documents) = work("{a: {$nearSphere: [0.5, 0.5]}}", 5);
        assert!(keys < 1000 && documents < 10, "{kind}: {keys} keys and {documents} documents");
        let (keys, _) = work("{a: {$geoWithin: {$centerSphere: [[0.5, 0.5], 0.0002]}}}", usize::MAX);
        assert!(keys < 30, "{kind}: {keys} keys");
    }
}

#[test]
fn a_near_search_keeps_its_order_when_documents_change_between_batches() {
    let mut collection = lattice("2d", 3);
    let mut plan = plan_find(&collection, &parse_document("{a: {$near: [0, 0]}}").unwrap(), &doc! {}).unwrap();
    let mut rows = batch(&collection, &mut plan, 3).unwrap();
    collection.records.remove(&RecordId(5));
    collection.records.insert(RecordId(3), parse_document("{_id: 2, a: [9, 9]}").unwrap());
    collection.records.insert(RecordId(9), parse_document("{_id: 8, a: [0, 0]}").unwrap());
    rows.extend(batch(&collection, &mut plan, usize::MAX).unwrap());
    assert_eq!(golden::ids(rows.iter().map(|row| &**row)), "0 1 3 6 5 7 2");
}

#[test]
fn a_dropped_index_kills_a_near_search() {
    let mut collection = lattice("2dsphere", 20);
    let mut plan = plan_find(&collection, &parse_document("{a: {$nearSphere: [0, 0]}}").unwrap(), &doc! {}).unwrap();
    batch(&collection, &mut plan, 1).unwrap();
    collection.indexes.clear();
    assert_eq!(batch(&collection, &mut plan, usize::MAX).unwrap_err().code(), Code::QueryPlanKilled);
}
