//! Which transaction is about to write which key.
//!
//! Only hashes are kept. Two keys with one hash cost a needless conflict, never a missed one.
//!
//! An *appender* has keys that it did not claim, and checks them at its commit. Invariant: of an appender and a claimant
//! of one key, either the appender finds the claim, or the claimant finds the commit. Each counts itself before it looks
//! at the other's count, and a claimant that sees an appender waits for any commit in progress.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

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
    /// The claimants that hold any.
    holders: AtomicUsize,
    /// Those that have begun to commit.
    appenders: AtomicUsize,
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
        let claims = &self.engine.claims;
        match claims.shard(key).lock().entry(key) {
            Entry::Occupied(holder) if *holder.get() == self.number => return Ok(false),
            Entry::Occupied(_) => return Err(Error::Conflict),
            Entry::Vacant(free) => _ = free.insert(self.number),
        }
        if self.held.is_empty() {
            claims.holders.fetch_add(1, Ordering::SeqCst);
        }
        self.held.push(key);
        if claims.appenders.load(Ordering::SeqCst) > 0 {
            drop(self.engine.sequencer.lock());
        }
        Ok(true)
    }

    /// Runs an appender's commit.
    pub fn appending<T>(&self, commit: impl FnOnce() -> T) -> T {
        self.engine.claims.appenders.fetch_add(1, Ordering::SeqCst);
        let outcome = commit();
        self.engine.claims.appenders.fetch_sub(1, Ordering::SeqCst);
        outcome
    }

    /// Fails with `Conflict` if another transaction holds one of the keys. For an appender, while no other commit can run.
    pub fn check_unclaimed(&self, mut keys: impl Iterator<Item = KeyHash>) -> Result<()> {
        let claims = &self.engine.claims;
        let has_company = claims.holders.load(Ordering::SeqCst) > usize::from(!self.held.is_empty());
        let is_taken = |key| claims.shard(key).lock().get(&key).is_some_and(|&holder| holder != self.number);
        if has_company && keys.any(is_taken) { Err(Error::Conflict) } else { Ok(()) }
    }
}

impl Drop for Claimant {
    fn drop(&mut self) {
        self.held.iter().for_each(|&key| _ = self.engine.claims.shard(key).lock().remove(&key));
        if !self.held.is_empty() {
            self.engine.claims.holders.fetch_sub(1, Ordering::SeqCst);
        }
    }
}
