//! The journal: every commit since the last checkpoint, in order.
//!
//! Invariants:
//! - A commit is in the operating system's hands before anyone can see it, so it survives `kill -9`.
//! - A failed sync is never retried: the kernel may have dropped the pages, and a second sync would report success.
//! - A log is never appended to after a restart. Each run starts one with a new salt, so a cut tail cannot return.

mod appender;
mod record;
mod recovery;
mod segment;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use appender::Appender;
use parking_lot::{Condvar, Mutex, MutexGuard};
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

pub struct Log {
    fs: Arc<dyn FileSystem>,
    fuse: Arc<Fuse>,
    geometry: Geometry,
    /// `None` until the first checkpoint of this run starts the log, and again after a shutdown.
    appender: Mutex<Option<Appender>>,
    synced: AtomicU64,
    /// Whether some thread is syncing for all.
    syncing: Mutex<bool>,
    sync_ended: Condvar,
}

/// Whether the folder holds any part of a log.
pub fn exists(fs: &dyn FileSystem) -> Result<bool> {
    Ok(!SegmentName::list(fs)?.is_empty())
}

impl Log {
    pub fn new(fs: Arc<dyn FileSystem>, fuse: Arc<Fuse>, geometry: Geometry) -> Self {
        let (appender, synced, syncing, sync_ended) = Default::default();
        Self { fs, fuse, geometry, appender, synced, syncing, sync_ended }
    }

    /// Where the next record will go, and the index of the last. That is past the last commit if a chain was left
    /// unfinished. The first call starts the log, after `committed`.
    pub fn mark(&self, committed: Position) -> Result<(LogStart, Position)> {
        let mut appender = self.appender.lock();
        let start = || Appender::start(Arc::clone(&self.fs), Arc::clone(&self.fuse), self.geometry, committed);
        match &mut *appender {
            Some(appender) => Ok(appender.mark()),
            None => Ok(appender.insert(start()?).mark()),
        }
    }

    /// Makes room for a batch, writes it if `admit` then agrees, and returns its position.
    pub fn append(&self, batch: &[u8], frees_space: bool, admit: impl FnOnce() -> Result<()>) -> Result<Position> {
        let mut appender = self.appender.lock();
        let appender = appender.as_mut().ok_or(Error::Closed)?;
        self.fuse.check()?;
        appender.make_room(batch.len(), frees_space)?;
        admit()?;
        appender.append(batch, self.synced())
    }

    /// Records how far the log is synced, if no record says so yet, so that rot there is not taken for a torn tail.
    pub fn seal(&self) -> Result<()> {
        let mut appender = self.appender.lock();
        self.fuse.check()?;
        appender.as_mut().map_or(Ok(()), |appender| appender.seal(self.synced()))
    }

    pub fn synced(&self) -> Position {
        Position(self.synced.load(Ordering::Acquire))
    }

    /// Says that a checkpoint has made everything up to `position` durable.
    pub fn checkpointed(&self, position: Position) {
        self.synced.fetch_max(position.0, Ordering::Release);
    }

    /// Returns when `position` is durable. Threads that arrive during one sync share the next: the group commit.
    pub fn sync(&self, position: Position) -> Result<()> {
        let mut syncing = self.syncing.lock();
        while self.synced() < position {
            self.fuse.check()?;
            if std::mem::replace(&mut *syncing, true) {
                self.sync_ended.wait(&mut syncing);
            } else {
                let result = MutexGuard::unlocked(&mut syncing, || self.sync_written());
                *syncing = false;
                self.sync_ended.notify_all();
                result?;
            }
        }
        Ok(())
    }

    fn sync_written(&self) -> Result<()> {
        let (files, written) = self.appender.lock().as_mut().ok_or(Error::Closed)?.take_unsynced();
        files.iter().try_for_each(|file| file.sync()).map_err(|error| self.fuse.blow("sync the journal", error))?;
        self.synced.fetch_max(written.0, Ordering::Release);
        Ok(())
    }

    /// Deletes the segments that recovery from `start` would not read. A busy log keeps some to reuse.
    /// With no start, the log ends.
    pub fn trim(&self, start: Option<LogStart>, is_idle: bool) -> Result<()> {
        let mut appender = self.appender.lock();
        appender.take_if(|_| start.is_none());
        // Listed under the lock, so that no segment is renamed meanwhile.
        let mut old = SegmentName::list(&*self.fs)?;
        old.retain(|name| start.is_none_or(|start| name.salt != start.salt || name.number < start.segment));
        appender.iter_mut().for_each(|appender| appender.keep_for_reuse(&mut old, is_idle));
        drop(appender);
        old.iter().try_for_each(|name| self.fs.remove(&name.path())).to("delete an old journal segment")?;
        // The log has first call on the space it just gave up.
        match self.appender.lock().as_mut().map(Appender::restore_headroom) {
            None | Some(Err(Error::DiskFull)) => Ok(()),
            Some(result) => result,
        }
    }
}
