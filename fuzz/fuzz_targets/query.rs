//! A value in the notation of the test scripts, run on a few documents in every role that it could have: filter,
//! projection, sort, update, index, expression and pipeline. Any answer or error will do, but not a panic or a hang.

#![no_main]

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use skink_db::internal::{Aggregate, Cursor, Db, Find, Insert, Interrupt, Operation, Update, Within};
use skink_fuzz::{document, samples, write_seeds};
use skink_store::fs::SimulatedDisk;
use skink_value::notation::parse_value;
use skink_value::{Array, Doc, Namespace, Result, Value, array, doc};

const TIME_LIMIT: Duration = Duration::from_millis(50);
const LONGEST_INPUT: usize = 400;

static NAMESPACE: LazyLock<Namespace> = LazyLock::new(|| Namespace::new("test", "c").unwrap());

static DB: LazyLock<Db> = LazyLock::new(|| {
    let options = skink_store::Options { memory_budget: 8 << 20, ..Default::default() };
    let db = Db::open_simulated(&SimulatedDisk::new(0), options, Default::default()).unwrap();
    let (interrupt, samples) = (Interrupt::default(), samples());
    let operation = Operation::new(&NAMESPACE, &interrupt);
    let documents: Vec<&Doc> = samples.iter().map(|sample| &**sample).collect();
    assert_eq!(db.insert(operation, Insert { documents: &documents, ..Insert::default() }).count, samples.len());
    for key in ["{a: 1, b: -1}", "{c: 1}", "{'d.$**': 1}", "{b: 'text'}", "{loc: '2dsphere'}"] {
        db.create_indexes(operation, &[&doc! { "key": document(key), "name": key }], false).unwrap();
    }
    db
});

/// From the query scripts: for each operator, the first few arguments that mention it.
fn seeds() -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/query/tests/scripts")).unwrap();
    let scripts: BTreeSet<_> = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let (mut seen, mut seeds) = (Vec::new(), Vec::new());
    for (_, argument) in scripts.iter().flat_map(|script| script.lines()).filter_map(|line| line.split_once(' ')) {
        let words = argument.split([' ', '{', '[']).filter(|word| word.starts_with('$') && word.ends_with(':'));
        let rare: Vec<_> = words.filter(|word| seen.iter().filter(|&other| other == word).count() < 3).collect();
        if !rare.is_empty() && argument.len() <= LONGEST_INPUT && parse_value(argument).is_ok() {
            seen.extend(rare);
            seeds.push(argument.into());
        }
    }
    seeds.push(b"{key: {a: 1, 'd.e': -1}, name: 'i', unique: true, partialFilterExpression: {a: {$gt: 1}}}".into());
    seeds.push(b"{key: {loc: '2d'}, name: 'i', bits: 20, min: -200, max: 200, sparse: true}".into());
    seeds.push(b"{key: {a: 'hashed'}, name: 'i', collation: {locale: 'fr', strength: 2}}".into());
    seeds
}

/// In batches of two, so that plans let go of their snapshots and resume.
fn drain(cursor: Result<Cursor>, interrupt: &Interrupt) {
    let Ok(mut cursor) = cursor else { return };
    while interrupt.check().is_ok() && cursor.next_batch(&DB, interrupt, 2, &mut |_| true).unwrap_or(false) {}
}

fn run(value: Value<'_>, interrupt: &Interrupt) {
    // It is never committed, so every input meets the same documents.
    let transaction = DB.begin();
    let outside = Operation::new(&NAMESPACE, interrupt);
    let operation = Operation { within: Within::Transaction(&transaction), ..outside };
    let aggregate = |pipeline: &Array| {
        let aggregate = Aggregate { pipeline, hint: None, forbid_disk_use: true, bypass_validation: false };
        drain(DB.aggregate(operation, aggregate), interrupt);
    };
    match value {
        Value::Array(pipeline) => aggregate(pipeline),
        Value::Document(spec) if spec.contains("key") => {
            if DB.create_indexes(outside, &[spec], false).is_ok_and(|created| created.after > created.before) {
                let name = DB.collection(&NAMESPACE).unwrap().unwrap().indexes.pop().unwrap().name;
                DB.drop_indexes(&NAMESPACE, Value::Array(&array![name])).unwrap();
            }
            return;
        }
        Value::Document(given) => {
            let plain = Find::default();
            for find in
                [Find { filter: given, ..plain }, Find { projection: given, ..plain }, Find { sort: given, ..plain }]
            {
                drain(DB.find(operation, find), interrupt);
            }
            for sample in samples() {
                aggregate(&array![
                    doc! { "$match": doc! { "_id": sample.get("_id") } },
                    doc! { "$set": doc! { "v": given } }
                ]);
            }
        }
        _ => return,
    }
    _ = DB.update(operation, Update { multi: true, ..Update::new(Doc::EMPTY, value) });
}

fuzz_target!(init: write_seeds("query", seeds()), |text: &str| {
    let Some(Ok(value)) = (text.len() <= LONGEST_INPUT).then(|| parse_value(text)) else { return };
    LazyLock::force(&DB);
    let mut interrupt = Interrupt::default();
    interrupt.attach_to_thread();
    interrupt.set_time_limit(Some(TIME_LIMIT));
    run(value.get(), &interrupt);
});
