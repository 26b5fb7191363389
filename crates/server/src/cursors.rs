//! The cursors that are waiting for a `getMore`.
//!
//! Invariants: a cursor runs on one thread at a time and never under the lock. Its id is unguessable and is gone
//! once it ends, fails or panics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;
use skink_value::{DocBuf, Namespace, Result, bail, ensure, error};

use crate::security::Privileges;
use crate::sessions::{Identity, SessionId};

pub const MAX_CURSORS: usize = 50_000;

/// A query and what is left of its allowances.
pub struct Results {
    pub cursor: skink_db::internal::Cursor,
    /// Of a `find`'s limit.
    pub documents_left: Option<u64>,
    /// Of `maxTimeMS`, which counts the time spent on all batches.
    pub time_left: Option<Duration>,
    /// There will be no other batch, so this one must be as full as it can be.
    pub is_last: bool,
}

pub struct Owner {
    pub namespace: Namespace,
    pub user: Identity,
    /// What its command needed, which each `getMore` needs again.
    pub needs: Privileges,
    /// The number of the transaction that it is part of.
    pub transaction: Option<i64>,
    /// A cursor in a session lives as long as the session does.
    pub session: Option<SessionId>,
    /// Whether a cursor outside a session ends when it has been idle.
    pub times_out: bool,
    /// Whether a `getMore` that finds nothing waits, for as long as its `maxTimeMS`.
    pub awaits_data: bool,
    pub origin: Arc<Origin>,
}

/// How a cursor came to be, fit to be shown.
pub struct Origin {
    pub command: DocBuf,
    pub created: SystemTime,
    pub plan: Option<String>,
}

pub struct Cursors {
    slots: Mutex<HashMap<i64, Slot>>,
    pub idle_timeout_millis: AtomicU64,
    pub opened: AtomicU64,
    pub timed_out: AtomicU64,
}

struct Slot {
    owner: Owner,
    last_used: Instant,
    /// `None` while a `getMore` has it.
    results: Option<Results>,
}

impl Cursors {
    pub fn new(idle_timeout: Duration) -> Self {
        let idle_timeout_millis = AtomicU64::new(idle_timeout.as_millis() as u64);
        Self { slots: Mutex::default(), idle_timeout_millis, opened: 0.into(), timed_out: 0.into() }
    }

    pub fn register(&self, owner: Owner, results: Results) -> Result<i64> {
        let random = getrandom::u64().map_err(|cause| error!(InternalError, "cannot choose a cursor id: {cause}"))?;
        let mut slots = self.slots.lock();
        ensure!(
            slots.len() < MAX_CURSORS,
            OperationFailed,
            "too many cursors are open: the limit is {MAX_CURSORS}. Read cursors to their end, or close them"
        );
        let mut id = (random >> 2) as i64 + 1;
        while slots.contains_key(&id) {
            id += 1;
        }
        slots.insert(id, Slot { owner, last_used: Instant::now(), results: Some(results) });
        self.opened.fetch_add(1, Ordering::Relaxed);
        Ok(id)
    }

    /// `describe` takes a cursor's id, its owner and, unless it is running, when it was last used.
    pub fn survey<T>(&self, describe: impl Fn(i64, &Owner, Option<Instant>) -> Option<T>) -> Vec<T> {
        let idle_since = |slot: &Slot| slot.results.is_some().then_some(slot.last_used);
        self.slots.lock().iter().filter_map(|(&id, slot)| describe(id, &slot.owner, idle_since(slot))).collect()
    }

    /// Takes a cursor out to run it, once `admit` has accepted its owner.
    pub fn check_out(&self, id: i64, admit: impl FnOnce(&Owner) -> Result<()>) -> Result<(Results, Loan<'_>)> {
        let mut slots = self.slots.lock();
        let slot = slots.get_mut(&id).ok_or_else(|| error!(CursorNotFound, "cursor id {id} not found"))?;
        admit(&slot.owner)?;
        let results = slot.results.take().ok_or_else(|| error!(CursorInUse, "cursor id {id} is already in use"))?;
        Ok((results, Loan { cursors: self, id }))
    }

    /// Returns whether the cursor existed.
    pub fn kill(&self, id: i64) -> bool {
        let slot = self.slots.lock().remove(&id);
        slot.is_some()
    }

    /// The same, if `admit` accepts its owner.
    pub fn kill_if(&self, id: i64, admit: impl FnOnce(&Owner) -> Result<()>) -> Result<bool> {
        self.slots.lock().get(&id).map(|slot| admit(&slot.owner)).transpose()?;
        Ok(self.kill(id))
    }

    /// Returns how many there were.
    pub fn kill_where(&self, is_doomed: impl Fn(&Owner) -> bool) -> usize {
        self.remove(|slot| is_doomed(&slot.owner))
    }

    pub fn expire(&self, now: Instant) {
        let timeout = Duration::from_millis(self.idle_timeout_millis.load(Ordering::Relaxed));
        for results in self.slots.lock().values_mut().filter_map(|slot| slot.results.as_mut()) {
            results.cursor.release_expired_snapshot();
        }
        let expired = self.remove(|Slot { owner, last_used, results }| {
            results.is_some() && owner.session.is_none() && owner.times_out && now - *last_used >= timeout
        });
        if expired > 0 {
            self.timed_out.fetch_add(expired as u64, Ordering::Relaxed);
            tracing::info!(count = expired, "Closed idle cursors");
        }
    }

    fn remove(&self, is_doomed: impl Fn(&Slot) -> bool) -> usize {
        // Dropping a cursor may delete the files that it spilled to, so that is done outside the lock.
        let removed: Vec<_> = self.slots.lock().extract_if(|_, slot| is_doomed(slot)).collect();
        removed.len()
    }
}

/// A cursor that is out of its slot. Dropping the loan ends the cursor.
pub struct Loan<'a> {
    cursors: &'a Cursors,
    id: i64,
}

impl Loan<'_> {
    pub fn give_back(self, results: Results) -> Result<()> {
        match self.cursors.slots.lock().get_mut(&self.id) {
            Some(slot) => (slot.results, slot.last_used) = (Some(results), Instant::now()),
            None => bail!(CursorKilled, "cursor id {} was killed while it was running", self.id),
        }
        std::mem::forget(self);
        Ok(())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.cursors.kill(self.id);
    }
}
