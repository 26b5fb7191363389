//! A record of the process's reads and writes, kept while someone asks for it.
//!
//! Each thread records in a lane of its own, since to fetch a shared queue from another core's cache costs more than all
//! the rest of recording. The lanes are merged when they are taken.
//!
//! Invariant: a reader who is slow, or gone, holds up no I/O. What does not fit is counted and dropped.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;
use std::{io, mem};

use parking_lot::Mutex;

use crate::{Name, Tags};

/// Between one taking and the next.
const MOST_EVENTS: usize = 1 << 18;
/// A lane claims room for this many events at a time, so that lanes seldom touch what they share.
const CLAIM: usize = 64;
/// A source that has not been seen among this many is listed again.
const RECENT_SOURCES: usize = 8;

static IS_HELD: AtomicBool = AtomicBool::new(false);
/// Spares everyone the lock and the clock while nobody is looking.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
/// With more threads than lanes, some share.
static LANES: [OwnLines<Mutex<Option<Lane>>>; 64] = [const { OwnLines(Mutex::new(None)) }; _];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // SAFETY: it takes no arguments, and cannot fail.
    static THREAD: i32 = unsafe { libc::gettid() };
    static LANE: usize = THREADS_SEEN.fetch_add(1, Relaxed) % LANES.len();
}

/// Shares no cache line with its neighbours.
#[repr(align(128))]
struct OwnLines<T>(T);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Read,
    /// A copy from a mapping, with no system call.
    MappedRead,
    Write,
    Sync,
    ReadAhead,
}

impl Kind {
    pub fn name(self) -> Name {
        match self {
            Self::Read | Self::MappedRead => &"read",
            Self::Write => &"write",
            Self::Sync => &"sync",
            Self::ReadAhead => &"readahead",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: Kind,
    pub file: &'a Arc<Path>,
    pub offset: u64,
    pub size: u64,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// A place in [`Taken::sources`].
    pub source: usize,
    /// When it began, from the start of the trace.
    pub at: u64,
    pub latency: u64,
    pub offset: u64,
    pub size: u64,
}

/// What many events have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source<File = OpenFile> {
    pub kind: Kind,
    pub file: File,
    pub thread: i32,
    pub task: Option<&'static str>,
    pub table: Option<u64>,
    pub has_failed: bool,
}

/// The path of an open file. It is compared by address, since to compare two paths is to take both apart.
#[derive(Clone, Debug)]
pub struct OpenFile(Arc<Path>);

impl Deref for OpenFile {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl PartialEq for OpenFile {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for OpenFile {}

impl Hash for OpenFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).addr().hash(state);
    }
}

struct Recording {
    began: Instant,
    wants: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    /// For events, beyond what the lanes have claimed.
    room: OwnLines<AtomicUsize>,
    lost: AtomicU64,
}

struct Lane {
    recording: Arc<Recording>,
    /// The file of the latest request, and whether it is wanted.
    latest: Option<(OpenFile, bool)>,
    held: Held,
}

#[derive(Default)]
struct Held {
    sources: Vec<Source>,
    events: Vec<Event>,
    /// Room for events, used or not.
    claimed: usize,
}

impl Lane {
    fn add(&mut self, request: Request<'_>, began: Instant, ended: Instant, has_failed: bool) {
        let (Request { kind, file, offset, size }, Self { recording, latest, held }) = (request, self);
        latest.take_if(|(latest, _)| !Arc::ptr_eq(&latest.0, file));
        let (file, is_wanted) = latest.get_or_insert_with(|| (OpenFile(Arc::clone(file)), (recording.wants)(file)));
        if !*is_wanted {
            return;
        }
        if held.events.len() == held.claimed {
            if recording.room.0.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(CLAIM)).is_err() {
                recording.lost.fetch_add(1, Relaxed);
                return;
            }
            held.claimed += CLAIM;
        }
        let (file, thread, tags) = (&*file, THREAD.with(|&id| id), Tags::current());
        let source = held.place_of(Source { kind, file, thread, task: tags.task(), table: tags.table, has_failed });
        let [at, latency] = [began - recording.began, ended - began].map(|time| time.as_nanos() as u64);
        held.events.push(Event { source, at, latency, offset, size });
    }
}

impl Held {
    /// The file is only borrowed, because its count of references is shared with other cores too.
    fn place_of(&mut self, source: Source<&OpenFile>) -> usize {
        let Source { kind, file, thread, task, table, has_failed } = source;
        let is_same = |known: &Source| {
            (known.kind, &known.file, known.thread, known.task, known.table, known.has_failed)
                == (kind, file, thread, task, table, has_failed)
        };
        let age = self.sources.iter().rev().take(RECENT_SOURCES).position(is_same).unwrap_or_else(|| {
            self.sources.push(Source { kind, file: file.clone(), thread, task, table, has_failed });
            0
        });
        self.sources.len() - 1 - age
    }
}

impl Request<'_> {
    /// Runs `call`, which carries the request out.
    #[inline]
    pub fn run<T>(self, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let _tag = crate::step(self.kind.name());
        let began = IS_RECORDING.load(Relaxed).then(Instant::now);
        let outcome = call();
        began.inspect(|&began| self.record(began, outcome.is_err()));
        outcome
    }

    /// For a request that has just succeeded.
    #[inline]
    pub fn ran_since(self, began: Instant) {
        if IS_RECORDING.load(Relaxed) {
            self.record(began, false);
        }
    }

    #[cold]
    fn record(self, began: Instant, has_failed: bool) {
        let ended = Instant::now();
        if let Some(lane) = LANES[LANE.with(|&lane| lane)].0.lock().as_mut() {
            lane.add(self, began, ended, has_failed);
        }
    }
}

