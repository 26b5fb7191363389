//! Stops an operation that has run out of time or been killed, and shows other threads how far it has come.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use skink_value::{Result, ensure};

/// Reading the clock costs about as much as testing a document, so a loop does it only this often.
const TICKS_PER_CHECK: u32 = 64;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

thread_local!(static ATTACHED: RefCell<Interrupt> = RefCell::default());

/// The reasons to stop of one operation after another. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    watch: Option<Arc<Watch>>,
    ticks: Cell<u32>,
}

/// The side of an [`Interrupt`] that other threads see.
#[derive(Debug, Default)]
pub struct Watch {
    shutdown: Option<Arc<AtomicBool>>,
    is_killed: AtomicBool,
    /// In nanoseconds after [`EPOCH`], or zero for none.
    deadline: AtomicU64,
    /// What is being done, and how much of it there is.
    phase: Mutex<Option<(&'static str, u64)>>,
    done: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub phase: &'static str,
    pub done: u64,
    pub total: u64,
}

impl Watch {
    /// Ends the operation that is running now.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::Relaxed);
    }

    pub fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Relaxed)
    }

    /// Forgets what concerned the last operation.
    #[inline]
    pub fn reset(&self) {
        self.is_killed.store(false, Ordering::Relaxed);
        self.deadline.store(0, Ordering::Relaxed);
    }

    pub fn progress(&self) -> Option<Progress> {
        let (phase, total) = (*self.phase.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some(Progress { phase, done: self.done.load(Ordering::Relaxed).min(total), total })
    }
}

impl Interrupt {
    /// An operation that waits for something stops to [`check`](Self::check) at least this often.
    pub const LONGEST_WAIT: Duration = Duration::from_millis(50);

    /// Stops operations once `shutdown` is set.
    pub fn on_shutdown(shutdown: Arc<AtomicBool>) -> Self {
        Self { watch: Some(Arc::new(Watch { shutdown: Some(shutdown), ..Watch::default() })), ..Self::default() }
    }

    pub(crate) fn watched_by(watch: Arc<Watch>) -> Self {
        Self { watch: Some(watch), ..Self::default() }
    }

    pub fn watch(&mut self) -> &Arc<Watch> {
        self.watch.get_or_insert_default()
    }

    /// From now on this also stops the thread's regular expressions and the loops within its expressions, which run
    /// too deep for an interrupt to be handed to them.
    pub fn attach_to_thread(&mut self) {
        self.watch();
        ATTACHED.set(self.clone());
    }

    /// The one that is attached to this thread, or else one that never stops anything.
    pub fn attached() -> Self {
        ATTACHED.with_borrow(Self::clone)
    }

    #[inline]
    pub(crate) fn with_attached<T>(body: impl FnOnce(&Self) -> T) -> T {
        ATTACHED.with_borrow(body)
    }

    /// Starts the clock for the next operation.
    pub fn set_time_limit(&mut self, limit: Option<Duration>) {
        let deadline = limit.and_then(|limit| u64::try_from(EPOCH.elapsed().checked_add(limit)?.as_nanos() + 1).ok());
        self.watch().deadline.store(deadline.unwrap_or(0), Ordering::Relaxed);
    }

    /// Cheap enough to call for every document or key.
    #[inline]
    pub fn tick(&self) -> Result<()> {
        self.ticks.set(self.ticks.get().wrapping_add(1));
        if self.ticks.get().is_multiple_of(TICKS_PER_CHECK) { self.check() } else { Ok(()) }
    }

    pub fn check(&self) -> Result<()> {
        let Some(watch) = &self.watch else { return Ok(()) };
        let shutting_down = watch.shutdown.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        ensure!(!shutting_down, InterruptedAtShutdown, "interrupted at shutdown");
        ensure!(!watch.is_killed(), Interrupted, "operation was interrupted");
        let deadline = watch.deadline.load(Ordering::Relaxed);
        let in_time = deadline == 0 || EPOCH.elapsed().as_nanos() + 1 < deadline.into();
        ensure!(in_time, MaxTimeMSExpired, "operation exceeded time limit");
        Ok(())
    }

    /// Shows that the operation is in a phase of `total` steps, until the result is dropped.
    pub fn phase(&self, name: &'static str, total: u64) -> Phase<'_> {
        let phase = Phase(self);
        phase.show(Some((name, total)));
        phase
    }
}

pub struct Phase<'a>(&'a Interrupt);

impl Phase<'_> {
    /// Counts a step, and ticks.
    #[inline]
    pub fn step(&self) -> Result<()> {
        self.steps(1)
    }

    #[inline]
    pub fn steps(&self, count: u64) -> Result<()> {
        if let Some(watch) = &self.0.watch {
            watch.done.store(watch.done.load(Ordering::Relaxed) + count, Ordering::Relaxed);
        }
        self.0.tick()
    }

    fn show(&self, phase: Option<(&'static str, u64)>) {
        if let Some(watch) = &self.0.watch {
            watch.done.store(0, Ordering::Relaxed);
            *watch.phase.lock().unwrap_or_else(PoisonError::into_inner) = phase;
        }
    }
}

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        self.show(None);
    }
}
