//! Lets threads wait for something to happen again.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Signal {
    count: Mutex<u64>,
    raised: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.count.lock() += 1;
        self.raised.notify_all();
    }

    /// How often it has been raised. Read this before looking for what it announces, and no news can be missed.
    pub fn count(&self) -> u64 {
        *self.count.lock()
    }

    pub fn wait_past(&self, seen: u64, deadline: Instant) {
        self.raised.wait_while_until(&mut self.count.lock(), |count| *count == seen, deadline);
    }
}
