//! Repairs, each of which is a checkpoint with an errand. So one is all or nothing, and writes nothing in place.
//!
//! Invariant: a repair is not logged. It brings this store back to what the log has always said, and other members have no
//! part in it.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::blocks::{Errand, Restoring};
use super::{Checkpointer, Engine, Store};
use crate::data::{Extents, Superblock};
use crate::integrity::{EntrySource, Flaw, LogCure, Patch, Watch};
use crate::log::Mending;
use crate::tree::Pager;
use crate::{Error, KeyRanges, Result, TableId, Totals};

impl Store {
    /// Writes anew the blocks of flaws that have a spare, along with the superblock and the manifest.
    pub fn rewrite(&self, flaws: &[Flaw]) -> Result<()> {
        let mut errand = Errand::for_repair();
        for block in flaws.iter().map(|flaw| &flaw.block) {
            match (block.table, block.run) {
                (Some(table), Some(run)) => errand.stale_runs.entry(table).or_default().push(run),
                (Some(table), None) => errand.rewrites.entry(table).or_default().push(block.keys.start.clone()),
                (None, _) => {}
            }
        }
        errand.rewrites.values_mut().for_each(|keys| keys.sort_unstable());
        self.engine.run_errand(&mut self.engine.checkpointer.lock(), errand)
    }

    /// Replaces what the trees hold in the patch's ranges, which the watch must cover. Later writes stay, and so do the totals.
    pub fn restore(&self, Watch(watched): &Watch, patch: Patch) -> Result<()> {
        let mut last = self.engine.checkpointer.lock();
        if watched.copies.is_none() || watched.copies != self.copies_made() {
            return Err(Error::Misfit("a copy of another member's data has begun"));
        }
        let patch = Patch { keys: patch.keys.shared_with(&watched.keys), ..patch };
        let restoring = Some(Restoring { watched: Arc::clone(watched), patch });
        self.engine.run_errand(&mut last, Errand { restoring, ..Errand::for_repair() })
    }

    /// Adds to a table's counts, for when they have been found to differ from what it holds.
    pub fn correct_totals(&self, table: TableId, change: Totals) -> Result<()> {
        let mut last = self.engine.checkpointer.lock();
        {
            let _no_commit = self.engine.sequencer.lock();
            let (version, position, mut row) = (self.engine.version.load(), self.sequenced(), Vec::new());
            version.totals(table, position).plus(change).encode(&mut row);
            let entry = (&table.0.to_be_bytes()[..], Some(&row[..]));
            version.active().writer().put(TableId::TOTALS, std::iter::once(entry), position.0);
        }
        self.engine.run_errand(&mut last, Errand::for_repair())
    }

    /// Frees the blocks that were beneath an inner page which has been replaced unread.
    pub fn free_orphans(&self) -> Result<()> {
        let mut last = self.engine.checkpointer.lock();
        let orphans = orphans_of(&last, &self.engine.pager());
        if orphans.is_empty() {
            Ok(())
        } else {
            self.engine.run_errand(&mut last, Errand { orphans, ..Errand::for_repair() })
        }
    }

    /// The names of the retained log's segments, oldest first, with their sizes.
    pub fn log_segments(&self) -> Vec<(String, u64)> {
        self.engine.log.blocks().into_iter().map(|block| (block.file, block.length)).collect()
    }

    pub fn examine_log(&self, segment: &str) -> Vec<Flaw> {
        self.engine.log.examine(segment)
    }

    /// Mends a flaw that [`Self::examine_log`] gave. If nothing has the records, that takes `may_forget`, and gives up the
    /// history that leads through them. It returns `None` if there was nothing to do it with.
    pub fn mend_log(&self, flaw: &Flaw, source: EntrySource<'_>, may_forget: bool) -> Result<Option<LogCure>> {
        // After this, recovery has no use for the bytes that are about to be written over. Segments are reused by checkpoints,
        // so the lock keeps this one as it is.
        let mut last = self.engine.checkpointer.lock();
        self.engine.run_errand(&mut last, Errand::for_repair())?;
        let Some(mending) = self.plan_mending(&mut last, flaw, source)? else { return Ok(Some(LogCure::Gone)) };
        if let Some(through) = mending.forgets {
            if !may_forget {
                return Ok(None);
            }
            let committed = self.standing().last;
            let through = if through.timestamp < committed.timestamp { through } else { committed };
            self.engine.log.amend_history(|history| history.give_up_through(through));
            self.engine.run_errand(&mut last, Errand::for_repair())?;
        }
        self.engine.log.mend(&mending).map(|()| Some(mending.cure))
    }

    /// The source may wait on the network, so it is asked without the lock, and the plan is then made again.
    fn plan_mending(
        &self,
        last: &mut MutexGuard<'_, Checkpointer>,
        flaw: &Flaw,
        source: EntrySource<'_>,
    ) -> Result<Option<Mending>> {
        const MOST_PLANS: usize = 4;
        let (mut asked, mut answer) = (None, None);
        for _ in 0..MOST_PLANS {
            let mut wanted = None;
            let mending = self.engine.log.plan_mending(flaw, &mut |indexes| {
                wanted = Some(indexes);
                answer.take().filter(|_| wanted == asked)
            });
            let Some(indexes) = wanted.filter(|wanted| asked.as_ref() != Some(wanted)) else { return Ok(mending) };
            answer = MutexGuard::unlocked(last, || source(indexes.clone()));
            asked = Some(indexes);
        }
        Err(Error::Misfit("the gap in the journal kept changing"))
    }
}

/// The bytes that the last checkpoint counts as live, and that none of its trees leads to. There are none while an inner page
/// cannot be read, as its children may yet be found.
fn orphans_of(last: &Checkpointer, pager: &Pager) -> Extents {
    let mut orphans = last.manifest.live.clone();
    for tree in last.manifest.trees.values() {
        let mut is_whole = tree.lost.is_empty();
        for root in tree.root.into_iter().chain(tree.runs.iter().map(|run| run.root)) {
            is_whole &= root.visit_within(&KeyRanges::all(), pager, &mut |spot| {
                spot.node.block.extents().for_each(|extent| orphans.remove(extent));
            });
        }
        if !is_whole {
            return Extents::default();
        }
        tree.runs.iter().flat_map(|run| run.filter.block.extents()).for_each(|extent| orphans.remove(extent));
    }
    orphans
}

impl Engine {
    pub(crate) fn pager(&self) -> Arc<Pager> {
        Arc::clone(&self.version.load().pager)
    }

    /// No checkpoint changes the superblock or frees the manifest while `work` runs.
    pub(crate) fn with_roots_at_rest<T>(&self, work: impl FnOnce(Superblock) -> T) -> T {
        let last = self.checkpointer.lock();
        work(last.superblock)
    }
}
