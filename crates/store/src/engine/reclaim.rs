//! Decides when a block that a checkpoint replaced may be written over, and bounds what old snapshots pin.
//!
//! Invariant: a block is reused only when no snapshot, and no superblock that recovery might choose, can reach it.
//! Blocks are retired after every superblock is newer, and freed once no epoch that had them is in use. So a long read
//! pins at most one copy of the data, however many checkpoints it outlasts.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::{Checkpointer, Engine};
use crate::data::{BlockRef, Extent, Extents};
use crate::memtable::Memtable;
use crate::version::{Epoch, Version};

pub(super) struct Retention {
    /// Every byte that is not free: live, retired or a superblock's.
    used: Extents,
    /// Oldest first.
    retired: VecDeque<Retired>,
    /// Memtables that have been merged, with their sizes. Only snapshots keep them alive.
    merged: Vec<(Weak<Memtable>, usize)>,
}

/// What one checkpoint did.
struct Retired {
    /// The epoch that it ended.
    epoch: Weak<Epoch>,
    /// Blocks that were last reachable in that epoch, and are not free yet.
    replaced: Vec<BlockRef>,
    /// Bytes that no tree led to any more. Blocks of any age run together in them, so they wait for every earlier epoch.
    orphans: Extents,
    written: Extents,
}

impl Retention {
    pub fn new(used: Extents) -> Self {
        Self { used, retired: VecDeque::new(), merged: Vec::new() }
    }

    pub fn used(&self) -> &Extents {
        &self.used
    }

    pub fn retire(&mut self, superseded: &Version, written: Extents, replaced: Vec<BlockRef>, orphans: Extents) {
        self.used.extend(written.iter());
        self.retired.push_back(Retired { epoch: Arc::downgrade(&superseded.epoch), replaced, orphans, written });
        self.merged.extend(superseded.frozen().iter().map(|memtable| (Arc::downgrade(memtable), memtable.bytes())));
    }
}

impl Engine {
    pub(super) fn reclaim(&self, checkpointer: &mut Checkpointer) {
        let Retention { used, retired, merged } = &mut checkpointer.retention;
        let pager = Arc::clone(&self.version.load().pager);
        // What has been written since the last epoch that is still in use, and so is beyond its reach.
        let mut unseen: Option<Extents> = None;
        for Retired { epoch, replaced, orphans, written } in retired.iter_mut() {
            if epoch.strong_count() > 0 {
                unseen = Some(written.clone());
                continue;
            }
            // Pairs with the release by the last reader, whose reads must be over before the space is written.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            let is_free = |block: &mut BlockRef| unseen.as_ref().is_none_or(|unseen| unseen.contains(block.offset));
            let mut release = |extent: Extent| {
                used.remove(extent.clone());
                self.space.lock().release_block(&extent, used);
            };
            for block in replaced.extract_if(.., is_free) {
                pager.forget(block);
                block.extents().for_each(&mut release);
            }
            if unseen.is_none() {
                std::mem::take(orphans).iter().for_each(release);
            }
            unseen.iter_mut().for_each(|unseen| unseen.extend(written.iter()));
        }
        let is_done = |oldest: &mut Retired| {
            oldest.epoch.strong_count() == 0 && oldest.replaced.is_empty() && oldest.orphans.is_empty()
        };
        while retired.pop_front_if(is_done).is_some() {}

        // Pinned memtables and Bloom filters take their memory from the page cache, up to half of it.
        merged.retain(|(memtable, _)| memtable.strong_count() > 0);
        let pinned: usize = merged.iter().map(|(_, bytes)| bytes).sum();
        let allowance = self.options.page_budget() / 2;
        let version = self.version.load();
        let filters: usize = version.trees.values().flat_map(|tree| &tree.runs).map(|run| run.filter.memory()).sum();
        drop(version);
        pager.set_budget(self.options.page_budget() - (pinned + filters).min(allowance));
        // One long read pins at most two memtables, and short ones have yet to let go of the last. That much is allowed
        // however large single commits have made them.
        if pinned > allowance && merged.len() > 3 {
            retired.iter().filter_map(|retired| retired.epoch.upgrade()).any(|epoch| epoch.expire());
        }

        if let Err(error) = self.space.lock().shrink() {
            tracing::warn!(%error, "free space was not given back");
        }
    }
}
