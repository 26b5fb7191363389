//! The way from *sequenced*, which writers build on, to *committed*, which readers see.
//!
//! A store that stands alone commits each batch as it is sequenced. In a replica set an entry waits in the tail, logged
//! and in the memtable, until consensus commits it or cuts it off.
//!
//! Invariant: a checkpoint holds only what is committed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::landmarks::Landmarks;
use super::time::RecentCommits;
use super::{Engine, Lead};
use crate::memtable::Memtable;
use crate::version::{Trees, Version};
use crate::{Entry, Error, Membership, Position, Result, Role, Stamp, Standing};

/// Of committed entries, for the members that are only just behind.
const KEPT_IN_MEMORY: usize = 8 << 20;

/// How long a checkpoint waits for what it has frozen to be committed.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Tail {
    pub committed: Standing,
    pub recent: RecentCommits,
    pub pending: VecDeque<Step>,
    pub pending_bytes: usize,
    /// Consecutive: the last that were committed, and all that are pending.
    pub entries: VecDeque<Entry>,
    entry_bytes: usize,
    /// Each is woken once its position is committed, or the lead has ended.
    pub waiters: Vec<(Position, Thread)>,
    /// The last lead to have ended, and what was committed then.
    pub ended: (Lead, Position),
    /// While there are any, a checkpoint does not wait.
    pub urgencies: usize,
    pub landmarks: Landmarks,
}

/// One move of the sequenced position.
pub(super) struct Step {
    position: Position,
    /// Replaces the one that readers use.
    version: Option<Arc<Version>>,
    change: Change,
}

pub(super) enum Change {
    /// Of shape only.
    Nothing,
    Batch {
        timestamp: u64,
    },
    Standing(Box<Standing>),
    Entry(Entry),
}

impl Step {
    fn entry(&self) -> Option<&Entry> {
        if let Change::Entry(entry) = &self.change { Some(entry) } else { None }
    }
}

fn follow(standing: &mut Standing, entry: &Entry) {
    standing.last = entry.stamp();
    if let Some(bytes) = entry.membership() {
        standing.role = Role::Member(Membership { since: entry.id(), bytes: bytes.into() });
    }
}

impl Tail {
    pub fn new(committed: Standing) -> Self {
        Self { recent: RecentCommits::after(committed.last.timestamp), committed, ..Self::default() }
    }

    pub fn last_sequenced(&self) -> Stamp {
        self.entries.back().map_or(self.committed.last, Entry::stamp)
    }

    pub fn pending_entries(&self) -> impl Iterator<Item = &Entry> {
        self.pending.iter().filter_map(Step::entry)
    }

    pub fn first_pending_entry(&self) -> Option<Position> {
        self.pending.iter().find(|step| step.entry().is_some()).map(|step| step.position)
    }

    /// The standing once all that is pending has been committed.
    pub fn sequenced(&self) -> Standing {
        let mut standing = self.committed.clone();
        self.pending_entries().for_each(|entry| follow(&mut standing, entry));
        standing
    }

    fn forget_entries(&mut self) {
        (self.entries, self.entry_bytes) = Default::default();
    }
}

impl Engine {
    /// Under the sequencer's lock.
    #[inline]
    pub(super) fn advance(&self, position: Position, version: Option<Arc<Version>>, change: Change) {
        version.iter().for_each(|version| self.version.store(Arc::clone(version)));
        self.sequenced.store(position.0, Ordering::Release);
        let (tail, step) = (&mut *self.tail.lock(), Step { position, version, change });
        match &step.change {
            Change::Entry(entry) => {
                tail.pending_bytes += entry.as_bytes().len();
                tail.entry_bytes += entry.as_bytes().len();
                tail.entries.push_back(entry.clone());
                tail.pending.push_back(step);
            }
            Change::Nothing if !tail.pending.is_empty() => tail.pending.push_back(step),
            _ => {
                self.publish_while(tail, |_| true);
                self.publish(tail, step);
                self.has_committed.notify_all();
            }
        }
    }

    /// Commits the pending entries for as long as they are `ready`.
    #[inline]
    pub(super) fn publish_while(&self, tail: &mut Tail, is_ready: impl Fn(&Step) -> bool) {
        if tail.pending.is_empty() {
            return;
        }
        while let Some(step) = tail.pending.pop_front_if(|step| step.entry().is_none() || is_ready(step)) {
            self.publish(tail, step);
        }
        while tail.entry_bytes > tail.pending_bytes + KEPT_IN_MEMORY
            && let Some(oldest) = tail.entries.pop_front()
        {
            tail.entry_bytes -= oldest.as_bytes().len();
        }
        let committed = self.committed();
        tail.waiters.extract_if(.., |(position, _)| *position <= committed).for_each(|(_, thread)| thread.unpark());
        self.has_committed.notify_all();
    }

