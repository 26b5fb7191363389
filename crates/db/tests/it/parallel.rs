//! Workers never change an answer, an error, or a count of the work done.
//!
//! Each request runs on one database twice: alone, and with several workers and morsels of a few documents.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use skink_db::internal::{
    Aggregate, Count, Cursor, Db, Distinct, Effort, Explain, Find, Interrupt, Operation, Options, PlanNotes, Verbosity,
    Within,
};
use skink_query::parallel::{Tuning, Workers};
use skink_store::Geometry;
use skink_store::fs::SimulatedDisk;
use skink_value::notation::parse_value;
use skink_value::{Code, Doc, DocBuf, Namespace, Result, Value};

use crate::support::{Collection, parse, seeds};

const DOCUMENTS: u32 = 600;

const FILTERS: &[&str] = &[
    "{}",
    "{a: {$lt: 3}}",
    "{a: 7, s: /^[ab]/}",
    "{late: true}",
    "{a: -1}",
    "{list: {$gte: 2}}",
    "{$expr: {$gt: [{$divide: [20, '$z']}, 3]}}",
];

const STAGES: &[&str] = &[
    "",
    "",
    "{$unwind: {path: '$list', includeArrayIndex: 'at'}},",
    "{$set: {a: {$mod: ['$_id', 4]}}}, {$match: {a: {$ne: 1}}},",
    "{$unset: 'pad'}, {$replaceWith: {$mergeObjects: ['$$ROOT', {i: {$divide: [60, '$z']}}]}},",
    "{$skip: 5},",
];

const KEYS: &[&str] = &["null", "'$a'", "'$s'", "'$_id'", "{a: '$a', z: '$z'}", "'$mixed'"];

const ACCUMULATORS: &[&str] = &[
    "{$sum: 1}",
    "{$sum: '$i'}",
    "{$avg: '$i'}",
    "{$sum: '$mixed'}",
    "{$avg: '$real'}",
    "{$sum: '$real'}",
    "{$min: '$mixed'}",
    "{$max: '$s'}",
    "{$first: '$late'}",
    "{$last: '$$ROOT'}",
    "{$push: '$pad'}",
    "{$addToSet: '$mixed'}",
    "{$stdDevPop: '$real'}",
    "{$topN: {n: 2, sortBy: {a: 1}, output: '$_id'}}",
    "{$mergeObjects: '$late'}",
];

const SORTS: &[&str] =
    &["{a: 1}", "{a: -1, s: 1}", "{_id: -1, a: 1}", "{list: 1}", "{mixed: 1}", "{a: 1, list: 1, twin: 1}", "{pad: 1}"];

const INDEXES: &[&str] = &[
    "key: {a: 1}",
    "key: {list: -1, s: 1}",
    "key: {pad: 1, mixed: 1}",
    "key: {'$**': 1}",
    "key: {list: 1, twin: 1}",
    "key: {i: 1}, unique: true",
    "key: {s: 1}, partialFilterExpression: {a: {$gt: 4}}",
];

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// What makes an error, or a sum inexact, is rare, so that it is met part of the way through.
fn document(id: u32, random: &mut Rng) -> DocBuf {
    let rare = |random: &mut Rng, field| if random.u32(..400) == 0 { field } else { "" };
    let mixed = if random.u32(..150) == 0 { ["1.0", "0.1", "Decimal128('2.0')"] } else { ["1", "Long(2)", "null"] };
    let (late, twin, zero) = (rare(random, "late: true,"), rare(random, "twin: [1],"), rare(random, "z: 0,"));
    let (a, s, z, i) = (random.u8(..10), random.char('a'..='z'), random.u8(1..9), random.i32(..));
    let (list, mixed) = (pick(random, &["[]", "[1, 2]", "3", "[5, 0, 2]"]), pick(random, &mixed));
    let mut document = parse(&format!(
        "{{_id: {id}, {late} {twin} {zero} z: {z}, a: {a}, s: '{s}', i: {i}, list: {list}, mixed: {mixed}}}"
    ));
    let pad = "-".repeat(if random.u8(..100) == 0 { 9000 } else { random.usize(..2000) });
    document.push("real", (random.f64() - 0.5) * 10_f64.powi(random.i32(-9..20))).push("pad", pad);
    document
}

fn open(disk: &SimulatedDisk) -> Db {
    let store = skink_store::Options { background: false, geometry: Geometry::TINY, ..Default::default() };
    Db::open_simulated(disk, store, Options::default()).unwrap()
}

/// Some in the tree, some rewritten out of order and some still in memory, and often with holes between their ids.
fn load(db: &Db, random: &mut Rng) {
    let collection = Collection::new(db, "c");
    for first in (0..DOCUMENTS).step_by(DOCUMENTS as usize / 4) {
        let batch: Vec<_> = (first..first + DOCUMENTS / 4).map(|id| document(id, random)).collect();
        collection.insert(&batch).unwrap();
        if random.u8(..5) == 0 {
            collection.insert(&vec![parse("{hole: true}"); 4 * DOCUMENTS as usize]).unwrap();
            collection.delete(&parse("{hole: true}")).unwrap();
        }
        let change = format!("{{_id: {{$mod: [97, {}]}}}}", random.u8(..97));
        collection.upsert(&parse(&change), &parse("{$inc: {a: 1}}")).unwrap();
        if random.bool() {
            db.checkpoint().unwrap();
        }
    }
}

