//! One client's SQL session, with what the server adds to the engine: privileges, time limits and replication.
//!
//! Invariants: any error, a panic included, fails the open transaction. In a replica set no outcome is returned before a
//! majority has all that the statement read and wrote.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use skink_db::internal::Interrupt;
use skink_sql::{Call, Datum, Described, Error, Outcome, Result, Session, Settings, State, Statement, Status, Type};

use super::gate::Gate;
use crate::connection::Client;
use crate::replica_set::Admission;
use crate::security::Access;
use crate::server::Shared;

const OUTCOME_UNKNOWN: State = State("40003");
const TRANSACTION_TIMEOUT: State = State("25P04");

pub struct Runner {
    session: Session,
    /// Whether the statements that run now are to commit together although nothing said `BEGIN`.
    is_implicit: bool,
    /// From when the open transaction's lifetime counts: its first write, or until then its last activity.
    since: Option<Instant>,
    /// It holds documents, which others wait for.
    has_written: bool,
    /// It outlived `transactionLifetimeLimitSeconds`, and the client has yet to be told.
    has_expired: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    Read,
    /// A transaction may go on to write, and so needs a writer's snapshot if it can have one.
    Transact,
    Write,
}

impl Runner {
    pub fn new(database: &str, user: &str) -> Result<Self> {
        Ok(Self {
            session: Session::new(database, user)?,
            is_implicit: false,
            since: None,
            has_written: false,
            has_expired: false,
        })
    }

    pub fn status(&self) -> Status {
        self.session.status()
    }

    pub fn settings(&mut self) -> &mut Settings {
        self.session.settings()
    }

    pub fn is_implicit(&self) -> bool {
        self.is_implicit
    }

    pub fn parse(text: &str) -> Result<Vec<Statement>> {
        without_panic(|| skink_sql::parse(text))
    }

    pub fn describe(
        &mut self,
        server: &Shared,
        client: &mut Client,
        statement: &Statement,
        parameters: &[Type],
    ) -> Result<Described> {
        self.prepare(server, client, None)?;
        self.admitted(server, client, Intent::Read, |session, call| {
            Ok((session.describe(call, statement, parameters)?, false))
        })
    }

    /// `time_left` is a limit besides `statement_timeout`.
    pub fn execute(
        &mut self,
        server: &Shared,
        client: &mut Client,
        statement: &Statement,
        parameters: &[Datum],
        time_left: Option<Duration>,
    ) -> Result<Outcome> {
        self.prepare(server, client, time_left)?;
        let has_expired = std::mem::take(&mut self.has_expired);
        // What is left of an implicit transaction must not go on as a new one.
        if has_expired && self.status() == Status::Idle {
            return Err(expiry());
        }
        let intent = match self.status() {
            Status::Failed => Intent::Read,
            _ if statement.writes() => Intent::Write,
            Status::Idle if !self.is_implicit => Intent::Read,
            _ => Intent::Transact,
        };
        let outcome = self.admitted(server, client, intent, |session, call| {
            let mut outcome = session.execute(call, statement, parameters)?;
            outcome.notice.take_if(|_| !session.settings().wants_notices());
            let has_committed = outcome.has_committed;
            Ok((outcome, has_committed))
        });
        self.note_activity();
        self.has_written = self.since.is_some() && (self.has_written || statement.writes());
        let is_rollback = statement.text().get(..8).is_some_and(|word| word.eq_ignore_ascii_case("rollback"));
        if has_expired && !is_rollback { Err(expiry()) } else { outcome }
    }

    pub fn begin_implicit(&mut self) {
        if !std::mem::replace(&mut self.is_implicit, true) {
            self.session.begin_implicit();
        }
    }

    /// Commits what has run since [`Self::begin_implicit`], unless that failed or began a transaction of its own.
    pub fn end_implicit(&mut self, server: &Shared, client: &mut Client, time_left: Option<Duration>) -> Result<()> {
        if !std::mem::take(&mut self.is_implicit) {
            return Ok(());
        }
        self.start_clock(client, time_left);
        let ended = self.admitted(server, client, Intent::Transact, |session, _| Ok(((), session.end_implicit()?)));
        self.note_activity();
        let has_expired = self.status() == Status::Idle && std::mem::take(&mut self.has_expired);
        if has_expired { Err(expiry()) } else { ended }
    }

    pub fn fail(&mut self) {
        (self.since, self.has_written) = (None, false);
        self.session.fail();
    }

    pub fn note_activity(&mut self) {
        if !self.is_open() {
            (self.since, self.has_written) = (None, false);
        } else if !self.has_written {
            self.since = Some(Instant::now());
        }
    }

