//! A copy that is kept only from a change stream's events equals its source, through transactions and power cuts.

use fastrand::Rng;
use skink_db::internal::{Db, Delete, Images, Operation, Options, Start, Subscription, Update, Watched, Within};
use skink_store::fs::SimulatedDisk;
use skink_store::{Geometry, Retention};
use skink_value::notation::parse_value;
use skink_value::{Array, Code, Doc, DocBuf, Result, Value, ValueBuf, array, doc};

use crate::support::{Collection, open, parse, seeds};

const PATHS: [&str; 8] = ["a", "b", "a.x", "a.0", "a.3", "a.1.x", "b.y.z", "a.$[]"];
const VALUES: [&str; 7] =
    ["1", "2.0", "'a string of some length'", "[]", "[1, {x: 2}, 3]", "{x: 1, y: {z: [1, 2]}}", "null"];

fn open_keeping_history(disk: &SimulatedDisk) -> Result<Db> {
    let retention = Retention { bytes: u64::MAX, ..Default::default() };
    let store = skink_store::Options { background: false, geometry: Geometry::TINY, retention, ..Default::default() };
    Db::open_simulated(disk, store, Options { history_size: Some(u64::MAX), ..Options::default() })
}

fn change(random: &mut Rng) -> ValueBuf {
    let [path, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
    let (value, field) = (VALUES[random.usize(..VALUES.len())], ["a", "b", "c"][random.usize(..3)]);
    let text = match random.u8(..10) {
        0 => format!("{{{field}: {value}, padding: 'so that a small change is shorter than the whole'}}"),
        1 => format!("{{$unset: {{'{path}': 1}}}}"),
        2 => format!("{{$push: {{'{path}': {value}}}}}"),
        3 => format!("{{$pop: {{'{path}': 1}}, $set: {{c: {value}}}}}"),
        4 => format!("{{$rename: {{'{path}': '{other}'}}}}"),
        5 => format!("[{{$set: {{{field}: {{$literal: {value}}}}}}}]"),
        6 => "[{$set: {a: {$cond: [{$isArray: '$a'}, {$slice: ['$a', 2]}, '$b']}}}]".into(),
        _ => format!("{{$set: {{'{path}': {value}}}}}"),
    };
    parse_value(&text).unwrap()
}

/// Only a failure of the disk is an error. Many of these updates do not suit their document.
fn write(source: &Collection<'_>, within: Within<'_>, random: &mut Rng) -> Result<()> {
    let (operation, filter) = (Operation { within, ..source.operation() }, doc! { "_id": random.i32(0..4) });
    let written = match random.u8(..12) {
        0 => source.db.delete(operation, Delete { filter: &filter, ..Delete::default() }).map(drop),
        _ => {
            source.db.update(operation, Update { upsert: true, ..Update::new(&filter, change(random).get()) }).map(drop)
        }
    };
    written.or_else(|error| if error.code() == Code::OperationFailed { Err(error) } else { Ok(()) })
}

/// Neither the order of fields nor of documents is part of an event.
fn in_order(value: Value<'_>) -> String {
    match value {
        Value::Array(elements) => format!("{:?}", elements.iter().map(in_order).collect::<Vec<_>>()),
        Value::Document(fields) => {
            format!(
                "{:?}",
                fields
                    .iter()
                    .map(|field| (field.name(), in_order(field.value())))
                    .collect::<std::collections::BTreeMap<_, _>>()
            )
        }
        other => other.to_string(),
    }
}

fn contents(collection: &Collection<'_>, filter: &Doc) -> std::collections::BTreeSet<String> {
    collection.find(filter).unwrap().iter().map(|document| in_order(Value::Document(document))).collect()
}

fn apply(event: &Doc, copy: &Collection<'_>) {
    let part = |name| event.get(name).and_then(Value::as_doc);
    let (key, image) = (part("documentKey").unwrap(), |name| part(name).map(|image| in_order(Value::Document(image))));
    assert_eq!(contents(copy, key).pop_first(), image("fullDocumentBeforeChange"), "{event}");
    match (part("updateDescription"), part("fullDocument")) {
        (Some(description), _) => {
            let list = |name| description.get(name).and_then(Value::as_array).unwrap().iter();
            for truncated in list("truncatedArrays").filter_map(Value::as_doc) {
                let (path, size) = (truncated.get("field").and_then(Value::as_str).unwrap(), truncated.get("newSize"));
                copy.upsert(key, &doc! { "$push": doc! { path: doc! { "$each": array![], "$slice": size } } }).unwrap();
            }
            for path in list("removedFields").filter_map(Value::as_str) {
                copy.upsert(key, &doc! { "$unset": doc! { path: 1 } }).unwrap();
            }
            copy.upsert(key, &doc! { "$set": description.get("updatedFields") }).unwrap();
        }
        (None, Some(whole)) => _ = copy.upsert(key, whole).unwrap(),
        (None, None) => _ = copy.delete(key).unwrap(),
    }
    assert_eq!(contents(copy, key).pop_first(), image("fullDocument"), "{event}");
}

fn catch_up(source: &Collection<'_>, copy: &Collection<'_>, token: &mut Option<DocBuf>, most: usize) -> Result<bool> {
    let watched = Watched::Collection(source.namespace.clone());
    let subscription =
        Subscription { watched, after: Images::Required, before: Images::Required, shows_expanded_events: false };
    let start = token.as_deref().map_or(Start::Now, Start::ResumeAfter);
    let (mut stream, mut events) =
        (source.db.watch(source.operation(), subscription, start, Array::EMPTY)?, Vec::new());
    stream.next_batch(source.db, source.operation().interrupt, most, &mut |event| {
        (events.push(event.to_owned()), true).1
    })?;
    let reached = stream.seal_batch()?;
    events.iter().for_each(|event| apply(event, copy));
    Ok(std::mem::replace(token, reached) != *token)
}

#[test]
fn a_copy_kept_from_events_equals_its_source() {
    for seed in seeds(30) {
        println!("seed {seed}");
        let (disk, random, mut token) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed), None);
        let elsewhere = open(&SimulatedDisk::new(seed), false).unwrap();
        let copy = Collection::new(&elsewhere, "copy");
        for _ in 0..4 {
            let db = open_keeping_history(&disk).unwrap();
            let source = Collection::new(&db, "source");
            db.create_collection(source.operation(), &parse("{changeStreamPreAndPostImages: {enabled: true}}"))
                .unwrap();
            while catch_up(&source, &copy, &mut token, 1000).unwrap() {}
            assert_eq!(contents(&copy, Doc::EMPTY), contents(&source, Doc::EMPTY));

            disk.stop_after(random.u64(..150));
            let mut step = || match random.u8(..20) {
                0 => db.checkpoint(),
                1..4 => catch_up(&source, &copy, &mut token, random.usize(1..9)).map(drop),
                4..8 => {
                    let transaction = db.begin();
                    (0..4).try_for_each(|_| write(&source, Within::Transaction(&transaction), random))?;
                    if random.bool() { transaction.commit(Doc::EMPTY) } else { Ok(()) }
                }
                _ => write(&source, Within::Nothing, random),
            };
            while step().is_ok() {}
            drop(db);
            disk.restart_machine();
        }
    }
}
