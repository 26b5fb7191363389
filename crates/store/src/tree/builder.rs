//! Builds a tree bottom-up from entries and finished subtrees, given in key order.
//!
//! Each level collects entries until it has a page and a half, and then writes a page. So what is left when a run of
//! entries ends is at least half a page, and a leaf that gains one entry does not split into a full and a tiny one.

use std::sync::Arc;

use super::page::common_prefix;
use super::{Node, Page, Pager};
use crate::codec::Reader;
use crate::data::{BlockRef, BlockWriter};
use crate::{Compressor, Error, Geometry, Result, TableKind};

/// An entry this many times a leaf's size gets a block to itself, so that changes to its neighbours never copy it.
const LARGE_ENTRY_FACTOR: usize = 4;
/// However long the keys, an inner page that is not the last has this many children, so that the tree stays shallow.
const FEWEST_CHILDREN: usize = 4;
const FEW_ENTRIES: usize = 32;
/// About what an entry's three lengths take.
const ENTRY_OVERHEAD: usize = 3;

pub struct Builder<'a, 'w> {
    writer: &'a mut BlockWriter<'w>,
    pager: &'a Pager,
    kind: TableKind,
    geometry: Geometry,
    /// Entries waiting for a page, leaves first.
    levels: Vec<Pending>,
    next_leaf_start: LeafStart,
    pub is_bulk_load: bool,
    pub written_bytes: u64,
}

/// What the lower bound of the next leaf follows from.
enum LeafStart {
    /// The last thing added was a finished subtree, or there has been none.
    Unknown,
    /// It takes over from an old leaf that had this bound.
    At(Vec<u8>),
    /// It follows a new leaf that ends with this key.
    After(Vec<u8>),
}

#[derive(Default)]
struct Pending {
    keys: Vec<u8>,
    values: Vec<u8>,
    entries: Vec<Entry>,
    size: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    key_size: usize,
    shared: usize,
    value_size: Option<usize>,
}

impl Entry {
    fn size(self) -> usize {
        self.key_size - self.shared + self.value_size.unwrap_or(0) + ENTRY_OVERHEAD
    }
}

impl Pending {
    #[inline]
    fn push(&mut self, key: &[u8], value: Option<&[u8]>, share_prefix: bool) {
        let previous = self.entries.last().filter(|_| share_prefix).map_or(0, |entry| entry.key_size);
        let shared = common_prefix(&self.keys[self.keys.len() - previous..], key);
        let entry = Entry { key_size: key.len(), shared, value_size: value.map(<[u8]>::len) };
        self.keys.extend_from_slice(key);
        self.values.extend_from_slice(value.unwrap_or_default());
        self.entries.push(entry);
        self.size += entry.size();
    }

    /// How many entries it takes to reach `size`.
    fn count_for(&self, size: usize) -> usize {
        let mut sum = 0;
        self.entries.iter().take_while(|entry| (sum < size, sum += entry.size()).0).count()
    }

    /// Removes the first `count` entries, and returns their page's body with its first and last keys.
    fn take_page(&mut self, level: u8, count: usize) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
        let entries = &self.entries[..count];
        let values_size = entries.iter().filter_map(|entry| entry.value_size).sum();
        let mut keys_size = 0;
        let keyed = entries.iter().map(|entry| {
            keys_size += entry.key_size;
            (entry.shared, &self.keys[keys_size - entry.key_size..keys_size], entry.value_size)
        });
        let body = Page::encode(level, keyed, &self.values[..values_size]);
        let first = self.keys[..entries[0].key_size].to_vec();
        let last = self.keys[keys_size - entries[count - 1].key_size..keys_size].to_vec();
        self.size -= self.entries.drain(..count).map(Entry::size).sum::<usize>();
        self.keys.drain(..keys_size);
        self.values.drain(..values_size);
        (body, first, last)
    }
}

impl<'a, 'w> Builder<'a, 'w> {
    pub fn new(writer: &'a mut BlockWriter<'w>, pager: &'a Pager, kind: TableKind, geometry: Geometry) -> Self {
        let levels = vec![Pending::default()];
        Self {
            writer,
            pager,
            kind,
            geometry,
            levels,
            next_leaf_start: LeafStart::Unknown,
            is_bulk_load: false,
            written_bytes: 0,
        }
    }

    fn target(&self, level: usize) -> usize {
        if level == 0 { self.geometry.leaf(self.kind.compressor()) } else { self.geometry.page }
    }

