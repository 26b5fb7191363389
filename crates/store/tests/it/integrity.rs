//! A repair that meets a second fault loses nothing.

use skink_store::fs::SimulatedDisk;
use skink_store::integrity::{BlockKind, Patch, Spare};
use skink_store::{KeyRange, KeyRanges, Store, TableId};

use crate::support::*;

/// With nothing in memory.
fn reopened(entries: u32) -> (SimulatedDisk, Store, TableId) {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..entries).unwrap();
    store.close().unwrap();
    (disk.clone(), open(&disk).unwrap(), table)
}

/// Writes over any space that is free.
fn churn(store: &Store) {
    fill(store, create(store, RECORDS), 5000..6000).unwrap();
    store.checkpoint().unwrap();
}

#[test]
fn a_read_that_fails_while_orphans_are_sought_frees_nothing_that_is_live() {
    let (disk, store, _) = reopened(500);
    disk.take_requests();
    store.free_orphans().unwrap();
    for reads in 0..disk.take_requests().len() as u64 {
        let (disk, store, table) = reopened(500);
        disk.fail_reads_after(reads);
        store.free_orphans().unwrap();
        disk.set_fails_reads(false);
        churn(&store);
        assert!(contents(&store.snapshot(), table).unwrap() == numbered(0..500), "after {reads} reads");
    }
}

#[test]
fn orphans_are_kept_for_an_old_snapshot_and_then_freed() {
    let (disk, store, table) = reopened(4000);
    let (old, mut root) = (store.snapshot(), None);
    old.protect();
    store.visit_blocks(&mut |block| {
        if block.kind == BlockKind::Inner {
            root.get_or_insert(block);
        }
    });
    let root = root.unwrap();
    let flip_root = || {
        for &copy in root.twins.iter().chain([&root.offset]) {
            disk.tamper(DATA, |file| file[copy as usize + 8] ^= 6).unwrap();
        }
    };
    flip_root();
    store
        .restore(&store.watch(table, KeyRanges::all()), Patch { keys: KeyRanges::all(), entries: Vec::new() })
        .unwrap();
    store.free_orphans().unwrap();
    churn(&store);
    flip_root();
    assert!(contents(&old, table).unwrap() == numbered(0..4000));

    let holds_it = || disk.tamper(DATA, |file| file.windows(14).any(|bytes| *bytes == value(2000)[..14])).unwrap();
    assert!(holds_it());
    drop(old);
    fill(&store, create(&store, RECORDS), 10_000..20_000).unwrap();
    store.close().unwrap();
    assert!(!holds_it(), "its space was not used again");
}

#[test]
fn a_repair_from_memory_that_fails_keeps_the_only_good_copy() {
    for changes in 0.. {
        let (disk, store, table) = reopened(200);
        contents(&store.snapshot(), table).unwrap();
        flip_bits_in(&disk, DATA, &value(100));
        let flaws = store.examine(table, &KeyRange::default());
        assert_eq!(flaws[0].spare, Some(Spare::Memory));
        disk.stop_after(changes);
        let outcome = store.rewrite(&flaws);
        assert!(contents(&store.snapshot(), table).unwrap() == numbered(0..200), "after {changes} changes");
        if outcome.is_ok() {
            return assert!(changes > 0);
        }
    }
}
