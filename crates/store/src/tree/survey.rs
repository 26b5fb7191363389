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
        walk(root, Bounds::default(), pager, &mut |block, bounds| match (bounds, stretches.last_mut()) {
            (None, _) => {}
            (Some(bounds), Some((_, end, keys))) if *end == block.offset => {
                *end += u64::from(block.length);
                keys.end = bounds.end.map(Vec::from);
            }
            (Some(bounds), _) => {
                stretches.push((block.offset, block.offset + u64::from(block.length), bounds.to_range()));
            }
        });
        stretches.sort_unstable_by_key(|&(start, ..)| start);
        stretches.into_iter().map(|(.., keys)| keys).collect()
    }

    /// Every block that can be found. Those beneath a damaged inner page cannot.
    pub fn blocks(&self, pager: &Pager) -> Vec<BlockRef> {
        let mut blocks = Vec::new();
        for node in self.root.into_iter().chain(self.lost.iter().map(|lost| lost.node)) {
            walk(node, Bounds::default(), pager, &mut |block, _| blocks.push(block));
        }
        blocks
    }
}

/// Visits blocks in key order. Those at which the walk ends, leaves and unreadable pages, come with their bounds.
fn walk(node: Node, bounds: Bounds<'_>, pager: &Pager, visit: &mut dyn FnMut(BlockRef, Option<Bounds<'_>>)) {
    let Some(page) = (node.level > 0).then(|| pager.page_once(node.block, node.level).ok()).flatten() else {
        return visit(node.block, Some(bounds));
    };
    visit(node.block, None);
    for index in 0..page.count() {
        walk(Node::child_of(&page, index), bounds.of_child(&page, index), pager, visit);
    }
}
