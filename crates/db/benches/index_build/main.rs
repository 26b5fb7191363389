//! Times an index build, with a cold cache, on a fresh collection and on one fragmented by random updates.
//!
//! ```text
//! cargo bench -p skink-db --bench index_build
//! ```
//!
//! | Variable | Default | Meaning |
//! | --- | --- | --- |
//! | `SKINK_BENCH_DOCUMENTS` | 1000000 | Documents in each collection |
//! | `SKINK_BENCH_DOCUMENT_BYTES` | 400 | Random text in each document |
//! | `SKINK_BENCH_CHECKPOINTS` | 100 | Rounds of updates, each ended by a checkpoint |
//! | `SKINK_BENCH_UPDATES` | one for 2,000 documents | Updates in a round. If they touch every leaf, they defragment |
//! | `SKINK_BENCH_RUNS` | 5 | Builds on each collection, taken in turns |
//! | `SKINK_BENCH_CACHE_MIB` | 256 | Skink's cache |
//!
//! The folders are under `target`, because the system's temporary folder may be in memory. A scan in key order is
//! measured too, to show how fragmented each file really is.

mod recording;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recording::{DATA_FILE, Reads, RecordingFolder};
use skink_db::internal::{Count, Db, Insert, Interrupt, Operation, Options, Update};
use skink_store::fs::OsFolder;
use skink_value::{Doc, DocBuf, Namespace, Value, doc};
use support::setting;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A read is sequential if it starts after the one before, by less than this.
const NEAR: u64 = 1 << 20;

const DOCUMENTS_PER_INSERT: usize = 1000;

struct Bench {
    documents: u64,
    document_bytes: u64,
    checkpoints: u64,
    updates: u64,
    runs: u64,
    options: Options,
    namespace: Namespace,
    interrupt: Interrupt,
}

struct Measurement {
    time: Duration,
    reads: usize,
    sequential_share: f64,
}

fn main() -> Result<()> {
    let documents: u64 = setting("DOCUMENTS", 1_000_000)?;
    let bench = Bench {
        documents,
        document_bytes: setting("DOCUMENT_BYTES", 400)?,
        checkpoints: setting("CHECKPOINTS", 100)?,
        updates: setting("UPDATES", documents.div_ceil(2000))?,
        runs: setting("RUNS", 5)?,
        options: Options { cache_size: setting("CACHE_MIB", 256_u64)? << 20, ..Options::default() },
        namespace: Namespace::new("bench", "documents")?,
        interrupt: Interrupt::default(),
    };
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (fresh, fragmented) = (root.path().join("fresh"), root.path().join("fragmented"));
    println!("{documents} documents; {} checkpoints of {} random updates each", bench.checkpoints, bench.updates);
    bench.load(&fresh, 0)?;
    bench.load(&fragmented, bench.checkpoints)?;

    let mut cases = [("fresh", fresh, Vec::new()), ("fragmented", fragmented, Vec::new())];
    for _ in 0..bench.runs {
        for (_, folder, builds) in &mut cases {
            builds.push(bench.build(folder)?);
        }
    }
    println!(
        "{:12}{:>12}{:>22}{:>9}{:>12}{:>27}",
        "", "median", "range", "reads", "sequential", "sequential in key order"
    );
    let mut medians = Vec::new();
    for (name, folder, builds) in &mut cases {
        builds.sort_by_key(|build| build.time);
        let Measurement { time, reads, sequential_share } = builds[builds.len() / 2];
        let range = format!("{:.0?} to {:.0?}", builds[0].time, builds[builds.len() - 1].time);
        let (by_build, by_scan) = (100.0 * sequential_share, 100.0 * bench.scan(folder)?.sequential_share);
        println!("{name:12}{time:>12.1?}{range:>22}{reads:>9}{by_build:>11.1}%{by_scan:>26.1}%");
        medians.push(time);
    }
    println!("fragmented / fresh: {:.2}", medians[1].div_duration_f64(medians[0]));
    Ok(())
}

