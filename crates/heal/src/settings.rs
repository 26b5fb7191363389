//! What an operator can change while the server runs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

#[derive(Debug)]
pub struct Settings {
    /// Of stored bytes, in the background. Zero stops the scrubber.
    pub scrub_mebibytes_per_second: AtomicU32,
    /// The longest rest between two passes.
    pub scrub_interval_seconds: AtomicU32,
    /// Of documents and index entries, for `dbCheck` and for validation in the background.
    pub check_mebibytes_per_second: AtomicU32,
    /// Between scheduled checks. Zero means that there are none.
    pub check_interval_seconds: AtomicU32,
    pub repairs_unasked: AtomicBool,
    /// How long a read that meets damage waits.
    pub repair_wait_millis: AtomicU32,
}

const DAY: u32 = 24 * 60 * 60;

impl Default for Settings {
    fn default() -> Self {
        Self {
            scrub_mebibytes_per_second: 16.into(),
            scrub_interval_seconds: DAY.into(),
            check_mebibytes_per_second: 16.into(),
            check_interval_seconds: (7 * DAY).into(),
            repairs_unasked: true.into(),
            repair_wait_millis: 5000.into(),
        }
    }
}

impl Settings {
    pub(crate) fn repairs_unasked(&self) -> bool {
        self.repairs_unasked.load(Relaxed)
    }

    pub(crate) fn repair_wait(&self) -> Duration {
        Duration::from_millis(self.repair_wait_millis.load(Relaxed).into())
    }
}
