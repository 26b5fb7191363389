//! Logical sessions: when each was last used, and its transaction or retryable write.
//!
//! Invariant: a session belongs to the user who names it, so one id under two users is two sessions.

mod moments;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
pub use moments::Moments;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use skink_value::{Result, ensure};
use turn::State;
pub use turn::{IdleTransaction, Numbered, Role, Turn};

use crate::request::Uuid;
use crate::server::Shared;

pub const TIMEOUT_MINUTES: i32 = 30;
pub const MAX_SESSIONS: usize = 1_000_000;

const SHARDS: usize = 16;

/// The SHA-256 of a user's `name@database`, or of nothing for a client that has not signed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub [u8; 32]);

impl Identity {
    pub fn of(name: &str, database: &str) -> Self {
        Self(Sha256::digest(format!("{name}@{database}")).into())
    }

    pub fn anonymous() -> Self {
        Self(Sha256::digest([]).into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionId {
    pub id: Uuid,
    pub user: Identity,
}

struct Session {
    /// By [`Sessions::clock`].
    last_used: u64,
    /// Made when it first uses a transaction number.
    state: Option<Arc<Mutex<State>>>,
}

pub struct Sessions {
    shards: [Mutex<HashMap<SessionId, Session>>; SHARDS],
    count: AtomicUsize,
    started: Instant,
    /// Seconds since then, as of the last housekeeping, which spares each command a reading of the time.
    clock: AtomicU64,
    /// Those with an open transaction.
    open: Mutex<HashMap<SessionId, Arc<Mutex<State>>>>,
    pub transaction_lifetime_seconds: AtomicU64,
    pub counts: TransactionCounts,
}

#[derive(Default)]
pub struct TransactionCounts {
    pub started: AtomicU64,
    pub committed: AtomicU64,
    pub aborted: AtomicU64,
}

impl Sessions {
    pub fn new(transaction_lifetime: Duration) -> Self {
        let (shards, count, clock, open, counts) = Default::default();
        let transaction_lifetime_seconds = AtomicU64::new(transaction_lifetime.as_secs());
        Self { shards, count, started: Instant::now(), clock, open, transaction_lifetime_seconds, counts }
    }

    /// Notes that a session is in use, and starts it if it is new.
    #[inline]
    pub fn touch(&self, id: SessionId) -> Result<()> {
        self.with(id, |_| ())
    }

    #[inline]
    fn with<T>(&self, id: SessionId, body: impl FnOnce(&mut Session) -> T) -> Result<T> {
        let (mut shard, last_used) = (self.shard(id).lock(), self.clock.load(Ordering::Relaxed));
        if let Some(session) = shard.get_mut(&id) {
            session.last_used = last_used;
            return Ok(body(session));
        }
        ensure!(
            self.count() < MAX_SESSIONS,
            TooManyLogicalSessions,
            "there are already {MAX_SESSIONS} sessions, which is the limit"
        );
        self.count.fetch_add(1, Ordering::Relaxed);
        Ok(body(shard.entry(id).or_insert(Session { last_used, state: None })))
    }

    #[inline]
    fn shard(&self, id: SessionId) -> &Mutex<HashMap<SessionId, Session>> {
        &self.shards[usize::from(id.id.0[15]) % SHARDS]
    }

    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// Each with the time of its last use.
    pub fn list(&self, is_wanted: impl Fn(SessionId) -> bool) -> Vec<(SessionId, SystemTime)> {
        let start = SystemTime::now() - self.started.elapsed();
        let mut found = Vec::new();
        for shard in &self.shards {
            let sessions = shard.lock();
            let wanted = sessions.iter().filter(|(id, _)| is_wanted(**id));
            found.extend(wanted.map(|(id, session)| (*id, start + Duration::from_secs(session.last_used))));
        }
        found
    }

    fn remove(&self, is_ending: impl Fn(SessionId, &Session) -> bool) -> foldhash::HashSet<SessionId> {
        let mut ended = foldhash::HashSet::default();
        for shard in &self.shards {
            ended.extend(shard.lock().extract_if(|id, session| is_ending(*id, session)).map(|(id, _)| id));
        }
        self.count.fetch_sub(ended.len(), Ordering::Relaxed);
        ended
    }

    /// One item for each open transaction, which is `None` while a command runs in it.
    pub fn survey_transactions(&self) -> Vec<Option<IdleTransaction>> {
        self.open_transactions().into_iter().map(|(id, state)| state.try_lock()?.describe(id)).collect()
    }

    fn open_transactions(&self) -> Vec<(SessionId, Arc<Mutex<State>>)> {
        self.open.lock().iter().map(|(id, state)| (*id, Arc::clone(state))).collect()
    }
}

impl Shared {
    /// Aborts the transactions of some sessions and closes their cursors. It waits for commands that are part of those.
    pub fn interrupt_sessions(&self, is_chosen: impl Fn(SessionId) -> bool) {
        for (id, state) in self.sessions.open_transactions().into_iter().filter(|(id, _)| is_chosen(*id)) {
            state.lock().abort(self, id, "its session was ended or killed");
        }
        self.sql_sessions.end(&is_chosen);
        self.cursors.kill_where(|owner| owner.session.is_some_and(&is_chosen));
    }

    /// Those of an earlier lead would keep their claims until the next housekeeping.
    pub fn abort_outdated_transactions(&self) {
        for (id, state) in self.sessions.open_transactions() {
            state.lock().abort_if_expired(self, id, Instant::now());
        }
    }

    pub fn end_sessions(&self, ids: &foldhash::HashSet<SessionId>) {
        self.interrupt_sessions(|id| ids.contains(&id));
        for id in ids {
            let removed = self.sessions.shard(*id).lock().remove(id);
            self.sessions.count.fetch_sub(removed.iter().count(), Ordering::Relaxed);
        }
    }

    /// Aborts the transactions that have run out of time, and once a minute ends the sessions that have been idle.
    pub fn expire_sessions(&self, now: Instant) {
        let sessions = &self.sessions;
        for (id, state) in sessions.open_transactions() {
            // A command that is running in it has the same deadline.
            state.try_lock().iter_mut().for_each(|state| state.abort_if_expired(self, id, now));
        }
        let clock = (now - sessions.started).as_secs();
        if sessions.clock.swap(clock, Ordering::Relaxed) / 60 != clock / 60 {
            let is_in_transaction = |id| sessions.open.lock().contains_key(&id);
            let ended = sessions.remove(|id, session| {
                clock.saturating_sub(session.last_used) > 60 * TIMEOUT_MINUTES as u64 && !is_in_transaction(id)
            });
            self.cursors.kill_where(|owner| owner.session.is_some_and(|id| ended.contains(&id)));
        }
        self.sql_sessions.expire(self, now);
        self.moments.expire(now);
    }
}