    /// Says that the entries to come replace an old subtree with this lower bound.
    pub fn begin_entries(&mut self, start: &[u8]) {
        if matches!(self.next_leaf_start, LeafStart::Unknown) {
            self.next_leaf_start = LeafStart::At(start.into());
        }
    }

    /// Adds an entry, or a tombstone if it has no value.
    #[inline]
    pub fn add_entry(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let is_large = key.len() + value.map_or(0, <[u8]>::len) >= LARGE_ENTRY_FACTOR * self.target(0);
        if is_large {
            self.flush(0)?;
        }
        self.levels[0].push(key, value, self.kind.shares_prefixes());
        if is_large { self.flush(0) } else { self.write_full_pages(0) }
    }

    /// Whether adding `node` as it is would force out a page that is mostly empty.
    pub fn would_strand_entries(&self, node: Node) -> bool {
        let is_large_entry = node.level == 0 && node.block.entries == 1;
        let mut levels = self.levels.iter().enumerate().take(usize::from(node.level) + 1);
        !is_large_entry && levels.any(|(level, pending)| (1..self.target(level) / 4).contains(&pending.size))
    }

    pub fn add_subtree(&mut self, node: Node, start: &[u8]) -> Result<()> {
        (0..=node.level.into()).try_for_each(|level| self.flush(level))?;
        self.next_leaf_start = LeafStart::Unknown;
        self.add_child(node, start)
    }

    /// Writes what is left, and returns the root.
    pub fn finish(&mut self) -> Result<Option<Node>> {
        let mut level = 0;
        while level < self.levels.len() {
            let is_top = self.levels[level + 1..].iter().all(|above| above.entries.is_empty());
            if level > 0 && is_top && self.levels[level].entries.len() == 1 {
                let block = BlockRef::decode(&mut Reader(&self.levels[level].values));
                return Ok(block.map(|block| Node { block, level: level as u8 - 1 }));
            }
            self.flush(level)?;
            level += 1;
        }
        Ok(None)
    }

    fn add_child(&mut self, node: Node, start: &[u8]) -> Result<()> {
        let level = usize::from(node.level) + 1;
        self.levels.resize_with(self.levels.len().max(level + 1), Pending::default);
        let mut pointer = Vec::with_capacity(BlockRef::ENCODED_SIZE);
        node.block.encode(&mut pointer);
        self.levels[level].push(start, Some(&pointer), false);
        self.write_full_pages(level)
    }

    #[inline]
    fn write_full_pages(&mut self, level: usize) -> Result<()> {
        let (target, fewest) = (self.target(level), if level == 0 { 1 } else { FEWEST_CHILDREN });
        while self.levels[level].size > target + target / 2 && self.levels[level].entries.len() > fewest {
            self.write_page(level, self.levels[level].count_for(target).max(fewest))?;
        }
        Ok(())
    }

    fn flush(&mut self, level: usize) -> Result<()> {
        match self.levels.get(level).map_or(0, |pending| pending.entries.len()) {
            0 => Ok(()),
            count => self.write_page(level, count),
        }
    }

    fn write_page(&mut self, level: usize, count: usize) -> Result<()> {
        let (body, mut start, last) = self.levels[level].take_page(level as u8, count);
        // Reading the page back catches a fault in memory before it is sealed under a valid checksum.
        let page = Page::parse(body).ok_or_else(|| Error::Io {
            action: "write a checkpoint",
            source: std::io::Error::other("a page came out malformed"),
        })?;
        let (compressor, entries) = if level == 0 {
            match std::mem::replace(&mut self.next_leaf_start, LeafStart::After(last)) {
                LeafStart::At(bound) => start = bound,
                LeafStart::After(previous) => start.truncate(common_prefix(&previous, &start) + 1),
                LeafStart::Unknown => {}
            }
            (self.kind.compressor().unwrap_or(Compressor::None), count as u64)
        } else {
            (Compressor::None, (0..count).map(|index| page.child(index).entries).sum())
        };
        let twinned = level > 0 || self.kind == TableKind::Catalog;
        let block = self.writer.write(page.body(), compressor, twinned, entries)?;
        self.written_bytes += block.stored_bytes();
        // New pages are likely to be read, unless they are a bulk load's. Even then, leaves of large entries are kept:
        // a scan spends next to nothing on them but the decompression.
        if !(self.is_bulk_load && level == 0 && self.kind.compressor().is_some() && count > FEW_ENTRIES) {
            self.pager.remember(block, Arc::new(page));
        }
        self.add_child(Node { block, level: level as u8 }, &start)
    }
}
