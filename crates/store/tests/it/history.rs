//! Reading commits back from the log, and reading the store as of one.

use std::sync::Arc;

use fastrand::Rng;
use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{Error, LogReader, Options, Result, Retention, Store, TableId};

use crate::support::{
    RECORDS, contents, create, fill, flip_bits_in, journal_files, key, numbered, options, seeds, value,
};

fn open_keeping(disk: &SimulatedDisk, bytes: u64) -> Result<Store> {
    Store::open(Arc::new(disk.clone()), Options { retention: Retention { bytes, ..Default::default() }, ..options() })
}

/// The keys that the commits from here on wrote to a table.
fn read_keys(store: &Store, reader: &mut LogReader, table: TableId) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    while let Some(commit) = store.read_log(reader)? {
        let mut entries = commit.entries(table);
        keys.extend(std::iter::from_fn(|| commit.next_entry(&mut entries).map(|(key, _)| key.to_vec())));
    }
    Ok(keys)
}

#[test]
fn a_reader_sees_each_surviving_commit_once_whatever_crashes() {
    for seed in seeds(60) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let store = open_keeping(&disk, u64::MAX).unwrap();
        let table = create(&store, RECORDS);
        store.close().unwrap();
        drop(store);
        let (mut seen, mut timestamp) = (Vec::new(), 0);
        for is_last in [false, false, false, false, true] {
            if !is_last {
                disk.stop_after(random.u64(..200));
            }
            let mut run = || -> Result<()> {
                let (store, mut reader) = (open_keeping(&disk, u64::MAX)?, LogReader::after(timestamp));
                let mut count = store.snapshot().totals(table).entries as u32;
                assert!(seen.len() <= count as usize, "a commit that was read has been lost");
                for step in 0..30 {
                    let mut transaction = store.begin();
                    let added = count..count + [1, 3, 90][random.usize(..3)];
                    added.clone().for_each(|number| transaction.insert(table, &key(number), &value(number)));
                    transaction.commit()?;
                    count = added.end;
                    match random.u8(..8) {
                        _ if step == 29 => {}
                        0 => store.checkpoint()?,
                        1 => {}
                        _ => continue,
                    }
                    seen.extend(read_keys(&store, &mut reader, table)?);
                    timestamp = reader.timestamp();
                    assert_eq!(seen, (0..count).map(key).collect::<Vec<_>>());
                }
                if random.bool() { store.close() } else { Ok(()) }
            };
            match run() {
                Err(Error::Io { .. } | Error::Halted(_)) if !is_last => {}
                outcome => outcome.unwrap(),
            }
            if random.bool() { disk.restart_process() } else { disk.restart_machine() }
        }
    }
}

#[test]
fn history_that_is_gone_or_damaged_is_an_error_and_never_a_gap() {
    let disk = SimulatedDisk::new(0);
    let store = open_keeping(&disk, 30_000).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..2000).unwrap();
    let later = store.timestamp();
    fill(&store, table, 2000..2100).unwrap();
    store.checkpoint().unwrap();
    assert!((30_000..50_000).contains(&store.history().1), "{:?}", store.history());
    assert!(matches!(store.read_log(&mut LogReader::after(0)), Err(Error::HistoryLost)));
    assert_eq!(read_keys(&store, &mut LogReader::after(later), table).unwrap().len(), 100);

    assert_eq!(
        journal_files(&disk, ".log").iter().map(|file| flip_bits_in(&disk, file, &value(2050))).sum::<usize>(),
        1
    );
    assert!(matches!(read_keys(&store, &mut LogReader::after(later), table), Err(Error::HistoryDamaged)));

    store.close().unwrap();
    journal_files(&disk, ".log").iter().for_each(|file| disk.remove(file).unwrap());
    let store = open_keeping(&disk, 30_000).unwrap();
    assert!(matches!(store.read_log(&mut LogReader::after(later)), Err(Error::HistoryLost)));
    assert!(store.read_log(&mut LogReader::after(store.timestamp())).unwrap().is_none());
}

#[test]
fn history_gives_way_on_a_full_disk() {
    let disk = SimulatedDisk::new(0);
    let store = open_keeping(&disk, u64::MAX).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..10).unwrap();
    disk.set_capacity(disk.used() + 400_000);
    for round in 0..20_000 {
        let mut transaction = store.begin();
        transaction.replace(table, &key(1), value(0).len(), &value(round));
        transaction.commit().unwrap();
    }
    assert!(store.history().0 > 0);
}

#[test]
fn a_snapshot_can_be_of_an_earlier_timestamp_until_a_checkpoint() {
    let store = open_keeping(&SimulatedDisk::new(0), 0).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..10).unwrap();
    let then = store.timestamp();
    fill(&store, table, 10..30).unwrap();
    assert_eq!(contents(&store.snapshot_at(Some(then)).unwrap().0, table).unwrap(), numbered(0..10));
    store.checkpoint().unwrap();
    assert!(matches!(store.snapshot_at(Some(then)), Err(Error::SnapshotTooOld)));
}

#[test]
fn a_long_transaction_outlives_checkpoints_and_still_meets_conflicts() {
    let store = open_keeping(&SimulatedDisk::new(0), 0).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..10).unwrap();
    let (mut untouched, mut overtaken) = (store.begin(), store.begin());
    for round in 0..4 {
        let mut other = store.begin();
        other.replace(table, &key(if round == 1 { 2 } else { 3 }), value(0).len(), &value(100 + round));
        other.create_table(RECORDS);
        other.commit().unwrap();
        store.checkpoint().unwrap();
    }
    assert!(matches!(overtaken.claim(table, &key(2)), Err(Error::Conflict)));
    untouched.claim(table, &key(1)).unwrap();
    untouched.guard(TableId::CATALOG, b"entry");
    untouched.remove(table, &key(1), value(1).len());
    untouched.commit().unwrap();
}
