//! The path of a commit: wait for memory, check conflicts, set disk space aside, log, apply, publish.
//!
//! Invariant: from the conflict check to publication, commits go one at a time, in the order of the log.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::time::RecentCommits;
use super::{Engine, Purpose};
use crate::batch::{self, Batch};
use crate::memtable::{KeyHash, Memtable};
use crate::version::Version;
use crate::{Error, Position, Result, TableId};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

pub(crate) struct Commit<'a> {
    pub batch: Batch,
    /// The tables written, but for those that the batch creates.
    pub touches: &'a [Touch],
    /// Lets it use the room that is kept back on a full disk.
    pub frees_space: bool,
    /// For a commit that is being repeated.
    pub timestamp: Option<u64>,
}

pub(crate) struct Touch {
    pub table: TableId,
    /// How many of its writes are not appends.
    pub scattered: u64,
}

#[derive(Default)]
pub(super) struct Sequencer {
    pub phase: Phase,
    pub recent: RecentCommits,
    /// For each table, how many stored bytes the next checkpoint is forecast to rewrite.
    pub rewrites: foldhash::HashMap<TableId, u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// No superblock points to this run's log yet, because the disk has been full since the store was opened.
    #[default]
    Starting,
    Running,
    Closed,
}

impl Engine {
    /// `validate` runs while no other commit can.
    pub fn commit(&self, mut commit: Commit<'_>, validate: impl Fn() -> Result<()>) -> Result<Position> {
        self.pace(commit.frees_space)?;
        match self.sequence(&mut commit, &validate) {
            // A checkpoint redeems what was set aside, frees what it replaces and shortens the journal.
            Err(Error::DiskFull) => {
                let mut last = self.checkpointer.lock();
                match self.checkpoint(&mut last, Purpose::Routine) {
                    Ok(()) | Err(Error::DiskFull) => {}
                    Err(error) => return Err(error),
                }
                match self.sequence(&mut commit, &validate) {
                    Err(Error::DiskFull) if self.shed_history(&last)? => self.sequence(&mut commit, &validate),
                    result => result,
                }
            }
            result => result,
        }
    }

    fn sequence(&self, commit: &mut Commit<'_>, validate: &impl Fn() -> Result<()>) -> Result<Position> {
        let mut sequencer = self.sequencer.lock();
        self.fuse.check()?;
        match sequencer.phase {
            Phase::Starting => return Err(Error::DiskFull),
            Phase::Running => {}
            Phase::Closed => return Err(Error::Closed),
        }
        validate()?;
        let (timestamp, before) = (commit.timestamp.unwrap_or_else(|| self.tick()), self.committed());
        commit.batch.set_timestamp(timestamp);
        let position = self
            .log
            .append(commit.batch.as_bytes(), commit.frees_space, || self.set_space_aside(&mut sequencer, commit))?;
        self.apply(commit.batch.as_bytes(), position).map_err(|error| self.fuse.blow("apply a commit", error))?;
        sequencer.recent.add(timestamp, before);
        self.has_committed.notify_all();
        Ok(position)
    }

    /// A checkpoint writes a batch's bytes, and rewrites at most one leaf for each key and each leaf only once. Past
    /// what it rewrites in any case, it writes a run instead of rewriting more than a few entries for each key.
    fn set_space_aside(&self, sequencer: &mut Sequencer, commit: &Commit<'_>) -> Result<()> {
        let (version, geometry) = (self.version.load(), &self.options.geometry);
        let mut rewrites = smallvec::SmallVec::<[(TableId, u64); 4]>::new();
        for &Touch { table, scattered } in commit.touches {
            // The table was dropped after the transaction began.
            let tree = version.trees.get(&table).ok_or(Error::Conflict)?;
            let leaf = geometry.leaf(tree.kind.compressor()) as u64;
            let so_far = sequencer.rewrites.get(&table).copied();
            // The first write to a table also rewrites the path to its leaf.
            let leaves = scattered + if so_far.is_none() { 2 } else { 0 };
            let so_far = so_far.unwrap_or(0);
            let for_each = if so_far > geometry.cheap_rewrite as u64 && tree.kind.may_have_runs() {
                leaf.min(
                    2 * geometry.entries_per_change
                        * (1 + tree.stored_bytes / tree.totals.entries.unsigned_abs().max(1)),
                )
            } else {
                leaf
            };
            rewrites.push((table, (leaves * for_each).min(tree.stored_bytes.saturating_sub(so_far))));
        }
        let new_bytes = commit.batch.as_bytes().len() as u64 * 9 / 8;
        self.space
            .lock()
            .promise(rewrites.iter().map(|(_, bytes)| bytes).sum::<u64>() + new_bytes, commit.frees_space)?;
        for (table, bytes) in rewrites {
            *sequencer.rewrites.entry(table).or_default() += bytes;
        }
        Ok(())
    }

