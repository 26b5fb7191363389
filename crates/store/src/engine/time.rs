//! Commits by their timestamps: reading them back, waiting for the next, and snapshots as of one.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::tail::Tail;
use super::{Commit, Engine, Origin, Store};
use crate::batch::{Batch, Logged};
use crate::integrity::Alarm;
use crate::log::{LogReader, Retention};
use crate::{Error, Position, Result, Snapshot, TableId};

const MOST_RECENT_COMMITS: usize = 1 << 14;

/// Of the versions from before repairs. That outlasts a reader's wait.
const KEPT_FOR: Duration = Duration::from_secs(10);
const MOST_KEPT_VERSIONS: usize = 256;

/// The last commits' timestamps, each with the position of the commit before it.
#[derive(Default)]
pub(super) struct RecentCommits {
    commits: VecDeque<(u64, Position)>,
    /// The timestamp of the last commit that is not among them.
    floor: u64,
    /// When a member last began a repair.
    pub repaired_at: Option<Instant>,
    /// The last snapshot of each version that has ended since, with when.
    before_repairs: VecDeque<(Instant, Snapshot)>,
}

impl RecentCommits {
    pub fn after(floor: u64) -> Self {
        Self { floor, ..Self::default() }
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

impl Engine {
    /// Whether the log shows that every key of a table which commits after `timestamp` have written is `accepted`.
    pub(crate) fn has_written_only(&self, table: TableId, timestamp: u64, accepted: impl Fn(&[u8]) -> bool) -> bool {
        let (mut reader, end) = (LogReader::after(timestamp).without_syncing(), self.committed());
        loop {
            let commit = match reader.next(&self.log, end) {
                Ok(Some(commit)) => commit,
                outcome => return outcome.is_ok(),
            };
            let mut left = commit.entries(table);
            if !std::iter::from_fn(|| commit.next_entry(&mut left)).all(|(key, _)| accepted(key)) {
                return false;
            }
        }
    }

    /// Lets [`Store::snapshot_at`] look back past the change of version that is about to be published, if a repair is recent.
    /// Members that are damaged at once each ask the others about a commit from before their own repairs.
    pub(super) fn keep_outgoing_version(&self, tail: &mut Tail) {
        if tail.recent.repaired_at.is_some_and(|time| time.elapsed() < KEPT_FOR) {
            let kept = &mut tail.recent.before_repairs;
            kept.drain(..kept.len().saturating_sub(MOST_KEPT_VERSIONS - 1));
            kept.push_back((Instant::now(), self.snapshot()));
        }
    }

    pub(super) fn release_old_versions(&self) {
        let is_old = |(since, _): &mut (Instant, _)| since.elapsed() >= KEPT_FOR;
        while { self.tail.lock().recent.before_repairs.pop_front_if(is_old) }.is_some() {}
    }

    /// The timestamp of the last commit that a snapshot at `position` includes, if that is committed and recent.
    pub(crate) fn timestamp_at(&self, position: Position) -> Option<u64> {
        let tail = self.tail.lock();
        let RecentCommits { commits, floor, .. } = &tail.recent;
        let earlier = commits.partition_point(|&(_, before)| before < position);
        let is_pending = tail.first_pending_entry().is_some_and(|first| first <= position);
        match earlier.checked_sub(1) {
            _ if is_pending => None,
            Some(place) => Some(commits[place].0),
            None => commits.front().is_none_or(|&(_, before)| before <= position).then_some(*floor),
        }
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
        let RecentCommits { commits, floor, before_repairs, .. } = &tail.recent;
        let next = commits.get(commits.partition_point(|&(committed, _)| committed <= timestamp));
        let &(_, position) = next.filter(|_| timestamp >= *floor).ok_or(Error::SnapshotTooOld)?;
        if position >= snapshot.version.since {
            return Ok((Snapshot { position, ..snapshot }, timestamp));
        }
        let kept = before_repairs.iter().rfind(|(_, kept)| (kept.version.since..=kept.position).contains(&position));
        kept.map(|(_, kept)| (Snapshot { position, ..kept.clone() }, timestamp)).ok_or(Error::SnapshotTooOld)
    }

    /// The next commit, if there has been one. This syncs it first if need be.
    pub fn read_log(&self, reader: &mut LogReader) -> Result<Option<Logged>> {
        let mut read = || reader.next(&self.engine.log, self.engine.committed());
        match read() {
            Err(error @ (Error::HistoryDamaged | Error::Io { .. })) => {
                let is_news = |outcome: &Result<_>| !matches!(outcome, Err(Error::HistoryDamaged | Error::Io { .. }));
                let pager = self.engine.pager();
                pager.alarms.raise_and_wait(Alarm::Log, |_, _| Some(read()).filter(is_news)).unwrap_or(Err(error))
            }
            outcome => outcome,
        }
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
