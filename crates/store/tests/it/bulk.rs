//! Commits of many ascending keys, which a memtable keeps whole, among writes of single keys.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use skink_store::fs::SimulatedDisk;
use skink_store::{Direction, Error, KeyRange, Options, Snapshot, Store, TableId};

use crate::support::*;

const KEYS: u32 = 3000;

fn roomy(disk: &SimulatedDisk) -> Store {
    Store::open(Arc::new(disk.clone()), Options { memory_budget: 64 << 20, ..options() }).unwrap()
}

fn load(store: &Store, table: TableId, numbers: Range<u32>) {
    let mut transaction = store.begin();
    numbers.for_each(|number| transaction.insert(table, &key(number), &value(number)));
    transaction.commit().unwrap();
}

fn write_some(store: &Store, table: TableId, entries: &mut Entries, random: &mut Rng) {
    let (mut transaction, count) = (store.begin(), [1, 2, 16, 17, 60][random.usize(..5)]);
    for key in (random.u32(..KEYS)..).step_by(random.usize(1..3)).take(count).map(key) {
        let new = (random.u8(..6) > 0).then(|| vec![random.u8(..); random.usize(..200)]);
        match (entries.remove(&key), &new) {
            (Some(old), Some(new)) => transaction.replace(table, &key, old.len(), new),
            (Some(old), None) => transaction.remove(table, &key, old.len()),
            (None, Some(new)) => transaction.insert(table, &key, new),
            (None, None) => {}
        }
        entries.extend(new.map(|new| (key, new)));
    }
    transaction.commit().unwrap();
}

fn check(snapshot: &Snapshot, table: TableId, entries: &Entries, random: &mut Rng) {
    assert_eq!(&contents(snapshot, table).unwrap(), entries);
    for key in (0..100).map(|_| key(random.u32(..KEYS))) {
        assert_eq!(get(snapshot, table, &key).unwrap().as_ref(), entries.get(&key));
    }
    for _ in 0..10 {
        let start = random.u32(..KEYS);
        let range = KeyRange { start: key(start), end: (random.u8(..8) > 0).then(|| key(start + random.u32(..200))) };
        let mut expected: Vec<_> = entries.clone().into_iter().filter(|(key, _)| range.contains(key)).collect();
        assert_eq!(scan(snapshot, table, range.clone(), Direction::Forward).unwrap(), expected);
        expected.reverse();
        assert_eq!(scan(snapshot, table, range, Direction::Backward).unwrap(), expected);
    }
}

#[test]
fn every_snapshot_matches_a_map_through_checkpoints_and_power_cuts() {
    for seed in seeds(8) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let mut store = roomy(&disk);
        let mut tables = [(); 2].map(|()| (create(&store, RECORDS), Entries::new()));
        let mut held = Vec::new();
        for _ in 0..200 {
            let (table, entries) = &mut tables[random.usize(..2)];
            write_some(&store, *table, entries, random);
            match random.u8(..100) {
                0..2 => store.checkpoint().unwrap(),
                2..8 => held.push((store.snapshot(), *table, entries.clone())),
                8..16 => check(&store.snapshot(), *table, entries, random),
                16 => {
                    held.drain(..).for_each(|(snapshot, table, then)| check(&snapshot, table, &then, random));
                    store.sync().unwrap();
                    disk.stop_after(0);
                    _ = store.close();
                    disk.restart_machine();
                    store = roomy(&disk);
                }
                _ => {}
            }
        }
        held.iter().for_each(|(snapshot, table, then)| check(snapshot, *table, then, random));
    }
}

#[test]
fn they_take_little_more_memory_than_their_bytes() {
    let store = roomy(&SimulatedDisk::new(0));
    let table = create(&store, RECORDS);
    (0..100).for_each(|batch| load(&store, table, batch * 100..(batch + 1) * 100));
    let bytes = 10_000 * (key(0).len() + value(0).len()) as u64;
    assert!(store.figures().memtable_bytes < bytes * 5 / 4, "{} for {bytes}", store.figures().memtable_bytes);
}

#[test]
fn a_range_of_a_few_is_counted_and_one_of_many_is_estimated() {
    let store = roomy(&SimulatedDisk::new(0));
    let table = create(&store, RECORDS);
    (0..1000).for_each(|batch| load(&store, table, batch * 20..(batch + 1) * 20));
    let estimate = |start, end| store.snapshot().estimate(table, &KeyRange::new(key(start), key(end)));
    assert_eq!(
        [estimate(3, 9), estimate(19, 21), estimate(20, 40), estimate(7, 507), estimate(5, 5)],
        [6, 2, 20, 500, 0]
    );
    assert!((5_000..20_000).contains(&estimate(1000, 11_000)), "{}", estimate(1000, 11_000));
}

#[test]
fn an_older_transaction_conflicts_with_just_the_keys_that_they_hold() {
    let store = roomy(&SimulatedDisk::new(0));
    let table = create(&store, RECORDS);
    let (mut claimant, mut appender) = (store.begin(), store.begin());
    assert!(appender.try_append(table, &key(150)));
    appender.insert(table, &key(150), b"late");
    load(&store, table, 100..200);

    assert!(matches!(appender.commit(), Err(Error::Conflict)));
    assert!([100, 150, 199].iter().all(|&number| matches!(claimant.claim(table, &key(number)), Err(Error::Conflict))));
    assert!([key(99), [key(150), vec![0]].concat(), key(200)].iter().all(|key| claimant.claim(table, key).is_ok()));
    assert!(!store.begin().try_append(table, &key(199)) && store.begin().try_append(table, &key(200)));
}

#[test]
fn a_reader_sees_each_whole_or_not_at_all() {
    let store = &roomy(&SimulatedDisk::new(0));
    let (table, is_done) = (create(store, RECORDS), &AtomicBool::new(false));
    std::thread::scope(|threads| {
        for direction in [Direction::Forward, Direction::Backward] {
            threads.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    let snapshot = store.snapshot();
                    let seen = scan(&snapshot, table, KeyRange::default(), direction).unwrap();
                    assert_eq!(seen.len() as i64, snapshot.totals(table).entries);
                }
            });
        }
        let mut batches: Vec<u32> = (0..1000).collect();
        Rng::with_seed(0).shuffle(&mut batches);
        batches.iter().for_each(|batch| load(store, table, batch * 16..(batch + 1) * 16));
        is_done.store(true, Ordering::Relaxed);
    });
    assert_eq!(contents(&store.snapshot(), table).unwrap(), numbered(0..16_000));
}
