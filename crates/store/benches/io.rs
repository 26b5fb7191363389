//! Compares the two ways to read the data file, and Skink's readahead with the system's.
//!
//! ```text
//! cargo bench --profile quick -p skink-store --bench io
//! ```
//!
//! Each figure is a median. The contenders take turns, and each turn opens the store anew with an 8 MiB cache.

mod support;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use skink_store::fs::{File, OsFolder};
use skink_store::{Compressor, DATA_FILE, Direction, Io, KeyRange, Options, Store, TableKind};
use support::{Device, Result, Table, median, open_on, scratch, small_cache};

const ROUNDS: usize = 5;
const RECORDS: TableKind = TableKind::Records(Compressor::Zstd);

/// Returns how many operations it made.
type Work<'a> = &'a dyn Fn(&Store) -> Result<u64>;

/// Leaves readahead to the system.
struct DeafToAdvice;

impl Device for DeafToAdvice {
    fn takes_advice(&self) -> bool {
        false
    }
}

fn main() -> Result<()> {
    let folder = scratch()?;
    let folder = folder.path();
    let store = Store::open(Arc::new(OsFolder::new(folder)?), Options::default())?;
    let records = Table::load(&store, RECORDS, 100_000, 1000)?;
    let index = Table::load(&store, TableKind::Index { prefix_compression: true }, 800_000, 60)?;
    let scattered = Table::load(&store, RECORDS, 100_000, 1000)?;
    let random = &mut Rng::with_seed(2);
    for _ in 0..40 {
        (0..100).try_for_each(|_| scattered.update(&store, random.u64(..scattered.entries), random))?;
        store.checkpoint()?;
    }
    store.close()?;

    println!("| In the system's cache, not in Skink's | `syscall` | `mmap` | Gain | Resident with `mmap` |");
    println!("| --- | --- | --- | --- | --- |");
    compare_warm(folder, "Random read, zstd documents", &|store| read_at_random(store, records, 5000))?;
    compare_warm(folder, "Random read, index", &|store| read_at_random(store, index, 40_000))?;
    compare_warm(folder, "Scan, a document", &|store| scan(store, records, Direction::Forward))?;
    compare_warm(folder, "Scan, an index entry", &|store| scan(store, index, Direction::Forward))?;

    println!("\n| In neither cache: time, and bytes from the device | The system's readahead | `syscall` | `mmap` |");
    println!("| --- | --- | --- | --- |");
    compare_cold(folder, "Random read", &|store| read_at_random(store, records, 1000))?;
    compare_cold(folder, "Range of 100 documents", &|store| scan_short_ranges(store, records))?;
    compare_cold(folder, "Scan", &|store| scan(store, records, Direction::Forward).map(|_| 1))?;
    compare_cold(folder, "Scan backward", &|store| scan(store, records, Direction::Backward).map(|_| 1))?;
    compare_cold(folder, "Scan after updates", &|store| scan(store, scattered, Direction::Forward).map(|_| 1))?;
    compare_cold(folder, "The same in file order", &|store| scan_in_file_order(store, scattered))?;
    compare_cold(folder, "Scan of an index", &|store| scan(store, index, Direction::Forward).map(|_| 1))?;
    let look_up_in_order = |store: &Store| (0..records.entries).try_for_each(|number| records.read(store, number));
    compare_cold(folder, "Every key looked up in order", &|store| look_up_in_order(store).map(|()| 1))?;
    compare_cold(folder, "Backup", &back_up)?;

    println!("\n| Writing 64 MiB of preallocated file, and syncing | System calls | Mapped |");
    println!("| --- | --- | --- |");
    compare_writes(&folder.join("written"))
}

fn read_at_random(store: &Store, table: Table, reads: u64) -> Result<u64> {
    let mut random = Rng::with_seed(3);
    (0..reads).try_for_each(|_| table.read(store, random.u64(..table.entries))).map(|()| reads)
}

fn count(store: &Store, table: Table, range: KeyRange, direction: Direction) -> Result<u64> {
    let (mut cursor, mut entries) = (store.snapshot().scan(table.id, range, direction), 0);
    while cursor.advance()? {
        entries += 1;
    }
    Ok(entries)
}

fn scan(store: &Store, table: Table, direction: Direction) -> Result<u64> {
    count(store, table, KeyRange::default(), direction)
}

fn scan_short_ranges(store: &Store, table: Table) -> Result<u64> {
    const RANGES: u64 = 200;
    let mut random = Rng::with_seed(4);
    for first in (0..RANGES).map(|_| random.u64(..table.entries)) {
        count(store, table, KeyRange::new(first.to_be_bytes(), (first + 100).to_be_bytes()), Direction::Forward)?;
    }
    Ok(RANGES)
}

