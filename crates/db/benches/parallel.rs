//! Times large queries and an index build on one core and on all, and what they do to reads by `_id` beside them.
//!
//! ```text
//! cargo bench --profile quick -p skink-db --bench parallel
//! ```
//!
//! `SKINK_BENCH_DOCUMENTS` (1000000) sets the size of the collection, which is in the cache, and `SKINK_BENCH_RUNS` (5)
//! the runs of which each time is the median.

mod support;

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use skink_db::internal::{Aggregate, Cursor, Db, Find, Insert, Interrupt, Operation, Options, shared_workers};
use skink_value::notation::parse_value;
use skink_value::{Doc, DocBuf, Namespace, Value, doc};
use support::setting;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CACHE_SIZE: u64 = 4 << 30;
const DOCUMENTS_PER_INSERT: usize = 1000;

/// Short reads arrive at this interval, whether or not the last was on time.
const READ_INTERVAL: Duration = Duration::from_micros(500);
const READS: u32 = 8000;

const SCAN: &str = "[{$match: {'trip.delay': {$gt: 30}, distance: {$gte: 600}}}, {$count: 'n'}]";

const PIPELINES: [(&str, &str); 6] = [
    ("Count with a filter", SCAN),
    ("Find 1% of the documents", "[{$match: {distance: {$lt: 127}}}]"),
    ("Group, summing integers", "[{$group: {_id: '$origin.state', total: {$sum: '$trip.delay'}}}]"),
    ("Group, averaging doubles", "[{$group: {_id: '$origin.state', mean: {$avg: '$fare'}}}]"),
    ("Top 10", "[{$sort: {'trip.delay': -1, number: 1}}, {$limit: 10}]"),
    ("Full sort of two fields", "[{$project: {fare: 1}}, {$sort: {fare: 1}}]"),
];

fn main() -> Result<()> {
    let (documents, runs) = (setting("DOCUMENTS", 1_000_000)?, setting("RUNS", 5)?);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let db = Db::open(folder.path(), Options { cache_size: CACHE_SIZE, ..Options::default() })?;
    let mut bench = Bench { db, namespace: Namespace::new("bench", "trips")?, documents, runs };
    bench.load()?;

    println!("| {documents} documents | One core | {} cores | Speed-up |", std::thread::available_parallelism()?);
    println!("| --- | --- | --- | --- |");
    for (name, pipeline) in PIPELINES {
        bench.compare(name, |bench| bench.aggregate(pipeline))?;
    }
    bench.compare("Index build", Bench::build_index)?;

    println!("\n| Reads by `_id` | Median | p99 |\n| --- | --- | --- |");
    for (name, is_helped, scans) in
        [("Alone", true, false), ("Beside scans on one core", false, true), ("Beside scans on all cores", true, true)]
    {
        bench.use_workers(is_helped);
        let times = bench.read_times(scans)?;
        println!("| {name} | {:.0?} | {:.0?} |", times[times.len() / 2], times[times.len() * 99 / 100]);
    }
    Ok(bench.db.close()?)
}

struct Bench {
    db: Db,
    namespace: Namespace,
    documents: u32,
    runs: u32,
}

impl Bench {
    fn use_workers(&mut self, is_helped: bool) {
        self.db.use_workers(shared_workers().filter(|_| is_helped), CACHE_SIZE as usize / 8);
    }

    fn load(&self) -> Result<()> {
        let (mut random, interrupt) = (fastrand::Rng::with_seed(1), Interrupt::default());
        for first in (0..self.documents).step_by(DOCUMENTS_PER_INSERT) {
            let document = |id: u32| {
                let note: String = (0..150).map(|_| random.lowercase()).collect();
                let origin = doc! { "code": &note[..3], "city": &note[..9], "state": format!("S{}", random.u8(..50)) };
                let trip = doc! { "minutes": random.i32(30..400), "delay": random.i32(-10..90) };
                doc! {
                    "_id": i64::from(id), "number": random.i32(..), "origin": origin, "note": note, "trip": trip,
                    "distance": random.i32(100..2800), "fare": random.f64() * 900.0,
                }
            };
            let batch: Vec<DocBuf> = (first..self.documents).take(DOCUMENTS_PER_INSERT).map(document).collect();
            let documents: Vec<&Doc> = batch.iter().map(|document| &**document).collect();
            let insert = Insert { documents: &documents, ..Insert::default() };
            let inserted = self.db.insert(Operation::new(&self.namespace, &interrupt), insert);
            inserted.errors.into_iter().try_for_each(|(_, error)| Err(error))?;
        }
        self.db.checkpoint()?;
        self.aggregate(SCAN).map(drop)
    }

