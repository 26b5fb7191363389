//! Recent writes to all tables, with every version of each key: a skip list with one writer and no locks for readers.
//!
//! Invariant: nothing is ever removed or overwritten. A reader that names a position sees exactly the writes up to
//! that position, whatever is being added meanwhile.

mod arena;
mod filter;
mod node;
mod recent;

use std::sync::atomic::{AtomicUsize, Ordering};

use arena::Arena;
use filter::Filter;
pub use filter::KeyHash;
use node::{Node, Version};
use parking_lot::{Mutex, MutexGuard};
pub use recent::Recent;

use crate::{KeyRange, TableId};

/// One node in four is a level higher, so this serves some sixteen million keys.
const LEVELS: usize = 12;
const FINGERS: usize = 8;

/// For each level, the last node before some key.
type Finger = [Node<'static>; LEVELS];

/// `'static` here means "as long as the arena". No node leaves this module without a borrow or an `Arc` of its memtable.
pub struct Memtable {
    /// Stands before every key.
    head: Node<'static>,
    height: AtomicUsize,
    filter: Option<Filter>,
    bytes: AtomicUsize,
    keys: AtomicUsize,
    state: Mutex<WriterState>,
    /// Counts up by one from each of a store's memtables to the next.
    pub generation: u64,
}

struct WriterState {
    arena: Arena,
    /// Where each table was last written, so that appending to it takes no search.
    fingers: [Finger; FINGERS],
    random: fastrand::Rng,
}

#[inline]
fn is_before(node: Node<'_>, table: TableId, key: &[u8]) -> bool {
    (node.table(), node.key()) < (table, key)
}

impl Memtable {
    /// One of a store's, expected to grow to about `limit` bytes.
    pub fn new(generation: u64, limit: usize) -> Self {
        Self { filter: Some(Filter::for_memtable_of(limit)), generation, ..Self::for_transaction() }
    }

    pub fn for_transaction() -> Self {
        let mut arena = Arena::default();
        // SAFETY: the arena is dropped with the memtable.
        let head = unsafe { Node::new(&mut arena, TableId::TOTALS, &[], LEVELS) };
        let state = WriterState { arena, fingers: [[head; LEVELS]; FINGERS], random: fastrand::Rng::with_seed(0) };
        let (bytes, keys) = Default::default();
        Self { head, height: AtomicUsize::new(1), filter: None, bytes, keys, state: Mutex::new(state), generation: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Ordering::Relaxed)
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer { memtable: self, state: self.state.lock() }
    }

    /// What the key held at `position`: `Some(None)` if it had been deleted, and `None` if it had not been written.
    #[inline]
    pub fn get(&self, table: TableId, key: &[u8], hash: KeyHash, position: u64) -> Option<Option<&[u8]>> {
        self.find(table, key, hash)?.version_at(position).map(Version::value)
    }

    pub fn last_written(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<u64> {
        self.find(table, key, hash)?.version_at(u64::MAX).map(Version::position)
    }

    /// Every key's newest value, in order of table and key.
    pub fn newest(&self) -> impl Iterator<Item = (TableId, &[u8], Option<&[u8]>)> {
        std::iter::successors(self.head.next(0), |node| node.next(0))
            .filter_map(|node| Some((node.table(), node.key(), node.version_at(u64::MAX)?.value())))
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
        if self.keys() == 0 || self.filter.as_ref().is_some_and(|filter| !filter.may_hold(hash)) {
            return None;
        }
        let (_, found) = self.search(|node| is_before(node, table, key), |_, _| {});
        found.filter(|node| node.table() == table && node.key() == key)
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

/// The exclusive right to add to a memtable.
pub struct Writer<'a> {
    memtable: &'a Memtable,
    state: MutexGuard<'a, WriterState>,
}

impl Writer<'_> {
    /// Adds a version, or a tombstone if it has no value. Positions must not decrease.
    pub fn put(&mut self, table: TableId, key: &[u8], position: u64, value: Option<&[u8]>) {
        let memtable = self.memtable;
        let WriterState { arena, fingers, random } = &mut *self.state;
        let finger = &mut fingers[table.0 as usize % FINGERS];
        let is_before = |node: Node<'_>| is_before(node, table, key);

        let mut after = finger[0].next(0);
        let finger_fits = (finger[0] == memtable.head || is_before(finger[0])) && !after.is_some_and(is_before);
        if !finger_fits {
            after = memtable.search(is_before, |level, node| finger[level] = node).1;
        }
        if let Some(node) = after.filter(|node| node.table() == table && node.key() == key) {
            // SAFETY: the node is in this memtable's list, and so in its arena.
            return unsafe { node.push_version(arena, position, value) };
        }

        let height = (random.u32(..).trailing_zeros() as usize / 2 + 1).min(LEVELS);
        // SAFETY: the arena is dropped with the memtable, and the node is linked only into its list.
        let node = unsafe { Node::new(arena, table, key, height) };
        // SAFETY: the node was just made in this arena.
        unsafe { node.push_version(arena, position, value) };
        for (level, before) in finger.iter_mut().enumerate().take(height) {
            // Above the lowest level, a finger falls behind when other tables are written.
            while level > 0
                && let Some(next) = before.next(level).filter(|&next| is_before(next))
            {
                *before = next;
            }
            node.link_after(*before, level);
            *before = node;
        }
        if height > memtable.height.load(Ordering::Relaxed) {
            memtable.height.store(height, Ordering::Relaxed);
        }
        memtable.keys.store(memtable.keys() + 1, Ordering::Relaxed);
        if let Some(filter) = &memtable.filter {
            filter.add(KeyHash::new(table, key));
        }
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.memtable.bytes.store(self.state.arena.bytes(), Ordering::Relaxed);
    }
}
