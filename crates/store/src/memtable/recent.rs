//! Walks one table through several memtables at once. Where they hold the same key, the newest memtable wins.

use std::sync::Arc;

use smallvec::SmallVec;

use super::node::{Node, Version};
use super::{Memtable, is_before};
use crate::{Direction, KeyRange, TableId};

/// Starts at the near end of its range, and runs on to the end of the table.
pub struct Recent {
    table: TableId,
    direction: Direction,
    /// Those with entries left, newest first.
    layers: SmallVec<[Layer; 2]>,
    /// The layer whose entry is next.
    current: usize,
}

struct Layer {
    /// Keeps `node` and `version` alive.
    _memtable: Arc<Memtable>,
    position: u64,
    node: Node<'static>,
    version: Version<'static>,
}

impl Recent {
    /// `memtables` come newest first, each with the position at which to read it.
    pub fn new<'a>(
        memtables: impl Iterator<Item = (&'a Arc<Memtable>, u64)>,
        table: TableId,
        range: &KeyRange,
        direction: Direction,
    ) -> Self {
        let mut recent = Self { table, direction, layers: SmallVec::new(), current: 0 };
        for (memtable, position) in memtables.filter(|(memtable, _)| memtable.keys() > 0) {
            memtable.put_in_order(table);
            let nearest = match (direction, &range.end) {
                (Direction::Forward, _) => memtable.search(|node| is_before(node, table, &range.start), |_, _| {}).1,
                (Direction::Backward, Some(end)) => {
                    Some(memtable.search(|node| is_before(node, table, end), |_, _| {}).0)
                }
                (Direction::Backward, None) => Some(memtable.search(|node| node.table() <= table, |_, _| {}).0),
            };
            if let Some((node, version)) = first_visible(nearest, table, position, direction) {
                recent.layers.push(Layer { _memtable: Arc::clone(memtable), position, node, version });
            }
        }
        recent.choose();
        recent
    }

    /// The current key and value; a tombstone has no value.
    #[inline]
    pub fn entry(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.layers.get(self.current).map(|layer| (layer.node.key(), layer.version.value()))
    }

    #[inline]
    pub fn advance(&mut self) {
        // Older layers go first, while the current one still has the key to compare theirs with.
        for index in (self.current..self.layers.len()).rev() {
            if index == self.current || self.layers[index].node.key() == self.layers[self.current].node.key() {
                let layer = &mut self.layers[index];
                match first_visible(step(layer.node, self.direction), self.table, layer.position, self.direction) {
                    Some(found) => (layer.node, layer.version) = found,
                    None => drop(self.layers.remove(index)),
                }
            }
        }
        self.choose();
    }

    #[inline]
    fn choose(&mut self) {
        let key = |index: usize| self.layers[index].node.key();
        self.current = (1..self.layers.len())
            .fold(0, |best, index| if self.direction.order(key(index), key(best)).is_lt() { index } else { best });
    }
}

#[inline]
fn step(node: Node<'_>, direction: Direction) -> Option<Node<'_>> {
    match direction {
        Direction::Forward => node.next(0),
        Direction::Backward => node.previous(),
    }
}

#[inline]
fn first_visible(
    from: Option<Node<'_>>,
    table: TableId,
    position: u64,
    direction: Direction,
) -> Option<(Node<'_>, Version<'_>)> {
    let mut node = from?;
    while node.table() == table {
        if let Some(version) = node.version_at(position) {
            node.prefetch_ahead();
            return Some((node, version));
        }
        node = step(node, direction)?;
    }
    None
}