    /// The two ways take turns, so that a change in the machine's speed falls on both.
    fn compare(&mut self, name: &str, timed: impl Fn(&Self) -> Result<Duration>) -> Result<()> {
        let mut times = [Vec::new(), Vec::new()];
        for is_helped in (0..self.runs).flat_map(|_| [false, true]) {
            self.use_workers(is_helped);
            times[usize::from(is_helped)].push(timed(self)?);
        }
        let [one, all] = times.map(|mut times| *times.select_nth_unstable(self.runs as usize / 2).1);
        println!("| {name} | {one:.0?} | {all:.0?} | {:.2} |", one.div_duration_f64(all));
        Ok(())
    }

    fn aggregate(&self, pipeline: &str) -> Result<Duration> {
        let (pipeline, interrupt, began) = (parse_value(pipeline)?, Interrupt::default(), Instant::now());
        let pipeline = pipeline.get().as_array().ok_or("a pipeline is an array")?;
        let aggregate = Aggregate { pipeline, hint: None, forbid_disk_use: false, bypass_validation: false };
        self.read_all(self.db.aggregate(Operation::new(&self.namespace, &interrupt), aggregate)?, &interrupt)?;
        Ok(began.elapsed())
    }

    fn read_all(&self, mut cursor: Cursor, interrupt: &Interrupt) -> Result<()> {
        let mut bytes = 0;
        while cursor.next_batch(&self.db, interrupt, usize::MAX, &mut |document| (bytes += document.size(), true).1)? {}
        if bytes == 0 { Err("a query found nothing".into()) } else { Ok(()) }
    }

    /// Leaves the collection without the index again.
    fn build_index(&self) -> Result<Duration> {
        let (spec, interrupt) = (doc! { "key": doc! { "number": 1 }, "name": "number" }, Interrupt::default());
        let began = Instant::now();
        self.db.create_indexes(Operation::new(&self.namespace, &interrupt), &[&spec], false)?;
        let time = began.elapsed();
        self.db.drop_indexes(&self.namespace, Value::string("number"))?;
        self.db.checkpoint()?;
        Ok(time)
    }

    /// In ascending order.
    fn read_times(&self, scans: bool) -> Result<Vec<Duration>> {
        let is_over = AtomicBool::new(!scans);
        std::thread::scope(|scope| {
            let scanner = scope.spawn(|| {
                let mut turns = std::iter::repeat(SCAN).take_while(|_| !is_over.load(Ordering::Relaxed));
                turns.try_for_each(|pipeline| self.aggregate(pipeline).map(drop))
            });
            let times = self.read_by_id();
            is_over.store(true, Ordering::Relaxed);
            scanner.join().map_err(|_| "the scans panicked")?.and(times)
        })
    }

    /// Each time runs from when the read was due, so it includes the wait for a core.
    fn read_by_id(&self) -> Result<Vec<Duration>> {
        let (mut random, interrupt, began) = (fastrand::Rng::with_seed(2), Interrupt::default(), Instant::now());
        let mut times = Vec::new();
        for due in (1..=READS).map(|read| began + READ_INTERVAL * read) {
            let filter = &doc! { "_id": i64::from(random.u32(..self.documents)) };
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let operation = Operation::new(&self.namespace, &interrupt);
            self.read_all(self.db.find(operation, Find { filter, ..Find::default() })?, &interrupt)?;
            times.push(due.elapsed());
        }
        times.sort_unstable();
        Ok(times)
    }
}
