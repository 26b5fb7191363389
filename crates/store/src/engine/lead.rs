//! A member's store as its primary's writers use it: who may write, and waiting for what they wrote to be committed.
//!
//! Invariant: a transaction commits only in the lead that it began in. A lead begins with nothing pending, and no entry
//! is cut during one.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Commit, Engine, Origin, Store};
use crate::batch::Batch;
use crate::{Error, Position, Result};

/// One unbroken time of taking writes. A store that stands alone has only one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lead(pub u64);

impl Lead {
    pub const NONE: Self = Self(0);
    pub(super) const FIRST: Self = Self(1);
}

pub(super) struct Leading {
    pub term: u64,
    /// Called after each proposal.
    pub announce: Arc<dyn Fn() + Send + Sync>,
}

impl Engine {
    #[inline]
    pub fn lead(&self) -> Lead {
        Lead(self.lead.load(Ordering::Acquire))
    }

    #[inline]
    pub fn is_member(&self) -> bool {
        self.options.member.is_some()
    }
}

impl Store {
    #[inline]
    pub fn lead(&self) -> Lead {
        self.engine.lead()
    }

    /// Starts to take writes, as entries of this term. Fails unless the last entry is of that term, and committed.
    pub fn begin_lead(&self, term: u64, announce: Arc<dyn Fn() + Send + Sync>) -> Result<Lead> {
        self.end_lead();
        let (mut sequencer, tail) = (self.engine.sequencer.lock(), self.engine.tail.lock());
        if !tail.pending.is_empty() || tail.committed.last.entry.term != term {
            return Err(Error::Unconfirmed);
        }
        let lead = Lead(tail.ended.0.0 + 1);
        sequencer.leading = Some(Leading { term, announce });
        self.engine.lead.store(lead.0, Ordering::Release);
        Ok(lead)
    }

    /// Takes no more writes, but lets writers go on waiting for those that it has taken.
    pub fn stop_proposing(&self) {
        self.engine.sequencer.lock().leading = None;
    }

    pub fn end_lead(&self) {
        let (mut sequencer, mut tail) = (self.engine.sequencer.lock(), self.engine.tail.lock());
        sequencer.leading = None;
        let lead = Lead(self.engine.lead.swap(Lead::NONE.0, Ordering::AcqRel));
        if lead != Lead::NONE {
            tail.ended = (lead, self.engine.committed());
            tail.waiters.drain(..).for_each(|(_, thread)| thread.unpark());
        }
    }

    /// Proposes an entry that changes the membership, or else only the time.
    pub fn propose(&self, lead: Lead, membership: Option<&[u8]>) -> Result<()> {
        let mut batch = Batch::with_room_for(0, 0);
        batch.make_entry();
        membership.inspect(|bytes| batch.membership(bytes));
        let mut commit = Commit { batch, touches: &[], frees_space: true, origin: Origin::Writer(lead) };
        self.engine.sequence(&mut commit, &|| Ok(())).map(drop)
    }

    /// Confirms all that has been sequenced, however long that takes.
    pub fn await_confirmation(&self, lead: Lead) -> Result<()> {
        let Ok(()) =
            self.confirm(lead, self.sequenced(), || Ok::<_, Infallible>(Instant::now() + Duration::from_secs(1)))?;
        Ok(())
    }

    /// Waits until a position is committed, with what this lead put there. [`Self::sequenced`] covers all that a writer has read
    /// or written. While it waits it asks `next_check` when to wake up and ask again, and an error from that ends the wait.
    pub fn confirm<E>(
        &self,
        lead: Lead,
        position: Position,
        mut next_check: impl FnMut() -> Result<Instant, E>,
    ) -> Result<Result<(), E>> {
        let engine = &*self.engine;
        if engine.committed() >= position && engine.lead() == lead {
            return Ok(Ok(()));
        }
        let mut is_listed = false;
        loop {
            let mut tail = engine.tail.lock();
            if engine.lead() != lead {
                return if tail.ended.0 == lead && tail.ended.1 >= position {
                    Ok(Ok(()))
                } else {
                    Err(Error::Unconfirmed)
                };
            } else if engine.committed() >= position {
                return Ok(Ok(()));
            } else if !std::mem::replace(&mut is_listed, true) {
                tail.waiters.push((position, std::thread::current()));
            }
            drop(tail);
            match next_check() {
                Ok(time) => std::thread::park_timeout(time.saturating_duration_since(Instant::now())),
                Err(error) => return Ok(Err(error)),
            }
        }
    }
}
