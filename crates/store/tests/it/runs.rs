//! Scattered writes into a large table: what they cost, and what damage to a run does.

use fastrand::Rng;
use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{Direction, Error, KeyRange, Store, TableId};

use crate::support::*;

const ENTRIES: u32 = 8000;

fn large_table(disk: &SimulatedDisk) -> (Store, TableId, Entries) {
    let store = open(disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..ENTRIES).unwrap();
    store.checkpoint().unwrap();
    (store, table, numbered(0..ENTRIES))
}

/// Writes or deletes some keys, and makes a checkpoint.
fn scatter(store: &Store, table: TableId, model: &mut Entries, numbers: impl Iterator<Item = u32>, label: &str) {
    let mut transaction = store.begin();
    for number in numbers {
        let (key, value) = (key(number), format!("<{label} {number:06} {}>", "-".repeat(40)).into_bytes());
        match model.insert(key.clone(), value.clone()) {
            None => transaction.insert(table, &key, &value),
            Some(old) if number % 5 > 0 => transaction.replace(table, &key, old.len(), &value),
            Some(old) => model.remove(&key).into_iter().for_each(|_| transaction.remove(table, &key, old.len())),
        }
    }
    transaction.commit().unwrap();
    store.checkpoint().unwrap();
}

#[test]
fn scattered_writes_cost_each_checkpoint_a_small_share_and_runs_stay_few() {
    let (disk, random) = (SimulatedDisk::new(0), &mut Rng::with_seed(0));
    let (store, table, mut model) = large_table(&disk);
    let (at_first, mut most_runs) = (store.snapshot().stored_bytes(table), 0);
    for round in 0..120 {
        let before = store.figures().checkpoints.bytes;
        let count = if round % 2 == 0 { 5 } else { 30 };
        scatter(&store, table, &mut model, (0..count).map(|_| random.u32(..ENTRIES)), "new");
        assert!(store.figures().checkpoints.bytes - before < at_first / 4);
        assert!(store.snapshot().stored_bytes(table) < at_first + at_first / 2);
        most_runs = most_runs.max(store.snapshot().runs(table));
    }
    assert!((2..=8).contains(&most_runs), "{most_runs}");
    store.close().unwrap();
    let store = open(&disk).unwrap();
    assert_eq!(contents(&store.snapshot(), table).unwrap(), model);
    assert!(
        (0..ENTRIES)
            .all(|number| get(&store.snapshot(), table, &key(number)).unwrap().as_ref() == model.get(&key(number)))
    );

    store.compact(&|| true).unwrap();
    assert_eq!((store.snapshot().runs(table), contents(&store.snapshot(), table).unwrap()), (0, model));
}

#[test]
fn appends_and_dense_writes_need_no_run() {
    let (store, table, mut model) = large_table(&SimulatedDisk::new(0));
    scatter(&store, table, &mut model, ENTRIES..ENTRIES + 50, "appended");
    scatter(&store, table, &mut model, (1000..1050).chain(5000..5050), "dense");
    assert_eq!(store.snapshot().runs(table), 0);
}

/// A closed table with one run, which holds 6002, 6202 and so on.
fn table_with_run(disk: &SimulatedDisk) -> (TableId, Entries) {
    let (store, table, mut model) = large_table(disk);
    scatter(&store, table, &mut model, (2..ENTRIES).step_by(200), "in run");
    assert_eq!(store.snapshot().runs(table), 1);
    store.close().unwrap();
    (table, model)
}

#[test]
fn a_damaged_leaf_of_a_run_fails_only_reads_that_might_need_it_and_stops_no_checkpoint() {
    let (disk, random) = (SimulatedDisk::new(0), &mut Rng::with_seed(0));
    let (table, mut model) = table_with_run(&disk);
    assert_eq!(flip_bits_in(&disk, DATA, b"<in run 006002"), 1);
    let store = open(&disk).unwrap();
    let Err(Error::Damaged(damage)) = get(&store.snapshot(), table, &key(6002)) else { panic!() };
    assert!(damage.keys.contains(&key(6002)) && !damage.keys.contains(&key(1000)));
    // The filter knows that the run lacks this key.
    assert_eq!(get(&store.snapshot(), table, &key(6003)).unwrap(), Some(value(6003)));

    for _ in 0..60 {
        let numbers = (0..20).map(|_| random.u32(..ENTRIES)).filter(|number| number % 200 != 2);
        scatter(&store, table, &mut model, numbers, "later");
        assert!(store.snapshot().runs(table) <= 10);
    }
    store.compact(&|| true).unwrap();
    let snapshot = store.snapshot();
    let mut failures = 0;
    for key in (0..ENTRIES).map(key) {
        match get(&snapshot, table, &key) {
            Ok(found) => assert_eq!(found.as_ref(), model.get(&key)),
            Err(Error::Damaged(again)) if again.keys == damage.keys => failures += 1,
            Err(error) => panic!("{error}"),
        }
    }
    assert!((1..40).contains(&failures), "{failures}");
    assert!(get(&snapshot, table, &key(6002)).is_err() && contents(&snapshot, table).is_err());
    let before = scan(&snapshot, table, KeyRange::new([], &*damage.keys.start), Direction::Backward).unwrap();
    assert_eq!(before.len(), model.range(..damage.keys.start.clone()).count());

    flip_bits_in(&disk, DATA, b"<in run\x26006002");
    assert_eq!(contents(&store.snapshot(), table).unwrap(), model);
}

#[test]
fn damage_to_any_part_of_a_run_is_never_a_wrong_answer() {
    let disk = SimulatedDisk::new(0);
    let (table, model) = table_with_run(&disk);
    let sound = disk.tamper(DATA, |bytes| bytes.clone()).unwrap();
    let last_entry = sound.windows(7).rposition(|window| window == b"<in run").unwrap();
    let mut harmless = 0;
    // The run's root and then its filter follow its last leaf.
    for at in (last_entry - 1000..last_entry + 500).step_by(25) {
        let disk = SimulatedDisk::new(0);
        disk.create(DATA).unwrap().write_at(&sound, 0).unwrap();
        disk.tamper(DATA, |bytes| bytes[at] ^= 0xFF).unwrap();
        let store = open(&disk).unwrap();
        let found = (2..ENTRIES)
            .step_by(200)
            .filter_map(|number| Some((number, get(&store.snapshot(), table, &key(number)).ok()?)));
        let right = found.inspect(|(number, found)| assert_eq!(found.as_ref(), model.get(&key(*number)))).count();
        harmless += usize::from(right == ENTRIES as usize / 200);
    }
    assert!((10..30).contains(&harmless), "{harmless}");
}