    /// To be called about once a second while the client is silent.
    pub fn abort_if_expired(&mut self, server: &Shared) {
        let lifetime = Duration::from_secs(server.sessions.transaction_lifetime_seconds.load(Ordering::Relaxed));
        if self.since.is_some_and(|since| since.elapsed() >= lifetime) {
            tracing::info!("Aborted a SQL transaction because it outlived transactionLifetimeLimitSeconds");
            self.fail();
            self.has_expired = true;
        }
        self.session.abort_if_expired();
    }

    /// Clients choose among several hosts by the settings that this changes.
    pub fn note_standing(&mut self, server: &Shared) {
        let state = server.replica_set.as_ref().map(|set| set.replica.view().state);
        self.settings().set_standby(state.is_some_and(|state| state != skink_replica::State::Primary));
    }

    fn is_open(&self) -> bool {
        match self.status() {
            Status::Idle => self.is_implicit,
            status => status == Status::InTransaction,
        }
    }

    fn prepare(&mut self, server: &Shared, client: &mut Client, time_left: Option<Duration>) -> Result<()> {
        self.abort_if_expired(server);
        Access::refresh(server, client).inspect_err(|_| self.fail())?;
        self.note_standing(server);
        self.start_clock(client, time_left);
        Ok(())
    }

    fn start_clock(&mut self, client: &mut Client, time_left: Option<Duration>) {
        client.interrupt.set_time_limit(time_left.into_iter().chain(self.settings().statement_timeout()).min());
    }

    /// `work` also returns whether it committed writes.
    fn admitted<T>(
        &mut self,
        server: &Shared,
        client: &Client,
        intent: Intent,
        work: impl FnOnce(&mut Session, Call<'_>) -> Result<(T, bool)>,
    ) -> Result<T> {
        let commits_alone = intent == Intent::Write && !self.is_open();
        let outcome = admit(server, client, intent).and_then(|admission| {
            let db = if let Some(Ok(Admission::Writing(_))) = admission { server.writers_db() } else { &server.db };
            let gate = Gate { server, client, unavailable: admission.as_ref().and_then(|all| all.as_ref().err()) };
            let call = Call { db, interrupt: &client.interrupt, gate: &gate };
            let outcome = without_panic(|| work(&mut self.session, call));
            let has_committed = matches!(outcome, Ok((_, true)));
            settle(server, client, admission, commits_alone || has_committed, has_committed)?;
            outcome.map(|(outcome, _)| outcome)
        });
        outcome.inspect_err(|_| self.fail())
    }
}

/// `None` on a server that stands alone. The inner error is why a member cannot even be read.
fn admit(server: &Shared, client: &Client, intent: Intent) -> Result<Option<skink_value::Result<Admission>>> {
    let Some(set) = &server.replica_set else { return Ok(None) };
    match (intent != Intent::Read).then(|| set.admit_writer(&client.peer)) {
        Some(Ok(writing)) => Ok(Some(Ok(writing))),
        Some(Err(error)) if intent == Intent::Write => Err(Error::new(State::READ_ONLY, error.message())),
        _ => Ok(Some(set.admit_reader(false))),
    }
}

fn settle(
    server: &Shared,
    client: &Client,
    admission: Option<skink_value::Result<Admission>>,
    is_final: bool,
    has_committed: bool,
) -> Result<()> {
    let (Some(set), Some(admission)) = (&server.replica_set, admission) else { return Ok(()) };
    let unknown = |cause: &str| {
        Error::new(
            OUTCOME_UNKNOWN,
            format!("the write may or may not take effect: no majority has confirmed it ({cause})"),
        )
    };
    match admission {
        Ok(Admission::Writing(writing)) => {
            let next_check = || client.interrupt.check().map(|()| Instant::now() + Interrupt::LONGEST_WAIT);
            let proved = if is_final { set.leave_proof_of_lead(&writing) } else { Ok(()) };
            let confirmed =
                proved.and_then(|()| set.confirm(writing.lead, set.writers.store().sequenced(), next_check)?);
            confirmed.map_err(|error| if is_final { unknown(error.message()) } else { error.into() })
        }
        _ if has_committed => Err(unknown("this member is not the primary")),
        Ok(Admission::Reading(copies)) => Ok(set.check_read(copies)?),
        Err(_) => Ok(()),
    }
}

fn expiry() -> Error {
    Error::new(TRANSACTION_TIMEOUT, "the transaction outlived transactionLifetimeLimitSeconds, and was rolled back")
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let fault = |_| Err(Error::new(State::INTERNAL, "the statement met a fault in Skink; the server's log says where"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(fault)
}