#[derive(Debug)]
enum Request {
    Find { filter: DocBuf, sort: DocBuf, skip: u64, limit: Option<u64> },
    Count(DocBuf),
    Distinct(&'static str, DocBuf),
    Aggregate { pipeline: String, forbid_disk_use: bool },
}

impl Request {
    fn random(random: &mut Rng) -> Self {
        let (filter, stages) = (pick(random, FILTERS), pick(random, STAGES));
        let limit = random.bool().then(|| 1 << random.u32(..10));
        let last = match random.u8(..10) {
            0 if random.bool() => return Self::Distinct(pick(random, &["mixed", "list"]), parse(filter)),
            0 => return Self::Count(parse(filter)),
            kind @ 1..5 => {
                let sort = parse(pick(random, if kind < 3 { SORTS } else { &["{}", "{$natural: -1}"] }));
                return Self::Find { filter: parse(filter), sort, skip: random.u64(..3), limit };
            }
            5 => format!("{{$sort: {}}}, {{$limit: {}}}", pick(random, SORTS), limit.unwrap_or(9999)),
            _ => {
                let [x, y] = [(); 2].map(|()| pick(random, ACCUMULATORS));
                format!("{{$group: {{_id: {}, x: {x}, y: {y}}}}}", pick(random, KEYS))
            }
        };
        let pipeline = format!("[{{$match: {filter}}}, {stages} {last}]");
        Self::Aggregate { pipeline, forbid_disk_use: random.u8(..8) == 0 }
    }

    fn open(&self, db: &Db, operation: Operation<'_>) -> Result<Cursor> {
        match *self {
            Self::Find { ref filter, ref sort, skip, limit } => {
                db.find(operation, Find { filter, sort, skip, limit, ..Find::default() })
            }
            Self::Count(ref filter) => db.plan_count(operation, Count { filter, ..Count::default() }),
            Self::Distinct(key, ref filter) => db.plan_distinct(operation, Distinct { key, filter, hint: None }),
            Self::Aggregate { ref pipeline, forbid_disk_use } => {
                let pipeline = parse_value(pipeline).unwrap();
                let pipeline = pipeline.get().as_array().unwrap();
                db.aggregate(operation, Aggregate { pipeline, hint: None, forbid_disk_use, bypass_validation: false })
            }
        }
    }

    fn run(&self, db: &Db, within: Within<'_>, batch_size: usize) -> Observed {
        let (namespace, interrupt) = (Namespace::new("test", "c").unwrap(), Interrupt::default());
        let (operation, mut seen) =
            (Operation { within, ..Operation::new(&namespace, &interrupt) }, Observed::default());
        let mut read = || {
            if let Self::Distinct(key, filter) = self {
                seen.rows.push(db.distinct(operation, Distinct { key, filter, hint: None })?.as_doc().to_owned());
            }
            let (mut cursor, mut has_more) = (self.open(db, operation)?, true);
            while has_more {
                Effort::reset();
                let mut keep = |document: &Doc| (seen.rows.push(document.to_owned()), true).1;
                let outcome = cursor.next_batch(db, &interrupt, batch_size, &mut keep);
                seen.efforts.push(Effort::so_far());
                has_more = outcome?;
            }
            let notes = &PlanNotes::default();
            let explain = Explain { verbosity: Verbosity::ExecutionStats, notes, is_pipeline: true };
            self.open(db, Operation { notes: Some(notes), ..operation })?.explain(db, &interrupt, explain)
        };
        match read() {
            Ok(explained) => counts_in(&explained, &mut seen.explained),
            Err(error) => seen.error = Some((error.code(), error.message().to_owned())),
        }
        seen
    }
}

#[derive(Default)]
struct Observed {
    rows: Vec<DocBuf>,
    efforts: Vec<Effort>,
    explained: Vec<String>,
    error: Option<(Code, String)>,
}

/// All but the times.
fn counts_in(explained: &Doc, counts: &mut Vec<String>) {
    for field in explained.iter().filter(|field| !field.keyword().contains("Time")) {
        match field.value() {
            Value::Document(inner) => counts_in(inner, counts),
            Value::Array(inner) => counts_in(inner.as_doc(), counts),
            value => counts.push(format!("{}: {value}", field.name())),
        }
    }
}

struct Twins {
    db: Db,
    workers: Arc<Workers>,
    budget: usize,
}

impl Twins {
    /// With a head start the workers do nearly all morsels, and without one they race the request.
    fn new(db: Db, random: &mut Rng) -> Self {
        let head_start = if random.u8(..3) == 0 { Duration::ZERO } else { Duration::from_secs(60) };
        let tuning = Tuning { morsel_size: 4000 << random.u32(..5), head_start, ..Tuning::default() };
        Self { db, workers: Workers::new(3, tuning), budget: if random.bool() { 256 << 10 } else { 64 << 20 } }
    }

