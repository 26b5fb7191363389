//! What a scan has cached of a leaf never changes an answer, or a count of the work done.

use fastrand::Rng;
use skink_db::internal::{Db, Effort, Find, Interrupt, Options};
use skink_store::fs::SimulatedDisk;
use skink_value::{Doc, DocBuf};

use crate::support::{Collection, parse, seeds};

/// Neighbours that one `f32` cannot tell apart, and everything that is not one plain number.
const VALUES: &[&str] = &[
    "0",
    "-0.0",
    "3",
    "3.0000001",
    "-7.5",
    "16777216",
    "16777217",
    "Long(9007199254740993)",
    "9007199254740992.0",
    "1e300",
    "-1e300",
    "1e-300",
    "NaN",
    "Infinity",
    "Decimal128('3.00000000000000000001')",
    "Decimal128('1E+400')",
    "ISODate(3)",
    "ISODate(1700000000001)",
    "ISODate(1700000000002)",
    "'3'",
    "null",
    "[1, 16777218]",
    "[]",
    "{b: 3}",
    "{b: 90}",
    "[{b: 4}, {b: -9}]",
];

fn value(random: &mut Rng) -> String {
    if random.bool() { VALUES[random.usize(..VALUES.len())].into() } else { random.i8(..).to_string() }
}

fn find(collection: &Collection<'_>, find: Find<'_>) -> (Vec<DocBuf>, u64) {
    Effort::reset();
    let (mut cursor, mut found) = (collection.db.find(collection.operation(), find).unwrap(), Vec::new());
    let mut keep = |document: &Doc| (found.push(document.to_owned()), true).1;
    while cursor.next_batch(collection.db, &Interrupt::default(), 50, &mut keep).unwrap() {}
    (found, Effort::so_far().documents)
}

#[test]
fn a_scan_answers_alike_with_and_without_columns() {
    for seed in seeds(2) {
        let random = &mut Rng::with_seed(seed);
        let store = || skink_store::Options { background: false, ..Default::default() };
        let [stored, in_memory] =
            [0, 1].map(|disk| Db::open_simulated(&SimulatedDisk::new(disk), store(), Options::default()).unwrap());
        let both = [Collection::new(&stored, "c"), Collection::new(&in_memory, "c")];
        let pad = "-".repeat(250);
        let documents: Vec<_> = (0..600)
            .map(|id| parse(&format!("{{_id: {id}, a: {}, c: {}, pad: '{pad}'}}", value(random), value(random))))
            .collect();
        both.iter().for_each(|collection| collection.insert(&documents).unwrap());
        stored.checkpoint().unwrap();

        for round in 0..150 {
            if round % 50 == 49 {
                let (filter, change) = (format!("{{_id: {}}}", random.u32(..600)), format!("{{a: {}}}", value(random)));
                both.iter().for_each(|collection| _ = collection.upsert(&parse(&filter), &parse(&change)).unwrap());
            }
            let path = ["a", "a", "c", "a.b"][random.usize(..4)];
            let clause = |random: &mut Rng| {
                format!("{}: {}", ["$lt", "$lte", "$eq", "$gt", "$gte"][random.usize(..5)], value(random))
            };
            let filter = match random.u8(..3) {
                0 => parse("{}"),
                1 => parse(&format!("{{'{path}': {{{}}}}}", clause(random))),
                _ => parse(&format!("{{$and: [{{'{path}': {{{}}}}}, {{a: {{{}}}}}]}}", clause(random), clause(random))),
            };
            let sort = parse(["{}", "{a: 1}", "{a: -1, _id: -1}", "{'a.b': -1}", "{c: 1}"][random.usize(..5)]);
            let limit = random.bool().then(|| random.u64(1..200));
            let [actual, expected] = both
                .each_ref()
                .map(|collection| find(collection, Find { filter: &filter, sort: &sort, limit, ..Find::default() }));
            let bytes = |found: &[DocBuf]| found.iter().flat_map(|found| found.as_bytes().to_vec()).collect::<Vec<_>>();
            assert!(bytes(&actual.0) == bytes(&expected.0), "seed {seed}: {filter} by {sort}, limit {limit:?}");
            assert_eq!(actual.1, expected.1, "seed {seed}: {filter} by {sort}, limit {limit:?}");
        }
    }
}
