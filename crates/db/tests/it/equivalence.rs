//! Indexes, compressors, the cache's size and restarts never change an answer.
//!
//! One random history runs on a plain database that never leaves memory, and on one that differs in all those ways.

use fastrand::Rng;
use skink_db::internal::{Aggregate, Compressor, Db, Interrupt, Operation, Options};
use skink_store::Geometry;
use skink_store::fs::SimulatedDisk;
use skink_value::notation::parse_value;
use skink_value::{Code, DocBuf, Namespace};

use crate::support::{Collection, parse, seeds};

const SCALARS: [&str; 10] =
    ["null", "0", "1", "1.0", "Long(2)", "2.5", r#"Decimal128("2.50")"#, r#""a""#, r#""ab""#, "ISODate(1)"];
const PATHS: [&str; 3] = ["a", "b", "a.x"];
const KEYS: [&str; 5] = ["{a: 1}", "{b: -1}", "{a: -1, b: 1}", r#"{"a.x": 1}"#, r#"{b: 1, "a.x": 1}"#];

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn value(random: &mut Rng) -> String {
    let [x, y] = [(); 2].map(|()| pick(random, &SCALARS));
    match random.u8(..10) {
        0 => "[]".into(),
        1 => format!("[{x}, {y}]"),
        2 => format!("{{x: {x}}}"),
        3 => format!("[{{x: {x}}}, {{x: {y}}}]"),
        _ => x.into(),
    }
}

fn filter(random: &mut Rng) -> String {
    let (path, operand) = (pick(random, &PATHS), value(random));
    match random.u8(..8) {
        0 => format!("{{$or: [{}, {}]}}", filter(random), filter(random)),
        1 => format!("{{$and: [{}, {}]}}", filter(random), filter(random)),
        2 => format!("{{{path}: {{$in: [{operand}, {}]}}}}", value(random)),
        _ => format!("{{{path}: {{{}: {operand}}}}}", pick(random, &["$eq", "$eq", "$ne", "$gt", "$lte"])),
    }
}

fn pipeline(random: &mut Rng) -> String {
    let (filter, path) = (filter(random), pick(random, &PATHS));
    let rest = match random.u8(..4) {
        0 => format!("{{$sort: {{{path}: {}, _id: 1}}}}, {{$limit: 9}}", pick(random, &["1", "-1"])),
        1 => r#"{$count: "n"}"#.into(),
        2 => format!(
            r#"{{$sort: {{_id: 1}}}}, {{$limit: 5}}, {{$lookup: {{from: "c", localField: "b", foreignField: "{path}", as: "j"}}}},
               {{$project: {{j: {{$sortArray: {{input: "$j._id", sortBy: 1}}}}}}}}"#
        ),
        _ => "{$sort: {_id: 1}}".into(),
    };
    format!("[{{$match: {filter}}}, {rest}]")
}

fn answer(db: &Db, pipeline: &str) -> Result<Vec<DocBuf>, Code> {
    let (namespace, interrupt) = (Namespace::new("test", "c").unwrap(), Interrupt::default());
    let (pipeline, mut found) = (parse_value(pipeline).unwrap(), Vec::new());
    let aggregate = Aggregate {
        pipeline: pipeline.get().as_array().unwrap(),
        hint: None,
        forbid_disk_use: false,
        bypass_validation: false,
    };
    let mut cursor = db.aggregate(Operation::new(&namespace, &interrupt), aggregate).unwrap();
    let mut keep = |document: &skink_value::Doc| (found.push(document.to_owned()), true).1;
    while cursor.next_batch(db, &interrupt, 4, &mut keep).map_err(|error| error.code())? {}
    Ok(found)
}

fn open_varied(disk: &SimulatedDisk, random: &mut Rng) -> Db {
    let memory_budget = 32 << random.u32(10..16);
    let store =
        skink_store::Options { memory_budget, background: false, geometry: Geometry::TINY, ..Default::default() };
    let (compressor, index_prefix_compression) = (Compressor::ALL[random.usize(..5)], random.bool());
    Db::open_simulated(disk, store, Options { compressor, index_prefix_compression, ..Options::default() }).unwrap()
}

#[test]
fn indexes_compressors_cache_size_and_restarts_never_change_an_answer() {
    let mut rows = 0;
    for seed in seeds(10) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let in_memory = skink_store::Options { background: false, geometry: Geometry::TINY, ..Default::default() };
        let plain = Db::open_simulated(&SimulatedDisk::new(0), in_memory, Options::default()).unwrap();
        let mut varied = open_varied(&disk, random);
        for _ in 0..400 {
            let both = [&plain, &varied].map(|db| Collection::new(db, "c"));
            match random.u8(..100) {
                0..55 => {
                    // Only `a` holds arrays, as no index can have them in two fields.
                    let id = parse(&format!("{{_id: {}}}", random.u8(..150)));
                    let document = parse(&format!("{{a: {}, b: {}}}", value(random), pick(random, &SCALARS)));
                    both.iter().for_each(|collection| drop(collection.upsert(&id, &document).unwrap()));
                }
                55 => {
                    let doomed = parse(&filter(random));
                    assert_eq!(both[0].delete(&doomed).unwrap(), both[1].delete(&doomed).unwrap());
                }
                56..58 => {
                    let place = random.usize(..KEYS.len());
                    both[1].create_index(&format!(r#"{{key: {}, name: "{place}"}}"#, KEYS[place])).unwrap();
                }
                58..60 => {
                    if random.bool() {
                        varied.close().unwrap();
                    }
                    varied = open_varied(&disk, random);
                }
                _ => {
                    let pipeline = pipeline(random);
                    let expected = answer(&plain, &pipeline);
                    assert_eq!(answer(&varied, &pipeline), expected, "{pipeline}");
                    rows += expected.map_or(0, |found| found.len());
                }
            }
        }
    }
    assert!(rows > 0);
}
