//! The journal: every commit since the last checkpoint, in order, and as many earlier ones as readers are promised.
//!
//! Invariants:
//! - A commit is in the operating system's hands before anyone can see it, so it survives `kill -9`.
//! - A failed sync is never retried: the kernel may have dropped the pages, and a second sync would report success.
//! - A log is never appended to after a restart. Each run starts one with a new salt, so a cut tail cannot return.

mod appender;
mod group;
mod history;
mod reader;
mod record;
mod recovery;
mod segment;

use std::fmt;
use std::sync::Arc;

use appender::Appender;
use group::Group;
pub use history::{History, Retention};
use parking_lot::Mutex;
pub use reader::LogReader;
pub use recovery::replay;
use segment::SegmentName;

use crate::error::{Fuse, IoContext};
use crate::fs::FileSystem;
use crate::{Error, Geometry, Result};

/// The index of a log record. A commit's position is that of its last record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Salt(pub u32);

/// Where recovery starts to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogStart {
    pub salt: Salt,
    pub segment: u64,
    pub offset: u64,
}

impl LogStart {
    fn needs(self, name: SegmentName) -> bool {
        name.salt == self.salt && name.number >= self.segment
    }
}

struct State {
    /// `None` until the first checkpoint of this run starts the log, and again after a shutdown.
    appender: Option<Appender>,
    history: History,
    retention: Retention,
}

pub struct Log {
    fs: Arc<dyn FileSystem>,
    fuse: Arc<Fuse>,
    geometry: Geometry,
    state: Mutex<State>,
    group: Group,
}

/// Whether the folder holds any part of a log.
pub fn exists(fs: &dyn FileSystem) -> Result<bool> {
    Ok(!SegmentName::list(fs)?.is_empty())
}

impl Log {
    pub fn new(fs: Arc<dyn FileSystem>, fuse: Arc<Fuse>, geometry: Geometry, retention: Retention) -> Self {
        let (appender, history, group) = Default::default();
        Self { fs, fuse, geometry, state: Mutex::new(State { appender, history, retention }), group }
    }

    /// Where the next record will go, and the index of the last. That is past the last commit if a chain was left
    /// unfinished. The first call starts the log, after `committed`.
    pub fn mark(&self, committed: Position) -> Result<(LogStart, Position)> {
        let appender = &mut self.state.lock().appender;
        let start = || Appender::start(Arc::clone(&self.fs), Arc::clone(&self.fuse), self.geometry, committed);
        match appender {
            Some(appender) => Ok(appender.mark()),
            None => Ok(appender.insert(start()?).mark()),
        }
    }

    /// Makes room for a batch, writes it if `admit` then agrees, and returns its position.
    pub fn append(&self, batch: &[u8], frees_space: bool, admit: impl FnOnce() -> Result<()>) -> Result<Position> {
        let State { appender, history, .. } = &mut *self.state.lock();
        let appender = appender.as_mut().ok_or(Error::Closed)?;
        self.fuse.check()?;
        appender.make_room(batch.len(), frees_space)?;
        admit()?;
        appender.append(batch, self.synced(), history)
    }

    /// Records how far the log is synced, if no record says so yet, so that rot there is not taken for a torn tail.
    pub fn seal(&self) -> Result<()> {
        let State { appender, history, .. } = &mut *self.state.lock();
        self.fuse.check()?;
        appender.as_mut().map_or(Ok(()), |appender| appender.seal(self.synced(), history))
    }

    pub fn synced(&self) -> Position {
        self.group.synced()
    }

    /// Says that a checkpoint has made everything up to `position` durable.
    pub fn checkpointed(&self, position: Position) {
        self.group.raise_to(position);
    }

    /// Returns when `position` is durable.
    pub fn sync(&self, position: Position) -> Result<()> {
        self.group.sync(position, || {
            self.fuse.check()?;
            let (files, written) = self.state.lock().appender.as_mut().ok_or(Error::Closed)?.take_unsynced();
            let failed = |error| self.fuse.blow("sync the journal", error);
            Ok((written, move || files.iter().try_for_each(|file| file.sync()).map_err(failed)))
        })
    }

    /// Makes all that has been written durable, seals too, which have no position of their own.
    pub fn sync_all(&self) -> Result<()> {
        self.sync(Position(u64::MAX))
    }

    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.state.lock().history)
    }

    /// Before the log is started.
    pub fn adopt(&self, mut history: History) -> Result<()> {
        history.keep_present(&SegmentName::list(&*self.fs)?);
        self.state.lock().history = history;
        Ok(())
    }

    pub fn retain(&self, retention: Retention) {
        self.state.lock().retention = retention;
    }

    /// Deletes the segments that are not retained, and that recovery from `start` would not read. A busy log keeps some
    /// to reuse. With no start, the log ends.
    pub fn trim(&self, start: Option<LogStart>, is_idle: bool) -> Result<()> {
        let mut state = self.state.lock();
        let State { appender, history, retention } = &mut *state;
        history.trim(*retention, start);
        if let Some(last) = appender.take_if(|_| start.is_none()).and(history.last()) {
            _ = self.fs.open(&last.name.path()).and_then(|file| file.truncate(last.end));
        }
        // Listed under the lock, so that no segment is renamed meanwhile.
        let mut old = SegmentName::list(&*self.fs)?;
        old.retain(|&name| !history.has(name) && !start.is_some_and(|start| start.needs(name)));
        appender.iter_mut().for_each(|appender| appender.keep_for_reuse(&mut old, is_idle));
        drop(state);
        self.delete(&old)
    }

    /// Gives up all that is kept only for readers, because writes need the room. Returns whether there was any.
    pub fn shed_history(&self, start: Option<LogStart>) -> Result<bool> {
        let old = self.state.lock().history.trim(Retention::default(), start);
        if old.is_empty() {
            return Ok(false);
        }
        tracing::warn!("the disk is full; giving up the history that change streams resume from");
        self.delete(&old).map(|()| true)
    }

    fn delete(&self, old: &[SegmentName]) -> Result<()> {
        old.iter().try_for_each(|name| self.fs.remove(&name.path())).to("delete an old journal segment")?;
        // The log has first call on the space it just gave up.
        match self.state.lock().appender.as_mut().map(Appender::restore_headroom) {
            None | Some(Err(Error::DiskFull)) => Ok(()),
            Some(result) => result,
        }
    }
}
