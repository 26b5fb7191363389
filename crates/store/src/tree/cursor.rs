//! Walks a range of a tree. It reads no leaf that lies outside the range, so damage there cannot fail it.

use std::sync::Arc;

use super::page::Slot;
use super::pager::Need;
use super::readahead::{Lookahead, nearest};
use super::{Node, Page, Pager, Path, Sieve};
use crate::{Direction, KeyRange, Result, TableId};

/// It can overshoot the range within the last leaf: the caller compares keys with the range's far end.
pub struct TreeCursor {
    /// Taken by the first move.
    root: Option<Node>,
    path: Path,
    leaf: Option<Arc<Page>>,
    slot: Slot,
    lookahead: Lookahead,
    /// For each entry of the leaf, once it has been sifted.
    is_wanted: Vec<bool>,
}

impl TreeCursor {
    pub fn new(table: TableId, root: Option<Node>) -> Self {
        let (leaf, slot, lookahead, is_wanted) = Default::default();
        Self { root, path: Path::new(table), leaf, slot, lookahead, is_wanted }
    }

    /// The current key and value; a tombstone has no value.
    #[inline]
    pub fn entry(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.leaf.as_ref().map(|leaf| (&*self.slot.key, self.slot.value.clone().map(|span| leaf.value(span))))
    }

    /// Visits the entries that follow in the same leaf, until `visit` returns false.
    pub fn peek(&self, visit: impl FnMut(&[u8], &[u8]) -> bool) {
        self.leaf.as_ref().inspect(|leaf| self.slot.peek(leaf, visit));
    }

    /// The last key that it was on, even after a move that failed.
    pub fn last_key(&self) -> &[u8] {
        &self.slot.key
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

    /// Going forward, passes over the next entries of this leaf that `sift` rules out, and counts them. A leaf that may reach
    /// `end` or beyond is not sifted. It is then on no entry, until it advances.
    #[inline]
    pub fn skip<'a>(&mut self, end: impl FnOnce() -> Option<&'a [u8]>, sift: impl FnOnce(&mut Sieve<'_>)) -> u64 {
        let Some(leaf) = &self.leaf else { return 0 };
        if self.is_wanted.is_empty() {
            self.is_wanted.resize(leaf.count(), true);
            if end().is_none_or(|end| self.path.bounds().end.is_some_and(|leaf_end| leaf_end <= end)) {
                sift(&mut Sieve::new(leaf, &mut self.is_wanted));
                if 2 * self.is_wanted.iter().filter(|&&is_wanted| is_wanted).count() < leaf.count() {
                    leaf.prefetch_wanted(&self.is_wanted);
                }
            }
        }
        let ahead = &self.is_wanted[self.slot.index + 1..];
        let skipped = ahead.iter().position(|&is_wanted| is_wanted).unwrap_or(ahead.len());
        if skipped > 0 {
            self.slot.skip_until(leaf, self.slot.index + 1 + skipped);
        }
        skipped as u64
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
        self.is_wanted.clear();
    }
}
