//! Adds to a memtable.
//!
//! Finding a random key's place in a skip list takes a dozen cache misses, and sorting many keys at once takes none. So
//! until something scans a table, only its appends are linked into the list. Its other keys wait in a *backlog*.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::arena::Arena;
use super::list::{Finger, List, random_height};
use super::node::Node;
use super::slab::{Outline, Slab};
use super::{Entry, KeyHash, Memtable, is_among, table_bit};
use crate::TableId;
use crate::batch::read_entry;
use crate::codec::Reader;
use crate::range::{compare_keys, head};

/// About as many cache misses as a core can have outstanding.
const LOOKAHEAD: usize = 16;
/// In bytes. A slab this large is seldom alone.
const BULK_LOAD_SLAB: usize = 64 << 10;

pub struct WriterState {
    arena: Arena,
    tables: foldhash::HashMap<TableId, TableState>,
    random: fastrand::Rng,
    /// How many nodes have been in a backlog.
    deferred: usize,
    /// Room in which to outline a slab.
    trailer: Vec<u8>,
}

/// A node with the first sixteen bytes of its key, so that sorting seldom has to visit it.
type Waiting = ([u64; 2], Node<'static>);

struct TableState {
    keys: u64,
    finger: Finger,
    backlog: Vec<Waiting>,
}

impl WriterState {
    pub fn new(arena: Arena) -> Self {
        Self {
            arena,
            tables: Default::default(),
            random: fastrand::Rng::with_seed(0),
            deferred: 0,
            trailer: Vec::new(),
        }
    }
}

/// The exclusive right to add to a memtable. Positions must not decrease.
pub struct Writer<'a> {
    memtable: &'a Memtable,
    state: MutexGuard<'a, WriterState>,
}

impl<'a> Writer<'a> {
    pub fn new(memtable: &'a Memtable) -> Self {
        Self { memtable, state: memtable.state.lock() }
    }

    /// Takes a table's entries as a batch has them. Returns `None` if they are malformed.
    #[inline]
    pub fn put_encoded(&mut self, table: TableId, entries: &[u8], position: u64) -> Option<()> {
        if let Some(outline) = Outline::of(entries, &mut self.state.trailer)
            && self.is_vacant(table, &outline)
        {
            self.put_slab(table, entries, &outline, position);
            return Some(());
        }
        let mut reader = Reader(entries);
        self.put(table, std::iter::from_fn(|| read_entry(&mut reader)), position);
        reader.0.is_empty().then_some(())
    }

    /// Whether it is certain that no key and no slab of the table lies where this one would.
    fn is_vacant(&self, table: TableId, &Outline { first, last, .. }: &Outline<'_>) -> bool {
        let next_key = self.memtable.list.first_from(table, first).map(Node::key);
        let next_slab = Slab::around(&self.memtable.slabs, table, first, u64::MAX).and_then(|slab| slab.entry(0));
        self.state.tables.get(&table).is_none_or(|state| state.backlog.is_empty())
            && next_key.into_iter().chain(next_slab.map(|(key, _)| key)).all(|next| compare_keys(last, next).is_lt())
    }

    fn put_slab(&mut self, table: TableId, entries: &[u8], outline: &Outline<'_>, position: u64) {
        let (memtable, WriterState { arena, tables, random, trailer, .. }) = (self.memtable, &mut *self.state);
        if entries.len() >= BULK_LOAD_SLAB {
            arena.expect_much();
        }
        // SAFETY: the arena is dropped with the memtable, and the node is linked only with others of it.
        let node = unsafe { Node::new(arena, table, outline.last, random_height(random)) };
        // SAFETY: as above.
        unsafe { node.push_version(arena, position, Some([entries, trailer])) };
        if memtable.reaches(table, outline.first) {
            raise(&memtable.scattered_keys, outline.count);
        }
        Finger::at_head(&memtable.slabs).link(&memtable.slabs, node, false);
        memtable.tables_with_slabs.fetch_or(table_bit(table), Ordering::Relaxed);
        tables.entry(table).or_insert_with(|| TableState::new(&memtable.list)).keys += outline.count as u64;
        raise(&memtable.keys_in_slabs, outline.count);
        self.publish_size();
    }

