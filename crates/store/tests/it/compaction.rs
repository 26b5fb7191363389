use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{Store, TableId};

use crate::support::{DATA, RECORDS, contents, create, fill, numbered, open, remove};

const KEPT: std::ops::Range<u32> = 0..1500;

/// What is left lies at the end of the file, and is thinned out.
fn wasteful(disk: &SimulatedDisk) -> (Store, TableId) {
    let store = open(disk).unwrap();
    let (dropped, table) = (create(&store, RECORDS), create(&store, RECORDS));
    fill(&store, dropped, 0..12_000).unwrap();
    store.checkpoint().unwrap();
    fill(&store, table, 0..3000).unwrap();
    store.checkpoint().unwrap();
    let mut transaction = store.begin();
    transaction.drop_table(dropped);
    transaction.commit().unwrap();
    (KEPT.end..3000).for_each(|number| remove(&store, table, number).unwrap());
    store.checkpoint().unwrap();
    (store, table)
}

#[test]
fn the_file_shrinks_and_an_open_snapshot_keeps_its_data() {
    let disk = SimulatedDisk::new(1);
    let (store, table) = wasteful(&disk);
    let size = || disk.open(DATA).unwrap().size().unwrap();
    let (before, snapshot) = (size(), store.snapshot());
    store.compact(&|| true).unwrap();
    assert_eq!(contents(&snapshot, table).unwrap(), numbered(KEPT));
    drop(snapshot);
    store.compact(&|| true).unwrap();
    assert!(size() < before / 2, "{before} bytes became {}", size());
    fill(&store, table, KEPT.end..2000).unwrap();
    store.close().unwrap();
    assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(0..2000));
}

#[test]
fn a_power_cut_at_any_point_loses_nothing() {
    for changes in (0..).step_by(7) {
        let disk = SimulatedDisk::new(changes);
        let (store, table) = wasteful(&disk);
        disk.stop_after(changes);
        let has_finished = store.compact(&|| true).is_ok() && !disk.has_stopped();
        drop(store);
        disk.restart_machine();
        assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(KEPT), "after {changes}");
        if has_finished {
            return;
        }
    }
}
