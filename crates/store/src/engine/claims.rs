//! Which transaction is about to write which key.
//!
//! Only hashes are kept. Two keys with one hash cost a needless conflict, never a missed one.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Engine;
use crate::memtable::KeyHash;
use crate::{Error, Result};

const SHARDS: usize = 32;

/// From a key to the number of its claimant.
type Shard = Mutex<foldhash::HashMap<KeyHash, u64>>;

#[derive(Default)]
pub struct Claims {
    shards: [Shard; SHARDS],
    last_claimant: AtomicU64,
}

impl Claims {
    #[inline]
    fn shard(&self, key: KeyHash) -> &Shard {
        &self.shards[key.0 as usize % SHARDS]
    }
}

/// One transaction's claims, released when it is dropped.
pub struct Claimant {
    pub engine: Arc<Engine>,
    number: u64,
    held: SmallVec<[KeyHash; 4]>,
}

impl Claimant {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { number: engine.claims.last_claimant.fetch_add(1, Ordering::Relaxed), engine, held: SmallVec::new() }
    }

    /// Returns whether the claim is new.
    #[inline]
    pub fn take(&mut self, key: KeyHash) -> Result<bool> {
        match self.engine.claims.shard(key).lock().entry(key) {
            Entry::Occupied(holder) if *holder.get() == self.number => Ok(false),
            Entry::Occupied(_) => Err(Error::Conflict),
            Entry::Vacant(free) => {
                free.insert(self.number);
                self.held.push(key);
                Ok(true)
            }
        }
    }
}

impl Drop for Claimant {
    fn drop(&mut self) {
        self.held.iter().for_each(|&key| _ = self.engine.claims.shard(key).lock().remove(&key));
    }
}