/// The one trace of the process. Dropping it ends it.
pub struct Trace(Arc<Recording>);

#[derive(Default)]
pub struct Taken {
    /// The same one may be listed many times.
    pub sources: Vec<Source>,
    /// In order of completion.
    pub events: Vec<Event>,
}

impl Trace {
    /// Of the files that `wants` accepts. `None` if there is a trace already.
    pub fn begin(wants: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Option<Self> {
        if IS_HELD.swap(true, Acquire) {
            return None;
        }
        let (room, lost) = (OwnLines(AtomicUsize::new(MOST_EVENTS)), AtomicU64::new(0));
        let recording = Arc::new(Recording { began: Instant::now(), wants: Box::new(wants), room, lost });
        for OwnLines(lane) in &LANES {
            *lane.lock() = Some(Lane { recording: Arc::clone(&recording), latest: None, held: Held::default() });
        }
        IS_RECORDING.store(true, Relaxed);
        Some(Self(recording))
    }

    /// What has been recorded can still be taken.
    pub fn stop(&self) {
        IS_RECORDING.store(false, Relaxed);
    }

    /// All that has been recorded since the last time.
    pub fn take(&self) -> Taken {
        // Every lane is emptied before any is copied, so that they all end at nearly the same moment.
        let lanes = LANES.each_ref().map(|lane| lane.0.lock().as_mut().map(|lane| mem::take(&mut lane.held)));
        let mut taken = Taken::default();
        taken.events.reserve(lanes.iter().flatten().map(|held| held.events.len()).sum());
        for Held { sources, events, claimed } in lanes.into_iter().flatten() {
            self.0.room.0.fetch_add(claimed, Relaxed);
            let first = taken.sources.len();
            taken.events.extend(events.into_iter().map(|event| Event { source: first + event.source, ..event }));
            taken.sources.extend(sources);
        }
        // The stable sort finds each lane's run, and only merges them.
        taken.events.sort_by_key(|event| event.at + event.latency);
        taken
    }

    /// Since the trace began.
    pub fn lost(&self) -> u64 {
        self.0.lost.load(Relaxed)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.stop();
        LANES.iter().for_each(|lane| *lane.0.lock() = None);
        IS_HELD.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A process has one trace.
    static TURN: Mutex<()> = Mutex::new(());

    fn read(file: &Arc<Path>, offset: u64) {
        Request { kind: Kind::Read, file, offset, size: 512 }.run(|| Ok(())).unwrap();
    }

    #[test]
    fn a_trace_keeps_what_fits_of_the_files_it_wants_and_counts_the_rest() {
        let _turn = TURN.lock();
        let [wanted, other] = ["wanted", "other"].map(|name| Arc::from(Path::new(name)));
        read(&wanted, 0);
        let trace = Trace::begin(|file| file.ends_with("wanted")).unwrap();
        assert!(Trace::begin(|_| true).is_none());

        let _task = crate::task(&"scrub");
        let failure = || Err::<(), _>(io::ErrorKind::StorageFull.into());
        assert!(Request { kind: Kind::Write, file: &wanted, offset: 1, size: 2 }.run(failure).is_err());
        read(&other, 0);
        (0..MOST_EVENTS as u64 + 2).for_each(|offset| read(&wanted, offset));
        let Taken { sources, events } = trace.take();
        let seen = [events[0], events[1]].map(|Event { source, offset, .. }| {
            (sources[source].kind, offset, sources[source].has_failed, sources[source].task)
        });
        assert_eq!(seen, [(Kind::Write, 1, true, Some("scrub")), (Kind::Read, 0, false, Some("scrub"))]);
        assert_eq!((sources.len(), events.len(), trace.lost()), (2, MOST_EVENTS, 3));

        read(&wanted, 0);
        trace.stop();
        read(&wanted, 0);
        assert_eq!((trace.take().events.len(), trace.lost()), (1, 3));
        drop(trace);
        assert!(Trace::begin(|_| true).unwrap().take().events.is_empty());
    }

    #[test]
    fn the_events_of_more_threads_than_lanes_come_in_order_with_their_own_sources() {
        let _turn = TURN.lock();
        let file = Arc::from(Path::new("data"));
        let trace = Trace::begin(|_| true).unwrap();
        let (threads, tables) = (LANES.len() as u64 + 3, RECENT_SOURCES as u64 + 2);
        for offset in 0..threads * 2 {
            let reads = || {
                for table in (0..tables).chain(0..tables) {
                    let _table = crate::table(offset * 100 + table);
                    read(&file, offset * 100 + table);
                }
            };
            std::thread::scope(|scope| _ = scope.spawn(reads));
        }
        let Taken { sources, events } = trace.take();
        assert_eq!(events.len() as u64, threads * 2 * tables * 2);
        assert!(events.is_sorted_by_key(|event| event.offset / 100));
        assert!(events.iter().all(|event| sources[event.source].table == Some(event.offset)));
    }
}
