use skink_store::fs::SimulatedDisk;
use skink_store::{Error, Store, TableId};

use crate::support::*;

/// Inserts from `first` on until the disk is full, and returns the number that did not fit.
fn fill_disk(store: &Store, table: TableId, first: u32) -> u32 {
    let fits = |start| match fill(store, table, start..start + 10) {
        Err(Error::DiskFull) => false,
        other => other.map(|()| true).unwrap(),
    };
    (first..).step_by(10).find(|&start| !fits(start)).unwrap()
}

#[test]
fn a_full_disk_refuses_writes_loses_nothing_and_recovers_when_there_is_room() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(600_000);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    let count = fill_disk(&store, table, 0);
    assert!(count > 4000, "only {count} entries fit");
    assert_eq!(contents(&store.snapshot(), table).unwrap(), numbered(0..count));

    drop(store);
    disk.set_capacity(0);
    let store = open(&disk).unwrap();
    assert_eq!(contents(&store.snapshot(), table).unwrap(), numbered(0..count));
    assert!(matches!(fill(&store, table, count..count + 10), Err(Error::DiskFull)));

    disk.set_capacity(900_000);
    let more = fill_disk(&store, table, count);
    assert!(more > count + 2000, "{more} entries, from {count}");
    store.close().unwrap();
    assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(0..more));
}

#[test]
fn deleting_and_dropping_make_room_on_a_full_disk() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(600_000);
    let store = open(&disk).unwrap();
    let (first, second) = (create(&store, RECORDS), create(&store, RECORDS));
    let count = fill_disk(&store, first, 0);
    (0..count / 2).for_each(|number| remove(&store, first, number).unwrap());
    let refilled = fill_disk(&store, second, 0);
    assert!(refilled > count / 5, "{refilled} of {count}");

    let mut transaction = store.begin();
    transaction.drop_table(first);
    transaction.drop_table(second);
    transaction.commit().unwrap();
    let again = fill_disk(&store, create(&store, RECORDS), 0);
    assert!(again > count * 3 / 4, "{again} of {count}");
}

#[test]
fn scattered_deletes_can_empty_a_full_disk() {
    // Space is freed in whole pages. This many entries cover one, wherever they start.
    const RUN: u32 = 200;
    for seed in 0..8 {
        let disk = SimulatedDisk::new(0);
        disk.set_capacity(600_000);
        let store = open(&disk).unwrap();
        let table = create(&store, RECORDS);
        let count = fill_disk(&store, table, 0);
        let mut runs: Vec<u32> = (0..count).step_by(RUN as usize).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut runs);
        runs.into_iter()
            .flat_map(|run| run..count.min(run + RUN))
            .for_each(|number| remove(&store, table, number).unwrap());
        let again = fill_disk(&store, create(&store, RECORDS), 0);
        assert!(again > count * 3 / 4, "seed {seed}: {again} of {count}");
    }
}

#[test]
fn a_long_read_pins_one_copy_of_the_data_however_often_it_is_rewritten() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..5000).unwrap();
    store.checkpoint().unwrap();
    let (pinned, loaded) = (store.snapshot(), disk.used());
    for round in 0..20 {
        let mut transaction = store.begin();
        (0..5000).step_by(5).for_each(|number| transaction.replace(table, &key(number), value(0).len(), &value(round)));
        transaction.commit().unwrap();
        store.checkpoint().unwrap();
    }
    assert!(disk.used() < 4 * loaded, "{} bytes, from {loaded}", disk.used());
    assert_eq!(contents(&pinned, table).unwrap(), numbered(0..5000));
}

#[test]
fn overwriting_reuses_space_and_dropping_gives_it_back() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..20_000).unwrap();
    store.checkpoint().unwrap();
    let (loaded, mut random) = (disk.used(), fastrand::Rng::with_seed(0));
    for _ in 0..30_000 {
        let (mut transaction, number) = (store.begin(), random.u32(..20_000));
        transaction.replace(table, &key(number), value(number).len(), &value(number));
        transaction.commit().unwrap();
    }
    // Here a page holds seven leaves and is freed only with the last of them, which is far worse than in real use.
    let size = disk.tamper(DATA, |bytes| bytes.len()).unwrap();
    assert!(size < 4 * loaded, "{size} bytes, from {loaded}");

    let mut transaction = store.begin();
    transaction.drop_table(table);
    transaction.commit().unwrap();
    store.checkpoint().unwrap();
    assert!(disk.used() < loaded / 2, "{} bytes, from {loaded}", disk.used());
    store.close().unwrap();
    assert_eq!(disk.tamper(DATA, |bytes| bytes.len()).unwrap(), 2 * 65536 + 4096);
}
