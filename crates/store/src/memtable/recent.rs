//! Walks one table through several memtables at once. Where they hold the same key, the newest memtable wins.

use std::sync::Arc;

use smallvec::SmallVec;

use super::list::List;
use super::node::Node;
use super::slab::Slab;
use super::{Entry, Memtable};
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

/// A memtable's nodes, or its slabs, which are older.
struct Layer {
    /// Keeps `place` alive.
    _memtable: Arc<Memtable>,
    position: u64,
    place: Place,
}

struct Place {
    node: Node<'static>,
    entry: Entry<'static>,
    /// If the node is a slab, that and the entry's index in it.
    slab: Option<(Slab<'static>, usize)>,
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
            let nodes = walk(nearest(&memtable.list, table, range, direction), table, direction);
            let mut add = |place| recent.layers.push(Layer { _memtable: Arc::clone(memtable), position, place });
            first_in_list(nodes, position).into_iter().for_each(&mut add);
            let slabs = memtable.slabs_for(table);
            slabs.and_then(|slabs| seek_in_slabs(slabs, table, range, position, direction)).into_iter().for_each(add);
        }
        recent.choose();
        recent
    }

    /// The current key and value; a tombstone has no value.
    #[inline]
    pub fn entry(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.layers.get(self.current).map(|layer| layer.place.entry)
    }

    #[inline]
    pub fn advance(&mut self) {
        if let [only] = &mut self.layers[..] {
            if only.advance(self.table, self.direction).is_none() {
                self.layers.clear();
            }
            return;
        }
        // Older layers go first, while the current one still has the key to compare theirs with.
        for index in (self.current..self.layers.len()).rev() {
            let is_passed =
                index == self.current || self.layers[index].place.entry.0 == self.layers[self.current].place.entry.0;
            if is_passed && self.layers[index].advance(self.table, self.direction).is_none() {
                self.layers.remove(index);
            }
        }
        self.choose();
    }

    #[inline]
    fn choose(&mut self) {
        let key = |index: usize| self.layers[index].place.entry.0;
        self.current = (1..self.layers.len())
            .fold(0, |best, index| if self.direction.order(key(index), key(best)).is_lt() { index } else { best });
    }
}

impl Layer {
    /// Returns `None` at the end of the table.
    #[inline]
    fn advance(&mut self, table: TableId, direction: Direction) -> Option<()> {
        let Place { node, entry, slab } = &mut self.place;
        if let Some((slab, index)) = slab {
            *index = if direction == Direction::Forward { *index + 1 } else { index.wrapping_sub(1) };
            if let Some(next) = slab.entry(*index) {
                *entry = next;
                return Some(());
            }
        }
        let ahead = walk(step(*node, direction), table, direction);
        self.place = match slab {
            Some(_) => first_in_slabs(ahead, self.position, direction)?,
            None => first_in_list(ahead, self.position)?,
        };
        Some(())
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
fn walk(from: Option<Node<'static>>, table: TableId, direction: Direction) -> impl Iterator<Item = Node<'static>> {
    std::iter::successors(from, move |&node| step(node, direction)).take_while(move |node| node.table() == table)
}

fn nearest(list: &List, table: TableId, range: &KeyRange, direction: Direction) -> Option<Node<'static>> {
    match direction {
        Direction::Forward => list.first_from(table, &range.start),
        Direction::Backward => Some(list.last_before(table, range.end.as_deref())),
    }
}

#[inline]
fn first_in_list(mut nodes: impl Iterator<Item = Node<'static>>, position: u64) -> Option<Place> {
    let (node, version) = nodes.find_map(|node| Some((node, node.version_at(position)?)))?;
    node.prefetch_ahead();
    Some(Place { node, entry: (node.key(), version.value()), slab: None })
}

fn first_in_slabs(
    mut nodes: impl Iterator<Item = Node<'static>>,
    position: u64,
    direction: Direction,
) -> Option<Place> {
    let (node, slab) = nodes.find_map(|node| Some((node, Slab::of(node, position)?)))?;
    in_slab(node, slab, if direction == Direction::Forward { 0 } else { slab.count() - 1 })
}

fn in_slab(node: Node<'static>, slab: Slab<'static>, index: usize) -> Option<Place> {
    Some(Place { node, entry: slab.entry(index)?, slab: Some((slab, index)) })
}

/// The slab that holds the range's near end is entered there, and any other at its own end.
fn seek_in_slabs(slabs: &List, table: TableId, range: &KeyRange, position: u64, direction: Direction) -> Option<Place> {
    let within = |node: Node<'static>, key: &[u8], back: usize| {
        let slab = Slab::of(node, position)?;
        in_slab(node, slab, slab.count_before(key).checked_sub(back)?)
    };
    let nearest = nearest(slabs, table, range, direction);
    let place = match direction {
        Direction::Forward => within(nearest?, &range.start, 0),
        Direction::Backward => range.end.as_ref().and_then(|end| within(slabs.first_from(table, end)?, end, 1)),
    };
    place.or_else(|| first_in_slabs(walk(nearest, table, direction), position, direction))
}
