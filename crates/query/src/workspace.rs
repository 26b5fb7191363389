//! The memory that all sorts and groups share, the files they spill to when it runs out, and their workers.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skink_value::{Code, Error, Result, ensure};

use crate::parallel::Workers;

/// Memory is taken from the shared budget in steps of this size. Each operation gets its first step unconditionally,
/// so that a small sort never spills because of a large one.
const STEP: usize = 256 * 1024;

/// Where there are workers, one part in this many of the budget is for the results that they have made ahead. Being
/// apart from the rest, those never make a sort spill, and a sort that has taken all it can still has help.
const AHEAD_SHARE: usize = 8;

/// That part has room for the results of at least this many morsels, even if they are as large as their input.
const MORSELS_AHEAD: usize = 16;

/// The results of one morsel take their memory in steps of this size, and never more than the second.
const AHEAD_STEP: usize = 4 * 1024;
const LARGEST_AHEAD: usize = 64 * 1024 * 1024;

/// An anonymous temporary file, gone when dropped.
pub trait SpillFile: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> SpillFile for T {}

type CreateFile = dyn Fn() -> io::Result<Box<dyn SpillFile>> + Send + Sync;

pub struct Workspace {
    available: AtomicUsize,
    available_ahead: AtomicUsize,
    create_file: Box<CreateFile>,
    workers: Option<Arc<Workers>>,
    morsel_size: usize,
}

impl Workspace {
    pub fn new(
        budget: usize,
        create_file: impl Fn() -> io::Result<Box<dyn SpillFile>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::with_workers(None, budget, create_file)
    }

    pub fn with_workers(
        workers: Option<Arc<Workers>>,
        budget: usize,
        create_file: impl Fn() -> io::Result<Box<dyn SpillFile>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let ahead = if workers.is_some() { budget / AHEAD_SHARE } else { 0 };
        let morsel_size = workers.as_ref().map_or(0, |workers| workers.tuning.morsel_size.min(ahead / MORSELS_AHEAD));
        let (available, available_ahead) = (AtomicUsize::new(budget - ahead), AtomicUsize::new(ahead));
        let workers = workers.filter(|workers| workers.threads() > 0 && morsel_size > 0);
        Arc::new(Self { available, available_ahead, create_file: Box::new(create_file), workers, morsel_size })
    }

    #[inline]
    pub(crate) fn workers(&self) -> Option<&Arc<Workers>> {
        self.workers.as_ref()
    }

    /// In bytes of documents. `None` if there are no workers.
    #[inline]
    pub(crate) fn morsel_size(&self) -> Option<usize> {
        self.workers.as_ref().map(|_| self.morsel_size)
    }

    pub fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation { workspace: Arc::clone(self), taken: 0 }
    }

    pub fn spill_file(&self) -> Result<Box<dyn SpillFile>> {
        (self.create_file)().map_err(Self::spill_error)
    }

    /// The error for a failed read or write of a [`SpillFile`].
    pub fn spill_error(error: io::Error) -> Error {
        let code = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                Code::OutOfDiskSpace
            }
            io::ErrorKind::InvalidData => Code::DataCorruptionDetected,
            _ => Code::OperationFailed,
        };
        Error::new(code, format!("cannot use a temporary file for data that does not fit in memory: {error}"))
    }
}

/// One operation's share of the budget, given back when dropped.
pub struct Reservation {
    workspace: Arc<Workspace>,
    taken: usize,
}

impl Reservation {
    /// Whether the operation may hold `bytes` in all. If not, it should spill and then [`Self::release`].
    #[inline]
    pub fn covers(&mut self, bytes: usize) -> bool {
        bytes <= self.taken + STEP || self.grow(bytes)
    }

    /// What [`Self::covers`] would say, without taking anything.
    pub(crate) fn could_cover(&self, bytes: usize) -> bool {
        self.shortfall(bytes) <= self.workspace.available.load(Ordering::Relaxed)
    }

    fn shortfall(&self, bytes: usize) -> usize {
        bytes.saturating_sub(self.taken + STEP).next_multiple_of(STEP)
    }

    fn grow(&mut self, bytes: usize) -> bool {
        let wanted = self.shortfall(bytes);
        let granted = take(&self.workspace.available, wanted);
        self.taken += if granted { wanted } else { 0 };
        granted
    }

    pub fn release(&mut self) {
        self.workspace.available.fetch_add(std::mem::take(&mut self.taken), Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

/// The memory of one morsel's results, given back when dropped.
pub(crate) struct Allowance {
    workspace: Arc<Workspace>,
    taken: usize,
}

impl Allowance {
    pub fn new(workspace: &Arc<Workspace>) -> Self {
        Self { workspace: Arc::clone(workspace), taken: 0 }
    }

    #[inline]
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.taken { Ok(()) } else { self.grow(bytes) }
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        let wanted = (bytes - self.taken).max(self.taken / 4).next_multiple_of(AHEAD_STEP);
        let granted = bytes <= LARGEST_AHEAD && take(&self.workspace.available_ahead, wanted);
        ensure!(granted, ExceededMemoryLimit, "no memory is left for working ahead");
        self.taken += wanted;
        Ok(())
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.workspace.available_ahead.fetch_add(self.taken, Ordering::Relaxed);
    }
}

fn take(available: &AtomicUsize, wanted: usize) -> bool {
    available.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(wanted)).is_ok()
}
