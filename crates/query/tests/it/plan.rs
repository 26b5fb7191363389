//! Commands through the planner: their answers, the plans chosen, and plans that outlive a snapshot.

use skink_query::plan::{Count, Distinct, Find, explain};
use skink_query::{Description, Plan, RecordId, Scope};
use skink_value::notation::parse_document;
use skink_value::{Code, Collation, Doc, DocBuf, Result, Value, doc};

use crate::golden::{self, Command, document};
use crate::memory::Collection;

pub const COMMANDS: &[(&str, Command)] = &[
    ("find", find),
    ("ids", ids),
    ("count", count),
    ("distinct", distinct),
    ("work", work),
    ("generate", generate),
    ("sample", sample),
];

fn number(options: &Doc, name: &str) -> Option<u64> {
    options.get(name)?.as_number()?.to_exact_i64()?.try_into().ok()
}

pub fn scope(options: &Doc) -> Result<Scope> {
    Scope::new(Collation::parse(options.get("collation").and_then(Value::as_doc).unwrap_or_default())?, None)
}

pub fn plan_find(collection: &Collection, filter: &Doc, options: &Doc) -> Result<Plan> {
    let document = |name| options.get(name).and_then(Value::as_doc).unwrap_or_default();
    let find = Find {
        filter,
        projection: document("projection"),
        sort: document("sort"),
        hint: options.get("hint"),
        min: document("min"),
        max: document("max"),
        skip: number(options, "skip").unwrap_or(0),
        limit: number(options, "limit"),
        return_key: options.contains("returnKey"),
        show_record_id: options.contains("showRecordId"),
        forbid_disk_use: false,
    };
    collection.with_context(|context| find.plan(&scope(options)?, context))
}

/// Takes up to `count` rows, and ends the batch.
pub fn batch(collection: &Collection, plan: &mut Plan, count: usize) -> Result<Vec<DocBuf>> {
    let mut rows = Vec::new();
    collection.with_context(|context| {
        while rows.len() < count && plan.advance(context)? {
            rows.push(plan.row().document.to_owned());
        }
        plan.release();
        Ok(rows)
    })
}

