//! What a tree's inner pages tell without a walk through its leaves.

use super::{Bounds, Node, Pager, Path, Tree};
use crate::KeyRange;
use crate::data::BlockRef;

impl Tree {
    /// How many entries a range holds. Exact, unless a page at either end is damaged.
    pub fn count(&self, range: &KeyRange, pager: &Pager) -> u64 {
        let Some(root) = self.root else { return 0 };
        let entries_below = |key: &[u8]| {
            let mut path = Path::new(self.table);
            let leaf = path.descend(root, pager, |page| page.restart_for(key));
            path.entries_before() + leaf.map_or(0, |leaf| leaf.search(key).0 as u64)
        };
        range.end.as_deref().map_or(root.block.entries, entries_below).saturating_sub(entries_below(&range.start))
    }

    /// Ranges that cover every key once, in an order that reads the file from front to back.
    pub fn ranges_in_file_order(&self, pager: &Pager) -> Vec<KeyRange> {
        let Some(root) = self.root else { return vec![KeyRange::default()] };
        // The first and last offsets of each stretch of leaves that follow one another in both orders.
        let mut stretches: Vec<(u64, u64, KeyRange)> = Vec::new();
        walk(root, Bounds::default(), pager, &mut |block, bounds, is_last| {
            let block_end = block.offset.saturating_add(block.length.into());
            match stretches.last_mut() {
                _ if !is_last => {}
                Some((_, end, keys)) if *end == block.offset => {
                    (*end, keys.end) = (block_end, bounds.end.map(Vec::from))
                }
                _ => stretches.push((block.offset, block_end, bounds.to_range())),
            }
            true
        });
        stretches.sort_unstable_by_key(|&(start, ..)| start);
        stretches.into_iter().map(|(.., keys)| keys).collect()
    }

    /// Visits the blocks that may hold `from` or later keys, each with its lower bound, until `visit` returns false.
    pub fn visit_from(&self, from: &[u8], pager: &Pager, visit: &mut dyn FnMut(BlockRef, &[u8]) -> bool) {
        let mut goes_on = true;
        let mut enter = |block, bounds: Bounds<'_>, _| {
            let is_wanted = goes_on && bounds.end.is_none_or(|end| from < end);
            goes_on &= !is_wanted || visit(block, bounds.start);
            is_wanted && goes_on
        };
        self.root.into_iter().for_each(|root| walk(root, Bounds::default(), pager, &mut enter));
    }

    /// Every block that can be found. Those beneath a damaged inner page cannot.
    pub fn blocks(&self, pager: &Pager) -> Vec<BlockRef> {
        let mut blocks = Vec::new();
        for node in self.root.into_iter().chain(self.lost.iter().map(|lost| lost.node)) {
            walk(node, Bounds::default(), pager, &mut |block, _, _| {
                blocks.push(block);
                true
            });
        }
        blocks
    }
}

/// Visits blocks in key order, with their bounds and whether the walk ends at them, as at leaves and unreadable pages.
/// It goes beneath a page only if `visit` returns true.
fn walk(node: Node, bounds: Bounds<'_>, pager: &Pager, visit: &mut dyn FnMut(BlockRef, Bounds<'_>, bool) -> bool) {
    let page = (node.level > 0).then(|| pager.page_once(node.block, node.level).ok()).flatten();
    if visit(node.block, bounds, page.is_none())
        && let Some(page) = page
    {
        for index in 0..page.count() {
            walk(Node::child_of(&page, index), bounds.of_child(&page, index), pager, visit);
        }
    }
}
