use skink_store::fs::SimulatedDisk;
use skink_store::{Direction, Error, KeyRange, Store, TableId};

use crate::support::*;

fn store_with_table() -> (Store, TableId) {
    let store = open(&SimulatedDisk::new(0)).unwrap();
    let table = create(&store, RECORDS);
    (store, table)
}

#[test]
fn the_first_to_claim_a_key_wins_until_it_ends() {
    let (store, table) = store_with_table();
    let (mut first, mut second) = (store.begin(), store.begin());
    first.claim(table, b"a").unwrap();
    first.claim(table, b"a").unwrap();
    assert!(matches!(second.claim(table, b"a"), Err(Error::Conflict)));
    second.claim(table, b"b").unwrap();
    drop(first);
    second.claim(table, b"a").unwrap();
}

#[test]
fn a_key_written_since_the_snapshot_conflicts_even_after_a_checkpoint() {
    let (store, table) = store_with_table();
    let mut late = store.begin();
    fill(&store, table, 0..1).unwrap();
    assert!(matches!(late.claim(table, &key(0)), Err(Error::Conflict)));
    store.checkpoint().unwrap();
    assert!(matches!(late.claim(table, &key(0)), Err(Error::Conflict)));
    late.claim(table, &key(1)).unwrap();

    fill(&store, table, 2..3).unwrap();
    store.checkpoint().unwrap();
    assert!(matches!(late.claim(table, &key(2)), Err(Error::Conflict)));
}

#[test]
fn a_commit_fails_if_its_guard_changed_or_its_table_is_gone() {
    let (store, table) = store_with_table();
    let (mut guarded, mut orphaned) = (store.begin(), store.begin());
    guarded.guard(TableId::CATALOG, &key(0));
    guarded.insert(table, b"a", b"");
    orphaned.insert(table, b"b", b"");
    fill(&store, TableId::CATALOG, 0..1).unwrap();
    assert!(matches!(guarded.commit(), Err(Error::Conflict)));

    let mut dropping = store.begin();
    dropping.drop_table(table);
    dropping.commit().unwrap();
    assert!(matches!(orphaned.commit(), Err(Error::Conflict)));
    assert!(create(&store, RECORDS) > table);
}

#[test]
fn a_cursor_sees_its_transactions_earlier_writes_and_not_its_later_ones() {
    let (store, table) = store_with_table();
    let mut transaction = store.begin();
    transaction.insert(table, b"a", b"");
    let mut cursor = transaction.snapshot().scan(table, KeyRange::default(), Direction::Forward);
    transaction.insert(table, b"b", b"");
    assert!(cursor.advance().unwrap() && cursor.key() == b"a" && !cursor.advance().unwrap());
    assert!(contents(&store.snapshot(), table).unwrap().is_empty());
}

#[test]
fn the_oldest_snapshot_fails_when_too_much_memory_is_pinned() {
    let (store, table) = store_with_table();
    let snapshots: Vec<_> = (0..12)
        .map(|round| {
            fill(&store, table, round * 300..(round + 1) * 300).unwrap();
            store.snapshot()
        })
        .collect();
    assert!(matches!(get(&snapshots[0], table, &key(0)), Err(Error::SnapshotTooOld)));
    assert_eq!(contents(&snapshots[11], table).unwrap(), numbered(0..3600));
}

#[test]
fn watermarks_and_timestamps_only_grow_across_restarts() {
    let disk = SimulatedDisk::new(0);
    let table = create(&open(&disk).unwrap(), RECORDS);
    let mut last_timestamp = 0;
    for (round, watermark) in [7, 3, 3].into_iter().enumerate() {
        let store = open(&disk).unwrap();
        assert!(store.next_timestamp() > last_timestamp);
        last_timestamp = store.next_timestamp();
        let mut transaction = store.begin();
        transaction.raise_watermark(table, watermark);
        transaction.commit().unwrap();
        assert_eq!(store.snapshot().totals(table).watermark, 7);
        if round == 1 {
            store.close().unwrap();
            assert!(matches!(fill(&store, table, 0..1), Err(Error::Closed)));
        }
    }
}

fn appending(store: &Store, table: TableId, numbers: std::ops::Range<u32>) -> skink_store::Transaction {
    let mut transaction = store.begin();
    for number in numbers {
        assert!(transaction.try_append(table, &key(number)));
        transaction.insert(table, &key(number), &value(number));
    }
    transaction
}

#[test]
fn only_a_key_beyond_all_others_is_appended() {
    let (store, table) = store_with_table();
    fill(&store, table, 10..20).unwrap();
    for _ in 0..2 {
        assert!(!store.begin().try_append(table, &key(19)) && !store.begin().try_append(table, &key(5)));
        store.checkpoint().unwrap();
    }
    let (mut transaction, mut rival) = (appending(&store, table, 20..30), store.begin());
    assert!(!transaction.try_append(table, &key(29)));
    assert_eq!(transaction.claim_and_get(table, &key(25)).unwrap().as_deref(), Some(&value(25)[..]));
    assert!(!transaction.try_append(table, &key(40)));
    assert!(matches!(rival.claim(table, &key(21)), Err(Error::Conflict)));
    transaction.commit().unwrap();
}

#[test]
fn appends_lose_to_a_claim_or_a_commit_of_their_keys_and_to_nothing_else() {
    let (store, table) = store_with_table();
    let (claimed, mut rival) = (appending(&store, table, 0..10), store.begin());
    rival.claim(table, &key(5)).unwrap();
    assert!(matches!(claimed.commit(), Err(Error::Conflict)));

    let (overtaken, beside) = (appending(&store, table, 10..20), appending(&store, table, 20..30));
    fill(&store, table, 15..16).unwrap();
    fill(&store, table, 50..51).unwrap();
    store.checkpoint().unwrap();
    assert!(matches!(overtaken.commit(), Err(Error::Conflict)));
    beside.commit().unwrap();
    assert!(matches!(rival.claim(table, &key(25)), Err(Error::Conflict)));
}
