//! Whether a member may run a command, and may then tell its client the outcome.
//!
//! Invariant: a command that writes reads what a majority may not have yet, so its reply, even an error, leaves only once all
//! that is committed, or says that it does not know.

use std::sync::Arc;
use std::time::Instant;

use skink_db::internal::{Coded, Interrupt, Lead, Position};
use skink_replica::State;
use skink_value::{Result, Timestamp, bail, ensure, error};

use super::ReplicaSet;
use crate::operations::Peer;

pub enum Admission {
    Writing(Writing),
    /// With the number of copies that the member has made.
    Reading(u64),
}

/// While it lasts, no later lead begins.
pub struct Writing {
    pub lead: Lead,
    began_at: Position,
    peer: Arc<Peer>,
}

impl Drop for Writing {
    fn drop(&mut self) {
        self.peer.note_writing(false);
    }
}

impl ReplicaSet {
    #[inline]
    pub fn admit_writer(&self, peer: &Arc<Peer>) -> Result<Admission> {
        // Before the lead is read, so that whoever waits for the last lead's writers cannot miss this one.
        peer.note_writing(true);
        let view = self.replica.view();
        let writing = Writing { lead: view.lead, began_at: self.writers.store().sequenced(), peer: Arc::clone(peer) };
        match (view.state, &view.primary) {
            (State::Primary, _) => Ok(Admission::Writing(writing)),
            (State::Startup, _) => {
                bail!(NotWritablePrimary, "not primary: this server is in no set yet, so run replSetInitiate")
            }
            (_, Some(primary)) => bail!(NotWritablePrimary, "not primary: that is {primary}"),
            (_, None) => bail!(NotWritablePrimary, "not primary, and the set has none just now"),
        }
    }

    #[inline]
    pub fn admit_reader(&self, needs_primary: bool) -> Result<Admission> {
        match (self.replica.view().state, self.writers.store().copies_made()) {
            (State::Secondary, _) if needs_primary => {
                bail!(NotPrimaryNoSecondaryOk, "not primary, and the read preference does not allow a secondary")
            }
            (State::Primary | State::Secondary, Some(copies)) => Ok(Admission::Reading(copies)),
            (State::Startup, _) => {
                bail!(NotPrimaryOrSecondary, "node is not in primary or recovering state: run replSetInitiate")
            }
            (state, _) => {
                bail!(NotPrimaryOrSecondary, "node is not primary or secondary: its state is {}", state.label().1)
            }
        }
    }

    #[inline]
    pub fn check_read(&self, copies: u64) -> Result<()> {
        let is_whole = self.writers.store().copies_made() == Some(copies);
        ensure!(
            is_whole,
            NotPrimaryOrSecondary,
            "node is not primary or secondary: it has begun to copy the primary's data"
        );
        Ok(())
    }

    /// A primary that has been deposed may not know it, and would tell a command that wrote nothing what is no longer true: that
    /// a document is missing, or that a transaction never committed. An entry made since the command began rules that out.
    #[inline]
    pub fn leave_proof_of_lead(&self, writing: &Writing) -> Result<()> {
        let store = self.writers.store();
        if store.sequenced() == writing.began_at { store.propose(writing.lead, None).coded() } else { Ok(()) }
    }

    /// The outer error is that the lead has ended, and the inner is from `next_check`.
    #[inline]
    pub fn confirm(
        &self,
        lead: Lead,
        position: Position,
        next_check: impl FnMut() -> Result<Instant>,
    ) -> Result<Result<()>> {
        self.writers.store().confirm(lead, position, next_check).coded().map_err(|_| {
            error!(
                InterruptedDueToReplStateChange,
                "this member stopped being the primary, so the write may or may not take effect"
            )
        })
    }

    /// Returns when this member shows all that was committed by that time.
    pub fn await_time(&self, time: Timestamp, interrupt: &Interrupt) -> Result<()> {
        let store = self.writers.store();
        while store.timestamp() < time.to_bits() {
            interrupt.check()?;
            self.admit_reader(false)?;
            store.wait_for_commit(time.to_bits() - 1, Instant::now() + Interrupt::LONGEST_WAIT);
        }
        Ok(())
    }
}
