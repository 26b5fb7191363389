//! One command's turn at its session's transaction number.
//!
//! Invariants: a session runs one numbered command at a time. A command in a transaction that does not report success,
//! be it by an error or a panic, aborts it. `NoSuchTransaction`, on which drivers run a transaction again, is never the
//! answer for one that may have committed.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::{ArcMutexGuard, RawMutex};
use skink_db::internal::{Interrupt, Lead, Receipt, Transaction, Within};
use skink_value::{Code, Error, Result, Value, bail, doc, ensure, error};

use super::SessionId;
use crate::server::Shared;

/// What a command's `txnNumber`, `autocommit` and `startTransaction` make of it.
#[derive(Clone, Copy)]
pub struct Numbered {
    pub number: i64,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    RetryableWrite,
    Starts,
    Continues,
    /// `commitTransaction` or `abortTransaction`.
    Ends,
}

pub(super) struct State {
    /// What it says holds only in this lead: a commit may have been undone since, or made on another member.
    lead: Lead,
    number: i64,
    phase: Phase,
}

enum Phase {
    /// The number is a retryable write's.
    Writing,
    Open(Box<Open>),
    Committed,
    /// With the reason.
    Aborted(&'static str),
    /// The commit failed in a way that only recovery can settle.
    InDoubt(Error),
}

struct Open {
    transaction: Transaction,
    deadline: Instant,
    has_cursors: Cell<bool>,
}

pub struct IdleTransaction {
    pub session: SessionId,
    pub number: i64,
    pub time_left: Duration,
}

impl State {
    pub fn describe(&self, session: SessionId) -> Option<IdleTransaction> {
        let Phase::Open(open) = &self.phase else { return None };
        let time_left = open.deadline.saturating_duration_since(Instant::now());
        Some(IdleTransaction { session, number: self.number, time_left })
    }

    pub fn abort(&mut self, server: &Shared, id: SessionId, reason: &'static str) {
        if self.close(server, id, Phase::Aborted(reason)).is_some() {
            server.sessions.counts.aborted.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn abort_if_expired(&mut self, server: &Shared, id: SessionId, now: Instant) {
        let reason = match &self.phase {
            Phase::Open(_) if self.lead != server.db.store().lead() => "this member stopped being the primary",
            Phase::Open(open) if open.deadline <= now => "it outlived transactionLifetimeLimitSeconds",
            Phase::Open(open) if open.transaction.is_expired() => "its snapshot held too much memory",
            _ => return,
        };
        tracing::info!(number = self.number, "Aborted a transaction because {reason}");
        self.abort(server, id, reason);
    }

    /// Does nothing unless a transaction is open.
    fn close(&mut self, server: &Shared, id: SessionId, next: Phase) -> Option<Transaction> {
        let open = match std::mem::replace(&mut self.phase, next) {
            Phase::Open(open) => open,
            other => {
                self.phase = other;
                return None;
            }
        };
        server.sessions.open.lock().remove(&id);
        if open.has_cursors.get() {
            server.cursors.kill_where(|owner| owner.session == Some(id) && owner.transaction.is_some());
        }
        Some(open.transaction)
    }

    /// The error for a command that needs the transaction to be open.
    fn refusal(&self) -> Error {
        let number = self.number;
        match &self.phase {
            Phase::Committed => error!(TransactionCommitted, "transaction {number} has been committed"),
            Phase::InDoubt(error) => error.clone(),
            Phase::Aborted(reason) => {
                error!(NoSuchTransaction, "transaction {number} has been aborted, because {reason}")
            }
            Phase::Writing | Phase::Open(_) => error!(NoSuchTransaction, "the number {number} is not a transaction's"),
        }
    }
}

pub struct Turn<'a> {
    server: &'a Shared,
    id: SessionId,
    state: ArcMutexGuard<RawMutex, State>,
    role: Role,
    has_succeeded: bool,
}

impl<'a> Turn<'a> {
    pub fn take(
        server: &'a Shared,
        id: SessionId,
        Numbered { number, role }: Numbered,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let unused =
            || Arc::new(parking_lot::Mutex::new(State { lead: Lead::NONE, number: -1, phase: Phase::Writing }));
        let shared = server.sessions.with(id, |session| Arc::clone(session.state.get_or_insert_with(unused)))?;
        let mut state = loop {
            match shared.try_lock_arc().or_else(|| shared.try_lock_arc_for(Interrupt::LONGEST_WAIT)) {
                Some(state) => break state,
                None => interrupt.check()?,
            }
        };
        let lead = server.db.store().lead();
        let current = if state.lead == lead { state.number } else { -1 };
        ensure!(
            number >= current,
            TransactionTooOld,
            "the session has gone on from transaction number {number} to {current}"
        );
        if number > current {
            let has_committed = matches!(role, Role::Continues | Role::Ends)
                && server.writers_db().has_receipt(receipt(id, number, Receipt::COMMIT))?;
            state.abort(server, id, "a later one has begun");
            let phase = match role {
                Role::RetryableWrite => Phase::Writing,
                Role::Starts => {
                    let lifetime =
                        Duration::from_secs(server.sessions.transaction_lifetime_seconds.load(Ordering::Relaxed));
                    server.sessions.open.lock().insert(id, Arc::clone(&shared));
                    server.sessions.counts.started.fetch_add(1, Ordering::Relaxed);
                    let (transaction, deadline) = (server.db.begin(), Instant::now() + lifetime);
                    Phase::Open(Box::new(Open { transaction, deadline, has_cursors: Cell::new(false) }))
                }
                _ if has_committed => Phase::Committed,
                _ => Phase::Aborted("it was never started, or there has been a restart or a new primary since"),
            };
            *state = State { lead, number, phase };
        } else if role == Role::Starts {
            bail!(ConflictingOperationInProgress, "the session has already used transaction number {number}");
        } else if role == Role::RetryableWrite && !matches!(state.phase, Phase::Writing) {
            bail!(217, "the number {number} is a transaction's, and cannot be a retryable write's too");
        }
        if role != Role::RetryableWrite {
            state.abort_if_expired(server, id, Instant::now());
        }
        if role == Role::Continues && !matches!(state.phase, Phase::Open(_)) {
            return Err(state.refusal());
        }
        Ok(Self { server, id, state, role, has_succeeded: false })
    }

