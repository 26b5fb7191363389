//! Random transactions, run on the store and on maps too simple to be wrong.

use std::collections::BTreeMap;

use fastrand::Rng;
use skink_store::fs::SimulatedDisk;
use skink_store::{Compressor, Direction, KeyRange, Result, Snapshot, Store, TableId, TableKind};

use crate::support::{Entries, contents, get, open, scan, seeds};

pub type Model = BTreeMap<TableId, Entries>;

pub fn read_model(snapshot: &Snapshot) -> Model {
    snapshot.tables().map(|table| (table, contents(snapshot, table).unwrap())).collect()
}

fn random_key(random: &mut Rng) -> Vec<u8> {
    match random.u8(..50) {
        0 => Vec::new(),
        1 => format!("{}{}", "long".repeat(200), random.u8(..20)).into_bytes(),
        2..10 => (0..random.usize(1..4)).map(|_| [0, 1, 0xFF][random.usize(..3)]).collect(),
        _ => format!("key{}", random.u32(..400)).into_bytes(),
    }
}

fn random_value(random: &mut Rng) -> Vec<u8> {
    let size = if random.u8(..80) == 0 { random.usize(..9000) } else { random.usize(..60) };
    let spread = random.u8(1..);
    (0..size).map(|_| random.u8(..spread)).collect()
}

fn random_range(random: &mut Rng) -> KeyRange {
    KeyRange { start: random_key(random), end: (random.u8(..4) > 0).then(|| random_key(random)) }
}

/// Runs one transaction, and returns what the store holds if it commits.
pub fn random_transaction(store: &Store, model: &Model, random: &mut Rng) -> (Model, Result<()>) {
    let (mut next, mut transaction) = (model.clone(), store.begin());
    if next.len() < 2 || (next.len() < 5 && random.u8(..10) == 0) {
        let kind = match random.usize(..7) {
            choice @ 0..5 => TableKind::Records(Compressor::ALL[choice]),
            choice => TableKind::Index { prefix_compression: choice == 5 },
        };
        next.insert(transaction.create_table(kind), Entries::new());
    }
    let tables: Vec<TableId> = next.keys().copied().collect();
    for _ in 0..[1, 3, 10, 80][random.usize(..4)] {
        let (table, key) = (tables[random.usize(..tables.len())], random_key(random));
        let entries = next.get_mut(&table).unwrap();
        if random.u8(..4) > 0 {
            let value = random_value(random);
            match entries.insert(key.clone(), value.clone()) {
                Some(old) => transaction.replace(table, &key, old.len(), &value),
                None => transaction.insert(table, &key, &value),
            }
        } else {
            let run = if random.u8(..100) == 0 { 300 } else { 1 };
            for (key, old) in entries.extract_if(key.., |_, _| true).take(run) {
                transaction.remove(table, &key, old.len());
            }
        }
    }
    if random.u8(..10) == 0 {
        check(transaction.snapshot(), &next, random);
    }
    if random.u8(..40) == 0 {
        let table = tables[random.usize(1..tables.len())];
        transaction.drop_table(table);
        next.remove(&table);
    }
    (next, transaction.commit().map(drop))
}

pub fn check(snapshot: &Snapshot, model: &Model, random: &mut Rng) {
    for (&table, entries) in model {
        let totals = snapshot.totals(table);
        let value_bytes: usize = entries.values().map(Vec::len).sum();
        assert_eq!((totals.entries as usize, totals.value_bytes as usize), (entries.len(), value_bytes));
        for _ in 0..3 {
            let (key, range) = (random_key(random), random_range(random));
            assert_eq!(get(snapshot, table, &key).unwrap().as_ref(), entries.get(&key));
            let mut expected: Vec<_> = entries.clone().into_iter().filter(|(key, _)| range.contains(key)).collect();
            assert_eq!(scan(snapshot, table, range.clone(), Direction::Forward).unwrap(), expected);
            expected.reverse();
            assert_eq!(scan(snapshot, table, range, Direction::Backward).unwrap(), expected);
        }
        let ranges = snapshot.ranges_in_file_order(table).into_iter();
        let mut all: Vec<_> =
            ranges.flat_map(|range| scan(snapshot, table, range, Direction::Forward).unwrap()).collect();
        all.sort();
        assert!(all.iter().map(|(key, value)| (key, value)).eq(entries));
    }
}

fn protected(store: &Store) -> Snapshot {
    let snapshot = store.snapshot();
    snapshot.protect();
    snapshot
}

#[test]
fn snapshots_match_the_model_through_checkpoints_and_restarts() {
    let mut checks_with_runs = 0;
    for seed in seeds(12) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let mut store = open(&disk).unwrap();
        let mut model = read_model(&store.snapshot());
        let mut held: [Option<(Snapshot, Model)>; 2] = [None, None];
        for _ in 0..250 {
            let (next, committed) = random_transaction(&store, &model, random);
            committed.unwrap();
            model = next;
            match random.u8(..100) {
                0..10 => store.checkpoint().unwrap(),
                10..20 => {
                    check(&store.snapshot(), &model, random);
                    checks_with_runs += u32::from(model.keys().any(|&table| store.snapshot().runs(table) > 0));
                }
                20..25 => {
                    if let Some((snapshot, then)) = held[random.usize(..2)].replace((protected(&store), model.clone()))
                    {
                        check(&snapshot, &then, random);
                    }
                }
                25 => {
                    held = [None, None];
                    store.close().unwrap();
                    store = open(&disk).unwrap();
                }
                _ => {}
            }
        }
        store.compact(&|| true).unwrap();
        let snapshot = store.snapshot();
        assert_eq!(read_model(&snapshot), model);
        for (&table, entries) in &model {
            let range = random_range(random);
            assert_eq!(
                snapshot.estimate(table, &range),
                entries.keys().filter(|key| range.contains(key)).count() as u64
            );
        }
    }
    assert!(checks_with_runs > 0);
}
