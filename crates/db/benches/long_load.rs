//! Writes at full speed to a collection far larger than the cache, and shows whether anything stalls or keeps growing.
//!
//! ```text
//! cargo bench --profile quick -p skink-db --bench long_load
//! ```
//!
//! | Variable | Default | Meaning |
//! | --- | --- | --- |
//! | `SKINK_BENCH_DOCUMENTS` | 4000000 | Documents of 150 bytes. Their `_id`s and one indexed field are random |
//! | `SKINK_BENCH_SECONDS` | 600 | How long to write after the load, in ten periods |
//! | `SKINK_BENCH_WRITERS` | 4 | Threads. Each updates a document, deletes its oldest and inserts one, in turn |
//! | `SKINK_BENCH_CACHE_MIB` | 256 | Skink's cache |

mod support;

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use skink_db::bson::{Document, doc};
use skink_db::{Collection, Settings, Skink};
use support::setting;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const PERIODS: u32 = 10;
const DOCUMENTS_PER_INSERT: usize = 100;

/// The documents that one thread owns, by number, and how it has fared in this period.
struct Writer {
    numbers: Range<u64>,
    random: Rng,
    writes: u64,
    longest: Duration,
}

fn id(number: u64) -> Document {
    doc! { "_id": format!("user{:020}", number.wrapping_mul(0x9E37_79B9_7F4A_7C15)) }
}

impl Writer {
    fn fields(&mut self) -> Document {
        doc! { "rank": self.random.i32(..), "text": (0..90).map(|_| self.random.alphanumeric()).collect::<String>() }
    }

    fn document(&mut self, number: u64) -> Document {
        id(number).into_iter().chain(self.fields()).collect()
    }

    fn timed(&mut self, documents: usize, write: impl FnOnce() -> skink_db::Result<bool>) -> Result<()> {
        let start = Instant::now();
        write()?.then_some(()).ok_or("a document is missing")?;
        (self.writes, self.longest) = (self.writes + documents as u64, self.longest.max(start.elapsed()));
        Ok(())
    }

    fn load(&mut self, collection: &Collection<'_>) -> Result<()> {
        self.numbers.clone().step_by(DOCUMENTS_PER_INSERT).try_for_each(|first| {
            let batch: Vec<_> =
                (first..self.numbers.end).take(DOCUMENTS_PER_INSERT).map(|n| self.document(n)).collect();
            self.timed(batch.len(), || collection.insert_many(batch).map(|()| true))
        })
    }

    fn churn(&mut self, collection: &Collection<'_>, until: Instant) -> Result<()> {
        while Instant::now() < until {
            let Range { start: oldest, end: next } = self.numbers;
            let (some, change, new) =
                (self.random.u64(oldest..next), doc! { "$set": self.fields() }, self.document(next));
            self.timed(1, || Ok(collection.update_one(id(some), change)?.modified == 1))?;
            self.timed(1, || collection.delete_one(id(oldest)))?;
            self.timed(1, || collection.insert_one(new).map(|()| true))?;
            self.numbers = oldest + 1..next + 1;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let (threads, period) = (setting("WRITERS", 4)?, Duration::from_secs(setting("SECONDS", 600)?) / PERIODS);
    let each = setting("DOCUMENTS", 4_000_000_u64)?.div_ceil(threads);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let skink = Skink::open_with(&folder, Settings::default().cache_size(setting("CACHE_MIB", 256_u64)? << 20))?;
    let collection = || skink.collection("bench", "documents");
    collection()?.create_index(doc! { "key": { "rank": 1 }, "name": "rank" })?;
    let writer = |thread| Writer {
        numbers: thread << 40..(thread << 40) + each,
        random: Rng::with_seed(thread),
        writes: 0,
        longest: Duration::ZERO,
    };
    let mut writers: Vec<_> = (0..threads).map(writer).collect();

    println!(
        "| Period | Writes a second | Longest write | `data.skink` | Journal | Peak memory |\n{}|",
        "| --- ".repeat(6)
    );
    for number in 0..=PERIODS {
        let start = Instant::now();
        let work = |writer: &mut Writer| match number {
            0 => writer.load(&collection()?),
            _ => writer.churn(&collection()?, start + period),
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = writers.iter_mut().map(|writer| scope.spawn(|| work(writer))).collect();
            running.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a writer panicked")?)
        })?;
        let writes: u64 = writers.iter_mut().map(|writer| std::mem::take(&mut writer.writes)).sum();
        let longest = writers.iter_mut().map(|writer| std::mem::take(&mut writer.longest)).max().unwrap_or_default();
        println!(
            "| {} | {:.0} | {} ms | {} MB | {} MB | {} MB |",
            if number == 0 { "load".into() } else { number.to_string() },
            writes as f64 / start.elapsed().as_secs_f64(),
            longest.as_millis(),
            megabytes_in(&folder.path().join("data.skink"))?,
            megabytes_in(&folder.path().join("journal"))?,
            peak_memory().ok_or("cannot read /proc/self/status")? / 1_000_000,
        );
    }
    (collection()?.count(doc! { "rank": { "$ne": "none" } })? == each * threads)
        .then_some(())
        .ok_or("the count is wrong")?;
    Ok(skink.close()?)
}

/// A segment of the journal may be deleted while this looks.
fn megabytes_in(path: &Path) -> Result<u64> {
    let files =
        if path.is_dir() { path.read_dir()?.flatten().map(|file| file.path()).collect() } else { vec![path.into()] };
    Ok(files.iter().flat_map(std::fs::metadata).map(|file| file.len()).sum::<u64>() / 1_000_000)
}

fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
