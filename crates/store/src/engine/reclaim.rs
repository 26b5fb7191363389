//! Decides when a block that a checkpoint replaced may be written over, and bounds what old snapshots pin.
//!
//! Invariant: a block is reused only when no snapshot, and no superblock that recovery might choose, can reach it.
//! Blocks are retired after every superblock is newer, and freed after every older epoch has ended.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::{Checkpointer, Engine};
use crate::data::{BlockRef, Extents};
use crate::memtable::Memtable;
use crate::version::{Epoch, Version};

pub(super) struct Retention {
    /// Every byte that is not free: live, retired or a superblock's.
    used: Extents,
    /// Oldest first: an epoch that has been superseded, and the blocks that were last reachable in it.
    retired: VecDeque<(Weak<Epoch>, Vec<BlockRef>)>,
    /// Memtables that have been merged, with their sizes. Only snapshots keep them alive.
    merged: Vec<(Weak<Memtable>, usize)>,
}

impl Retention {
    pub fn new(used: Extents) -> Self {
        Self { used, retired: VecDeque::new(), merged: Vec::new() }
    }

    pub fn used(&self) -> &Extents {
        &self.used
    }

    pub fn retire(&mut self, superseded: &Version, written: &Extents, replaced: Vec<BlockRef>) {
        self.used.extend(written.iter());
        self.retired.push_back((Arc::downgrade(&superseded.epoch), replaced));
        self.merged.extend(superseded.frozen().iter().map(|memtable| (Arc::downgrade(memtable), memtable.bytes())));
    }
}

impl Engine {
    pub(super) fn reclaim(&self, checkpointer: &mut Checkpointer) {
        let Retention { used, retired, merged } = &mut checkpointer.retention;
        let pager = Arc::clone(&self.version.load().pager);
        while let Some((_, blocks)) = retired.pop_front_if(|(epoch, _)| epoch.strong_count() == 0) {
            // Pairs with the release by the last reader, whose reads must be over before the space is written.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            for block in blocks {
                pager.forget(block);
                for extent in block.extents() {
                    used.remove(extent.clone());
                    self.space.lock().release_block(&extent, used);
                }
            }
        }

        // Pinned memtables take their memory from the page cache, up to half of it.
        merged.retain(|(memtable, _)| memtable.strong_count() > 0);
        let pinned: usize = merged.iter().map(|(_, bytes)| bytes).sum();
        let allowance = self.options.page_budget() / 2;
        pager.set_budget(self.options.page_budget() - pinned.min(allowance));
        // One long read pins at most two memtables, and short ones have yet to let go of the last. That much is allowed
        // however large single commits have made them.
        if pinned > allowance && merged.len() > 3 {
            retired.iter().filter_map(|(epoch, _)| epoch.upgrade()).any(|epoch| epoch.expire());
        }

        if let Err(error) = self.space.lock().shrink() {
            tracing::warn!(%error, "free space was not given back");
        }
    }
}
