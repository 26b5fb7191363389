//! Stops an operation that has run out of time or been killed.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use skink_value::{Result, ensure};

/// Reading the clock costs about as much as testing a document, so a loop does it only this often.
const TICKS_PER_CHECK: u32 = 64;

/// One operation's reasons to stop. The default never does.
#[derive(Debug, Default)]
pub struct Interrupt {
    deadline: Option<Instant>,
    shutdown: Option<Arc<AtomicBool>>,
    ticks: Cell<u32>,
}

impl Interrupt {
    /// An operation that waits for something stops to [`check`](Self::check) at least this often.
    pub const LONGEST_WAIT: Duration = Duration::from_millis(50);

    /// Stops operations once `shutdown` is set.
    pub fn on_shutdown(shutdown: Arc<AtomicBool>) -> Self {
        Self { shutdown: Some(shutdown), ..Self::default() }
    }

    /// Starts the clock for the next operation.
    pub fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    }

    /// Cheap enough to call for every document or key.
    #[inline]
    pub fn tick(&self) -> Result<()> {
        self.ticks.set(self.ticks.get().wrapping_add(1));
        if self.ticks.get().is_multiple_of(TICKS_PER_CHECK) { self.check() } else { Ok(()) }
    }

    pub fn check(&self) -> Result<()> {
        let shutting_down = self.shutdown.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        ensure!(!shutting_down, InterruptedAtShutdown, "interrupted at shutdown");
        let in_time = self.deadline.is_none_or(|deadline| Instant::now() < deadline);
        ensure!(in_time, MaxTimeMSExpired, "operation exceeded time limit");
        Ok(())
    }
}
