//! The memory that all sorts and groups share, and the files they spill to when it runs out.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skink_value::{Code, Error, Result};

/// Memory is taken from the shared budget in steps of this size. Each operation gets its first step unconditionally,
/// so that a small sort never spills because of a large one.
const STEP: usize = 256 * 1024;

/// An anonymous temporary file, gone when dropped.
pub trait SpillFile: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> SpillFile for T {}

type CreateFile = dyn Fn() -> io::Result<Box<dyn SpillFile>> + Send + Sync;

pub struct Workspace {
    available: AtomicUsize,
    create_file: Box<CreateFile>,
}

impl Workspace {
    pub fn new(
        budget: usize,
        create_file: impl Fn() -> io::Result<Box<dyn SpillFile>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { available: AtomicUsize::new(budget), create_file: Box::new(create_file) })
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

    fn grow(&mut self, bytes: usize) -> bool {
        let wanted = (bytes - self.taken - STEP).next_multiple_of(STEP);
        let take = |available: usize| available.checked_sub(wanted);
        let granted = self.workspace.available.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok();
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
