//! The journal: every commit since the last checkpoint, in order, and as many earlier ones as readers are promised.
//!
//! Invariants:
//! - A commit is in the operating system's hands before anyone can see it, so it survives `kill -9`.
//! - A failed sync is never retried: the kernel may have dropped the pages, and a second sync would report success.
//! - A log is never appended to after a restart. Each run starts one with a new salt, so a cut tail cannot return.

mod appender;
mod group;
mod history;
mod mend;
mod reader;
mod record;
mod recovery;
mod scan;
mod segment;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use appender::{Appender, Known};
use group::Group;
pub use history::{History, Retention};
pub use mend::{EntrySource, LogCure, Mending};
use parking_lot::Mutex;
pub use reader::LogReader;
pub use recovery::{Replayed, replay};
use segment::SegmentName;

use crate::error::{Fuse, IoContext};
use crate::fs::FileSystem;
use crate::{Error, Geometry, Options, Result};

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
    /// In a replica set, whatever the retention, the entries after this one stay.
    pinned_after: u64,
    /// The disk has been full since [`Log::expendable`] was last asked.
    is_short_of_room: bool,
}

pub struct Log {
    fs: Arc<dyn FileSystem>,
    fuse: Arc<Fuse>,
    geometry: Geometry,
    state: Mutex<State>,
    group: Group,
    /// No later position is void, which spares readers the lock.
    last_void: AtomicU64,
}

/// Whether the folder holds any part of a log.
pub fn exists(fs: &dyn FileSystem) -> Result<bool> {
    Ok(!SegmentName::list(fs)?.is_empty())
}

impl Log {
    pub fn new(fs: Arc<dyn FileSystem>, fuse: Arc<Fuse>, options: &Options, history: History) -> Self {
        let (last_void, pinned_after) = (history.last_void().0.into(), options.member.map_or(u64::MAX, |_| 0));
        let state =
            State { appender: None, history, retention: options.retention, pinned_after, is_short_of_room: false };
        Self { fs, fuse, geometry: options.geometry, state: Mutex::new(state), group: Group::default(), last_void }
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
    pub fn append(
        &self,
        batch: &[u8],
        frees_space: bool,
        committed: Position,
        admit: impl FnOnce() -> Result<()>,
    ) -> Result<Position> {
        let State { appender, history, .. } = &mut *self.state.lock();
        let appender = appender.as_mut().ok_or(Error::Closed)?;
        self.fuse.check()?;
        appender.make_room(batch.len(), frees_space)?;
        admit()?;
        appender.append(batch, Known { synced: self.synced(), committed }, history)
    }

    /// Records how far the log is synced, if no record says so yet, so that rot there is not taken for a torn tail.
    pub fn seal(&self, committed: Position) -> Result<()> {
        let State { appender, history, .. } = &mut *self.state.lock();
        self.fuse.check()?;
        appender.as_mut().map_or(Ok(()), |appender| appender.seal(Known { synced: self.synced(), committed }, history))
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

    pub fn amend_history(&self, amend: impl FnOnce(&mut History)) {
        let history = &mut self.state.lock().history;
        amend(history);
        self.last_void.store(history.last_void().0, Ordering::Release);
    }

    fn is_void(&self, position: Position) -> bool {
        position.0 <= self.last_void.load(Ordering::Acquire) && self.history(|history| history.is_void(position))
    }

    /// Before the log is started.
    pub fn forget_missing_segments(&self) -> Result<()> {
        let present = SegmentName::list(&*self.fs)?;
        self.state.lock().history.keep_present(&present);
        Ok(())
    }

    pub fn pin_after(&self, index: u64) {
        self.state.lock().pinned_after = index;
    }

    /// The index up to which entries would go, were they not pinned.
    pub fn expendable(&self) -> u64 {
        let mut state = self.state.lock();
        let retention =
            if std::mem::take(&mut state.is_short_of_room) { Retention::default() } else { state.retention };
        state.history.expendable(retention)
    }

    pub fn retain(&self, retention: Retention) {
        self.state.lock().retention = retention;
    }

    /// Deletes the segments that are not retained, and that recovery from `start` would not read. A busy log keeps some
    /// to reuse. With no start, the log ends.
    pub fn trim(&self, start: Option<LogStart>, is_idle: bool) -> Result<()> {
        let mut state = self.state.lock();
        let State { appender, history, retention, pinned_after, .. } = &mut *state;
        history.trim(*retention, *pinned_after, start);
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
        let old = {
            let State { history, pinned_after, is_short_of_room, .. } = &mut *self.state.lock();
            *is_short_of_room = true;
            history.trim(Retention::default(), *pinned_after, start)
        };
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
