//! The group commit: threads that arrive during one sync share the next.
//!
//! Each waiter is woken once. The end of a sync wakes those that it covered, and one of the others to make the next.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Position;
use crate::Result;

#[derive(Default)]
pub struct Group {
    synced: AtomicU64,
    round: Mutex<Round>,
    /// For the even rounds and the odd ones.
    ended: [Condvar; 2],
}

/// The sync that is running, or else the next.
#[derive(Default)]
struct Round {
    number: usize,
    /// What the running one will make durable.
    covers: Option<Position>,
    last_success: Option<usize>,
}

impl Group {
    #[inline]
    pub fn synced(&self) -> Position {
        Position(self.synced.load(Ordering::Acquire))
    }

    pub fn raise_to(&self, position: Position) {
        self.synced.fetch_max(position.0, Ordering::Release);
    }

    /// Returns once `position` is durable, or a sync that began after this call has succeeded. `prepare` gives what a
    /// sync begun now would cover, and that sync.
    pub fn sync<Sync: FnOnce() -> Result<()>>(
        &self,
        position: Position,
        prepare: impl FnOnce() -> Result<(Position, Sync)>,
    ) -> Result<()> {
        let (mut round, mut awaited) = (self.round.lock(), None);
        let first_to_begin = round.number + usize::from(round.covers.is_some());
        let is_done = |round: &Round| self.synced() >= position || round.last_success >= Some(first_to_begin);
        while let Some(covers) = round.covers.filter(|_| !is_done(&round)) {
            let number =
                *awaited.insert(round.number + usize::from(position > covers && round.number < first_to_begin));
            self.ended[number % 2].wait(&mut round);
        }
        if is_done(&round) {
            // Woken to lead, but a checkpoint has done its work.
            if round.covers.is_none() && awaited == Some(round.number) {
                self.ended[round.number % 2].notify_one();
            }
            return Ok(());
        }
        let outcome = prepare().and_then(|(covers, sync)| {
            round.covers = Some(covers);
            MutexGuard::unlocked(&mut round, sync).map(|()| self.raise_to(covers))
        });
        self.ended[round.number % 2].notify_all();
        let last_success = if outcome.is_ok() { Some(round.number) } else { round.last_success };
        *round = Round { number: round.number + 1, covers: None, last_success };
        self.ended[round.number % 2].notify_one();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn every_waiter_returns_and_none_before_its_position_is_durable() {
        let (group, written, durable) = (Group::default(), AtomicU64::new(0), AtomicU64::new(0));
        let commit = |random: &mut fastrand::Rng| {
            let position = Position(written.fetch_add(1, Ordering::SeqCst) + 1);
            let (is_checkpointed, fails) = (random.u8(..8) == 0, random.u8(..8) == 0);
            if is_checkpointed {
                durable.fetch_max(position.0, Ordering::SeqCst);
                group.raise_to(position);
            }
            let prepare = || {
                let (covers, durable) = (written.load(Ordering::SeqCst), &durable);
                Ok((Position(covers), move || {
                    std::thread::yield_now();
                    (!fails).then(|| _ = durable.fetch_max(covers, Ordering::SeqCst)).ok_or(Error::Closed)
                }))
            };
            assert!(group.sync(position, prepare).is_err() || durable.load(Ordering::SeqCst) >= position.0);
        };
        std::thread::scope(|scope| {
            for seed in 0..8 {
                let random = fastrand::Rng::with_seed(seed);
                scope.spawn(move || (0..300).fold(random, |mut random, _| (commit(&mut random), random).1));
            }
        });
    }
}