fn run(collection: &Collection, arguments: &[Value<'_>]) -> Result<(Vec<DocBuf>, Description)> {
    let mut plan = plan_find(collection, document(arguments, 0), document(arguments, 1))?;
    Ok((batch(collection, &mut plan, usize::MAX)?, plan.describe()))
}

/// `find FILTER OPTIONS`
fn find(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    Ok(run(collection, arguments)?.0.iter().map(|row| format!("{row}\n")).collect())
}

/// `ids FILTER OPTIONS`
fn ids(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    Ok(golden::ids(run(collection, arguments)?.0.iter().map(|row| &**row)))
}

/// `count FILTER OPTIONS`
fn count(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let (filter, options) = (document(arguments, 0), document(arguments, 1));
    let skip = number(options, "skip").unwrap_or(0);
    let count = Count { filter, hint: options.get("hint"), skip, limit: number(options, "limit") };
    collection.with_context(|context| count.run(&scope(options)?, context)).map(|count| count.to_string())
}

/// `distinct KEY FILTER`
fn distinct(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let distinct = Distinct { key: arguments[0].as_str().expect("a key"), filter: document(arguments, 1), hint: None };
    collection.with_context(|context| distinct.run(&Scope::default(), context)).map(|values| values.to_string())
}

/// `work FILTER OPTIONS`: what `explain` says a find did, on one line.
fn work(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    fn summary(stage: &Doc) -> String {
        let mut line = stage.get("stage").and_then(Value::as_str).expect("a stage").to_owned();
        for field in stage {
            match (field.keyword(), field.value()) {
                ("indexName", Value::String(name)) => line += &format!(" {name}"),
                ("direction", Value::String(direction)) if direction == "backward" => line += " backward",
                ("filter", _) => line += " filtered",
                ("indexBounds", bounds) => line += &format!(" {}", bounds.to_string().replace(['"', '\\'], "")),
                ("keysExamined", keys) => line += &format!(" keys={keys}"),
                ("docsExamined", documents) => line += &format!(" documents={documents}"),
                ("inputStage", Value::Document(input)) => line += &format!(" < {}", summary(input)),
                ("inputStages", Value::Array(inputs)) => {
                    line.extend(inputs.iter().filter_map(Value::as_doc).map(|input| format!(" ({})", summary(input))));
                }
                _ => {}
            }
        }
        line
    }
    Ok(summary(&explain(&run(collection, arguments)?.1, true)))
}

/// `generate`: 2,000 documents in which `a` is 90% "X", `b` is 90% "Y", and `g` has four values.
fn generate(collection: &mut Collection, _: &[Value<'_>]) -> Result<String> {
    for id in 0..2000 {
        let skewed = |rare_at, common| if id % 10 == rare_at { Value::Int32(id / 100) } else { Value::string(common) };
        let (a, b, tags) = (skewed(0, "X"), skewed(1, "Y"), skink_value::array![id % 100, id % 100 + 1]);
        collection.insert(&doc! { "_id": id, "a": a, "b": b, "g": id % 4, "n": id, "tags": tags })?;
    }
    Ok(String::new())
}

/// `sample`: gives the indexes statistics.
fn sample(collection: &mut Collection, _: &[Value<'_>]) -> Result<String> {
    collection.sample().map(|()| String::new())
}

#[test]
fn answers() {
    golden::run("plan_answers", COMMANDS);
}

#[test]
fn distinct_seeks_from_value_to_value() {
    let mut collection = Collection::default();
    collection.create_index(&parse_document("{key: {g: -1, n: 1}, name: 'i'}").unwrap()).unwrap();
    generate(&mut collection, &[]).unwrap();
    let distinct = Distinct { key: "g", ..Distinct::default() };
    let mut plan = collection.with_context(|context| distinct.plan(&Scope::default(), context)).unwrap();
    assert_eq!(batch(&collection, &mut plan, usize::MAX).unwrap(), [3, 2, 1, 0].map(|g| doc! { "g": g }));
    assert!(plan.describe().keys_examined < 100);
}

#[test]
fn collations() {
    golden::run("collation_answers", COMMANDS);
    golden::run("collation_choices", COMMANDS);
}

#[test]
fn choices() {
    golden::run("plan_choices", COMMANDS);
    golden::run("plan_statistics", COMMANDS);
}

/// A collection with `a` from 0 to 4 and an index on it, and a find that has returned one row.
fn started(filter: &str, options: &str) -> (Collection, Plan) {
    let mut collection = Collection::default();
    collection.create_index(&doc! { "key": doc! { "a": 1 }, "name": "a" }).unwrap();
    (0..5).for_each(|id| _ = collection.insert(&doc! { "_id": id, "a": id }).unwrap());
    let mut plan = plan_find(&collection, &parse_document(filter).unwrap(), &parse_document(options).unwrap()).unwrap();
    assert_eq!(batch(&collection, &mut plan, 1).unwrap().len(), 1);
    (collection, plan)
}

#[test]
fn a_dropped_index_kills_its_plan() {
    let (mut collection, mut plan) = started("{a: {$gte: 0}}", "{}");
    collection.indexes.clear();
    assert_eq!(batch(&collection, &mut plan, 1).unwrap_err().code(), Code::QueryPlanKilled);
}

#[test]
fn new_arrays_kill_only_a_plan_that_counts_on_their_absence() {
    for (options, expected) in [("{}", Ok("1 2 4 6".to_owned())), ("{sort: {a: 1}}", Err(Code::QueryPlanKilled))] {
        let (mut collection, mut plan) = started("{a: {$ne: 3}}", options);
        collection.insert(&parse_document("{_id: 5, a: [3, 7]}").unwrap()).unwrap();
        collection.insert(&parse_document("{_id: 6, a: [8, 9]}").unwrap()).unwrap();
        let rest = batch(&collection, &mut plan, usize::MAX).map_err(|error| error.code());
        assert_eq!(rest.map(|rows| golden::ids(rows.iter().map(|row| &**row))), expected);
    }
}

#[test]
fn an_index_entry_without_its_document_is_corruption() {
    let (mut collection, mut plan) = started("{a: {$gte: 0}}", "{}");
    collection.records.remove(&RecordId(2));
    assert_eq!(batch(&collection, &mut plan, 1).unwrap_err().code(), Code::DataCorruptionDetected);
}

#[test]
fn a_merge_keeps_its_order_when_entries_arrive_between_batches() {
    let mut collection = Collection::default();
    collection.create_index(&parse_document("{key: {a: 1, _id: 1}, name: 'i'}").unwrap()).unwrap();
    let insert = |collection: &mut Collection, id, a| _ = collection.insert(&doc! { "_id": id, "a": a }).unwrap();
    [(10, 1), (20, 2), (30, 2), (40, 1)].into_iter().for_each(|(id, a): (i32, i32)| insert(&mut collection, id, a));
    let filter = parse_document("{a: {$in: [1, 2]}}").unwrap();
    let mut plan = plan_find(&collection, &filter, &parse_document("{sort: {_id: 1}}").unwrap()).unwrap();
    let mut rows = batch(&collection, &mut plan, 2).unwrap();
    insert(&mut collection, 15, 1);
    insert(&mut collection, 35, 2);
    rows.extend(batch(&collection, &mut plan, usize::MAX).unwrap());
    assert_eq!(golden::ids(rows.iter().map(|row| &**row)), "10 20 30 35 40");
}
