//! Which transaction is about to write which key.
//!
//! Only hashes are kept. Two keys with one hash cost a needless conflict, never a missed one.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::memtable::KeyHash;
use crate::{Error, Result};

const SHARDS: usize = 32;

#[derive(Default)]
pub struct Claims {
    shards: [Mutex<foldhash::HashMap<KeyHash, u64>>; SHARDS],
    last_claimant: AtomicU64,
}

impl Claims {
    /// Returns whether the claim is new to `claimant`, which is given a number if it is still zero.
    #[inline]
    pub fn take(&self, key: KeyHash, claimant: &mut u64) -> Result<bool> {
        if *claimant == 0 {
            *claimant = self.last_claimant.fetch_add(1, Ordering::Relaxed) + 1;
        }
        match self.shards[key.0 as usize % SHARDS].lock().entry(key) {
            Entry::Occupied(holder) if holder.get() == claimant => Ok(false),
            Entry::Occupied(_) => Err(Error::Conflict),
            Entry::Vacant(free) => {
                free.insert(*claimant);
                Ok(true)
            }
        }
    }

    #[inline]
    pub fn release(&self, key: KeyHash) {
        self.shards[key.0 as usize % SHARDS].lock().remove(&key);
    }
}
