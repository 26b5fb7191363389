//! Makes a new tree from an old one and sorted changes, sharing every subtree that no change falls in.
//!
//! A subtree that must change but cannot be read becomes a [`LostRange`], so damage never stops a checkpoint.

use std::sync::atomic::{AtomicU64, Ordering};

use super::builder::Builder;
use super::page::Slot;
use super::{Bounds, LONGEST_CEILING, LostRange, Node, Page, Pager, Tree};
use crate::data::{BlockRef, BlockWriter};
use crate::error::IoContext;
use crate::memtable::Recent;
use crate::range::compare_keys;
use crate::{Geometry, Result};

/// What the merges of one checkpoint share.
pub struct Merge<'a, 'w> {
    pub writer: &'a mut BlockWriter<'w>,
    pub pager: &'a Pager,
    pub geometry: Geometry,
    pub is_bulk_load: bool,
    /// Whether a read that the device fails counts as damage. If not, it fails the merge.
    pub gives_up_on_reads: bool,
    /// Collects the blocks that the new trees no longer use.
    pub replaced: &'a mut Vec<BlockRef>,
    /// Counts the changes merged.
    pub progress: &'a AtomicU64,
}

impl Merge<'_, '_> {
    /// The leaves that hold the keys of `rewrites`, which ascend, are written anew even if they do not change.
    pub fn run(&mut self, old: &Tree, changes: Recent, rewrites: &[Vec<u8>]) -> Result<Tree> {
        let mut builder = Builder::new(self.writer, self.pager, old.kind, self.geometry);
        builder.is_bulk_load = self.is_bulk_load;
        let (pager, progress) = (self.pager, self.progress);
        let mut walk = Walk {
            tree: old.clone(),
            changes,
            rewrites,
            builder,
            pager,
            replaced: self.replaced,
            progress,
            gives_up_on_reads: self.gives_up_on_reads,
        };
        match old.root {
            Some(root) => walk.visit(root, Bounds::default())?,
            None => walk.add_changes(None)?,
        }
        walk.tree.root = walk.builder.finish()?;
        walk.tree.stored_bytes += walk.builder.written_bytes;
        Ok(walk.tree)
    }
}

struct Walk<'a, 'w> {
    tree: Tree,
    changes: Recent,
    rewrites: &'a [Vec<u8>],
    builder: Builder<'a, 'w>,
    pager: &'a Pager,
    replaced: &'a mut Vec<BlockRef>,
    progress: &'a AtomicU64,
    gives_up_on_reads: bool,
}

impl Walk<'_, '_> {
    fn has_change_before(&self, end: Option<&[u8]>) -> bool {
        self.changes.entry().is_some_and(|(key, _)| end.is_none_or(|end| compare_keys(key, end).is_lt()))
    }

    fn has_rewrite_within(&self, bounds: Bounds<'_>) -> bool {
        let first = self.rewrites.get(self.rewrites.partition_point(|key| key[..] < *bounds.start));
        first.is_some_and(|key| bounds.end.is_none_or(|end| key[..] < *end))
    }

    fn visit(&mut self, node: Node, bounds: Bounds<'_>) -> Result<()> {
        let must_change = self.has_change_before(bounds.end);
        if !must_change && !self.has_rewrite_within(bounds) && !self.builder.would_strand_entries(node) {
            return self.builder.add_subtree(node, bounds.start);
        }
        let page = match self.pager.page_once(node.block, node.level) {
            Ok(page) => page,
            Err(_) if !must_change => return self.builder.add_subtree(node, bounds.start),
            Err(fault) if fault.may_pass && !self.gives_up_on_reads => {
                return Err(std::io::Error::other(fault.to_string())).to("make a checkpoint");
            }
            Err(fault) => {
                tracing::error!(table = self.tree.table.0, "{fault}; recording its keys as lost");
                self.tree.lost.push(LostRange { keys: bounds.to_range(), node });
                self.builder.begin_entries(bounds.start);
                return self.add_changes(bounds.end);
            }
        };
        self.replaced.push(node.block);
        self.tree.stored_bytes = self.tree.stored_bytes.saturating_sub(node.block.stored_bytes());
        if node.level == 0 {
            // Making way now keeps the new leaves from pushing live ones out of the cache.
            self.pager.forget(node.block);
            return self.merge_leaf(&page, bounds);
        }
        (0..page.count()).try_for_each(|index| self.visit(Node::child_of(&page, index), bounds.of_child(&page, index)))
    }

    fn merge_leaf(&mut self, leaf: &Page, bounds: Bounds<'_>) -> Result<()> {
        self.builder.begin_entries(bounds.start);
        let mut slot = Slot::default();
        slot.move_to(leaf, 0);
        loop {
            self.add_changes(Some(&slot.key))?;
            // An entry that has a change is left out here, and the change goes in with the next ones.
            if self.changes.entry().is_none_or(|(key, _)| compare_keys(key, &slot.key).is_ne()) {
                self.builder.add_entry(&slot.key, slot.value.clone().map(|span| leaf.value(span)))?;
            }
            if !slot.step(leaf) {
                return self.add_changes(bounds.end);
            }
        }
    }

    #[inline]
    fn add_changes(&mut self, end: Option<&[u8]>) -> Result<()> {
        while self.has_change_before(end)
            && let Some((key, value)) = self.changes.entry()
        {
            if value.is_some() || self.tree.lost.iter().any(|lost| lost.keys.contains(key)) {
                self.builder.add_entry(key, value)?;
                if self.tree.is_append(key) {
                    key[..key.len().min(LONGEST_CEILING)].clone_into(&mut self.tree.ceiling);
                }
            }
            self.changes.advance();
            // Only this thread writes the counter.
            self.progress.store(self.progress.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        }
        Ok(())
    }
}
