//! How joins and window stages use indexes, memory and the disk. The test workspace grants 256 KiB.

use skink_query::Description;
use skink_value::notation::parse_value;
use skink_value::{Code, DocBuf, Result, Value, doc};

use crate::memory::Collection;
use crate::pipeline::{plan, stages_of};
use crate::plan::batch;

fn collection_of(documents: impl IntoIterator<Item = DocBuf>) -> Collection {
    let mut collection = Collection::default();
    documents.into_iter().for_each(|document| _ = collection.insert(&document).unwrap());
    collection
}

fn run(collection: &Collection, stages: &str) -> Result<(Vec<DocBuf>, Description)> {
    let mut plan = plan(collection, &stages_of(stages), &doc! {}, true)?;
    Ok((batch(collection, &mut plan, usize::MAX)?, plan.describe()))
}

fn correlated(condition: &str) -> String {
    let pipeline = format!("[{{$match: {{$expr: {condition}}}}}, {{$sort: {{_id: 1}}}}, {{$project: {{_id: 1}}}}]");
    format!("{{$lookup: {{from: 'c', as: 'x', let: {{v: '$k'}}, pipeline: {pipeline}}}}}")
}

const BY_FIELDS: &str = "{$lookup: {from: 'c', as: 'x', localField: 'k', foreignField: 'k'}}";

fn partners(row: &DocBuf) -> Vec<Value<'_>> {
    let partners = row.get("x").and_then(Value::as_array).unwrap();
    partners.iter().map(|partner| partner.as_doc().unwrap().get("_id").unwrap()).collect()
}

#[test]
fn a_join_without_an_index_hashes_in_memory_or_on_disk() {
    for (count, padding) in [(200, 0), (1000, 1000)] {
        let half = count / 2;
        let collection =
            collection_of((0..count).map(|id| doc! { "_id": id, "k": id % half, "s": "x".repeat(padding) }));
        for lookup in [BY_FIELDS, &correlated("{$eq: ['$k', '$$v']}")] {
            let (rows, work) = run(&collection, &format!("[{lookup}]")).unwrap();
            assert_eq!(rows.len(), count as usize);
            for (id, row) in (0..).zip(&rows) {
                let found: Vec<_> = partners(row).iter().map(Value::to_string).collect();
                assert_eq!(found, [id % half, id % half + half].map(|id: i32| id.to_string()));
            }
            assert_eq!(work.documents_examined, 3 * count as u64, "two scans, and one more to hash: {lookup}");
        }
    }
}

#[test]
fn comparisons_with_variables_use_an_index() {
    let mut collection = collection_of((0..500).map(|id| doc! { "_id": id, "k": id }));
    collection.create_index(&doc! { "key": doc! { "k": 1 }, "name": "k" }).unwrap();
    for (condition, expected) in [
        ("{$eq: ['$$v', '$k']}", 5),
        ("{$lt: ['$k', '$$v']}", 10),
        ("{$and: [{$gte: ['$k', '$$v']}, {$gte: ['$$v', '$k']}]}", 5),
    ] {
        let (rows, work) = run(&collection, &format!("[{{$limit: 5}}, {}]", correlated(condition))).unwrap();
        assert_eq!(rows.iter().map(|row| partners(row).len()).sum::<usize>(), expected, "{condition}");
        assert!(work.documents_examined <= 15, "{condition} examined {}", work.documents_examined);
    }
}