    /// Makes a logged batch visible. Commits and recovery share this.
    pub(super) fn apply(&self, batch: &[u8], position: Position) -> Result<()> {
        let applied = batch::apply(batch, position, &self.version.load())
            .ok_or(Error::JournalDamaged { damaged: position, synced: position })?;
        self.last_timestamp.fetch_max(applied.timestamp, Ordering::Relaxed);
        if let Some(table) = applied.last_table_created {
            self.next_table.fetch_max(table.0.saturating_add(1), Ordering::Relaxed);
        }
        if let Some(version) = applied.version {
            self.version.store(Arc::new(version));
        }
        self.committed.store(position.0, Ordering::Release);
        self.committed_timestamp.store(applied.timestamp, Ordering::Release);
        Ok(())
    }

    /// Holds a writer back until there is memory for it.
    ///
    /// While a checkpoint runs, the active memtable may fill only as fast as the frozen one is merged. Writers that
    /// outrun the disk so wait a few milliseconds at a time, instead of all stopping when memory is gone.
    fn pace(&self, frees_space: bool) -> Result<()> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let (filled, limit, is_merging) = {
                let version = self.version.load();
                (version.active().bytes(), version.active().limit(), !version.frozen().is_empty())
            };
            if filled >= limit {
                self.checkpoint_alarm.ring();
            }
            let quarters = if is_merging { 1.0 + 3.0 * self.progress.fraction() } else { 5.0 };
            if filled as f64 <= limit as f64 * quarters / 4.0 {
                return Ok(());
            }
            match self.checkpointer.try_lock() {
                None => {
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
                Some(mut checkpointer) => match self.checkpoint(&mut checkpointer, Purpose::Routine) {
                    // Only deleting can make room. The room left in the log bounds what that adds to memory.
                    Err(Error::DiskFull) if frees_space => return Ok(()),
                    result => result?,
                },
            }
        }
    }

    /// Whether it is certain that no key from this one on has been written since `then` was the active memtable.
    pub fn is_unwritten_from(&self, then: &Arc<Memtable>, table: TableId, key: &[u8]) -> bool {
        let current = self.version.load();
        current.memtables[current.memtables.len() - 1].generation <= then.generation + 1
            && current.memtables.iter().chain([then]).all(|memtable| !memtable.reaches(table, key))
    }

    /// Fails with `Conflict` if the key has been written after `position`, at which `then` was the active memtable.
    #[inline]
    pub fn check_unchanged(&self, then: &Arc<Memtable>, position: Position, table: TableId, key: &[u8]) -> Result<()> {
        if self.committed() <= position {
            return Ok(());
        }
        let current: &Version = &self.version.load();
        let oldest = current.memtables[current.memtables.len() - 1].generation;
        if table == TableId::CATALOG && current.catalog_position <= position {
            return Ok(());
        } else if oldest > then.generation + 1 {
            // A whole memtable has come and gone, and with it the evidence.
            return Err(Error::SnapshotTooOld);
        }
        let hash = KeyHash::new(table, key);
        let mut memtables = current.memtables.iter().chain((oldest > then.generation).then_some(then));
        match memtables.find_map(|memtable| memtable.last_written(table, key, hash)) {
            Some(written) if written > position.0 => Err(Error::Conflict),
            _ => Ok(()),
        }
    }
}