/// As an index build does.
fn scan_in_file_order(store: &Store, table: Table) -> Result<u64> {
    for range in store.snapshot().ranges_in_file_order(table.id) {
        count(store, table, range, Direction::Forward)?;
    }
    Ok(1)
}

fn back_up(store: &Store) -> Result<u64> {
    let (image, mut offset) = (store.image()?, 0);
    while let Some((start, bytes)) = image.read(offset, 4 << 20)? {
        offset = start + bytes.len() as u64;
    }
    Ok(1)
}

fn open(folder: &Path, io: Io) -> Result<Store> {
    Ok(Store::open(Arc::new(OsFolder::new(folder)?), Options { io, ..small_cache() })?)
}

/// Seconds for each operation, and bytes from the device.
fn measure(store: &Store, work: Work<'_>) -> Result<(f64, f64)> {
    let (bytes_before, began) = (own_figure("io", "read_bytes:")?, Instant::now());
    let operations = work(store)? as f64;
    Ok((began.elapsed().as_secs_f64() / operations, (own_figure("io", "read_bytes:")? - bytes_before) / operations))
}

fn own_figure(file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/self/{file}"))?;
    let figure = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    Ok(figure.ok_or_else(|| format!("/proc/self/{file} has no {name}"))?)
}

fn time(seconds: f64) -> String {
    format!("{:.1?}", std::time::Duration::from_secs_f64(seconds))
}

fn compare_warm(folder: &Path, name: &str, work: Work<'_>) -> Result<()> {
    let (mut times, mut resident) = ([Vec::new(), Vec::new()], 0.0);
    for _ in 0..ROUNDS {
        for (io, times) in [Io::Syscall, Io::Mmap].into_iter().zip(&mut times) {
            let (store, resident_before) = (open(folder, io)?, own_figure("status", "RssFile:")?);
            // The first pass fills the system's cache and the mapping's page tables.
            work(&store)?;
            times.push(measure(&store, work)?.0);
            resident = (own_figure("status", "RssFile:")? - resident_before) / 1024.0;
            store.close()?;
        }
    }
    let [by_call, mapped] = times.map(median);
    let gain = 100.0 * (by_call / mapped - 1.0);
    println!("| {name} | {} | {} | {gain:+.0}% | {resident:+.0} MiB |", time(by_call), time(mapped));
    Ok(())
}

fn compare_cold(folder: &Path, name: &str, work: Work<'_>) -> Result<()> {
    let mut figures = [None, Some(Io::Syscall), Some(Io::Mmap)].map(|io| (io, Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for (io, times, bytes) in &mut figures {
            let store = io.map_or_else(|| open_on(DeafToAdvice, folder, small_cache()), |io| open(folder, io))?;
            let file = fs::File::open(folder.join(DATA_FILE))?;
            // Only clean pages are dropped.
            file.sync_all()?;
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
            let (seconds, read) = measure(&store, work)?;
            times.push(seconds);
            bytes.push(read);
            store.close()?;
        }
    }
    let cells = figures.map(|(_, times, bytes)| match median(bytes) / 1024.0 {
        kib @ ..1024.0 => format!("{}, {kib:.0} KiB", time(median(times))),
        kib => format!("{}, {:.0} MiB", time(median(times)), kib / 1024.0),
    });
    println!("| {name} | {} |", cells.join(" | "));
    Ok(())
}

/// The store has no mapped writes. This shows what they would gain, in pieces of the size that a checkpoint writes.
fn compare_writes(path: &Path) -> Result<()> {
    const SIZE: usize = 64 << 20;
    let (piece, mut times) = (vec![1_u8; 256 << 10], [Vec::new(), Vec::new()]);
    for _ in 0..ROUNDS {
        for (is_mapped, times) in [false, true].into_iter().zip(&mut times) {
            let file = fs::File::create_new(path)?;
            file.allocate(0, SIZE as u64)?;
            // SAFETY: the file is new, and nothing else has it open.
            let mut mapping = unsafe { memmap2::MmapMut::map_mut(&file) }?;
            mapping.advise(memmap2::Advice::Random)?;
            let began = Instant::now();
            for offset in (0..SIZE).step_by(piece.len()) {
                if is_mapped {
                    mapping[offset..][..piece.len()].copy_from_slice(&piece);
                } else {
                    file.write_all_at(&piece, offset as u64)?;
                }
            }
            file.sync()?;
            times.push(began.elapsed().as_secs_f64());
            fs::remove_file(path)?;
        }
    }
    println!("| Time | {} |", times.map(|times| time(median(times))).join(" | "));
    Ok(())
}