#[test]
fn indexes_and_hashes_never_change_what_a_comparison_finds() {
    let scalars = "1, 2, 1.0, NaN, null, 'a', '', true, {a: 1}, MinKey(), MaxKey(), /a/";
    for values in [format!("[{scalars}]"), format!("[{scalars}, [], [1], [1, 9], [[1]], [null]]")] {
        let values = parse_value(&values).unwrap();
        let values = values.get().as_array().unwrap().iter().map(Some).chain([None]);
        let plain = collection_of((0..).zip(values).map(|(id, value)| doc! { "_id": id, "k": value }));
        let mut indexed = plain.clone();
        indexed.create_index(&doc! { "key": doc! { "k": 1 }, "name": "k" }).unwrap();
        for operator in ["$eq", "$lt", "$lte", "$gt", "$gte"] {
            let rows =
                |collection, condition: &str| run(collection, &format!("[{}]", correlated(condition))).unwrap().0;
            let condition = format!("{{{operator}: ['$k', '$$v']}}");
            let expected = rows(&plain, &format!("{{$or: [{condition}]}}"));
            assert_eq!(rows(&plain, &condition), expected, "{operator}");
            assert_eq!(rows(&indexed, &condition), expected, "{operator} with an index");
        }
    }
}

#[test]
fn one_row_may_hold_100_mib_unless_it_is_unwound() {
    let collection = collection_of((0..11).map(|id| doc! { "_id": id, "k": 1, "s": "x".repeat(10 << 20) }));
    let outcome = |stages: &str| {
        let outcome = run(&collection, &format!("[{{$limit: 1}}, {{$project: {{k: 1}}}}, {stages}, {{$count: 'n'}}]"));
        outcome.map(|(rows, _)| rows).map_err(|error| error.code())
    };
    let by_pipeline = "{$lookup: {from: 'c', as: 'x', pipeline: []}}";
    assert_eq!(outcome(BY_FIELDS), Err(Code::ExceededMemoryLimit));
    assert_eq!(outcome(by_pipeline), Err(Code(4568)));
    assert_eq!(outcome(&format!("{BY_FIELDS}, {{$unwind: '$x'}}")), Ok(vec![doc! { "n": 11 }]));
    let graph = "{$graphLookup: {from: 'c', as: 'x', startWith: 1, connectFromField: 'k', connectToField: 'k'}}";
    assert_eq!(outcome(&format!("{graph}, {{$unwind: '$x'}}")), Err(Code(40099)));

    let whole = run(&collection, "[{$setWindowFields: {output: {n: {$count: {}}}}}]");
    assert_eq!(whole.unwrap_err().code(), Code(5643011));
}

#[test]
fn window_stages_spill_their_sorts() {
    let document = |id: i32| doc! { "_id": id, "k": id % 2, "v": (id < 2).then_some(id), "s": "x".repeat(1000) };
    let collection = collection_of((0..1000).rev().map(document));
    let total =
        |stage: &str| run(&collection, &format!("[{stage}, {{$group: {{_id: 0, v: {{$sum: '$v'}}}}}}]")).unwrap().0;
    let ranks = "{$setWindowFields: {partitionBy: '$k', sortBy: {_id: 1}, output: {v: {$rank: {}}}}}";
    assert_eq!(total(ranks), [doc! { "_id": 0, "v": 500 * 501 }]);
    let fill = "{$fill: {partitionBy: '$k', sortBy: {_id: 1}, output: {v: {method: 'locf'}}}}";
    assert_eq!(total(fill), [doc! { "_id": 0, "v": 500 }]);
}

#[test]
fn stages_describe_their_specifications() {
    for stage in [
        BY_FIELDS,
        "{$group: {_id: '$k', n: {$sum: 1}}}",
        "{$facet: {a: [{$limit: 1}]}}",
        "{$bucketAuto: {groupBy: '$k', buckets: 2}}",
        "{$densify: {field: 'k', range: {step: 1, bounds: 'full'}}}",
        "{$setWindowFields: {output: {n: {$count: {}}}}}",
    ] {
        let described = run(&Collection::default(), &format!("[{stage}]")).unwrap().1;
        let details: DocBuf = described.details.iter().filter(|field| field.name() != "usedDisk").collect();
        let name = described.stage;
        assert_eq!(doc! { name: details }.to_string(), parse_value(stage).unwrap().get().to_string());
    }
}