    /// What `run` gives alone, and then with the workers.
    fn both<T>(&mut self, run: impl Fn(&Db) -> T) -> [T; 2] {
        [Workers::new(0, Tuning::default()), Arc::clone(&self.workers)].map(|workers| {
            self.db.use_workers(Some(workers), self.budget);
            run(&self.db)
        })
    }

    fn compare(&mut self, within: Within<'_>, random: &mut Rng) -> Observed {
        let (request, batch_size) = (Request::random(random), 1 << random.u32(4..12));
        let [alone, helped] = self.both(|db| request.run(db, within, batch_size));
        assert_eq!(helped.error, alone.error, "{request:?}");
        assert!(helped.rows == alone.rows, "{request:?}");
        // Where adding a row to a group is what fails, the rest of its morsel has been examined too.
        let is_adding = |code| [Code(40400), Code::QueryExceededMemoryLimitNoDiskUseAllowed].contains(code);
        let may_differ = alone.error.as_ref().is_some_and(|(code, _)| is_adding(code));
        assert!(helped.efforts == alone.efforts || may_differ, "{request:?}");
        assert_eq!(helped.explained, alone.explained, "{request:?}");
        alone
    }
}

#[test]
fn workers_change_no_answer_error_or_count() {
    let (mut morsels, mut errors, mut spills) = (0, 0, 0);
    for seed in seeds(6) {
        println!("seed {seed}");
        let (db, random) = (open(&SimulatedDisk::new(seed)), &mut Rng::with_seed(seed));
        load(&db, random);
        let (transaction, collection) = (db.begin(), Collection::new(&db, "c"));
        let own: Vec<_> = (DOCUMENTS..DOCUMENTS + 100).map(|id| document(id, random)).collect();
        let documents: &Vec<&Doc> = &own.iter().map(|document| &**document).collect();
        let operation = Operation { within: Within::Transaction(&transaction), ..collection.operation() };
        let inserted = db.insert(operation, skink_db::internal::Insert { documents, ..Default::default() });
        assert!(inserted.errors.is_empty());
        let mut twins = Twins::new(db, random);
        for _ in 0..40 {
            let within = if random.u8(..4) == 0 { Within::Transaction(&transaction) } else { Within::Nothing };
            let seen = twins.compare(within, random);
            errors += usize::from(seen.error.is_some());
            spills += usize::from(seen.explained.iter().any(|count| count == "usedDisk: true"));
        }
        morsels += twins.workers.morsels_used();
    }
    assert!(seeds(6).count() < 6 || (morsels > 0 && errors > 0 && spills > 0), "{morsels} {errors} {spills}");
}

#[test]
fn workers_meet_damage_in_the_same_queries() {
    let mut damaged = 0;
    for seed in seeds(2) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let db = open(&disk);
        load(&db, random);
        db.close().unwrap();
        drop(db);
        // A flipped bit may land in a freed block, in an index or in a block that has a twin.
        let is_damaged = (0..100).any(|_| {
            let flip = |bytes: &mut Vec<u8>| {
                let written: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
                bytes[written[random.usize(..written.len())]] ^= 3;
            };
            disk.tamper("data.skink", flip).unwrap();
            Collection::new(&open(&disk), "c").find(Doc::EMPTY).is_err()
        });
        assert!(is_damaged);
        let mut twins = Twins::new(open(&disk), random);
        let errors = (0..30).filter_map(|_| twins.compare(Within::Nothing, random).error);
        damaged += errors.filter(|(code, _)| *code == Code::DataCorruptionDetected).count();
        let [alone, helped] = twins.both(|db| Collection::new(db, "c").create_index("{key: {a: 1}, name: 'a'}"));
        assert_eq!(helped.unwrap_err().message(), alone.unwrap_err().message());
    }
    assert!(damaged > 0);
}

#[test]
fn workers_build_the_same_indexes() {
    let mut morsels = 0;
    for seed in seeds(2) {
        println!("seed {seed}");
        let (db, random) = (open(&SimulatedDisk::new(seed)), &mut Rng::with_seed(seed));
        load(&db, random);
        let mut twins = Twins::new(db, random);
        for index in INDEXES {
            let [alone, helped] = twins.both(|db| {
                let collection = Collection::new(db, "c");
                collection.create_index(&format!("{{{index}, name: 'new'}}")).map_err(|error| error.to_string())?;
                // This compares every entry, and where arrays were noted, with what the documents give.
                collection.assert_valid();
                Ok::<_, String>(db.drop_indexes(&collection.namespace, Value::string("new")).is_ok())
            });
            assert_eq!(helped, alone, "{index}");
        }
        morsels += twins.workers.morsels_used();
    }
    assert!(morsels > 0);
}
