//! Walks a range of a tree. It reads no leaf that lies outside the range, so damage there cannot fail it.

use std::sync::Arc;

use super::page::Slot;
use super::pager::Need;
use super::readahead::{Lookahead, nearest};
use super::{Node, Page, Pager, Path};
use crate::{Direction, KeyRange, Result, TableId};

/// It can overshoot the range within the last leaf: the caller compares keys with the range's far end.
pub struct TreeCursor {
    /// Taken by the first move.
    root: Option<Node>,
    path: Path,
    leaf: Option<Arc<Page>>,
    slot: Slot,
    lookahead: Lookahead,
}

impl TreeCursor {
    pub fn new(table: TableId, root: Option<Node>) -> Self {
        let (leaf, slot, lookahead) = Default::default();
        Self { root, path: Path::new(table), leaf, slot, lookahead }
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
        let Some(node) = self.path.turn_within(range, direction) else { return Ok(()) };
        self.lookahead.step();
        let read = |path: &Path, Node { block, level }| match pager.cached(block) {
            Some(page) => Ok(page),
            None if level == 0 && self.lookahead.missed(path, block, range, direction, pager) => {
                pager.fetch(block, level, Need::Scan)
            }
            None => pager.fetch(block, level, Need::Lookup),
        };
        let leaf = self.path.descend_by(node, |page| nearest(page, direction), read)?;
        if direction == Direction::Forward {
            leaf.prefetch_values();
        }
        let index = nearest(&leaf, direction);
        self.enter(leaf, index);
        Ok(())
    }

    fn enter(&mut self, leaf: Arc<Page>, index: usize) {
        self.slot.move_to(&leaf, index);
        self.leaf = Some(leaf);
    }
}
