//! Walks a range of a tree. It reads no leaf that lies outside the range, so damage there cannot fail it.

use std::sync::Arc;

use super::page::Slot;
use super::{Node, Page, Pager, Path, Tree};
use crate::{Direction, KeyRange, Result, TableId};

/// It can overshoot the range within the last leaf: the caller compares keys with the range's far end.
pub struct TreeCursor {
    /// Taken by the first move.
    root: Option<Node>,
    path: Path,
    leaf: Option<Arc<Page>>,
    slot: Slot,
}

impl TreeCursor {
    pub fn new(table: TableId, tree: Option<&Tree>) -> Self {
        Self { root: tree.and_then(|tree| tree.root), path: Path::new(table), leaf: None, slot: Slot::default() }
    }

    /// The current key and value; a tombstone has no value.
    #[inline]
    pub fn entry(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.leaf.as_ref().map(|leaf| (&*self.slot.key, self.slot.value.clone().map(|span| leaf.value(span))))
    }

    #[inline]
    pub fn advance(&mut self, range: &KeyRange, direction: Direction, pager: &Pager) -> Result<()> {
        if let Some(leaf) = &self.leaf {
            match direction {
                Direction::Forward if self.slot.step(leaf) => {}
                Direction::Backward if self.slot.index > 0 => self.slot.move_to(leaf, self.slot.index - 1),
                _ => self.next_leaf(range, direction, pager)?,
            }
        } else if let Some(root) = self.root.take() {
            self.seek(root, range, direction, pager)?;
        }
        Ok(())
    }

    fn seek(&mut self, root: Node, range: &KeyRange, direction: Direction, pager: &Pager) -> Result<()> {
        let (leaf, index) = match direction {
            Direction::Forward => {
                let leaf = self.path.descend(root, pager, |page| page.restart_for(&range.start))?;
                let index = Some(leaf.search(&range.start).0).filter(|&index| index < leaf.count());
                (leaf, index)
            }
            Direction::Backward => {
                let in_range = |page: &Page| range.end.as_ref().map_or(page.count(), |end| page.search(end).0);
                let leaf = self.path.descend(root, pager, |page| in_range(page).saturating_sub(1))?;
                let index = in_range(&leaf).checked_sub(1);
                (leaf, index)
            }
        };
        match index {
            Some(index) => self.enter(leaf, index),
            None => self.next_leaf(range, direction, pager)?,
        }
        Ok(())
    }

    fn next_leaf(&mut self, range: &KeyRange, direction: Direction, pager: &Pager) -> Result<()> {
        self.leaf = None;
        let Some(node) = self.path.turn(direction) else { return Ok(()) };
        let bounds = self.path.bounds();
        if range.ends_after(bounds.start) && bounds.end.is_none_or(|end| *range.start < *end) {
            let nearest = |page: &Page| if direction == Direction::Forward { 0 } else { page.count() - 1 };
            let leaf = self.path.descend(node, pager, nearest)?;
            let index = nearest(&leaf);
            self.enter(leaf, index);
        }
        Ok(())
    }

    fn enter(&mut self, leaf: Arc<Page>, index: usize) {
        self.slot.move_to(&leaf, index);
        self.leaf = Some(leaf);
    }
}
