//! Recent writes to all tables, with every version of each key. A hash table finds a key, and a skip list walks a
//! range. Both have one writer, and readers that follow it without locks. Beneath them lie the [`slab`]s of bulk loads.
//!
//! Invariant: nothing is ever removed or overwritten. A reader that names a position sees exactly the writes up to
//! that position, whatever is being added meanwhile.

mod arena;
mod buckets;
mod list;
mod node;
mod recent;
mod slab;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arena::Arena;
use buckets::Buckets;
pub use buckets::KeyHash;
use list::List;
use node::{Node, Version};
use parking_lot::Mutex;
pub use recent::Recent;
use slab::Slab;
use writer::{Writer, WriterState};

use crate::{Direction, KeyRange, TableId};

const LIMIT_FOR_APPENDS: usize = 16 << 20;

/// A key and its value, or no value for a tombstone.
type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// `'static` here means "as long as the arena". No node leaves this module without a borrow or an `Arc` of its memtable.
pub struct Memtable {
    list: List,
    buckets: Buckets,
    slabs: List,
    /// These two are sets of [`table_bit`]s.
    tables_with_nodes: AtomicU64,
    tables_with_slabs: AtomicU64,
    /// The [`table_bit`]s of the tables whose every node is in the skip list.
    ordered_tables: AtomicU64,
    bytes: AtomicUsize,
    /// The keys that have nodes of their own.
    nodes: AtomicUsize,
    keys_in_slabs: AtomicUsize,
    scattered_keys: AtomicUsize,
    state: Mutex<WriterState>,
    /// Counts up by one from each of a store's memtables to the next.
    pub generation: u64,
    /// The size that its hash table was made for.
    limit: usize,
}

fn table_bit(table: TableId) -> u64 {
    1 << (table.0 % 64)
}

/// Relaxed order is enough, as a reader learns of a write through its position.
#[inline]
fn is_among(table: TableId, bits: &AtomicU64) -> bool {
    bits.load(Ordering::Relaxed) & table_bit(table) != 0
}

impl Memtable {
    pub fn new(generation: u64, limit: usize) -> Self {
        let mut arena = Arena::default();
        // SAFETY: the arena is dropped with the memtable.
        let (list, slabs) = unsafe { (List::new(&mut arena), List::new(&mut arena)) };
        let (tables_with_nodes, tables_with_slabs, ordered_tables) = Default::default();
        let (bytes, nodes, keys_in_slabs, scattered_keys) = Default::default();
        let (buckets, state) = (Buckets::for_memtable_of(limit), Mutex::new(WriterState::new(arena)));
        Self {
            list,
            buckets,
            slabs,
            tables_with_nodes,
            tables_with_slabs,
            ordered_tables,
            bytes,
            nodes,
            keys_in_slabs,
            scattered_keys,
            state,
            generation,
            limit,
        }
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

    /// A key that is in a slab and has been written again counts twice.
    pub fn keys(&self) -> usize {
        self.nodes.load(Ordering::Relaxed) + self.keys_in_slabs.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn may_hold(&self, table: TableId) -> bool {
        is_among(table, &self.tables_with_nodes) || is_among(table, &self.tables_with_slabs)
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
        let version = self.find(table, key, hash).and_then(|node| node.version_at(position));
        version.map(Version::value).or_else(|| Slab::around(self.slabs_for(table)?, table, key, position)?.get(key))
    }

    /// Starts to load what a `get` will need.
    #[inline]
    pub fn prefetch(&self, hash: KeyHash) {
        self.buckets.prefetch(hash);
    }

    pub fn last_written(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<u64> {
        let version = self.find(table, key, hash).and_then(|node| node.version_at(u64::MAX));
        version.map(Version::position).or_else(|| {
            let slab = Slab::around(self.slabs_for(table)?, table, key, u64::MAX)?;
            slab.get(key).map(|_| slab.position)
        })
    }

    /// Whether this key or a later one of its table has been written. A backlog has no key beyond the last that is linked.
    pub fn reaches(&self, table: TableId, key: &[u8]) -> bool {
        [&self.list].into_iter().chain(self.slabs_for(table)).any(|list| list.first_from(table, key).is_some())
    }

    /// About how many keys of a range have been written.
    pub fn estimate(&self, table: TableId, range: &KeyRange) -> u64 {
        if !self.may_hold(table) {
            return 0;
        }
        self.put_in_order(table);
        self.list.estimate(table, range) + self.slabs_for(table).map_or(0, |slabs| slab::estimate(slabs, table, range))
    }

    #[inline]
    fn find(&self, table: TableId, key: &[u8], hash: KeyHash) -> Option<Node<'_>> {
        if is_among(table, &self.tables_with_nodes) { self.buckets.find(table, key, hash) } else { None }
    }

    /// The list of slabs, unless it is certain that none is of this table.
    #[inline]
    fn slabs_for(&self, table: TableId) -> Option<&List> {
        is_among(table, &self.tables_with_slabs).then_some(&self.slabs)
    }

    /// Must come before any walk of a table. The first call takes the writer's lock, and later ones do not.
    #[inline]
    fn put_in_order(&self, table: TableId) {
        if self.ordered_tables.load(Ordering::Acquire) & table_bit(table) == 0 {
            self.writer().keep_in_order(table);
        }
    }
}
