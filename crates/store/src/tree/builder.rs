//! Builds a tree bottom-up from entries and finished subtrees, given in key order.
//!
//! Each level collects entries until it has a page and a half, and then writes a page. So what is left when a run of
//! entries ends is at least half a page, and a leaf that gains one entry does not split into a full and a tiny one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::packing::{Job, Packed};
use super::page::{common_prefix, is_restart};
use super::{Node, Page, Pager};
use crate::codec::Reader;
use crate::data::{BlockRef, BlockWriter, Packing};
use crate::{Compressor, Geometry, Result, TableKind};

/// An entry this many times a leaf's size gets a block to itself, so that changes to its neighbours never copy it.
const LARGE_ENTRY_FACTOR: usize = 4;
/// However long the keys, an inner page that is not the last has this many children, so that the tree stays shallow.
const FEWEST_CHILDREN: usize = 4;
const FEW_ENTRIES: usize = 32;
/// A page's header, and the room to spare that it is decompressed with.
const PAGE_OVERHEAD: usize = 16 + skink_streams::SLACK;

/// Where one checkpoint's pages go.
pub struct Output<'a> {
    pub writer: BlockWriter<'a>,
    pub pager: &'a Pager,
    pub geometry: Geometry,
    pub is_bulk_load: bool,
    pub is_hasty: bool,
    /// Counts the entries written.
    pub progress: &'a AtomicU64,
}

impl Output<'_> {
    /// Whether to cache a new leaf of records. It is likely to be read, but not so likely that it should push out the
    /// indexes that every insert needs. Of a bulk load's, only those with large entries are kept: a scan spends next to
    /// nothing on them but the decompression.
    fn keeps_records(&self, count: usize) -> bool {
        let (used, budget) = self.pager.usage();
        used < budget - budget / 8 && (!self.is_bulk_load || count <= FEW_ENTRIES)
    }
}

pub struct Builder<'a, 'w> {
    output: &'a mut Output<'w>,
    kind: TableKind,
    /// Entries waiting for a page, leaves first.
    levels: Vec<Pending>,
    /// Leaves, with their lower bounds, that join the level above once the first of them is compressed.
    waiting: VecDeque<(Leaf, Vec<u8>)>,
    waiting_bytes: usize,
    next_leaf_start: LeafStart,
    pub written_bytes: u64,
    /// Of the last leaf that it has written.
    pub last_key: Vec<u8>,
}

enum Leaf {
    /// With the size of its body.
    New(Job, usize),
    Old(Node),
}

/// What the lower bound of the next leaf follows from.
enum LeafStart {
    /// The last thing added was a finished subtree, or there has been none.
    Unknown,
    /// It takes over from an old leaf that had this bound.
    At(Vec<u8>),
    /// It follows a new leaf.
    AfterLastKey,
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
        let (suffix, value) = (self.key_size - self.shared, self.value_size.unwrap_or(0));
        // Few keys are so long that their lengths take more than a byte each.
        suffix + value + 3 + usize::from(value >= 127)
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

    #[inline]
    fn is_overfull(&self, target: usize) -> bool {
        self.size > target + target / 2
    }

