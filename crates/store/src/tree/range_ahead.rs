//! Readahead for a range that is about to be scanned in full. A cursor that covers only a few dozen leaves would be at
//! its end before its own window had grown.

use super::{Node, Pager};
use crate::data::BlockRef;
use crate::{KeyRange, Snapshot, TableId};

impl Snapshot {
    /// Asks the device for the ranges' leaves that are not cached. It is only advice, and never fails.
    pub fn read_ahead(&self, table: TableId, ranges: &[KeyRange]) {
        let _table = skink_tags::table(table.0);
        let (pager, mut leaves) = (&self.version.pager, Vec::new());
        let Some(root) = self.tree(table).and_then(|tree| tree.root) else { return };
        ranges.iter().for_each(|range| list_leaves(root, range, pager, &mut leaves));
        pager.read_ahead(leaves);
    }
}

fn list_leaves(node: Node, range: &KeyRange, pager: &Pager, leaves: &mut Vec<BlockRef>) {
    if node.level == 0 {
        leaves.push(node.block);
    } else if let Ok(page) = pager.page(node.block, node.level) {
        (page.restart_for(&range.start)..page.count())
            .take_while(|&child| child == 0 || range.ends_after(page.separator(child)))
            .for_each(|child| list_leaves(Node::child_of(&page, child), range, pager, leaves));
    }
}
