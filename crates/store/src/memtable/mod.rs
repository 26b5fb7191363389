//! Recent writes to all tables, with every version of each key: a skip list with one writer and no locks for readers.
//!
//! Invariant: nothing is ever removed or overwritten. A reader that names a position sees exactly the writes up to
//! that position, whatever is being added meanwhile.

mod arena;
mod filter;
mod node;
mod recent;
mod writer;

use std::sync::atomic::{AtomicUsize, Ordering};

use arena::Arena;
use filter::Filter;
pub use filter::KeyHash;
use node::{Node, Version};
use parking_lot::Mutex;
pub use recent::Recent;
use writer::{Writer, WriterState};

use crate::range::compare_keys;
use crate::{KeyRange, TableId};

/// One node in four is a level higher, so this serves some sixteen million keys.
const LEVELS: usize = 12;

/// `'static` here means "as long as the arena". No node leaves this module without a borrow or an `Arc` of its memtable.
pub struct Memtable {
    /// Stands before every key.
    head: Node<'static>,
    height: AtomicUsize,
    filter: Filter,
    bytes: AtomicUsize,
    keys: AtomicUsize,
    state: Mutex<WriterState>,
    /// Counts up by one from each of a store's memtables to the next.
    pub generation: u64,
    /// The size that it is meant to grow to.
    pub limit: usize,
}

#[inline]
fn is_before(node: Node<'_>, table: TableId, key: &[u8]) -> bool {
    node.table().cmp(&table).then_with(|| compare_keys(node.key(), key)).is_lt()
}

#[inline]
fn is_at(node: Node<'_>, table: TableId, key: &[u8]) -> bool {
    node.table() == table && compare_keys(node.key(), key).is_eq()
}

impl Memtable {
    pub fn for_transaction() -> Self {
        Self::new(0, 128 << 10)
    }

    pub fn new(generation: u64, limit: usize) -> Self {
        let mut arena = Arena::default();
        // SAFETY: the arena is dropped with the memtable.
        let head = unsafe { Node::new(&mut arena, TableId::TOTALS, &[], LEVELS) };
        let state = WriterState::new(arena, head);
        let (bytes, keys) = Default::default();
        Self {
            head,
            height: AtomicUsize::new(1),
            filter: Filter::for_memtable_of(limit),
            bytes,
            keys,
            state: Mutex::new(state),
            generation,
            limit,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Ordering::Relaxed)
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer::new(self)
    }

    /// What the key held at `position`: `Some(None)` if it had been deleted, and `None` if it had not been written.
    #[inline]
    pub fn get(&self, table: TableId, key: &[u8], hash: KeyHash, position: u64) -> Option<Option<&[u8]>> {
        self.find(table, key, hash)?.version_at(position).map(Version::value)
    }

    pub fn last_written(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<u64> {
        self.find(table, key, hash)?.version_at(u64::MAX).map(Version::position)
    }

    /// About how many keys of a range have been written. A large range is counted at a higher level, as a sample.
    pub fn estimate(&self, table: TableId, range: &KeyRange) -> u64 {
        const SAMPLE: usize = 48;
        let mut before = [self.head; LEVELS];
        self.search(|node| is_before(node, table, &range.start), |level, node| before[level] = node);
        let count_at = |level: usize| {
            let nodes = std::iter::successors(before[level].next(level), |node| node.next(level));
            nodes.take_while(|node| node.table() == table && range.ends_after(node.key())).take(SAMPLE).count()
        };
        let (level, count) =
            (0..LEVELS).map(|level| (level, count_at(level))).find(|&(_, count)| count < SAMPLE).unwrap_or((LEVELS, 1));
        (count as u64) << (2 * level)
    }

    #[inline]
    fn find(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<Node<'_>> {
        if self.keys() == 0 || !self.filter.may_hold(hash) {
            return None;
        }
        let (_, found) = self.search(|node| is_before(node, table, key), |_, _| {});
        found.filter(|node| is_at(*node, table, key))
    }

    /// The last node that `is_before` holds for, or the head, and the node that followed it.
    ///
    /// The caller must not follow the link again: a smaller key may have been inserted there since.
    #[inline]
    fn search(
        &self,
        is_before: impl Fn(Node<'_>) -> bool,
        mut on_level: impl FnMut(usize, Node<'static>),
    ) -> (Node<'static>, Option<Node<'static>>) {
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
        (before, after)
    }
}
