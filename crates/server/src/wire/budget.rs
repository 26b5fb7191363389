//! The memory that all connections together may hold in messages and replies.
//!
//! Invariants: a connection's first [`FREE`] bytes are not counted, so small requests never wait here and take no lock.
//! One connection at a time may overdraw, so those that each hold half a message cannot wait for one another for ever.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub const FREE: usize = 256 * 1024;

pub struct Budget {
    limit: usize,
    stopping: Arc<AtomicBool>,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    total: usize,
    is_overdrawn: bool,
}

impl Budget {
    pub fn new(limit: usize, stopping: Arc<AtomicBool>) -> Arc<Self> {
        Arc::new(Self { limit, stopping, state: Mutex::default(), freed: Condvar::new() })
    }
}

/// One connection's part.
pub struct Share {
    budget: Arc<Budget>,
    held: Cell<usize>,
    overdraws: Cell<bool>,
}

impl Share {
    pub fn of(budget: &Arc<Budget>) -> Self {
        Self { budget: Arc::clone(budget), held: Cell::new(0), overdraws: Cell::new(false) }
    }

    /// Waits until there is room, or the server is stopping.
    #[inline]
    pub fn grow(&self, bytes: usize) {
        self.take(bytes, true);
    }

    pub fn try_grow(&self, bytes: usize) -> bool {
        self.take(bytes, false)
    }

    fn take(&self, bytes: usize, insists: bool) -> bool {
        let (budget, held) = (&*self.budget, self.held.get());
        let added = counted(held + bytes) - counted(held);
        if added > 0 {
            let mut state = budget.state.lock();
            while state.total + added > budget.limit && !(insists && self.overdraws.get()) {
                if !insists {
                    return false;
                } else if !state.is_overdrawn {
                    state.is_overdrawn = true;
                    self.overdraws.set(true);
                } else if budget.stopping.load(Ordering::Relaxed) {
                    break;
                } else {
                    budget.freed.wait_for(&mut state, Duration::from_secs(1));
                }
            }
            state.total += added;
        }
        self.held.set(held + bytes);
        true
    }

    /// Says what the connection really holds.
    #[inline]
    pub fn settle(&self, bytes: usize) {
        let before = self.held.replace(bytes);
        if counted(before) != counted(bytes) {
            self.recount(counted(before), counted(bytes));
        }
    }

    fn recount(&self, before: usize, now: usize) {
        let mut state = self.budget.state.lock();
        state.total = state.total - before + now;
        if (now == 0 || state.total <= self.budget.limit) && self.overdraws.take() {
            state.is_overdrawn = false;
        }
        if now < before {
            self.budget.freed.notify_all();
        }
    }

    /// Whether this connection holds memory that others may soon be waiting for.
    pub fn is_wanted(&self) -> bool {
        self.held.get() > FREE && self.budget.state.lock().total > self.budget.limit / 2
    }

    /// Whether others are waiting now, or this connection is keeping them from overdrawing.
    pub fn is_owed(&self) -> bool {
        self.overdraws.get() || self.budget.state.lock().total > self.budget.limit
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.settle(0);
    }
}

#[inline]
fn counted(held: usize) -> usize {
    held.saturating_sub(FREE)
}
