//! Walks what a run still holds of a range, tombstones included.

use super::Run;
use crate::tree::{Node, Pager, TreeCursor};
use crate::{Direction, KeyRange, Result, TableId};

/// Starts before its first entry.
pub struct RunCursor {
    table: TableId,
    root: Node,
    /// The one being walked is last.
    pieces: Vec<KeyRange>,
    tree: TreeCursor,
}

impl RunCursor {
    pub fn new(table: TableId, run: &Run, range: &KeyRange, direction: Direction) -> Self {
        let mut pieces = run.live.within(range).to_vec();
        if direction == Direction::Forward {
            pieces.reverse();
        }
        Self { table, root: run.root, pieces, tree: TreeCursor::new(table, Some(run.root)) }
    }

    #[inline]
    pub fn entry(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.tree.entry()
    }

    #[inline]
    pub fn advance(&mut self, direction: Direction, pager: &Pager) -> Result<()> {
        while let Some(piece) = self.pieces.last() {
            self.tree.advance(piece, direction, pager)?;
            if self.tree.entry().is_some_and(|(key, _)| piece.reaches(key, direction)) {
                break;
            }
            self.pieces.pop();
            self.tree = TreeCursor::new(self.table, Some(self.root));
        }
        Ok(())
    }
}
