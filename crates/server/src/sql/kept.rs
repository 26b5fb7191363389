//! The SQL sessions that outlast a `sql` command, each under the logical session that asked for it.
//!
//! Invariant: a session that has ended is never started again by accident, or what was meant for a transaction would
//! commit by itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{ArcMutexGuard, Mutex, RawMutex};
use skink_value::{Result, ensure, error};

use super::Runner;
use crate::server::Shared;
use crate::sessions::{SessionId, TIMEOUT_MINUTES};

const MAX_KEPT: usize = 10_000;

#[derive(Default)]
pub struct KeptSessions(Mutex<HashMap<SessionId, Kept>>);

struct Kept {
    database: String,
    last_used: Instant,
    runner: Arc<Mutex<Runner>>,
}

impl KeptSessions {
    /// Replaces any that the logical session had.
    pub fn start(&self, id: SessionId, database: &str, runner: Runner) -> Result<()> {
        let mut all = self.0.lock();
        let has_room = all.len() < MAX_KEPT || all.contains_key(&id);
        ensure!(has_room, TooManyLogicalSessions, "there are already {MAX_KEPT} SQL sessions, which is the limit");
        let runner = Arc::new(Mutex::new(runner));
        all.insert(id, Kept { database: database.to_owned(), last_used: Instant::now(), runner });
        Ok(())
    }

    pub fn take_turn(&self, id: SessionId, database: &str) -> Result<ArcMutexGuard<RawMutex, Runner>> {
        let mut all = self.0.lock();
        let kept = all
            .get_mut(&id)
            .ok_or_else(|| error!(NoSuchTransaction, "the SQL session has ended, or was not started on this server"))?;
        ensure!(kept.database == database, InvalidOptions, "the SQL session is on the database {}", kept.database);
        kept.last_used = Instant::now();
        let busy = || error!(ConflictingOperationInProgress, "the SQL session is running another command");
        kept.runner.try_lock_arc().ok_or_else(busy)
    }

    pub fn end(&self, is_chosen: impl Fn(SessionId) -> bool) {
        self.0.lock().retain(|id, _| !is_chosen(*id));
    }

    pub fn expire(&self, server: &Shared, now: Instant) {
        self.0.lock().retain(|_, kept| {
            let Some(mut runner) = kept.runner.try_lock() else { return true };
            runner.abort_if_expired(server);
            now.saturating_duration_since(kept.last_used) < Duration::from_mins(TIMEOUT_MINUTES as u64)
        });
    }
}
