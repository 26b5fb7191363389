//! Expressions, projections and pipelines.

use skink_query::expression::Expression;
use skink_query::pipeline::{Pipeline, Reshape};
use skink_query::{Plan, Scope};
use skink_value::notation::parse_value;
use skink_value::{Array, ArrayBuf, Code, Collation, DocBuf, Result, Value, doc};

use crate::golden::{self, Command, document};
use crate::memory::Collection;
use crate::plan::{batch, plan_find};

pub const COMMANDS: &[(&str, Command)] =
    &[("evaluate", evaluate), ("aggregate", aggregate), ("project", project), ("stages", stages)];

pub fn plan(
    collection: &Collection,
    stages: &Array,
    variables: &skink_value::Doc,
    allow_disk_use: bool,
) -> Result<Plan> {
    let pipeline = Pipeline::parse(stages, &Scope::new(Collation::default(), Some(variables))?)?;
    collection.with_context(|context| pipeline.plan(None, allow_disk_use, context))
}

/// Each row is a batch of its own, so every stage has to survive `release`.
fn drain(collection: &Collection, mut plan: Plan) -> Result<Vec<DocBuf>> {
    std::iter::from_fn(|| batch(collection, &mut plan, 1).map(|mut rows| rows.pop()).transpose()).collect()
}

fn lines(documents: &[DocBuf]) -> String {
    documents.iter().map(DocBuf::to_string).collect::<Vec<_>>().join("\n")
}

/// `evaluate EXPRESSION...`: each one's value for the first document.
fn evaluate(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let row = collection.records.values().next().expect("a document");
    let one = |spec: Value<'_>| -> Result<String> {
        let (expression, arena) = (Expression::parse(spec, &Scope::default())?, bumpalo::Bump::new());
        Ok(expression.evaluate((&**row).into(), &arena)?.map_or("missing".to_owned(), |value| value.to_string()))
    };
    let results = arguments.iter().map(|&spec| one(spec).unwrap_or_else(|error| format!("error {}", error.code().0)));
    Ok(results.collect::<Vec<_>>().join("\n"))
}

/// `aggregate STAGES [LET]`
fn aggregate(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let plan = plan(collection, arguments[0].as_array().unwrap(), document(arguments, 1), true)?;
    Ok(lines(&drain(collection, plan)?))
}

/// `project PROJECTION [FILTER]`
fn project(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let plan = plan_find(collection, document(arguments, 1), &doc! { "projection": arguments[0] })?;
    Ok(lines(&drain(collection, plan)?))
}

/// `stages STAGES`: the operators that run, last first.
fn stages(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let root = plan(collection, arguments[0].as_array().unwrap(), &doc! {}, true)?.describe();
    let names = std::iter::successors(Some(&root), |stage| stage.inputs.first()).map(|stage| stage.stage);
    Ok(names.collect::<Vec<_>>().join(" "))
}

pub fn stages_of(text: &str) -> ArrayBuf {
    parse_value(text).unwrap().get().as_array().unwrap().to_owned()
}

#[test]
fn expressions() {
    golden::run("expressions", COMMANDS);
}

#[test]
fn dates() {
    golden::run("dates", COMMANDS);
}

#[test]
fn projections() {
    golden::run("projections", COMMANDS);
}

#[test]
fn pipelines() {
    golden::run("pipelines", COMMANDS);
}

#[test]
fn windows() {
    golden::run("windows", COMMANDS);
}

#[test]
fn distribution_and_redaction() {
    golden::run("bucket_densify_redact", COMMANDS);
}

#[test]
fn joins() {
    golden::run("joins", COMMANDS);
}

#[test]
fn facets_buckets_samples_and_documents() {
    golden::run("stages", COMMANDS);
}

#[test]
fn rewrites_and_limits() {
    golden::run("pipeline_plans", COMMANDS);
}

#[test]
fn a_group_that_spills_keeps_every_input_in_order() {
    const GROUPS: i32 = 4000;
    let mut collection = Collection::default();
    for id in 0..3 * GROUPS {
        collection.insert(&doc! { "_id": id, "group": id % GROUPS }).unwrap();
    }
    let stages = stages_of(
        "[{$group: {_id: '$group', ids: {$push: '$_id'}, none: {$push: '$no'}, last: {$last: '$_id'}}},
          {$sort: {_id: 1}}]",
    );
    let groups = drain(&collection, plan(&collection, &stages, &doc! {}, true).unwrap()).unwrap();
    let expected = (0..GROUPS).map(|id| {
        let ids: ArrayBuf = [id, id + GROUPS, id + 2 * GROUPS].into_iter().collect();
        doc! { "_id": id, "ids": ids, "none": ArrayBuf::new(), "last": id + 2 * GROUPS }
    });
    assert!(groups.into_iter().eq(expected));

    let unsorted: ArrayBuf = stages.iter().take(1).collect();
    let refused = drain(&collection, plan(&collection, &unsorted, &doc! {}, false).unwrap()).unwrap_err();
    assert_eq!(refused.code(), Code::QueryExceededMemoryLimitNoDiskUseAllowed);
}

#[test]
fn the_longest_pipelines_and_deepest_expressions_fit_the_stack() {
    let run = || {
        let mut collection = Collection::default();
        collection.insert(&doc! { "_id": 1, "a": 1 }).unwrap();
        let deep = format!("{{$set: {{a: {}'$a'{}}}}}", "{$abs: ".repeat(190), "}".repeat(190));
        for stage in ["{$group: {_id: '$_id'}}", "{$unwind: '$a'}", "{$set: {b: 1}}", "{$sort: {a: 1}}"] {
            let repeated = |count| stages_of(&format!("[{deep}, {}]", vec![stage; count].join(",")));
            let longest = plan(&collection, &repeated(999), &doc! {}, true).unwrap();
            assert_eq!(longest.describe().inputs.len(), 1);
            assert_eq!(drain(&collection, longest).unwrap().len(), 1);
            assert!(plan(&collection, &repeated(1000), &doc! {}, true).is_err());
        }
    };
    std::thread::Builder::new().stack_size(4 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn an_update_reshapes_and_does_nothing_else() {
    let reshape = |text| Reshape::parse(&stages_of(text), &Scope::default())?.apply(&doc! { "_id": 1, "a": 2 });
    assert_eq!(reshape("[{$set: {b: '$a'}}, {$unset: 'a'}]").unwrap(), doc! { "_id": 1, "b": 2 });
    for refused in ["[{$match: {}}]", "[{$lookup: {}}]"] {
        assert_eq!(reshape(refused).unwrap_err().code(), Code::InvalidOptions);
    }
    let nesting = format!("[{}]", ["{$set: {a: [['$a']]}}"; 150].join(","));
    assert_eq!(reshape(&nesting).unwrap_err().code(), Code::Overflow);
}
