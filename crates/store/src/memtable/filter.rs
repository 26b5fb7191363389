//! A Bloom filter that spares most lookups the walk through a skip list. Each key sets four bits of one word.

use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::TableId;

/// With entries of 100 bytes, that is 13 bits for each and about one false hit in a hundred.
const MEMTABLE_BYTES_PER_WORD: usize = 512;

/// A hash of a table and a key, made once for every filter and for the claims.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash(pub u64);

impl KeyHash {
    #[inline]
    pub fn new(table: TableId, key: &[u8]) -> Self {
        // A random seed keeps clients from choosing keys that collide.
        static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
        Self(HASHER.hash_one((table.0, key)))
    }

    #[inline]
    fn bits(self) -> u64 {
        (0..4).fold(0, |bits, index| bits | 1 << (self.0 >> (40 + 6 * index) & 63))
    }
}

/// The length is a power of two. Relaxed order is enough, as a reader learns of a write through its position.
pub struct Filter(Box<[AtomicU64]>);

impl Filter {
    pub fn for_memtable_of(bytes: usize) -> Self {
        let words = Box::new_zeroed_slice((bytes / MEMTABLE_BYTES_PER_WORD).next_power_of_two());
        // SAFETY: zero is a valid `AtomicU64`. Zeroed pages take no memory until they are written.
        Self(unsafe { words.assume_init() })
    }

    #[inline]
    fn word(&self, hash: KeyHash) -> &AtomicU64 {
        &self.0[hash.0 as usize & (self.0.len() - 1)]
    }

    /// Only one thread at a time may add.
    #[inline]
    pub fn add(&self, hash: KeyHash) {
        let word = self.word(hash);
        word.store(word.load(Ordering::Relaxed) | hash.bits(), Ordering::Relaxed);
    }

    #[inline]
    pub fn may_hold(&self, hash: KeyHash) -> bool {
        self.word(hash).load(Ordering::Relaxed) & hash.bits() == hash.bits()
    }
}
