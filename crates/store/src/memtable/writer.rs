//! Adds to a memtable. Appends take no search, and the searches of a batch wait for memory side by side.

use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::arena::Arena;
use super::node::Node;
use super::{KeyHash, LEVELS, Memtable, is_at, is_before};
use crate::TableId;

const FINGERS: usize = 8;

/// About as many cache misses as a core can have outstanding.
const SEARCHES_AT_ONCE: usize = 12;

/// For each level, a node before some key. It was the last such when it was found, but others may have come since.
type Finger = [Node<'static>; LEVELS];

/// A key and its value, or no value for a tombstone.
type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

pub struct WriterState {
    arena: Arena,
    /// Where each table was last written.
    fingers: [Finger; FINGERS],
    random: fastrand::Rng,
}

impl WriterState {
    pub fn new(arena: Arena, head: Node<'static>) -> Self {
        Self { arena, fingers: [[head; LEVELS]; FINGERS], random: fastrand::Rng::with_seed(0) }
    }

    #[inline]
    fn finger(&mut self, table: TableId) -> &mut Finger {
        &mut self.fingers[table.0 as usize % FINGERS]
    }
}

/// The exclusive right to add to a memtable. Positions must not decrease.
pub struct Writer<'a> {
    memtable: &'a Memtable,
    state: MutexGuard<'a, WriterState>,
}

/// A search that can be taken one step at a time.
struct Search<'a> {
    entry: Entry<'a>,
    finger: Finger,
    at: Node<'static>,
    /// The nearest node known not to be before the key.
    after: Option<Node<'static>>,
    levels_left: usize,
}

impl<'a> Writer<'a> {
    pub fn new(memtable: &'a Memtable) -> Self {
        Self { memtable, state: memtable.state.lock() }
    }

    #[inline]
    pub fn put(&mut self, table: TableId, key: &[u8], position: u64, value: Option<&[u8]>) {
        if !self.finger_fits(table, key) {
            let finger = self.state.finger(table);
            self.memtable.search(|node| is_before(node, table, key), |level, node| finger[level] = node);
        }
        self.put_after_finger(table, (key, value), position);
    }

    /// Of two entries with one key, the later wins.
    pub fn put_all<'e>(&mut self, table: TableId, entries: impl Iterator<Item = Entry<'e>>, position: u64) {
        let (head, mut entries) = (self.memtable.head, entries.fuse());
        while let Some(first) = entries.next() {
            if self.finger_fits(table, first.0) {
                self.put_after_finger(table, first, position);
                continue;
            }
            let levels_left = self.memtable.height.load(Ordering::Relaxed);
            let group = std::iter::once(first).chain(&mut entries).take(SEARCHES_AT_ONCE);
            let mut searches: SmallVec<[Search<'_>; SEARCHES_AT_ONCE]> = group
                .map(|entry| Search { entry, finger: [head; LEVELS], at: head, after: None, levels_left })
                .collect();
            while searches.iter_mut().fold(false, |any, search| search.step(table) | any) {}
            for search in &searches {
                *self.state.finger(table) = search.finger;
                self.put_after_finger(table, search.entry, position);
            }
        }
    }

    /// Whether the key belongs right after the table's last write.
    #[inline]
    fn finger_fits(&mut self, table: TableId, key: &[u8]) -> bool {
        let last = self.state.finger(table)[0];
        (last == self.memtable.head || is_before(last, table, key))
            && !last.next(0).is_some_and(|next| is_before(next, table, key))
    }

    fn put_after_finger(&mut self, table: TableId, (key, value): Entry<'_>, position: u64) {
        let memtable = self.memtable;
        let WriterState { arena, fingers, random } = &mut *self.state;
        let finger = &mut fingers[table.0 as usize % FINGERS];
        let catch_up = |before: &mut Node<'static>, level| {
            while let Some(next) = before.next(level).filter(|&next| is_before(next, table, key)) {
                *before = next;
            }
        };
        catch_up(&mut finger[0], 0);
        if let Some(node) = finger[0].next(0).filter(|&node| is_at(node, table, key)) {
            // SAFETY: the node is in this memtable's list, and so in its arena.
            return unsafe { node.push_version(arena, position, value) };
        }

        memtable.filter.add(KeyHash::new(table, key));
        let height = (random.u32(..).trailing_zeros() as usize / 2 + 1).min(LEVELS);
        // SAFETY: the arena is dropped with the memtable, and the node is linked only into its list.
        let node = unsafe { Node::new(arena, table, key, height) };
        // SAFETY: the node was just made in this arena.
        unsafe { node.push_version(arena, position, value) };
        for (level, before) in finger.iter_mut().enumerate().take(height) {
            if level > 0 {
                catch_up(before, level);
            }
            node.link_after(*before, level);
            *before = node;
        }
        if height > memtable.height.load(Ordering::Relaxed) {
            memtable.height.store(height, Ordering::Relaxed);
        }
        memtable.keys.store(memtable.keys() + 1, Ordering::Relaxed);
    }
}

impl Search<'_> {
    /// Looks at one node and starts to load the next, which arrives while the other searches take their turns.
    /// Returns false once the search has ended.
    #[inline]
    fn step(&mut self, table: TableId) -> bool {
        let Some(level) = self.levels_left.checked_sub(1) else { return false };
        match self.at.next(level) {
            Some(next) if is_before(next, table, self.entry.0) => self.at = next,
            next => self.after = next,
        }
        while let Some(level) = self.levels_left.checked_sub(1).filter(|&level| self.at.next(level) == self.after) {
            (self.finger[level], self.levels_left) = (self.at, level);
        }
        self.at.prefetch_next(self.levels_left.saturating_sub(1));
        true
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.memtable.bytes.store(self.state.arena.bytes(), Ordering::Relaxed);
    }
}
