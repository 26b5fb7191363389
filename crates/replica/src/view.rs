//! What a member tells its clients about the set.

use std::sync::Arc;
use std::time::Instant;

use arc_swap::{ArcSwap, Guard};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use skink_store::Lead;

use crate::config::{Member, SetConfig};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// In no set yet.
    #[default]
    Startup,
    Copying,
    Secondary,
    Primary,
    /// Its storage has failed, so it cannot follow the set.
    Recovering,
    Removed,
}

impl State {
    /// MongoDB's number and name for it.
    pub fn label(self) -> (i32, &'static str) {
        match self {
            State::Startup => (0, "STARTUP"),
            State::Primary => (1, "PRIMARY"),
            State::Secondary => (2, "SECONDARY"),
            State::Recovering => (3, "RECOVERING"),
            State::Copying => (5, "STARTUP2"),
            State::Removed => (10, "REMOVED"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// Goes up with every change.
    pub number: i64,
    pub state: State,
    pub config: Option<Arc<SetConfig>>,
    /// Its own, as the configuration has it.
    pub host: Option<String>,
    pub primary: Option<String>,
    pub term: u64,
    /// What a write that is admitted now belongs to. There is one only on the primary.
    pub lead: Lead,
}

impl View {
    pub fn me(&self) -> Option<&Member> {
        self.config.as_ref()?.member(self.host.as_ref()?)
    }
}

#[derive(Default)]
pub struct Views {
    current: ArcSwap<View>,
    changing: Mutex<()>,
    changed: Condvar,
}

impl Views {
    #[inline]
    pub fn get(&self) -> Guard<Arc<View>> {
        self.current.load()
    }

    /// Returns the view that it replaces, if it differs from that.
    pub fn publish(&self, view: View) -> Option<Arc<View>> {
        let _changing = self.changing.lock();
        let view = View { number: self.get().number, ..view };
        (view != **self.get()).then(|| {
            self.changed.notify_all();
            self.current.swap(Arc::new(View { number: view.number + 1, ..view }))
        })
    }

    pub fn wait_past(&self, number: i64, deadline: Instant) {
        self.changed.wait_while_until(&mut self.changing.lock(), |()| self.get().number == number, deadline);
    }
}
