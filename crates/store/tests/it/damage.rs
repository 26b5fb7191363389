//! Rot in the data file and the journal: it is found, confined and never taken for data.

use std::sync::Arc;

use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{Direction, Error, KeyRange, Options, Store, TableId};

use crate::support::*;

fn closed_disk(entries: u32) -> (SimulatedDisk, TableId) {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..entries).unwrap();
    store.close().unwrap();
    (disk, table)
}

fn crashed_disk() -> (SimulatedDisk, TableId) {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..150).unwrap();
    store.sync_and_seal().unwrap();
    fill(&store, table, 150..180).unwrap();
    (disk, table)
}

fn flip_bits_in_journal(disk: &SimulatedDisk, number: u32) {
    assert_eq!(
        journal_files(disk, ".log").iter().map(|file| flip_bits_in(disk, file, &value(number))).sum::<usize>(),
        1
    );
}

fn damaged_keys(store: &Store, table: TableId, number: u32) -> KeyRange {
    match get(&store.snapshot(), table, &key(number)) {
        Err(Error::Damaged(damage)) if damage.table == table => damage.keys,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_damaged_leaf_fails_only_the_reads_that_need_it() {
    let (disk, table) = closed_disk(500);
    assert!(flip_bits_in(&disk, DATA, &value(250)) > 0);
    let store = open(&disk).unwrap();
    let (keys, snapshot) = (damaged_keys(&store, table, 250), store.snapshot());
    let sound: Vec<u32> = (0..500).filter(|&number| !keys.contains(&key(number))).collect();
    assert!(sound.len() > 480);
    assert!(sound.iter().all(|&number| get(&snapshot, table, &key(number)).unwrap() == Some(value(number))));
    for direction in [Direction::Forward, Direction::Backward] {
        let around = [KeyRange::new([], keys.start.clone()), KeyRange { start: keys.end.clone().unwrap(), end: None }];
        let read = around.into_iter().flat_map(|range| scan(&snapshot, table, range, direction).unwrap());
        assert_eq!(read.collect::<Entries>(), numbered(sound.clone()));
        assert!(matches!(scan(&snapshot, table, KeyRange::default(), direction), Err(Error::Damaged(_))));
    }
}

#[test]
fn a_lost_range_keeps_later_puts_and_tombstones_and_never_reads_as_absent() {
    let (disk, table) = closed_disk(500);
    flip_bits_in(&disk, DATA, &value(250));
    let store = open(&disk).unwrap();
    let keys = damaged_keys(&store, table, 250);
    let lost: Vec<u32> = (0..500).filter(|&number| keys.contains(&key(number))).collect();
    remove(&store, table, lost[0]).unwrap();
    fill(&store, table, lost[1]..lost[1] + 1).unwrap();
    store.checkpoint().unwrap();
    remove(&store, table, lost[2]).unwrap();
    store.close().unwrap();

    let store = open(&disk).unwrap();
    let snapshot = store.snapshot();
    assert_eq!(get(&snapshot, table, &key(lost[0])).unwrap(), None);
    assert_eq!(get(&snapshot, table, &key(lost[1])).unwrap(), Some(value(lost[1])));
    assert_eq!(get(&snapshot, table, &key(lost[2])).unwrap(), None);
    assert_eq!(damaged_keys(&store, table, lost[3]), keys);
    for direction in [Direction::Forward, Direction::Backward] {
        assert!(matches!(scan(&snapshot, table, KeyRange::default(), direction), Err(Error::Damaged(_))));
        assert_eq!(
            scan(&snapshot, table, KeyRange::new([], key(lost[0] - 1)), direction).unwrap().len() as u32,
            lost[0] - 1
        );
    }
}

#[test]
fn a_passing_read_error_fails_the_checkpoint_and_loses_nothing() {
    let (disk, table) = closed_disk(500);
    let store = open(&disk).unwrap();
    remove(&store, table, 0).unwrap();
    disk.set_fails_reads(true);
    assert!(matches!(store.checkpoint(), Err(Error::Io { .. })));
    disk.set_fails_reads(false);
    store.close().unwrap();
    assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(1..500));
}

#[test]
fn any_one_bad_page_gives_right_answers_or_damage_and_never_hides_a_whole_tree() {
    let (disk, table) = closed_disk(1500);
    let original = disk.tamper(DATA, |bytes| bytes.clone()).unwrap();
    let mut pages_with_damage = 0;
    for page in (0..original.len()).step_by(4096) {
        let spoil = |bytes: &mut Vec<u8>| {
            bytes.clone_from(&original);
            bytes[page..].iter_mut().take(4096).for_each(|byte| *byte = 0x5A);
        };
        disk.tamper(DATA, spoil).unwrap();
        let snapshot = open(&disk).unwrap().snapshot();
        let unreadable = (0..1500).filter(|&number| match get(&snapshot, table, &key(number)) {
            Err(Error::Damaged(_)) => true,
            read => (false, assert_eq!(read.unwrap(), Some(value(number)))).0,
        });
        let unreadable = unreadable.count();
        assert!(unreadable < 100, "{unreadable} entries depend on the page at {page}");
        pages_with_damage += usize::from(unreadable > 0);
    }
    assert!(pages_with_damage > 10);
}

#[test]
fn damaged_superblocks_are_rewritten_from_the_last_good_one() {
    let (disk, table) = closed_disk(50);
    let spoil =
        |copies: &[usize]| disk.tamper(DATA, |bytes| copies.iter().for_each(|copy| bytes[copy * 65536 + 20] ^= 1));
    for copies in [[0, 1], [1, 2], [0, 2]] {
        spoil(&copies).unwrap();
        assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(0..50));
    }
    spoil(&[0, 1, 2]).unwrap();
    assert!(matches!(open(&disk), Err(Error::Unreadable(_))));
}

#[test]
fn damage_past_the_last_sync_is_cut_and_kept_aside() {
    let (disk, table) = crashed_disk();
    flip_bits_in_journal(&disk, 165);
    assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), numbered(0..160));
    assert_eq!(flip_bits_in(&disk, &journal_files(&disk, ".cut")[0], &value(175)), 1);
}

#[test]
fn damage_before_the_last_sync_is_refused_unless_the_loss_is_accepted() {
    let (disk, table) = crashed_disk();
    flip_bits_in_journal(&disk, 145);
    assert!(matches!(open(&disk), Err(Error::JournalDamaged { .. })));
    assert!(matches!(open(&disk), Err(Error::JournalDamaged { .. })));
    let store = Store::open(Arc::new(disk.clone()), Options { accept_journal_loss: true, ..options() }).unwrap();
    assert_eq!(contents(&store.snapshot(), table).unwrap(), numbered(0..140));
}

#[test]
fn a_seal_vouches_for_the_very_last_commit() {
    let (disk, table) = closed_disk(0);
    let store = open(&disk).unwrap();
    fill(&store, table, 0..1).unwrap();
    store.sync_and_seal().unwrap();
    flip_bits_in_journal(&disk, 0);
    assert!(matches!(open(&disk), Err(Error::JournalDamaged { .. })));
}

#[test]
fn a_missing_segment_is_refused_wherever_it_was() {
    for missing in 0..2 {
        let (disk, _) = crashed_disk();
        disk.remove(&journal_files(&disk, ".log")[missing]).unwrap();
        assert!(matches!(open(&disk), Err(Error::JournalMissing(_))));
    }
}
