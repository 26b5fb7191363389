//! Commits by their timestamps: reading them back, waiting for the next, and snapshots as of one.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::{Commit, Origin, Store};
use crate::batch::{Batch, Logged};
use crate::log::{LogReader, Retention};
use crate::{Error, Position, Result, Snapshot};

const MOST_RECENT_COMMITS: usize = 1 << 14;

/// The last commits' timestamps, each with the position of the commit before it.
#[derive(Default)]
pub(super) struct RecentCommits {
    commits: VecDeque<(u64, Position)>,
    /// The timestamp of the last commit that is not among them.
    floor: u64,
}

impl RecentCommits {
    pub fn after(floor: u64) -> Self {
        Self { commits: VecDeque::new(), floor }
    }

    #[inline]
    pub fn add(&mut self, timestamp: u64, before: Position) {
        if timestamp <= self.floor {
            return;
        } else if self.commits.len() == MOST_RECENT_COMMITS {
            self.floor = self.commits.pop_front().map_or(self.floor, |(oldest, _)| oldest);
        }
        self.commits.push_back((timestamp, before));
    }
}

impl Store {
    /// No commit so far has a later timestamp, and every one to come will.
    pub fn timestamp(&self) -> u64 {
        self.engine.committed_timestamp.load(Ordering::Acquire)
    }

    /// A recent timestamp that every commit to come will be later than.
    pub fn settled_timestamp(&self) -> u64 {
        let _no_commit_is_half_done = self.engine.sequencer.lock();
        if self.engine.is_member() { self.timestamp() } else { self.engine.tick() }
    }

    /// The store as it was at a timestamp, or as it is now, with the timestamp. An earlier one can be read until the next
    /// checkpoint or change to the catalog, and a later one than [`Self::timestamp`] is read as that.
    pub fn snapshot_at(&self, timestamp: Option<u64>) -> Result<(Snapshot, u64)> {
        let tail = self.engine.tail.lock();
        let (snapshot, now) = (self.snapshot(), self.timestamp());
        let Some(timestamp) = timestamp.filter(|&timestamp| timestamp < now) else { return Ok((snapshot, now)) };
        let RecentCommits { commits, floor } = &tail.recent;
        match commits.get(commits.partition_point(|&(committed, _)| committed <= timestamp)) {
            Some(&(_, position)) if timestamp >= *floor && position >= snapshot.version.since => {
                Ok((Snapshot { position, ..snapshot }, timestamp))
            }
            _ => Err(Error::SnapshotTooOld),
        }
    }

    /// The next commit, if there has been one. This syncs it first if need be.
    pub fn read_log(&self, reader: &mut LogReader) -> Result<Option<Logged>> {
        reader.next(&self.engine.log, self.engine.committed())
    }

    /// Returns when there is a commit later than `timestamp`, or at the deadline.
    pub fn wait_for_commit(&self, timestamp: u64, deadline: Instant) {
        let engine = &self.engine;
        engine.has_committed.wait_while_until(&mut engine.tail.lock(), |_| self.timestamp() <= timestamp, deadline);
    }

    /// The log has every commit later than this timestamp. The second figure is their size.
    pub fn history(&self) -> (u64, u64) {
        self.engine.log.history(|history| (history.floor(), history.bytes()))
    }

    /// An earlier timestamp from which a reader starts at the beginning of a segment, if the log goes back further.
    pub fn segment_start_before(&self, timestamp: u64) -> Option<u64> {
        self.engine.log.history(|history| history.boundary_before(timestamp))
    }

    /// Takes effect at the next checkpoint.
    pub fn retain_log(&self, retention: Retention) {
        self.engine.log.retain(retention);
    }

    /// Repeats another store's commit, with its timestamp. This store must be a copy of that one as it was just before.
    pub fn replay(&self, logged: &Logged) -> Result<Position> {
        let commit = Commit {
            batch: Batch::copy_of(logged.as_bytes()),
            touches: &[],
            frees_space: false,
            origin: Origin::Elsewhere,
        };
        self.engine.commit(commit, || if logged.timestamp() > self.timestamp() { Ok(()) } else { Err(Error::Conflict) })
    }
}