    /// `statement` is its place in the command's batch.
    #[inline]
    pub fn within(&self, statement: usize, is_last: bool) -> Within<'_> {
        match &self.state.phase {
            Phase::Open(open) => Within::Transaction(&open.transaction),
            _ => Within::Retry(Receipt { is_last, ..receipt(self.id, self.state.number, statement as u32) }),
        }
    }

    /// `None` for a retryable write.
    pub fn transaction_number(&self) -> Option<i64> {
        (self.role != Role::RetryableWrite).then_some(self.state.number)
    }

    pub fn time_left(&self) -> Option<Duration> {
        let Phase::Open(open) = &self.state.phase else { return None };
        Some(open.deadline.saturating_duration_since(Instant::now()))
    }

    /// Has the transaction's cursors closed when it ends.
    pub fn note_cursor(&self) {
        if let Phase::Open(open) = &self.state.phase {
            open.has_cursors.set(true);
        }
    }

    pub fn succeed(mut self) {
        self.has_succeeded = true;
    }

    /// Succeeds again for a transaction that has committed.
    pub fn commit(&mut self) -> Result<()> {
        let (server, id, number) = (self.server, self.id, self.state.number);
        let panicked = Phase::InDoubt(error!(InternalError, "the commit of transaction {number} met a fault in Skink"));
        let Some(transaction) = self.state.close(server, id, panicked) else {
            return if matches!(self.state.phase, Phase::Committed) { Ok(()) } else { Err(self.state.refusal()) };
        };
        let session = doc! { "id": id.id.value(), "uid": Value::Binary { subtype: 0, bytes: &id.user.0 } };
        let committed = (transaction.leave_receipt(receipt(id, number, Receipt::COMMIT)))
            .and_then(|()| transaction.commit(&doc! { "txnNumber": number, "lsid": session }));
        let counts = &server.sessions.counts;
        if committed.is_ok() { &counts.committed } else { &counts.aborted }.fetch_add(1, Ordering::Relaxed);
        self.state.phase = match &committed {
            Ok(()) => Phase::Committed,
            Err(error) if error.code() == Code::OperationFailed => Phase::InDoubt(error.clone()),
            Err(_) => Phase::Aborted("its commit failed"),
        };
        committed
    }

    pub fn abort(&mut self) -> Result<()> {
        if !matches!(self.state.phase, Phase::Open(_)) {
            return Err(self.state.refusal());
        }
        self.state.abort(self.server, self.id, "its client asked for that");
        Ok(())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.has_succeeded {
            self.state.abort(self.server, self.id, "one of its commands failed");
        }
    }
}

fn receipt(id: SessionId, number: i64, statement: u32) -> Receipt {
    let mut session = id.user.0;
    session[..16].copy_from_slice(&id.id.0);
    Receipt { session, number, statement, is_last: true }
}
