//! A record of the process's reads and writes, kept while someone asks for it.
//!
//! Invariant: a reader who is slow, or gone, holds up no I/O. What does not fit is counted and dropped.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Name, Tags};

pub const MOST_EVENTS: usize = 1 << 18;

/// Spares everyone the lock and the clock while nobody is looking.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

thread_local! {
    // SAFETY: it takes no arguments, and cannot fail.
    static THREAD: i32 = unsafe { libc::gettid() };
}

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

#[derive(Debug)]
pub struct Event {
    pub source: Source,
    /// When it began, from the start of the trace.
    pub at: Duration,
    pub latency: Duration,
    pub offset: u64,
    pub size: u64,
}

/// What many events have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub kind: Kind,
    pub file: OpenFile,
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
    wants: Box<dyn Fn(&Path) -> bool + Send>,
    /// The file of the latest request, and whether it is wanted.
    latest: Option<(OpenFile, bool)>,
    events: VecDeque<Event>,
    lost: u64,
}

impl Recording {
    fn is_wanted(&mut self, file: &OpenFile) -> bool {
        self.latest.take_if(|(latest, _)| latest != file);
        self.latest.get_or_insert_with(|| (file.clone(), (self.wants)(file))).1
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
        let (Self { kind, file, offset, size }, latency) = (self, began.elapsed());
        let (file, thread, tags) = (OpenFile(Arc::clone(file)), THREAD.with(|&id| id), Tags::current());
        let source = Source { kind, file, thread, task: tags.task(), table: tags.table, has_failed };
        let mut recording = RECORDING.lock();
        let Some(recording) = recording.as_mut() else { return };
        if !recording.is_wanted(&source.file) {
            return;
        }
        if recording.events.len() < MOST_EVENTS {
            let at = began.saturating_duration_since(recording.began);
            recording.events.push_back(Event { source, at, latency, offset, size });
        } else {
            recording.lost += 1;
        }
    }
}

/// The one trace of the process. Dropping it ends it.
pub struct Trace(());

pub struct Taken {
    /// In order of completion.
    pub events: Vec<Event>,
    /// Since the trace began.
    pub lost: u64,
    pub has_more: bool,
}

impl Trace {
    /// Of the files that `wants` accepts. `None` if there is a trace already.
    pub fn begin(wants: impl Fn(&Path) -> bool + Send + 'static) -> Option<Self> {
        let mut recording = RECORDING.lock();
        recording.is_none().then(|| {
            let (began, wants) = (Instant::now(), Box::new(wants));
            *recording = Some(Recording { began, wants, latest: None, events: VecDeque::new(), lost: 0 });
            IS_RECORDING.store(true, Relaxed);
            Self(())
        })
    }

    /// What has been recorded can still be taken.
    pub fn stop(&self) {
        IS_RECORDING.store(false, Relaxed);
    }

    pub fn take(&self, most: usize) -> Taken {
        let mut recording = RECORDING.lock();
        let Recording { events, lost, .. } = recording.as_mut().expect("a trace has a recording until it is dropped");
        let taken = events.drain(..most.min(events.len())).collect();
        Taken { events: taken, lost: *lost, has_more: !events.is_empty() }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.stop();
        *RECORDING.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_keeps_what_fits_of_the_files_it_wants_and_counts_the_rest() {
        let [wanted, other] = ["wanted", "other"].map(|name| Arc::from(Path::new(name)));
        let read = |file, offset| Request { kind: Kind::Read, file, offset, size: 512 }.run(|| Ok(())).unwrap();
        read(&wanted, 0);
        let trace = Trace::begin(|file| file.ends_with("wanted")).unwrap();
        assert!(Trace::begin(|_| true).is_none());

        let _task = crate::task(&"scrub");
        let failure = || Err::<(), _>(io::ErrorKind::StorageFull.into());
        assert!(Request { kind: Kind::Write, file: &wanted, offset: 1, size: 2 }.run(failure).is_err());
        read(&other, 0);
        (0..MOST_EVENTS as u64 + 2).for_each(|offset| read(&wanted, offset));
        let Taken { events, lost, has_more } = trace.take(2);
        let seen: Vec<_> = events
            .iter()
            .map(|Event { source, offset, .. }| (source.kind, *offset, source.has_failed, source.task))
            .collect();
        assert_eq!(seen, [(Kind::Write, 1, true, Some("scrub")), (Kind::Read, 0, false, Some("scrub"))]);
        assert_eq!((lost, has_more), (3, true));

        trace.stop();
        read(&wanted, 0);
        assert_eq!(trace.take(usize::MAX).events.len(), MOST_EVENTS - 2);
        drop(trace);
        assert!(Trace::begin(|_| true).unwrap().take(1).events.is_empty());
    }
}
