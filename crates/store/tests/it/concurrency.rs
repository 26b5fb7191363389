//! Writers, readers and the background threads at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use skink_store::fs::SimulatedDisk;
use skink_store::{Direction, Error, KeyRange, Options, Result, Snapshot, Store, TableId};

use crate::support::*;

const ACCOUNTS: u32 = 200;

fn balance(stored: &[u8]) -> i64 {
    i64::from_le_bytes(stored.try_into().unwrap())
}

/// An account whose balance is zero has no entry, so that keys come and go.
fn transfer(store: &Store, table: TableId, random: &mut fastrand::Rng) -> Result<()> {
    let mut transaction = store.begin();
    for amount in [1, -1] {
        let account = key(random.u32(..ACCOUNTS));
        transaction.claim(table, &account)?;
        let old = get(transaction.snapshot(), table, &account)?.map_or(0, |stored| balance(&stored));
        match (old, old + amount) {
            (0, new) => transaction.insert(table, &account, &new.to_le_bytes()),
            (_, 0) => transaction.remove(table, &account, 8),
            (_, new) => transaction.replace(table, &account, 8, &new.to_le_bytes()),
        }
    }
    transaction.commit()?;
    if random.u8(..20) == 0 { store.sync() } else { Ok(()) }
}

fn audit(snapshot: &Snapshot, table: TableId, direction: Direction) -> Result<()> {
    let accounts = scan(snapshot, table, KeyRange::default(), direction)?;
    assert_eq!(accounts.iter().map(|(_, stored)| balance(stored)).sum::<i64>(), 0);
    assert_eq!(snapshot.totals(table).entries, accounts.len() as i64);
    Ok(())
}

fn unless_retryable(result: Result<()>) {
    assert!(matches!(result, Ok(()) | Err(Error::Conflict | Error::SnapshotTooOld)), "{result:?}");
}

#[test]
fn transfers_keep_their_total_in_every_snapshot_and_through_a_power_cut() {
    let disk = SimulatedDisk::new(1);
    let store = &Store::open(Arc::new(disk.clone()), Options { background: true, ..options() }).unwrap();
    let (table, done) = (create(store, RECORDS), &AtomicBool::new(false));
    std::thread::scope(|threads| {
        for direction in [Direction::Forward, Direction::Backward] {
            threads.spawn(move || {
                while !done.load(Ordering::Relaxed) {
                    unless_retryable(audit(&store.snapshot(), table, direction));
                    std::thread::yield_now();
                }
            });
        }
        let write = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            threads.spawn(move || (0..4000).for_each(|_| unless_retryable(transfer(store, table, &mut random))))
        };
        let outcomes = [0, 1, 2].map(write).map(|writer| writer.join());
        done.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(|outcome| outcome.is_ok()));
    });
    store.sync().unwrap();
    let before = contents(&store.snapshot(), table).unwrap();
    assert!(before.len() > 100);

    disk.stop_after(0);
    assert!(store.close().is_err());
    disk.restart_machine();
    assert_eq!(contents(&open(&disk).unwrap().snapshot(), table).unwrap(), before);
}

#[test]
fn of_appenders_and_claimants_that_race_for_a_key_one_inserts_it() {
    let store = Store::open(Arc::new(SimulatedDisk::new(0)), Options { background: true, ..options() }).unwrap();
    let table = create(&store, RECORDS);
    let insert_next = |tries_append: bool| -> Result<u32> {
        let mut transaction = store.begin();
        let next = transaction.snapshot().totals(table).entries as u32;
        if (tries_append && transaction.try_append(table, &key(next)))
            || transaction.claim_and_get(table, &key(next))?.is_none()
        {
            transaction.insert(table, &key(next), &value(next));
        }
        transaction.commit().map(|_| next)
    };
    std::thread::scope(|scope| {
        for tries_append in [true, false, true, false] {
            scope.spawn(move || while !insert_next(tries_append).is_ok_and(|last| last >= 5000) {});
        }
    });
    let snapshot = store.snapshot();
    assert_eq!(contents(&snapshot, table).unwrap(), numbered(0..snapshot.totals(table).entries as u32));
}
