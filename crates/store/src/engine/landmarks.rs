//! Entries at which every member takes a snapshot, so that they can compare what they hold.
//!
//! Invariant: a member that does not keep up loses the oldest landmarks, and never holds up the log.

use std::collections::VecDeque;
use std::time::Instant;

use super::tail::Tail;
use super::{Commit, Engine, Lead, Origin, Store};
use crate::batch::Batch;
use crate::{Entry, Result, Snapshot, Stamp};

const MOST_KEPT: usize = 256;

pub struct Landmark {
    pub stamp: Stamp,
    /// The store gives it no meaning.
    pub note: Vec<u8>,
    pub snapshot: Snapshot,
}

#[derive(Default)]
pub(super) struct Landmarks {
    queue: VecDeque<Landmark>,
    is_woken: bool,
}

impl Engine {
    /// Right after `entry` has been committed.
    #[cold]
    pub(super) fn pass_landmark(&self, tail: &mut Tail, entry: &Entry, note: &[u8]) {
        let (snapshot, queue) = (self.snapshot(), &mut tail.landmarks.queue);
        if snapshot.version.pager.alarms.is_attended() {
            queue.drain(..queue.len().saturating_sub(MOST_KEPT - 1));
            queue.push_back(Landmark { stamp: entry.stamp(), note: note.into(), snapshot });
            self.has_landmark.notify_all();
        }
    }
}

impl Store {
    pub fn propose_landmark(&self, lead: Lead, note: &[u8]) -> Result<()> {
        let mut batch = Batch::with_room_for(note.len(), 0);
        batch.make_entry();
        batch.landmark(note);
        let mut commit = Commit { batch, touches: &[], frees_space: false, origin: Origin::Writer(lead) };
        self.engine.sequence(&mut commit, &|| Ok(())).map(drop)
    }

    /// The oldest that has not been taken. It waits for one until the deadline, or [`Self::end_wait_for_landmark`].
    pub fn next_landmark(&self, deadline: Instant) -> Option<Landmark> {
        let mut tail = self.engine.tail.lock();
        let is_idle =
            |tail: &mut Tail| tail.landmarks.queue.is_empty() && !std::mem::take(&mut tail.landmarks.is_woken);
        self.engine.has_landmark.wait_while_until(&mut tail, is_idle, deadline);
        tail.landmarks.queue.pop_front()
    }

    pub fn end_wait_for_landmark(&self) {
        self.engine.tail.lock().landmarks.is_woken = true;
        self.engine.has_landmark.notify_all();
    }
}
