//! A skip list of nodes, in the order of their tables and keys. It has one writer, and readers that take no lock.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::arena::Arena;
use super::node::Node;
use crate::range::compare_keys;
use crate::{KeyRange, TableId};

/// One node in four is a level higher, so this serves some sixteen million keys.
const LEVELS: usize = 12;
/// A range with this many nodes is counted at a higher level.
pub const SAMPLE: usize = 48;

pub struct List {
    /// Stands before every key.
    head: Node<'static>,
    height: AtomicUsize,
}

/// For each level, a node at or before a table's last linked one. Others may have come between since.
pub struct Finger([Node<'static>; LEVELS]);

#[inline]
pub fn random_height(random: &mut fastrand::Rng) -> usize {
    (random.u32(..).trailing_zeros() as usize / 2 + 1).min(LEVELS)
}

#[inline]
fn is_before(node: Node<'_>, table: TableId, key: &[u8]) -> bool {
    node.table().cmp(&table).then_with(|| compare_keys(node.key(), key)).is_lt()
}

impl List {
    /// # Safety
    /// `arena` must outlive the list, and every node that is linked into it must be of that arena.
    pub unsafe fn new(arena: &mut Arena) -> Self {
        // SAFETY: the caller promises it.
        Self { head: unsafe { Node::new(arena, TableId::TOTALS, &[], LEVELS) }, height: AtomicUsize::new(1) }
    }

    /// The table's first node at or after the key.
    #[inline]
    pub fn first_from(&self, table: TableId, key: &[u8]) -> Option<Node<'static>> {
        self.search(|node| is_before(node, table, key), |_, _| {}).filter(|node| node.table() == table)
    }

    /// The last node before the key, or before the table's end. It may be of another table, or the head.
    #[inline]
    pub fn last_before(&self, table: TableId, end: Option<&[u8]>) -> Node<'static> {
        let mut last = self.head;
        self.search(|node| end.map_or(node.table() <= table, |end| is_before(node, table, end)), |_, node| last = node);
        last
    }

    /// About how many nodes lie in a range.
    pub fn estimate(&self, table: TableId, range: &KeyRange) -> u64 {
        let Finger(before) = Finger::at(self, table, &range.start);
        let count_at = |level: usize| {
            let nodes = std::iter::successors(before[level].next(level), |node| node.next(level));
            nodes.take_while(|node| node.table() == table && range.ends_after(node.key())).take(SAMPLE).count()
        };
        let (level, count) =
            (0..LEVELS).map(|level| (level, count_at(level))).find(|&(_, count)| count < SAMPLE).unwrap_or((LEVELS, 1));
        (count as u64) << (2 * level)
    }

    /// Gives `on_level` the last node of each level that `is_before` holds for, or the head. Returns the node that followed.
    ///
    /// The caller must not follow the link again: a smaller key may have been inserted there since.
    #[inline]
    fn search(
        &self,
        is_before: impl Fn(Node<'_>) -> bool,
        mut on_level: impl FnMut(usize, Node<'static>),
    ) -> Option<Node<'static>> {
        let (mut before, mut after) = (self.head, None);
        for level in (0..self.height.load(Ordering::Relaxed)).rev() {
            loop {
                match before.next(level) {
                    Some(next) if Some(next) != after && is_before(next) => before = next,
                    next => break after = next,
                }
            }
            on_level(level, before);
        }
        after
    }
}

impl Finger {
    pub fn at_head(list: &List) -> Self {
        Self([list.head; LEVELS])
    }

    fn at(list: &List, table: TableId, key: &[u8]) -> Self {
        let mut finger = Self::at_head(list);
        list.search(|node| is_before(node, table, key), |level, node| finger.0[level] = node);
        finger
    }

    /// Whether the node belongs right after the finger.
    #[inline]
    pub fn fits(&mut self, list: &List, node: Node<'_>) -> bool {
        let (table, key) = (node.table(), node.key());
        if self.0[0].table() != table {
            // The table has nothing linked yet.
            *self = Self::at(list, table, key);
            return true;
        }
        (self.0[0] == list.head || is_before(self.0[0], table, key))
            && !self.0[0].next(0).is_some_and(|next| is_before(next, table, key))
    }

    /// Only one thread at a time may link.
    #[inline]
    pub fn link(&mut self, list: &List, node: Node<'static>, fits: bool) {
        let (table, key) = (node.table(), node.key());
        if !fits {
            *self = Self::at(list, table, key);
        }
        for (level, before) in self.0.iter_mut().enumerate().take(node.height()) {
            while level > 0
                && let Some(next) = before.next(level).filter(|&next| is_before(next, table, key))
            {
                *before = next;
            }
            node.link_after(*before, level);
            *before = node;
        }
        if node.height() > list.height.load(Ordering::Relaxed) {
            list.height.store(node.height(), Ordering::Relaxed);
        }
    }
}