    pub(super) fn commit_entries_through(&self, index: u64) {
        self.publish_while(&mut self.tail.lock(), |step| step.entry().is_some_and(|entry| entry.id().index <= index));
    }

    pub(super) fn commit_positions_through(&self, position: Position) {
        self.publish_while(&mut self.tail.lock(), |step| step.position <= position);
    }

    #[inline]
    fn publish(&self, tail: &mut Tail, Step { position, version, change }: Step) {
        let (is_commit, mut committed_entry) = (!matches!(change, Change::Nothing), None);
        match change {
            Change::Nothing => {}
            Change::Batch { timestamp } => {
                tail.committed = Standing { last: Stamp { timestamp, ..Stamp::default() }, role: Role::Alone };
                if !tail.entries.is_empty() {
                    tail.forget_entries();
                }
            }
            Change::Standing(standing) => {
                self.copy_epoch
                    .fetch_add((standing.is_copying() != tail.committed.is_copying()).into(), Ordering::SeqCst);
                tail.forget_entries();
                tail.recent = RecentCommits::after(standing.last.timestamp);
                tail.committed = *standing;
            }
            Change::Entry(entry) => {
                tail.pending_bytes -= entry.as_bytes().len();
                follow(&mut tail.committed, &entry);
                committed_entry = Some(entry);
            }
        }
        let timestamp = tail.committed.last.timestamp;
        if is_commit {
            tail.recent.add(timestamp, self.committed());
        }
        if let Some(version) = version {
            self.keep_outgoing_version(tail);
            self.visible.store(version);
        }
        self.committed.store(position.0, Ordering::Release);
        self.committed_timestamp.store(timestamp, Ordering::Release);
        if let Some((entry, note)) = committed_entry.as_ref().and_then(|entry| Some((entry, entry.landmark()?))) {
            self.pass_landmark(tail, entry, note);
        }
    }

    /// For a checkpoint.
    pub(super) fn await_committed(&self, position: Position) -> Result<()> {
        let deadline = Instant::now() + if self.options.background { PATIENCE } else { Duration::ZERO };
        let is_worth_waiting = |tail: &mut Tail| self.committed() < position && tail.urgencies == 0;
        self.has_committed.wait_while_until(&mut self.tail.lock(), is_worth_waiting, deadline);
        if self.committed() >= position { Ok(()) } else { Err(Error::Unconfirmed) }
    }

    /// Runs something that will need the checkpointer's lock before anything more can be committed.
    pub(super) fn urgently<T>(&self, work: impl FnOnce() -> T) -> T {
        self.tail.lock().urgencies += 1;
        self.has_committed.notify_all();
        let outcome = work();
        self.tail.lock().urgencies -= 1;
        outcome
    }

    /// Undoes the pending entries that follow `index`, as a step to `position`. `checkpointed` are the last checkpoint's
    /// trees. Under the checkpointer's lock and the sequencer's.
    pub(super) fn discard_after(&self, index: u64, position: Position, checkpointed: &Trees) {
        let mut tail = self.tail.lock();
        let is_discarded = |entry: &Entry| entry.id().index > index;
        let Some(first) = tail.pending.iter().position(|step| step.entry().is_some_and(is_discarded)) else { return };
        let first_position = tail.pending[first].position;
        tail.pending.truncate(first);
        while let Some(entry) = tail.entries.pop_back_if(|entry| is_discarded(entry)) {
            tail.entry_bytes -= entry.as_bytes().len();
            tail.pending_bytes -= entry.as_bytes().len();
        }
        let kept = tail.pending.back().map_or(self.committed(), |step| step.position);
        let base = tail.pending.iter().rev().find_map(|step| step.version.clone());
        let (base, last) = (base.unwrap_or_else(|| self.visible.load_full()), tail.last_sequenced());
        drop(tail);
        self.log.amend_history(|history| {
            history.rewind(last);
            history.make_void(first_position..=position);
        });

        // A memtable forgets nothing, so what stays moves to a new one. The step that put the last checkpoint's trees in
        // place may be among those undone. Writes that both hold do no harm.
        let newest = self.version.load_full();
        let (generation, limit) = (newest.active().generation + 2, self.options.largest_memtable());
        let trees =
            base.trees.iter().map(|(&table, tree)| (table, Arc::clone(checkpointed.get(&table).unwrap_or(tree))));
        let version = Version {
            trees: Arc::new(trees.collect()),
            memtables: vec![Arc::new(Memtable::as_of(&base.memtables, kept.0, generation, limit))],
            since: position,
            catalog_position: position,
            ..Version::clone(&newest)
        };
        self.advance(position, Some(Arc::new(version)), Change::Nothing);
    }
}
