//! How those who meet damage tell whoever attends to the store, and wait for the outcome.
//!
//! Invariant: raising an alarm never waits and never fails. One that finds the queue full is dropped, as the damage is
//! still there to be met again.

use std::cell::Cell;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Block, BlockKind, Flaw, Pair};
use crate::data::{Blemish, BlockRef};
use crate::engine::Engine;
use crate::tree::Page;
use crate::{KeyRange, Snapshot, Store, TableId};

const MOST_QUEUED: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Alarm {
    /// A read got around it. Its table is not known yet: see [`Store::locate`].
    Blemish(Flaw),
    /// It was met, and mended, as the store was opened.
    Mended(Flaw),
    /// Some of these keys cannot be read.
    Range(TableId, KeyRange),
    /// Some of the retained log cannot be read as it is.
    Log,
    /// What a table holds passes its checksums, and makes no sense.
    Suspect(TableId),
}

/// Stands for all the alarms up to some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// Whatever repairs the store.
pub trait Attendant: Send + Sync {
    /// How long a read may wait for a repair.
    fn patience(&self) -> Duration;

    /// What a range held for a reader that later writes keep from using the repaired tree. The last commit that its snapshot
    /// includes has `timestamp`, if that is still known. It runs on the reader's thread, which met the damage at `since`.
    fn recall(
        &self,
        snapshot: &Snapshot,
        timestamp: Option<u64>,
        table: TableId,
        keys: &KeyRange,
        since: Instant,
    ) -> Option<Vec<Pair>>;
}

thread_local! {
    static IS_IMPATIENT: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose reads report damage and fail at once. It is for the threads that a repair itself depends on.
pub fn impatiently<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_IMPATIENT.set(self.0);
        }
    }
    let _restore = Restore(IS_IMPATIENT.replace(true));
    work()
}

#[derive(Default)]
pub struct Alarms {
    state: Mutex<State>,
    raised: Condvar,
    progressed: Condvar,
    attended: OnceLock<(Weak<Engine>, Weak<dyn Attendant>)>,
}

#[derive(Default)]
struct State {
    queue: Vec<Alarm>,
    /// The blocks whose blemishes have been reported, so that a hot one is reported once.
    reported: Vec<BlockRef>,
    last: Ticket,
    taken: Ticket,
    answered: Ticket,
    /// Counts the attendant's steps.
    steps: u64,
}

impl Alarms {
    #[cold]
    pub fn raise(&self, alarm: Alarm) -> Ticket {
        let mut state = self.state.lock();
        if state.queue.len() < MOST_QUEUED && !state.queue.contains(&alarm) {
            state.queue.push(alarm);
        }
        state.last.0 += 1;
        self.raised.notify_all();
        state.last
    }

    #[cold]
    pub fn note_blemish(&self, pointer: BlockRef, page: &Page, Blemish { offset, symptom, spare }: Blemish) {
        {
            let reported = &mut self.state.lock().reported;
            if reported.contains(&pointer) {
                return;
            } else if reported.len() == MOST_QUEUED {
                reported.remove(0);
            }
            reported.push(pointer);
        }
        let kind = if page.level() > 0 { BlockKind::Inner } else { BlockKind::Leaf };
        let block =
            Block { keys: KeyRange::only(page.inner_key()), ..Block::pointed_to(kind, pointer).copy_at(offset) };
        self.raise(Alarm::Blemish(Flaw { block, symptom, spare: Some(spare) }));
    }

    pub fn is_attended(&self) -> bool {
        self.attended.get().is_some_and(|(_, attendant)| attendant.strong_count() > 0)
    }

    /// Raises an alarm, and calls `attempt` after each of the attendant's steps, until that gives something, the alarm has
    /// been answered or patience has run out.
    pub(crate) fn raise_and_wait<T>(
        &self,
        alarm: Alarm,
        mut attempt: impl FnMut(&Engine, &dyn Attendant) -> Option<T>,
    ) -> Option<T> {
        let ticket = self.raise(alarm);
        let (engine, attendant) = self.attended.get()?;
        let (engine, attendant) = (engine.upgrade()?, attendant.upgrade()?);
        let deadline = Instant::now() + if IS_IMPATIENT.get() { Duration::ZERO } else { attendant.patience() };
        loop {
            let (steps, is_last) = {
                let state = self.state.lock();
                (state.steps, state.answered >= ticket || Instant::now() >= deadline)
            };
            let outcome = attempt(&engine, &*attendant);
            if outcome.is_some() || is_last {
                return outcome;
            }
            self.progressed.wait_while_until(&mut self.state.lock(), |state| state.steps == steps, deadline);
        }
    }

    pub(super) fn is_impatient() -> bool {
        IS_IMPATIENT.get()
    }
}

impl Store {
    fn with_alarms<T>(&self, work: impl FnOnce(&Alarms) -> T) -> T {
        work(&self.engine.pager().alarms)
    }

    /// From now on, and while `attendant` lives, reads wait for repairs. Only the first call counts.
    pub fn attend(&self, attendant: Weak<dyn Attendant>) {
        self.with_alarms(|alarms| _ = alarms.attended.set((Arc::downgrade(&self.engine), attendant)));
    }

    pub fn raise(&self, alarm: Alarm) {
        self.with_alarms(|alarms| alarms.raise(alarm));
    }

    /// Ends a wait for alarms.
    pub fn wake_attendant(&self) {
        self.with_alarms(|alarms| {
            alarms.state.lock().last.0 += 1;
            alarms.raised.notify_all();
        });
    }

    /// Returns when there are alarms to take, or at the deadline.
    pub fn await_alarms(&self, deadline: Instant) {
        self.with_alarms(|alarms| {
            alarms.raised.wait_while_until(&mut alarms.state.lock(), |state| state.taken == state.last, deadline)
        });
    }

    pub fn take_alarms(&self) -> (Vec<Alarm>, Ticket) {
        self.with_alarms(|alarms| {
            let mut state = alarms.state.lock();
            state.taken = state.last;
            (std::mem::take(&mut state.queue), state.last)
        })
    }

    /// Has the readers that wait look again. Those whose alarms `answered` stands for then wait no more.
    pub fn tell_readers(&self, answered: Option<Ticket>) {
        self.with_alarms(|alarms| {
            let mut state = alarms.state.lock();
            (state.steps, state.answered) = (state.steps + 1, state.answered.max(answered.unwrap_or_default()));
            alarms.progressed.notify_all();
        });
    }
}

impl Snapshot {
    /// Says that what a table holds makes no sense.
    #[cold]
    pub fn suspect(&self, table: TableId) {
        self.version.pager.alarms.raise(Alarm::Suspect(table));
    }
}
