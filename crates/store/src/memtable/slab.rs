//! Many ascending writes of one commit, kept as its batch had them. A bulk load so costs one copy, and no node for each key.
//!
//! A slab is a node of a list of its own. Its key is the last of its keys, and its one version holds them all:
//!
//! ```text
//! entries | where each starts: u32... | count: u32
//! ```
//!
//! Invariant: a slab is made only where its memtable has nothing between its first key and its last. So slabs never
//! overlap, and a key that has a node of its own was written there after it was written to a slab.

use super::Entry;
use super::list::{List, SAMPLE};
use super::node::Node;
use crate::batch::read_entry;
use crate::codec::{Put, Reader};
use crate::range::compare_keys;
use crate::{KeyRange, TableId};

/// A key in a slab takes a search to find, where one in a node takes a hash. Fewer keys would not be worth that.
const FEWEST_ENTRIES: usize = 16;

#[derive(Clone, Copy)]
pub struct Slab<'a> {
    pub position: u64,
    entries: &'a [u8],
    starts: &'a [[u8; 4]],
}

/// What some entries would be as a slab.
pub struct Outline<'a> {
    pub first: &'a [u8],
    pub last: &'a [u8],
    pub count: usize,
}

impl<'a> Outline<'a> {
    /// `None` unless the entries are whole, many and ascending. Fills `trailer` with what follows them in a slab.
    #[inline]
    pub fn of(entries: &'a [u8], trailer: &mut Vec<u8>) -> Option<Self> {
        let mut reader = Reader(entries);
        let (first, _) = read_entry(&mut reader).filter(|_| !reader.0.is_empty())?;
        let (mut last, mut count) = (first, 1);
        trailer.clear();
        trailer.put_u32(0);
        while !reader.0.is_empty() {
            trailer.put_u32((entries.len() - reader.0.len()) as u32);
            (last, _) = read_entry(&mut reader).filter(|(key, _)| compare_keys(last, key).is_lt())?;
            count += 1;
        }
        trailer.put_u32(count as u32);
        (count >= FEWEST_ENTRIES && u32::try_from(entries.len() + trailer.len()).is_ok()).then_some(Self {
            first,
            last,
            count,
        })
    }
}

impl<'a> Slab<'a> {
    /// What a node of the list of slabs holds, unless that was written after `position`.
    #[inline]
    pub fn of(node: Node<'a>, position: u64) -> Option<Self> {
        let version = node.version_at(position)?;
        let (rest, count) = version.value()?.split_last_chunk()?;
        let (entries, starts) = rest.split_at(rest.len() - 4 * u32::from_le_bytes(*count) as usize);
        Some(Self { position: version.position(), entries, starts: starts.as_chunks().0 })
    }

    /// The only slab that could hold the key.
    #[inline]
    pub fn around(slabs: &'a List, table: TableId, key: &[u8], position: u64) -> Option<Self> {
        Self::of(slabs.first_from(table, key)?, position)
    }

    #[inline]
    pub fn entry(self, index: usize) -> Option<Entry<'a>> {
        self.starts.get(index).map(|start| self.entry_at(*start))
    }

    #[inline]
    fn entry_at(self, start: [u8; 4]) -> Entry<'a> {
        let mut reader = Reader(&self.entries[u32::from_le_bytes(start) as usize..]);
        read_entry(&mut reader).expect("its outline has read every entry")
    }

    pub fn count(self) -> usize {
        self.starts.len()
    }

    pub fn count_before(self, key: &[u8]) -> usize {
        let is_before = |start: &[u8; 4]| compare_keys(self.entry_at(*start).0, key).is_lt();
        // Most keys that are looked for are older than any slab.
        if is_before(&self.starts[0]) { self.starts.partition_point(is_before) } else { 0 }
    }

    pub fn get(self, key: &[u8]) -> Option<Option<&'a [u8]>> {
        self.entry(self.count_before(key)).filter(|(found, _)| *found == key).map(|(_, value)| value)
    }
}

/// About how many keys of a range lie in slabs. Of many slabs, the first are a sample.
pub fn estimate(slabs: &List, table: TableId, range: &KeyRange) -> u64 {
    let nodes = std::iter::successors(slabs.first_from(table, &range.start), |node| node.next(0));
    let mut keys = 0;
    for (seen, node) in nodes.take_while(|node| node.table() == table).enumerate() {
        if seen == SAMPLE {
            return keys.max(keys * slabs.estimate(table, range) / SAMPLE as u64);
        }
        let Some(slab) = Slab::of(node, u64::MAX) else { continue };
        let before_start = slab.count_before(&range.start);
        if let Some(end) = range.end.as_ref().filter(|_| !range.ends_after(node.key())) {
            return keys + slab.count_before(end).saturating_sub(before_start) as u64;
        }
        keys += (slab.count() - before_start) as u64;
    }
    keys
}