impl Bench {
    fn operation(&self) -> Operation<'_> {
        Operation::new(&self.namespace, &self.interrupt)
    }

    /// The updates keep each document's size and indexed value, so both collections give the same index.
    fn load(&self, folder: &Path, checkpoints: u64) -> Result<()> {
        let (db, mut random) = (Db::open(folder, self.options.clone())?, fastrand::Rng::with_seed(1));
        for first in (0..self.documents).step_by(DOCUMENTS_PER_INSERT) {
            let document = |id: u64| {
                let text: String = (0..self.document_bytes).map(|_| random.alphanumeric()).collect();
                doc! { "_id": id as i64, "hash": random.i64(..), "version": 0, "text": text }
            };
            let batch: Vec<DocBuf> = (first..self.documents).take(DOCUMENTS_PER_INSERT).map(document).collect();
            let documents: Vec<&Doc> = batch.iter().map(|document| &**document).collect();
            let inserted = db.insert(self.operation(), Insert { documents: &documents, ..Insert::default() });
            inserted.errors.into_iter().try_for_each(|(_, error)| Err(error))?;
        }
        db.checkpoint()?;
        for _ in 0..checkpoints {
            (0..self.updates).try_for_each(|_| self.touch(&db, random.u64(..self.documents)))?;
            db.checkpoint()?;
        }
        Ok(db.close()?)
    }

    fn touch(&self, db: &Db, id: u64) -> Result<()> {
        let (filter, change) = (doc! { "_id": id as i64 }, doc! { "$inc": doc! { "version": 1 } });
        db.update(self.operation(), Update::new(&filter, Value::Document(&change)))?;
        Ok(())
    }

    /// Leaves the collection without the index again.
    fn build(&self, folder: &Path) -> Result<Measurement> {
        let spec = doc! { "key": doc! { "hash": 1 }, "name": "hash" };
        let (db, measurement) = self.cold(folder, |db| db.create_indexes(self.operation(), &[&spec], false))?;
        db.drop_indexes(&self.namespace, Value::string("hash"))?;
        db.close()?;
        Ok(measurement)
    }

    fn scan(&self, folder: &Path) -> Result<Measurement> {
        let filter = doc! { "version": -1 };
        let count = Count { filter: &filter, ..Count::default() };
        let (db, measurement) = self.cold(folder, |db| db.count(self.operation(), count))?;
        db.close()?;
        Ok(measurement)
    }

    /// Measures `work` on a database that has just been opened, with none of its data file in the system's cache.
    fn cold<T>(&self, folder: &Path, work: impl FnOnce(&Db) -> skink_value::Result<T>) -> Result<(Db, Measurement)> {
        let reads = Reads::default();
        let files = RecordingFolder { folder: OsFolder::new(folder)?, reads: Arc::clone(&reads) };
        let db = Db::open_through(Arc::new(files), folder, self.options.clone())?;
        evict(&folder.join(DATA_FILE))?;
        reads.lock().clear();
        let began = Instant::now();
        work(&db)?;
        let (time, reads) = (began.elapsed(), std::mem::take(&mut *reads.lock()));
        let sequential = reads.windows(2).filter(|pair| (pair[0]..pair[0] + NEAR).contains(&pair[1])).count();
        let sequential_share = sequential as f64 / (reads.len().max(2) - 1) as f64;
        Ok((db, Measurement { time, reads: reads.len(), sequential_share }))
    }
}

#[cfg(target_os = "linux")]
fn evict(path: &Path) -> Result<()> {
    let file = std::fs::File::open(path)?;
    // Only clean pages are dropped.
    file.sync_all()?;
    Ok(rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?)
}

#[cfg(not(target_os = "linux"))]
fn evict(_: &Path) -> Result<()> {
    Err("emptying the system's cache of one file needs Linux".into())
}
