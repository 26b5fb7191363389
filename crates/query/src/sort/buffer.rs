//! The pairs that a sort holds in memory: their bytes side by side, and small entries that are what gets moved.
//!
//! Invariant: offsets grow in order of arrival, which is what keeps an unstable sort of the entries stable.

use std::cmp::Ordering;
use std::sync::Arc;

use skink_value::Result;

use super::split;
use crate::{Interrupt, Workspace};

/// The bytes of a key that its entry holds. Most comparisons need no more, and so miss no cache.
const PREFIX: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    prefix: (u64, u32),
    offset: u32,
    key_size: u32,
    payload_size: u32,
}

impl Entry {
    #[inline]
    fn key(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.offset as usize..][..self.key_size as usize]
    }

    #[inline]
    fn payload(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.offset as usize + self.key_size as usize..][..self.payload_size as usize]
    }

    #[inline]
    pub fn compare(&self, other: &Self, bytes: &[u8]) -> Ordering {
        self.prefix.cmp(&other.prefix).then_with(|| {
            let by_key = if self.key_size.min(other.key_size) as usize <= PREFIX {
                self.key_size.cmp(&other.key_size)
            } else {
                self.key(bytes).cmp(other.key(bytes))
            };
            by_key.then((self.offset, self.payload_size).cmp(&(other.offset, other.payload_size)))
        })
    }
}

/// The first eight bytes, padded with zeros, as a number that orders as they do.
#[inline]
fn head(bytes: &[u8]) -> u64 {
    let padded = || bytes.iter().zip((0..8).rev()).fold(0, |head, (&byte, at)| head | u64::from(byte) << (8 * at));
    bytes.first_chunk().map_or_else(padded, |word| u64::from_be_bytes(*word))
}

/// Holds less than 4 GiB, which its owner sees to.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

impl Buffer {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The memory that it uses.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.entries)
    }

    /// The memory that one more pair of this size would add.
    #[inline]
    pub(super) fn size_of_pair(pair_size: usize) -> usize {
        pair_size + size_of::<Entry>()
    }

    /// The payload is the pieces joined.
    #[inline]
    pub fn push(&mut self, key: &[u8], payload: &[&[u8]]) {
        let prefix = (head(key), (head(key.get(8..).unwrap_or_default()) >> 32) as u32);
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(key);
        payload.iter().filter(|piece| !piece.is_empty()).for_each(|piece| self.bytes.extend_from_slice(piece));
        self.entries.push(Entry {
            prefix,
            offset: offset as u32,
            key_size: key.len() as u32,
            payload_size: (self.bytes.len() - offset - key.len()) as u32,
        });
    }

    pub(super) fn append(&mut self, later: &Buffer) {
        let shift = self.bytes.len() as u32;
        self.bytes.extend_from_slice(&later.bytes);
        self.entries.extend(later.entries.iter().map(|entry| Entry { offset: entry.offset + shift, ..*entry }));
    }

    pub(super) fn sort(self, workspace: &Arc<Workspace>, interrupt: &Interrupt) -> Result<SortedBuffer> {
        let (bytes, mut entries) = (Arc::new(self.bytes), self.entries);
        split::sort(&mut entries, &bytes, workspace, interrupt).map(|()| SortedBuffer { bytes, entries })
    }

    /// Drops all but the `count` least pairs, and returns the greatest key kept. `count` is from 1 to the length.
    pub(super) fn keep_least(&mut self, count: usize) -> Vec<u8> {
        let (_, greatest, _) = self.entries.select_nth_unstable_by(count - 1, |a, b| a.compare(b, &self.bytes));
        let greatest = greatest.key(&self.bytes).to_vec();
        self.entries.truncate(count);
        self.entries.sort_unstable_by_key(|entry| entry.offset);
        let mut end = 0;
        for entry in &mut self.entries {
            let (start, size) = (entry.offset as usize, (entry.key_size + entry.payload_size) as usize);
            self.bytes.copy_within(start..start + size, end);
            entry.offset = end as u32;
            end += size;
        }
        self.bytes.truncate(end);
        greatest
    }

    /// The keys and payloads, in order of arrival.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.entries.iter().map(|entry| (entry.key(&self.bytes), entry.payload(&self.bytes)))
    }
}

pub(super) struct SortedBuffer {
    /// A worker that was given up on may still be reading them.
    bytes: Arc<Vec<u8>>,
    entries: Vec<Entry>,
}

impl SortedBuffer {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn pair(&self, position: usize) -> (&[u8], &[u8]) {
        let entry = self.entries[position];
        (entry.key(&self.bytes), entry.payload(&self.bytes))
    }

    /// For a reader that has come to `position`. In sorted order the pairs lie all over memory, so each would be a miss.
    #[inline]
    pub fn fetch_ahead_of(&self, position: usize) {
        #[cfg(target_arch = "x86_64")]
        if let Some(entry) = self.entries.get(position + 8) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let size = (entry.key_size as usize + entry.payload_size as usize).min(256);
            for offset in (0..size).step_by(64).chain([size]) {
                let line = self.bytes.as_ptr().wrapping_add(entry.offset as usize + offset);
                // SAFETY: every x86-64 has SSE, and a prefetch cannot fault.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) };
            }
        }
    }

    /// An empty buffer in the same memory.
    pub fn recycle(self) -> Buffer {
        let (mut bytes, mut entries) = (Arc::into_inner(self.bytes).unwrap_or_default(), self.entries);
        bytes.clear();
        entries.clear();
        Buffer { bytes, entries }
    }
}
