//! Changes bytes of a crashed store's files, and then opens it, reads everything, writes and makes a checkpoint.
//!
//! The input is a flag and then edits of five bytes: a file, a place (three bytes) and a mask. Without the flag, damage
//! must never be read as data. With it every checksum passes, so that the edits reach the decoders behind them, and
//! all that is asked is that nothing panics or hangs.

#![no_main]

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use libfuzzer_sys::fuzz_target;
use skink_fuzz::write_seeds;
use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{
    CHECKSUMS_PASS, Compressor, Direction, Geometry, KeyRange, LogReader, Options, Result, Store, TableKind,
};
use skink_value::doc;

struct File {
    name: String,
    bytes: Vec<u8>,
    /// Most of a file is unused, so edits go only near bytes that are not zero.
    places: Vec<usize>,
}

fn open(disk: &SimulatedDisk) -> Result<Store> {
    let options =
        Options { memory_budget: 256 << 10, background: false, geometry: Geometry::TINY, ..Options::default() };
    Store::open(Arc::new(disk.clone()), options)
}

fn key(number: u32) -> Vec<u8> {
    format!("key{number:04}").into_bytes()
}

/// A document, so that compressed leaves are split into streams, whose text is the key twice.
fn value(key: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(key).repeat(2);
    doc! { "last": i32::from(key.last().copied().unwrap_or(0)), "text": text }.as_bytes().to_vec()
}

/// Trees of every kind, some with runs, and a journal that goes on from them.
fn crashed_store() -> Vec<File> {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let mut transaction = store.begin();
    let records = [Compressor::None, Compressor::default()].map(TableKind::Records);
    let indexes = [true, false].map(|prefix_compression| TableKind::Index { prefix_compression });
    let tables: Vec<_> = records.into_iter().chain(indexes).map(|kind| transaction.create_table(kind)).collect();
    transaction.commit().unwrap();
    for number in 0..140 {
        let (mut transaction, key) = (store.begin(), key(number * 37 % 140));
        tables.iter().for_each(|&table| transaction.insert(table, &key, &value(&key)));
        transaction.commit().unwrap();
        if [110, 130].contains(&number) {
            store.checkpoint().unwrap();
        }
    }
    assert!(tables.iter().any(|&table| store.snapshot().runs(table) > 0), "no run would be fuzzed");
    store.sync_and_seal().unwrap();
    let journal = disk.list("journal").unwrap().into_iter().map(|name| format!("journal/{name}"));
    let copy = |name: String| {
        let bytes = disk.tamper(&name, |bytes| bytes.clone()).unwrap();
        let is_used = |&place: &usize| bytes[place.saturating_sub(16)..=place].iter().any(|&byte| byte != 0);
        File { name, places: (0..bytes.len()).filter(is_used).chain([0]).collect(), bytes }
    };
    ["data.skink".to_owned()].into_iter().chain(journal).map(copy).collect()
}

fn exercise(store: &Store, is_checked: bool) -> Result<()> {
    let (snapshot, mut transaction) = (store.snapshot(), store.begin());
    for table in snapshot.tables() {
        for direction in [Direction::Forward, Direction::Backward] {
            let mut cursor = snapshot.scan(table, KeyRange::default(), direction);
            while cursor.advance().unwrap_or(false) {
                assert!(!is_checked || cursor.value() == value(cursor.key()), "damage was read as data");
            }
        }
        (0..140).step_by(9).for_each(|number| _ = snapshot.get(table, &key(number)));
        snapshot.estimate(table, &KeyRange::new(key(10), key(50)));
        snapshot.ranges_in_file_order(table);
        transaction.insert(table, b"key0030 and a half", b"new");
    }
    let mut reader = LogReader::after(store.history().0);
    while let Ok(Some(_)) = store.read_log(&mut reader) {}
    transaction.commit()?;
    store.close()
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    (0..64).map(|seed: u8| vec![seed & 1, seed >> 1 & 1, seed.wrapping_mul(97), seed, 0, 1 << (seed % 8)])
}

fuzz_target!(init: write_seeds("files", seeds()), |input: &[u8]| {
    static STORES: [OnceLock<Vec<File>>; 2] = [OnceLock::new(), OnceLock::new()];
    let Some((flag, edits)) = input.split_first() else { return };
    let is_checked = flag & 1 == 0;
    CHECKSUMS_PASS.store(!is_checked, Ordering::Relaxed);
    let (files, disk) = (STORES[usize::from(is_checked)].get_or_init(crashed_store), SimulatedDisk::new(0));
    disk.set_capacity(4 << 20);
    disk.create_folder("journal").unwrap();
    files.iter().for_each(|file| disk.create(&file.name).unwrap().write_at(&file.bytes, 0).unwrap());
    for &[file, low, middle, high, mask] in edits.as_chunks().0 {
        let File { name, places, .. } = &files[usize::from(file) % files.len()];
        let place = places[u32::from_le_bytes([low, middle, high, 0]) as usize % places.len()];
        disk.tamper(name, |bytes| bytes.get_mut(place).map(|byte| *byte ^= mask)).unwrap();
    }
    _ = open(&disk).and_then(|store| exercise(&store, is_checked));
});
