//! What the block cache gains and costs in front of a simulated slow disk.
//!
//! ```text
//! cargo bench --profile quick -p skink-store --bench block_cache
//! ```
//!
//! The disk takes 1 ms for a read or a write, and serves any number at once, as a network volume does. The cache's
//! device takes 20 µs for a read and 300 µs for a write, during which it serves no read. Both are real files in the
//! system's cache, behind sleeps, which the system lengthens by about 50 µs. The block cache could hold half of the data,
//! which is compressed with LZ4 so that the devices, and not the CPU, set the pace.

mod support;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::RwLock;
use skink_store::fs::OsFolder;
use skink_store::{BlockCacheOptions, CacheDevice, Compressor, DATA_FILE, Options, Store, TableKind};
use support::{Device, FileOn, Result, Table, median, open_on, scratch, small_cache};

const DISK_ACCESS: Duration = Duration::from_millis(1);
const CACHE_READ: Duration = Duration::from_micros(20);
const CACHE_WRITE: Duration = Duration::from_micros(300);

const DOCUMENTS: u64 = 50_000;
const THREADS: u64 = 8;
/// Too few to fill a memtable, so that every contender makes the same checkpoints.
const UPDATES_PER_CHECKPOINT: u64 = 500;
const ROUNDS: usize = 3;

struct Load {
    name: &'static str,
    update_percent: u8,
    /// Four operations in five go to this percentage of the documents, so 80 is uniform.
    hot_percent: u64,
    warm_up: u64,
    operations: u64,
}

const LOADS: [Load; 3] = [
    Load {
        name: "Reads, 80% of them of 20% of the data",
        update_percent: 0,
        hot_percent: 20,
        warm_up: 10_000,
        operations: 10_000,
    },
    Load { name: "Reads, uniform", update_percent: 0, hot_percent: 80, warm_up: 10_000, operations: 8000 },
    Load { name: "Updates, uniform", update_percent: 100, hot_percent: 80, warm_up: 500, operations: 2000 },
];

struct SlowDisk;

impl Device for SlowDisk {
    fn before_read(&self) {
        sleep(DISK_ACCESS);
    }

    fn before_write(&self) {
        sleep(DISK_ACCESS);
    }
}

#[derive(Default)]
struct WritesSlowReads(RwLock<()>);

impl Device for WritesSlowReads {
    fn before_read(&self) {
        let _shared = self.0.read();
        sleep(CACHE_READ);
    }

    fn before_write(&self) {
        let _alone = self.0.write();
        sleep(CACHE_WRITE);
    }
}

#[derive(Clone, Copy)]
enum Cache {
    Absent,
    Present { throttle: Option<u8> },
}

struct Outcome {
    per_second: f64,
    /// Both are shares of the lookups.
    hits: f64,
    writes: f64,
}

fn main() -> Result<()> {
    let original = scratch()?;
    let store = Store::open(Arc::new(OsFolder::new(original.path())?), Options::default())?;
    let table = Table::load(&store, TableKind::Records(Compressor::Lz4), DOCUMENTS, 1000)?;
    store.close()?;

    println!("| Load | Block cache | Operations a second | Change | Hits | Writes to it, per lookup |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for load in &LOADS {
        let mut cases = [
            ("none", Cache::Absent, Vec::new()),
            ("throttled", Cache::Present { throttle: Some(BlockCacheOptions::DEFAULT_THROTTLE) }, Vec::new()),
            ("throttle off", Cache::Present { throttle: None }, Vec::new()),
        ];
        for _ in 0..ROUNDS {
            for (_, cache, outcomes) in &mut cases {
                outcomes.push(load.measure(&original.path().join(DATA_FILE), table, *cache)?);
            }
        }
        let of = |outcomes: &[Outcome], figure: fn(&Outcome) -> f64| median(outcomes.iter().map(figure).collect());
        let without = of(&cases[0].2, |outcome| outcome.per_second);
        println!("| {} | none | {without:.0} | | | |", load.name);
        for (name, _, outcomes) in &cases[1..] {
            let rate = of(outcomes, |outcome| outcome.per_second);
            let shares = [rate / without - 1.0, of(outcomes, |run| run.hits), of(outcomes, |run| run.writes)];
            let [change, hits, writes] = shares.map(|share| 100.0 * share);
            println!("| | {name} | {rate:.0} | {change:+.1}% | {hits:.0}% | {writes:.0}% |");
        }
    }
    Ok(())
}

impl Load {
    fn measure(&self, data_file: &Path, table: Table, cache: Cache) -> Result<Outcome> {
        let folder = scratch()?;
        let data_size = fs::copy(data_file, folder.path().join(DATA_FILE))?;
        let file = Arc::new(fs::File::create_new(folder.path().join("cache"))?);
        let device = CacheDevice::File(Arc::new(FileOn { device: Arc::new(WritesSlowReads::default()), file }));
        let block_cache = match cache {
            Cache::Absent => None,
            Cache::Present { throttle } => Some(BlockCacheOptions { device, size: data_size / 2, throttle }),
        };
        let store = open_on(SlowDisk, folder.path(), Options { block_cache, ..small_cache() })?;
        self.run(&store, table, self.warm_up, 0)?;

        let counts = || store.figures().block_cache.unwrap_or_default();
        let (before, began) = (counts(), Instant::now());
        let step = if self.update_percent > 0 { UPDATES_PER_CHECKPOINT } else { self.operations };
        (1..=self.operations / step).try_for_each(|seed| self.run(&store, table, step, seed))?;
        let (after, seconds) = (counts(), began.elapsed().as_secs_f64());
        let lookups = (after.lookups - before.lookups) as f64;
        Ok(Outcome {
            per_second: self.operations as f64 / seconds,
            hits: (after.hits - before.hits) as f64 / lookups,
            writes: (after.inserted - before.inserted) as f64 / lookups,
        })
    }

    /// Ends with a checkpoint, so that updates are charged with all the work that they cause.
    fn run(&self, store: &Store, table: Table, operations: u64, seed: u64) -> Result<()> {
        let (begun, hot) = (&AtomicU64::new(0), table.entries * self.hot_percent / 100);
        let work = |thread: u64| -> Result<()> {
            let random = &mut Rng::with_seed(seed * THREADS + thread);
            while begun.fetch_add(1, Ordering::Relaxed) < operations {
                let number = if random.u8(..5) > 0 { random.u64(..hot) } else { random.u64(hot..table.entries) };
                if random.u8(..100) < self.update_percent {
                    // Each thread updates documents of its own, so that none conflict.
                    table.update(store, number / THREADS * THREADS + thread, random)?;
                } else {
                    table.read(store, number)?;
                }
            }
            Ok(())
        };
        scope(|scope| {
            let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || work(thread))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
        })?;
        Ok(store.checkpoint()?)
    }
}
