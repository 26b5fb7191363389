//! Rate limits, and sleep that a shutdown ends.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex};
use skink_value::{Result, ensure};

/// A shorter sleep would cost about as much as the work before it.
const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

/// Milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}

#[derive(Default)]
pub struct Rest {
    is_stopping: AtomicBool,
    asleep: Mutex<()>,
    stopped: Condvar,
}

impl Rest {
    #[inline]
    pub fn check(&self) -> Result<()> {
        ensure!(!self.is_stopping.load(Relaxed), InterruptedAtShutdown, "the server is shutting down");
        Ok(())
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        self.stopped.wait_while_for(&mut self.asleep.lock(), |()| self.check().is_ok(), time);
        self.check()
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        drop(self.asleep.lock());
        self.stopped.notify_all();
    }

    /// The limit is in mebibytes a second, and is read at each use.
    pub fn throttle<'a>(&'a self, limit: &'a AtomicU32) -> Throttle<'a> {
        Throttle { rest: self, limit, since: Instant::now(), owed: Duration::ZERO }
    }
}

pub struct Throttle<'a> {
    rest: &'a Rest,
    limit: &'a AtomicU32,
    since: Instant,
    /// How long the work since then should take.
    owed: Duration,
}

impl Throttle<'_> {
    /// Time that has not been used is not saved up, so there are no bursts.
    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let rate = u64::from(self.limit.load(Relaxed).max(1)) << 20;
        self.owed += Duration::from_nanos((bytes as u64).saturating_mul(1_000_000_000) / rate);
        if self.owed >= SHORTEST_SLEEP {
            self.rest.sleep(std::mem::take(&mut self.owed).saturating_sub(self.since.elapsed()))?;
            self.since = Instant::now();
        }
        self.rest.check()
    }
}

/// Not the lowest, because the thread may hold a lock that a checkpoint wants. Only on Linux is a priority a thread's own.
pub fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::setpriority_process(None, 10) {
        tracing::debug!(%error, "checks run at normal priority");
    }
}
