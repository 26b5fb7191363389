//! Recent writes to all tables, with every version of each key. A hash table finds a key, and a skip list walks a
//! range. Both have one writer, and readers that follow it without locks.
//!
//! Invariant: nothing is ever removed or overwritten. A reader that names a position sees exactly the writes up to
//! that position, whatever is being added meanwhile.

mod arena;
mod buckets;
mod node;
mod recent;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arena::Arena;
use buckets::Buckets;
pub use buckets::KeyHash;
use node::{Node, Version};
use parking_lot::Mutex;
pub use recent::Recent;
use writer::{Writer, WriterState};

use crate::range::compare_keys;
use crate::{Direction, KeyRange, TableId};

/// One node in four is a level higher, so this serves some sixteen million keys.
const LEVELS: usize = 12;
const LIMIT_FOR_APPENDS: usize = 16 << 20;

/// `'static` here means "as long as the arena". No node leaves this module without a borrow or an `Arc` of its memtable.
pub struct Memtable {
    /// Stands before every key.
    head: Node<'static>,
    height: AtomicUsize,
    buckets: Buckets,
    /// The [`order_bit`]s of the tables whose every key is in the skip list.
    ordered_tables: AtomicU64,
    bytes: AtomicUsize,
    keys: AtomicUsize,
    scattered_keys: AtomicUsize,
    state: Mutex<WriterState>,
    /// Counts up by one from each of a store's memtables to the next.
    pub generation: u64,
    /// The size that its hash table was made for.
    limit: usize,
}

#[inline]
fn is_before(node: Node<'_>, table: TableId, key: &[u8]) -> bool {
    node.table().cmp(&table).then_with(|| compare_keys(node.key(), key)).is_lt()
}

fn order_bit(table: TableId) -> u64 {
    1 << (table.0 % 64)
}

impl Memtable {
    pub fn new(generation: u64, limit: usize) -> Self {
        let mut arena = Arena::default();
        // SAFETY: the arena is dropped with the memtable.
        let head = unsafe { Node::new(&mut arena, TableId::TOTALS, &[], LEVELS) };
        let (ordered_tables, bytes, keys, scattered_keys) = Default::default();
        let (height, state) = (AtomicUsize::new(1), Mutex::new(WriterState::new(arena)));
        let buckets = Buckets::for_memtable_of(limit);
        Self { head, height, buckets, ordered_tables, bytes, keys, scattered_keys, state, generation, limit }
    }

    /// The size at which to checkpoint it.
    ///
    /// Appends are cheapest in a small memtable, whose memory is soon reused. Scattered writes need a large one, to
    /// spread the cost of rewriting leaves over more of them.
    pub fn limit(&self) -> usize {
        if self.is_mostly_appends() { self.limit.min(LIMIT_FOR_APPENDS) } else { self.limit }
    }

    /// The memtable to follow this one, sized on the guess that the writes stay of the same kind.
    pub fn successor(&self, largest: usize) -> Self {
        Self::new(self.generation + 1, if self.is_bulk_load() { largest.min(LIMIT_FOR_APPENDS) } else { largest })
    }

    /// What `memtables`, newest first, held at `position`, without what was written later.
    pub fn as_of(memtables: &[Arc<Self>], position: u64, generation: u64, limit: usize) -> Self {
        let copy = Self::new(generation, limit);
        let tables: BTreeSet<TableId> = memtables.iter().flat_map(|memtable| memtable.writer().tables()).collect();
        for table in tables {
            let layers = memtables.iter().map(|memtable| (memtable, position));
            let (mut recent, mut writer) =
                (Recent::new(layers, table, &KeyRange::default(), Direction::Forward), copy.writer());
            while let Some(entry) = recent.entry() {
                writer.put(table, std::iter::once(entry), position);
                recent.advance();
            }
        }
        copy
    }

    pub fn is_outgrown_by(&self, bytes: usize) -> bool {
        bytes > self.limit
    }

    pub fn is_bulk_load(&self) -> bool {
        self.is_mostly_appends() && self.bytes() >= LIMIT_FOR_APPENDS
    }

    /// Whether nearly every new key came right after the one before it in its table.
    fn is_mostly_appends(&self) -> bool {
        self.scattered_keys.load(Ordering::Relaxed) <= self.keys() / 8
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Ordering::Relaxed)
    }

    /// Takes the writer's lock.
    pub fn keys_of(&self, table: TableId) -> u64 {
        self.writer().keys_of(table)
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer::new(self)
    }

    /// What the key held at `position`: `Some(None)` if it had been deleted, and `None` if it had not been written.
    #[inline]
    pub fn get(&self, table: TableId, key: &[u8], hash: KeyHash, position: u64) -> Option<Option<&[u8]>> {
        self.find(table, key, hash)?.version_at(position).map(Version::value)
    }

    /// Starts to load what a `get` will need.
    #[inline]
    pub fn prefetch(&self, hash: KeyHash) {
        self.buckets.prefetch(hash);
    }

    pub fn last_written(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<u64> {
        self.find(table, key, hash)?.version_at(u64::MAX).map(Version::position)
    }

    /// Whether this key or a later one of its table has been written. A backlog has no key beyond the last that is linked.
    pub fn reaches(&self, table: TableId, key: &[u8]) -> bool {
        self.search(|node| is_before(node, table, key), |_, _| {}).1.is_some_and(|node| node.table() == table)
    }

    /// About how many keys of a range have been written. A large range is counted at a higher level, as a sample.
    pub fn estimate(&self, table: TableId, range: &KeyRange) -> u64 {
        const SAMPLE: usize = 48;
        self.put_in_order(table);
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
        if self.keys() == 0 { None } else { self.buckets.find(table, key, hash) }
    }

    /// Must come before any walk of a table. The first call takes the writer's lock, and later ones do not.
    #[inline]
    fn put_in_order(&self, table: TableId) {
        if self.ordered_tables.load(Ordering::Acquire) & order_bit(table) == 0 {
            self.writer().keep_in_order(table);
        }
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
