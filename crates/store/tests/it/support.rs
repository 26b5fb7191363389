use std::collections::BTreeMap;
use std::sync::Arc;

use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{Compressor, Direction, Geometry, KeyRange, Options, Result, Snapshot, Store, TableId, TableKind};

pub const DATA: &str = "data.skink";
pub const RECORDS: TableKind = TableKind::Records(Compressor::None);

pub type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn options() -> Options {
    Options { memory_budget: 256 << 10, background: false, geometry: Geometry::TINY, ..Options::default() }
}

pub fn open(disk: &SimulatedDisk) -> Result<Store> {
    Store::open(Arc::new(disk.clone()), options())
}

pub fn create(store: &Store, kind: TableKind) -> TableId {
    let mut transaction = store.begin();
    let table = transaction.create_table(kind);
    transaction.commit().unwrap();
    table
}

pub fn key(number: u32) -> Vec<u8> {
    format!("key{number:06}").into_bytes()
}

pub fn value(number: u32) -> Vec<u8> {
    format!("<value {number:06} {}>", "-".repeat(40)).into_bytes()
}

/// Inserts numbered entries, ten to a transaction.
pub fn fill(store: &Store, table: TableId, numbers: std::ops::Range<u32>) -> Result<()> {
    numbers.collect::<Vec<_>>().chunks(10).try_for_each(|chunk| {
        let mut transaction = store.begin();
        chunk.iter().for_each(|&number| transaction.insert(table, &key(number), &value(number)));
        transaction.commit().map(drop)
    })
}

pub fn remove(store: &Store, table: TableId, number: u32) -> Result<()> {
    let mut transaction = store.begin();
    transaction.remove(table, &key(number), value(number).len());
    transaction.commit().map(drop)
}

pub fn get(snapshot: &Snapshot, table: TableId, key: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(snapshot.get(table, key)?.map(|value| value.to_vec()))
}

pub fn scan(
    snapshot: &Snapshot,
    table: TableId,
    range: KeyRange,
    direction: Direction,
) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let (mut cursor, mut entries) = (snapshot.scan(table, range, direction), Vec::new());
    while cursor.advance()? {
        entries.push((cursor.key().to_vec(), cursor.value().to_vec()));
    }
    Ok(entries)
}

pub fn contents(snapshot: &Snapshot, table: TableId) -> Result<Entries> {
    Ok(scan(snapshot, table, KeyRange::default(), Direction::Forward)?.into_iter().collect())
}

pub fn numbered(numbers: impl IntoIterator<Item = u32>) -> Entries {
    numbers.into_iter().map(|number| (key(number), value(number))).collect()
}

/// The paths of the journal's files whose names contain `part`.
pub fn journal_files(disk: &SimulatedDisk, part: &str) -> Vec<String> {
    let names = disk.list("journal").unwrap();
    names.iter().filter(|name| name.contains(part)).map(|name| format!("journal/{name}")).collect()
}

/// Flips two bits, which is too many to correct, wherever a file holds `needle`, and returns how many places that was.
pub fn flip_bits_in(disk: &SimulatedDisk, file: &str, needle: &[u8]) -> usize {
    let flip = |bytes: &mut Vec<u8>| {
        let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(needle)).collect();
        places.iter().for_each(|&at| bytes[at + needle.len() / 2] ^= 6);
        places.len()
    };
    disk.tamper(file, flip).unwrap()
}

/// The seeds to run: `quick` of them, unless `SKINK_SEEDS` gives a count or a range such as `41..42`.
pub fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("SKINK_SEEDS") else { return 0..quick };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}