    /// How many entries make a page of nearly `size`. One byte more would take a quarter more memory.
    fn count_for(&self, size: usize) -> usize {
        let mut left = size.checked_sub(PAGE_OVERHEAD);
        let fits = |&(index, entry): &(usize, &Entry)| {
            let unshared = if is_restart(0, index) { entry.shared } else { 0 };
            left = left.and_then(|left| left.checked_sub(entry.size() + unshared));
            left.is_some()
        };
        self.entries.iter().enumerate().take_while(fits).count()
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
    pub fn new(output: &'a mut Output<'w>, kind: TableKind) -> Self {
        let (levels, next_leaf_start) = (vec![Pending::default()], LeafStart::Unknown);
        let (waiting, waiting_bytes, written_bytes, last_key) = Default::default();
        Self { output, kind, levels, waiting, waiting_bytes, next_leaf_start, written_bytes, last_key }
    }

    fn target(&self, level: usize) -> usize {
        let geometry = &self.output.geometry;
        if level == 0 { geometry.leaf(self.kind.compressor()) } else { geometry.page }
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
        let target = self.target(0);
        let is_large = key.len() + value.map_or(0, <[u8]>::len) >= LARGE_ENTRY_FACTOR * target;
        if is_large {
            self.flush(0)?;
        }
        let leaves = &mut self.levels[0];
        leaves.push(key, value, self.kind.shares_prefixes());
        match is_large {
            true => self.flush(0),
            false if leaves.is_overfull(target) => self.write_full_pages(0),
            false => Ok(()),
        }
    }

    /// Whether adding `node` as it is would force out a page that is mostly empty.
    pub fn would_strand_entries(&mut self, node: Node) -> Result<bool> {
        if node.level > 0 {
            self.take_all_waiting()?;
        }
        let is_large_entry = node.level == 0 && node.block.entries == 1;
        let mut levels = self.levels.iter().enumerate().take(usize::from(node.level) + 1);
        Ok(!is_large_entry && levels.any(|(level, pending)| (1..self.target(level) / 4).contains(&pending.size)))
    }

    pub fn add_subtree(&mut self, node: Node, start: &[u8]) -> Result<()> {
        (0..=node.level.into()).try_for_each(|level| self.flush(level))?;
        self.next_leaf_start = LeafStart::Unknown;
        if self.waiting.is_empty() {
            return self.add_child(node, start);
        }
        self.waiting.push_back((Leaf::Old(node), start.into()));
        Ok(())
    }

    /// Writes what is left, and returns the root.
    pub fn finish(&mut self) -> Result<Option<Node>> {
        self.flush(0)?;
        self.take_all_waiting()?;
        let mut level = 1;
        while level < self.levels.len() {
            let is_top = self.levels[level + 1..].iter().all(|above| above.entries.is_empty());
            if is_top && self.levels[level].entries.len() == 1 {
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

    fn write_full_pages(&mut self, level: usize) -> Result<()> {
        let (target, fewest) = (self.target(level), if level == 0 { 1 } else { FEWEST_CHILDREN });
        while self.levels[level].is_overfull(target) && self.levels[level].entries.len() > fewest {
            self.write_page(level, self.levels[level].count_for(target).max(fewest))?;
        }
        Ok(())
    }

    fn flush(&mut self, level: usize) -> Result<()> {
        if level > 0 {
            self.take_all_waiting()?;
        }
        match self.levels.get(level).map_or(0, |pending| pending.entries.len()) {
            0 => Ok(()),
            count => self.write_page(level, count),
        }
    }

    fn write_page(&mut self, level: usize, count: usize) -> Result<()> {
        let (body, mut start, last) = self.levels[level].take_page(level as u8, count);
        if level > 0 {
            return self.store(Packed::new(body, Packing::PLAIN)?, &start);
        }
        let previous = std::mem::replace(&mut self.last_key, last);
        match std::mem::replace(&mut self.next_leaf_start, LeafStart::AfterLastKey) {
            LeafStart::At(bound) => start = bound,
            LeafStart::AfterLastKey => start.truncate(common_prefix(&previous, &start) + 1),
            LeafStart::Unknown => {}
        }
        let compressor = self.kind.compressor().unwrap_or(Compressor::None);
        let (size, job) = (body.len(), Job::start(body, Packing { compressor, is_hasty: self.output.is_hasty }));
        let backlog = job.useful_backlog() * self.target(0);
        self.waiting.push_back((Leaf::New(job, size), start));
        self.waiting_bytes += size;
        while self.waiting_bytes > backlog {
            self.take_first_waiting()?;
        }
        Ok(())
    }

    fn take_first_waiting(&mut self) -> Result<()> {
        match self.waiting.pop_front() {
            Some((Leaf::New(job, size), start)) => {
                self.waiting_bytes -= size;
                self.store(job.finish()?, &start)
            }
            Some((Leaf::Old(node), start)) => self.add_child(node, &start),
            None => Ok(()),
        }
    }

    /// Must come before any look at the levels above the leaves.
    fn take_all_waiting(&mut self) -> Result<()> {
        (0..self.waiting.len()).try_for_each(|_| self.take_first_waiting())
    }

    fn store(&mut self, Packed { page, block }: Packed, start: &[u8]) -> Result<()> {
        let (level, count) = (page.level(), page.count());

        let block = self.output.writer.write(&block, level > 0 || self.kind == TableKind::Catalog, page.entries())?;
        self.written_bytes += block.stored_bytes();
        self.output.progress.fetch_add(count as u64, Ordering::Relaxed);
        if level > 0 || self.kind.compressor().is_none() || self.output.keeps_records(count) {
            self.output.pager.remember(block, Arc::new(page));
        }
        self.add_child(Node { block, level }, start)
    }
}
