//! The cursors that are waiting for a `getMore`.
//!
//! Invariants: a cursor runs on one thread at a time and never under the lock. Its id is unguessable and is gone
//! once it ends, fails or panics.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use skink_value::{Namespace, Result, bail, ensure, error};

use crate::request::SessionId;

pub const MAX_CURSORS: usize = 50_000;

pub const SESSION_TIMEOUT_MINUTES: i32 = 30;

/// A query and what is left of its allowances.
pub struct Results {
    pub cursor: skink_db::Cursor,
    /// Of a `find`'s limit.
    pub documents_left: Option<u64>,
    /// Of `maxTimeMS`, which counts the time spent on all batches.
    pub time_left: Option<Duration>,
}

pub struct Owner {
    pub namespace: Namespace,
    /// A cursor in a session lives as long as the session does.
    pub session: Option<SessionId>,
    /// Whether a cursor outside a session ends when it has been idle.
    pub times_out: bool,
    /// Whether a `getMore` that finds nothing waits, for as long as its `maxTimeMS`.
    pub awaits_data: bool,
}

pub struct Cursors {
    state: Mutex<State>,
    /// Spares each command the lock while no session has a cursor.
    has_sessions: AtomicBool,
    idle_timeout: Duration,
}

#[derive(Default)]
struct State {
    slots: HashMap<i64, Slot>,
    /// When each session that has a cursor was last used.
    sessions: HashMap<SessionId, Instant>,
}

struct Slot {
    owner: Owner,
    last_used: Instant,
    /// `None` while a `getMore` has it.
    results: Option<Results>,
}

impl Cursors {
    pub fn new(idle_timeout: Duration) -> Self {
        Self { state: Mutex::default(), has_sessions: AtomicBool::new(false), idle_timeout }
    }

    pub fn register(&self, owner: Owner, results: Results) -> Result<i64> {
        let random = getrandom::u64().map_err(|cause| error!(InternalError, "cannot choose a cursor id: {cause}"))?;
        let mut state = self.state.lock();
        ensure!(
            state.slots.len() < MAX_CURSORS,
            OperationFailed,
            "too many cursors are open: the limit is {MAX_CURSORS}. Read cursors to their end, or close them"
        );
        let mut id = (random >> 2) as i64 + 1;
        while state.slots.contains_key(&id) {
            id += 1;
        }
        let now = Instant::now();
        if let Some(session) = owner.session {
            state.sessions.insert(session, now);
            self.has_sessions.store(true, Ordering::Relaxed);
        }
        state.slots.insert(id, Slot { owner, last_used: now, results: Some(results) });
        Ok(id)
    }

    /// Takes a cursor out to run it, once `admit` has accepted its owner.
    pub fn check_out(&self, id: i64, admit: impl FnOnce(&Owner) -> Result<()>) -> Result<(Results, Loan<'_>)> {
        let mut state = self.state.lock();
        let slot = state.slots.get_mut(&id).ok_or_else(|| error!(CursorNotFound, "cursor id {id} not found"))?;
        admit(&slot.owner)?;
        let results = slot.results.take().ok_or_else(|| error!(CursorInUse, "cursor id {id} is already in use"))?;
        Ok((results, Loan { cursors: self, id }))
    }

    /// Returns whether the cursor existed.
    pub fn kill(&self, id: i64) -> bool {
        let slot = self.state.lock().slots.remove(&id);
        slot.is_some()
    }

    pub fn kill_all(&self) {
        self.remove(|_, _| true);
    }

    pub fn kill_in_sessions(&self, is_ending: impl Fn(SessionId) -> bool) {
        self.remove(|slot, _| slot.owner.session.is_some_and(&is_ending));
    }

    /// Notes that a session is in use, which keeps its cursors alive.
    #[inline]
    pub fn refresh(&self, session: SessionId) {
        if self.has_sessions.load(Ordering::Relaxed)
            && let Some(last_used) = self.state.lock().sessions.get_mut(&session)
        {
            *last_used = Instant::now();
        }
    }

    pub fn expire(&self, now: Instant) {
        const SESSION_TIMEOUT: Duration = Duration::from_mins(SESSION_TIMEOUT_MINUTES as u64);
        let expired = self.remove(|slot, session_used| {
            slot.results.is_some()
                && match session_used {
                    Some(session_used) => now - session_used.max(slot.last_used) >= SESSION_TIMEOUT,
                    None => slot.owner.times_out && now - slot.last_used >= self.idle_timeout,
                }
        });
        if expired > 0 {
            tracing::info!(count = expired, "Closed idle cursors");
        }
    }

    /// Removes the cursors that `is_doomed` picks, given when their session was last used, and counts them.
    fn remove(&self, is_doomed: impl Fn(&Slot, Option<Instant>) -> bool) -> usize {
        let mut state = self.state.lock();
        let State { slots, sessions } = &mut *state;
        let session_of = |slot: &Slot| sessions.get_key_value(&slot.owner.session?).map(|(&id, &used)| (id, used));
        let removed: Vec<_> =
            slots.extract_if(|_, slot| is_doomed(slot, session_of(slot).map(|(_, used)| used))).collect();
        *sessions = slots.values().filter_map(session_of).collect();
        self.has_sessions.store(!sessions.is_empty(), Ordering::Relaxed);
        // Dropping a cursor may delete the files that it spilled to.
        drop(state);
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
        match self.cursors.state.lock().slots.get_mut(&self.id) {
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