    /// Of two entries with one key, the later wins.
    pub fn put<'e>(&mut self, table: TableId, entries: impl Iterator<Item = Entry<'e>>, position: u64) {
        let (memtable, WriterState { arena, tables, random, deferred, .. }) = (self.memtable, &mut *self.state);
        let TableState { keys: table_keys, finger, backlog } =
            tables.entry(table).or_insert_with(|| TableState::new(&memtable.list));
        let keeps_order = is_among(table, &memtable.ordered_tables);
        let (mut keys, mut scattered) = (0, 0);
        if !is_among(table, &memtable.tables_with_nodes) {
            memtable.tables_with_nodes.fetch_or(table_bit(table), Ordering::Relaxed);
        }

        let mut entries = entries.fuse();
        let mut group = SmallVec::<[(Entry<'_>, KeyHash); LOOKAHEAD]>::new();
        loop {
            for entry in entries.by_ref().take(LOOKAHEAD) {
                let hash = KeyHash::new(table, entry.0);
                memtable.prefetch(hash);
                group.push((entry, hash));
            }
            if group.is_empty() {
                break;
            }
            for ((key, value), hash) in group.drain(..) {
                let value = value.map(|value| [value]);
                if let Some(node) = memtable.buckets.find(table, key, hash) {
                    // SAFETY: the arena is dropped with the memtable, which the node belongs to.
                    unsafe { node.push_version(arena, position, value) };
                    continue;
                }
                // SAFETY: the arena is dropped with the memtable, and the node is linked only with others of it.
                let node = unsafe { Node::new(arena, table, key, random_height(random)) };
                // SAFETY: as above.
                unsafe { node.push_version(arena, position, value) };
                memtable.buckets.add(node, hash);
                let is_append = finger.fits(&memtable.list, node);
                if is_append || keeps_order {
                    finger.link(&memtable.list, node, is_append);
                } else {
                    backlog.push(([head(key), head(key.get(8..).unwrap_or_default())], node));
                    *deferred += 1;
                }
                (keys, scattered) = (keys + 1, scattered + usize::from(!is_append));
            }
        }
        *table_keys += keys as u64;
        let nodes = memtable.nodes.load(Ordering::Relaxed);
        memtable.buckets.note_growth(nodes, nodes + keys);
        raise(&memtable.nodes, keys);
        raise(&memtable.scattered_keys, scattered);
        self.publish_size();
    }

    #[inline]
    fn publish_size(&self) {
        let backlog_bytes = self.state.deferred * size_of::<Waiting>();
        self.memtable.bytes.store(self.state.arena.bytes() + backlog_bytes, Ordering::Relaxed);
    }

    pub fn tables(&self) -> Vec<TableId> {
        self.state.tables.keys().copied().collect()
    }

    pub fn keys_of(&self, table: TableId) -> u64 {
        self.state.tables.get(&table).map_or(0, |state| state.keys)
    }

    /// Links the backlog of every table that has this one's bit, and from now on each of their keys as it comes.
    pub fn keep_in_order(&mut self, table: TableId) {
        let (memtable, bit) = (self.memtable, table_bit(table));
        for (_, state) in self.state.tables.iter_mut().filter(|&(&other, _)| table_bit(other) == bit) {
            let mut backlog = std::mem::take(&mut state.backlog);
            backlog.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| compare_keys(a.1.key(), b.1.key())));
            for (place, &(_, node)) in backlog.iter().enumerate() {
                if let Some(&(_, ahead)) = backlog.get(place + LOOKAHEAD) {
                    ahead.prefetch();
                    node.foretell(ahead);
                }
                let fits = state.finger.fits(&memtable.list, node);
                state.finger.link(&memtable.list, node, fits);
            }
        }
        memtable.ordered_tables.fetch_or(bit, Ordering::Release);
    }
}

impl TableState {
    fn new(list: &List) -> Self {
        Self { keys: 0, finger: Finger::at_head(list), backlog: Vec::new() }
    }
}

/// Only the writer changes a counter.
#[inline]
fn raise(counter: &AtomicUsize, more: usize) {
    counter.store(counter.load(Ordering::Relaxed) + more, Ordering::Relaxed);
}
