//! Makes a new tree from an old one and sorted changes, sharing every subtree that no change falls in.
//!
//! A subtree that must change but cannot be read becomes a [`LostRange`], so damage never stops a checkpoint.

use super::builder::Builder;
use super::page::Slot;
use super::{Bounds, LONGEST_CEILING, LostRange, Node, Output, Page, Pager, Tree};
use crate::data::BlockRef;
use crate::error::IoContext;
use crate::integrity::Alarm;
use crate::overlay::Changes;
use crate::range::compare_keys;
use crate::{KeyRanges, Result};

/// What the merges of one checkpoint share.
pub struct Merge<'a> {
    pub output: Output<'a>,
    /// Whether a read that the device fails counts as damage. If not, it fails the merge.
    pub gives_up_on_reads: bool,
    /// Leaves the old leaves in the caches, which may have the only good copy until the checkpoint is durable.
    pub keeps_cached: bool,
    /// Collects the blocks that the new trees no longer use.
    pub replaced: Vec<BlockRef>,
}

/// What is to be done to a base tree besides its changes.
#[derive(Clone, Copy)]
pub struct Overhaul<'a> {
    /// Ascending keys whose leaves are written anew even if they do not change.
    pub rewrites: &'a [Vec<u8>],
    /// What the old tree holds here is dropped, and need not be readable.
    pub erased: &'a KeyRanges,
}

impl Merge<'_> {
    /// Lets go of a subtree.
    pub fn discard(&mut self, tree: &mut Tree, node: Node) {
        discard(tree, node, self.output.pager, &mut self.replaced);
    }

    /// Changes a table's base.
    pub fn run(&mut self, tree: &mut Tree, changes: Changes<'_>, overhaul: Overhaul<'_>) -> Result<()> {
        let Overhaul { rewrites, erased } = overhaul;
        let Self { ref mut output, gives_up_on_reads, keeps_cached, ref mut replaced } = *self;
        let (pager, builder) = (output.pager, Builder::new(output, tree.kind));
        let mut walk =
            Walk { tree, changes, rewrites, erased, builder, pager, replaced, gives_up_on_reads, keeps_cached };
        match walk.tree.root {
            Some(root) => walk.visit(root, Bounds::default())?,
            None => walk.add_changes(None)?,
        }
        walk.tree.root = walk.builder.finish()?;
        walk.tree.stored_bytes += walk.builder.written_bytes;
        let last = &walk.builder.last_key;
        if walk.tree.is_append(last) {
            walk.tree.ceiling = last[..last.len().min(LONGEST_CEILING)].into();
        }
        Ok(())
    }
}

fn discard(tree: &mut Tree, node: Node, pager: &Pager, replaced: &mut Vec<BlockRef>) {
    let before = replaced.len();
    node.list_blocks(pager, replaced);
    tree.stored_bytes =
        tree.stored_bytes.saturating_sub(replaced[before..].iter().map(|block| block.stored_bytes()).sum());
}

struct Walk<'a, 'w> {
    tree: &'a mut Tree,
    changes: Changes<'a>,
    rewrites: &'a [Vec<u8>],
    erased: &'a KeyRanges,
    builder: Builder<'a, 'w>,
    pager: &'a Pager,
    replaced: &'a mut Vec<BlockRef>,
    gives_up_on_reads: bool,
    keeps_cached: bool,
}

impl Walk<'_, '_> {
    fn has_rewrite_within(&self, bounds: Bounds<'_>) -> bool {
        let first = self.rewrites.get(self.rewrites.partition_point(|key| key[..] < *bounds.start));
        first.is_some_and(|key| bounds.end.is_none_or(|end| key[..] < *end))
    }

    fn visit(&mut self, node: Node, bounds: Bounds<'_>) -> Result<()> {
        let is_erased_in_part = bounds.overlaps(self.erased);
        let kept = || KeyRanges::from(bounds.to_range()).without(self.erased);
        if is_erased_in_part && kept().is_empty() {
            discard(self.tree, node, self.pager, self.replaced);
            self.builder.begin_entries(bounds.start);
            return self.add_changes(bounds.end);
        }
        let must_change = is_erased_in_part || self.changes.has_any_before(bounds.end);
        if !must_change && !self.has_rewrite_within(bounds) && !self.builder.would_strand_entries(node)? {
            return self.builder.add_subtree(node, bounds.start);
        }
        let page = match self.pager.page_once(node.block, node.level) {
            Ok(page) => page,
            Err(_) if !must_change => return self.builder.add_subtree(node, bounds.start),
            Err(fault) => {
                self.pager.alarms.raise(Alarm::Range(self.tree.table, bounds.to_range()));
                if fault.may_pass() && !self.gives_up_on_reads {
                    return Err(std::io::Error::other(fault.to_string())).to("make a checkpoint");
                }
                tracing::error!(table = self.tree.table.0, "{fault}; recording its keys as lost");
                self.tree.lost.push(LostRange { keys: kept(), node });
                self.builder.begin_entries(bounds.start);
                return self.add_changes(bounds.end);
            }
        };
        self.replaced.push(node.block);
        self.tree.stored_bytes = self.tree.stored_bytes.saturating_sub(node.block.stored_bytes());
        if node.level == 0 {
            if !self.keeps_cached {
                // Making way now keeps the new leaves from pushing live ones out of the cache.
                self.pager.forget(node.block);
            }
            return self.merge_leaf(&page, bounds);
        }
        let replaced_before = self.replaced.len();
        let mut is_reading_ahead = node.level > 1;
        for index in 0..page.count() {
            // Where changes fall in every other leaf or more, reading all of them at once beats waiting for each.
            let rewritten = self.replaced.len() - replaced_before;
            if !is_reading_ahead && rewritten >= 2 && 2 * rewritten >= index && self.changes.has_any_before(bounds.end)
            {
                self.pager.read_ahead((index..page.count()).map(|index| page.child(index)));
                is_reading_ahead = true;
            }
            self.visit(Node::child_of(&page, index), bounds.of_child(&page, index))?;
        }
        Ok(())
    }

    fn merge_leaf(&mut self, leaf: &Page, bounds: Bounds<'_>) -> Result<()> {
        self.builder.begin_entries(bounds.start);
        let mut slot = Slot::default();
        slot.move_to(leaf, 0);
        loop {
            self.add_changes(Some(&slot.key))?;
            // An entry that has a change is left out here, and the change goes in with the next ones.
            if self.changes.entry().is_none_or(|(key, _)| compare_keys(key, &slot.key).is_ne())
                && (self.erased.is_empty() || !self.erased.contains(&slot.key))
            {
                self.builder.add_entry(&slot.key, slot.value.clone().map(|span| leaf.value(span)))?;
            }
            if !slot.step(leaf) {
                return self.add_changes(bounds.end);
            }
        }
    }

    #[inline]
    fn add_changes(&mut self, end: Option<&[u8]>) -> Result<()> {
        while self.changes.has_any_before(end)
            && let Some((key, value)) = self.changes.entry()
        {
            if value.is_some() || self.tree.lost.iter().any(|lost| lost.keys.contains(key)) {
                self.builder.add_entry(key, value)?;
            }
            self.changes.advance()?;
        }
        Ok(())
    }
}
