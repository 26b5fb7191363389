//! One client's settings and transaction. Every statement runs in a transaction, if only one of its own.

use std::time::Duration;

use skink_db::internal::{Transaction, Within};
use skink_value::Namespace;
use sqlparser::ast::{
    self, ContextModifier, DiscardObject, Reset, Set, TransactionAccessMode, TransactionIsolationLevel, TransactionMode,
};

use crate::bind::{Binder, Parameters, folded};
use crate::error::refuse;
use crate::savepoints::Savepoints;
use crate::statements::define::{self, Lasting};
use crate::store::Store;
use crate::{Call, Column, Datum, Error, Result, Rows, Settings, State, Statement, Type, statements};

/// Between the attempts of a lone statement that has met another writer.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    InTransaction,
    Failed,
}

pub struct Described {
    /// Unknown where nothing tells.
    pub parameters: Vec<Type>,
    pub columns: Option<Vec<Column>>,
}

pub struct Outcome {
    /// Such as `SELECT 3`.
    pub tag: String,
    pub rows: Option<Rows>,
    /// Whether writes have become visible, which a replica set must now acknowledge.
    pub has_committed: bool,
    pub notice: Option<String>,
}

impl Outcome {
    pub(crate) fn done(tag: impl Into<String>) -> Self {
        Self { tag: tag.into(), rows: None, has_committed: false, notice: None }
    }

    pub(crate) fn with_rows(tag: impl Into<String>, rows: Rows) -> Self {
        Self { rows: Some(rows), ..Self::done(tag) }
    }

    pub(crate) fn noting(self, notice: impl Into<String>) -> Self {
        Self { notice: Some(notice.into()), ..self }
    }
}

pub struct Session {
    database: String,
    user: String,
    settings: Settings,
    open: Open,
    is_in_batch: bool,
}

/// The transaction, which takes its snapshot at its first statement.
#[derive(Default)]
struct Open {
    /// With the time at which it began.
    begun: Option<(Transaction, i64)>,
    is_explicit: bool,
    is_failed: bool,
    is_read_only: bool,
    has_expired: bool,
    /// Indexes to build once it has committed.
    deferred: Vec<Lasting>,
    has_made_lasting_change: bool,
    savepoints: Savepoints,
}

impl Session {
    pub fn new(database: &str, user: &str) -> Result<Self> {
        Namespace::check_database(database).map_err(|error| Error::new(State::INVALID_DATABASE, error.message()))?;
        let (settings, open) = Default::default();
        Ok(Self { database: database.to_owned(), user: user.to_owned(), settings, open, is_in_batch: false })
    }

    pub fn status(&self) -> Status {
        match self.open {
            Open { is_explicit: false, .. } => Status::Idle,
            Open { is_failed: false, .. } => Status::InTransaction,
            _ => Status::Failed,
        }
    }

    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// The statements until [`Self::end_implicit`] form one transaction, unless they begin their own.
    pub fn begin_implicit(&mut self) {
        self.is_in_batch = true;
    }

    /// Returns whether writes were committed.
    pub fn end_implicit(&mut self) -> Result<bool> {
        self.is_in_batch = false;
        if self.open.is_explicit { Ok(false) } else { self.commit() }
    }

    /// Undoes the transaction. One that the client began must still be ended by it.
    pub fn fail(&mut self) {
        let Open { is_explicit, has_made_lasting_change, .. } = self.open;
        self.open = Open {
            is_explicit,
            is_failed: is_explicit,
            has_made_lasting_change: is_explicit && has_made_lasting_change,
            ..Open::default()
        };
    }

    /// Frees what an idle transaction holds, once its snapshot has been given up. Its next statement is told.
    pub fn abort_if_expired(&mut self) {
        self.open.has_expired |= self.open.begun.take_if(|(transaction, _)| transaction.is_expired()).is_some();
    }

    fn commit(&mut self) -> Result<bool> {
        let Open { begun, has_expired, .. } = std::mem::take(&mut self.open);
        ensure!(!has_expired, SERIALIZATION, "the transaction was open for too long, and has been rolled back");
        let written = begun.filter(|(transaction, _)| transaction.has_written());
        Ok(written.map(|(transaction, _)| transaction.commit(Default::default())).transpose()?.is_some())
    }

    /// From declared columns and samples, without running it.
    pub fn describe(&mut self, call: Call<'_>, statement: &Statement, parameters: &[Type]) -> Result<Described> {
        use ast::Statement::{Delete, Explain, Insert, Query, ShowVariable, Update};
        let mut parameters = parameters.to_vec();
        parameters.resize(parameters.len().max(statement.parameter_count()), Type::Unknown);
        let tree = &statement.parsed().tree;
        let columns = match tree {
            ShowVariable { variable } => self.show(call, variable).map(|rows| Some(rows.columns().to_vec())),
            Query(_) | Insert(_) | Update(_) | Delete(_) | Explain { .. } => self.check_usable().and_then(|()| {
                let own = (call.db.begin_as_handle_reads(), now());
                self.with_binder(
                    call,
                    statement,
                    self.open.begun.as_ref().unwrap_or(&own),
                    Parameters::Types(parameters.clone()),
                    false,
                    |binder| {
                        let columns = statements::prepare(binder, tree)?.columns(binder)?;
                        if let Parameters::Types(inferred) = &binder.parameters {
                            parameters.clone_from(inferred);
                        }
                        Ok(columns)
                    },
                )
            }),
            _ => Ok(None),
        };
        let mut columns = columns.inspect_err(|_| self.fail())?;
        columns.iter_mut().flatten().for_each(|column| column.kind = column.kind.or(Type::Text));
        Ok(Described { parameters, columns })
    }

    pub fn execute(&mut self, call: Call<'_>, statement: &Statement, parameters: &[Datum]) -> Result<Outcome> {
        let outcome = statement.parsed().with_stack(|| self.control(call, statement, parameters));
        outcome.map_err(|error| {
            self.fail();
            let is_about_text = error.state == State::UNSUPPORTED
                || (error.state.0.starts_with("42") && error.state != State::NO_PRIVILEGE);
            error.at(statement.parsed().position(statement.parsed().start).filter(|_| is_about_text))
        })
    }

    fn check_usable(&self) -> Result<()> {
        ensure!(
            !self.open.is_failed,
            FAILED_TRANSACTION,
            "current transaction is aborted, commands ignored until end of transaction block"
        );
        ensure!(
            !self.open.has_expired,
            SERIALIZATION,
            "the transaction was open for too long, and has been rolled back"
        );
        Ok(())
    }

    fn control(&mut self, call: Call<'_>, statement: &Statement, parameters: &[Datum]) -> Result<Outcome> {
        use ast::Statement::*;
        let tree = &statement.parsed().tree;
        match tree {
            Commit { chain: false, modifier: None, .. } if !self.open.is_failed => return self.end(call),
            Commit { chain: false, modifier: None, .. } | Rollback { chain: false, savepoint: None } => {
                return Ok(self.roll_back());
            }
            Rollback { savepoint: Some(_), .. } if self.open.is_failed => {
                bail!(UNSUPPORTED, "an error has undone the whole transaction, and its savepoints: send ROLLBACK")
            }
            _ => self.check_usable()?,
        }
        match tree {
            StartTransaction { modes, transaction: _, modifier: None, statements, exception: None, .. }
                if statements.is_empty() =>
            {
                let was_open = std::mem::replace(&mut self.open.is_explicit, true);
                self.set_modes(modes)?;
                Ok(Outcome {
                    notice: was_open.then(|| "there is already a transaction in progress".to_owned()),
                    ..Outcome::done("BEGIN")
                })
            }
            Savepoint { .. } | ReleaseSavepoint { .. } | Rollback { savepoint: Some(_), .. }
                if !self.open.is_explicit =>
            {
                Err(Error::new(State("25P01"), "savepoints can only be used in a transaction"))
            }
            Savepoint { name } => self.open.savepoints.add(folded(name)).map(|()| Outcome::done("SAVEPOINT")),
            ReleaseSavepoint { name } => self.open.savepoints.release(&folded(name)).map(|()| Outcome::done("RELEASE")),
            Rollback { chain: false, savepoint: Some(name) } => {
                self.open.savepoints.roll_back_to(&folded(name)).map(|()| Outcome::done("ROLLBACK"))
            }
            Set(set) => self.set(set).map(|()| Outcome::done("SET")),
            Reset(reset) => self.reset(&reset.reset).map(|()| Outcome::done("RESET")),
            Discard { object_type: DiscardObject::ALL } => {
                self.reset(&self::Reset::ALL).map(|()| Outcome::done("DISCARD ALL"))
            }
            ShowVariable { variable } => self.show(call, variable).map(|rows| Outcome::with_rows("SHOW", rows)),
            // Prepared statements belong to the protocol, which drops them when it sees this tag.
            Deallocate { name, .. } => {
                Ok(Outcome::done(if name.value.eq_ignore_ascii_case("all") { "DEALLOCATE ALL" } else { "DEALLOCATE" }))
            }
            _ => self.run(call, statement, parameters),
        }
    }

    fn end(&mut self, call: Call<'_>) -> Result<Outcome> {
        let (was_open, deferred) = (self.open.is_explicit, std::mem::take(&mut self.open.deferred));
        let has_committed = self.commit()? || !deferred.is_empty();
        let notice = match deferred.iter().try_for_each(|index| index.apply(call)) {
            Err(error) => {
                Some(format!("the transaction is committed, but an index of it could not be built: {}", error.message))
            }
            Ok(()) => (!was_open).then(|| "there is no transaction in progress".to_owned()),
        };
        Ok(Outcome { has_committed, notice, ..Outcome::done("COMMIT") })
    }

    fn roll_back(&mut self) -> Outcome {
        match std::mem::take(&mut self.open) {
            Open { has_made_lasting_change: true, .. } => {
                Outcome::done("ROLLBACK").noting("what was dropped, and indexes that were built, stay so")
            }
            Open { is_explicit: false, .. } => Outcome::done("ROLLBACK").noting("there is no transaction in progress"),
            _ => Outcome::done("ROLLBACK"),
        }
    }

    /// Every level is given a snapshot, which is at least what it asks for, but for the one that is refused.
    fn set_modes(&mut self, modes: &[TransactionMode]) -> Result<()> {
        for mode in modes {
            match mode {
                TransactionMode::AccessMode(access) => {
                    self.open.is_read_only = *access == TransactionAccessMode::ReadOnly
                }
                TransactionMode::IsolationLevel(level) => {
                    refuse(&[(*level == TransactionIsolationLevel::Serializable, "the isolation level SERIALIZABLE")])?
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, set: &Set) -> Result<()> {
        let (name, values) = match set {
            Set::SingleAssignment {
                scope: None | Some(ContextModifier::Session),
                hivevar: false,
                variable,
                values,
            } => (variable.to_string(), &values[..]),
            Set::SetTimeZone { local: false, value } => ("timezone".to_owned(), std::slice::from_ref(value)),
            Set::SetNames { charset_name, collation_name: None } => {
                return self.settings.set("client_encoding", Some(&charset_name.value));
            }
            Set::SetTransaction { modes, snapshot: None, session } => {
                let is_read_only = modes.contains(&TransactionMode::AccessMode(TransactionAccessMode::ReadOnly));
                return refuse(&[(*session && is_read_only, "a read-only session")])
                    .and_then(|()| self.set_modes(modes));
            }
            _ => return Err(Error::unsupported("this form of SET")),
        };
        let word = |value: &ast::Expr| match value {
            ast::Expr::Identifier(word) => word.value.clone(),
            ast::Expr::Value(literal) => literal.value.clone().into_string().unwrap_or_else(|| literal.to_string()),
            other => other.to_string(),
        };
        let is_default = matches!(values, [ast::Expr::Identifier(word)] if word.value.eq_ignore_ascii_case("default"));
        let value = (!is_default).then(|| Vec::from_iter(values.iter().map(word)).join(", "));
        self.settings.set(name.trim_matches('"'), value.as_deref())
    }

    fn reset(&mut self, what: &Reset) -> Result<()> {
        match what {
            Reset::ConfigurationParameter(name) => return self.settings.set(name.to_string().trim_matches('"'), None),
            Reset::ALL => self.settings.reset_all(),
            Reset::SessionAuthorization => return Err(Error::unsupported("RESET SESSION AUTHORIZATION")),
        }
        Ok(())
    }

    fn show(&self, call: Call<'_>, words: &[ast::Ident]) -> Result<Rows> {
        let name = Vec::from_iter(words.iter().map(|word| word.value.to_lowercase())).join(" ");
        let name = match &name[..] {
            "all" => {
                return Rows::of_text(
                    &["name", "setting"],
                    self.settings.all().into_iter().map(|(name, value)| vec![name.to_owned(), value]),
                    call,
                );
            }
            "time zone" => "timezone",
            "transaction isolation level" => "transaction_isolation",
            other => other,
        };
        Rows::of_text(&[name], [vec![self.settings.show(name)?]], call)
    }

    fn with_binder<T>(
        &self,
        call: Call<'_>,
        statement: &Statement,
        (transaction, now): &(Transaction, i64),
        parameters: Parameters<'_>,
        is_thorough: bool,
        body: impl FnOnce(&mut Binder<'_>) -> Result<T>,
    ) -> Result<T> {
        let (database, user, settings, within) =
            (&self.database, &self.user, &self.settings, Within::Transaction(transaction));
        let store = Store {
            call,
            within,
            database,
            user,
            settings,
            now: *now,
            is_thorough,
            tables: Default::default(),
            inventory: Default::default(),
        };
        statement.parsed().with_stack(|| body(&mut Binder::new(&store, statement.parsed(), parameters)))
    }

    fn run(&mut self, call: Call<'_>, statement: &Statement, parameters: &[Datum]) -> Result<Outcome> {
        ensure!(!(self.open.is_read_only && statement.writes()), READ_ONLY, "cannot write in a read-only transaction");
        if statement.writes() {
            self.open.savepoints.note_write();
        }
        let may_begin_again = !self.open.is_explicit && self.open.begun.is_none();
        // A statement that may have written cannot be planned again, and so trusts no sample from the start.
        let (mut is_thorough, mut pause) = (statement.writes(), Duration::from_micros(100));
        loop {
            match self.attempt(call, statement, parameters, is_thorough) {
                Err(error)
                    if [State::UNLISTED_FIELD, State::UNDEFINED_COLUMN].contains(&error.state) && !is_thorough =>
                {
                    is_thorough = true
                }
                Err(error) if error.state == State::SERIALIZATION && may_begin_again => {
                    self.open = Open::default();
                    call.interrupt.check()?;
                    std::thread::sleep(pause.mul_f64(fastrand::f64()));
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    fn attempt(
        &mut self,
        call: Call<'_>,
        statement: &Statement,
        parameters: &[Datum],
        is_thorough: bool,
    ) -> Result<Outcome> {
        use ast::Statement::{CreateIndex, CreateTable, Drop, Truncate};
        let begun = self.open.begun.take().unwrap_or_else(|| (call.db.begin_as_handle_reads(), now()));
        let result = self.with_binder(call, statement, &begun, Parameters::Values(parameters), is_thorough, |binder| {
            let outcome = match &statement.parsed().tree {
                CreateIndex(create) => return define::create_index(binder, create),
                Drop { object_type, if_exists, names, purge: false, temporary: false, table: None, .. } => {
                    return define::drop_objects(binder, *object_type, names, *if_exists);
                }
                CreateTable(create) => statements::create_table(binder, create),
                Truncate(truncate) => define::truncate(binder, truncate),
                other => statements::prepare(binder, other).and_then(|prepared| prepared.run(binder)),
            };
            outcome.map(|outcome| (outcome, Vec::new()))
        });
        let has_written = self.open.begun.insert(begun).0.has_written();
        let (mut outcome, changes) = result?;
        if self.open.is_explicit && has_written && !changes.is_empty() {
            let can_wait = changes.iter().all(Lasting::can_wait);
            ensure!(
                can_wait,
                ACTIVE_TRANSACTION,
                "DROP and CREATE UNIQUE INDEX cannot follow a write in a transaction: commit first"
            );
            self.open.deferred.extend(changes);
        } else if !changes.is_empty() {
            // The statements that follow need a snapshot that has the change.
            if self.open.is_explicit {
                (self.open.begun, self.open.has_made_lasting_change) = (None, true);
            } else {
                self.commit()?;
            }
            changes.iter().try_for_each(|change| change.apply(call))?;
            outcome.has_committed = true;
        } else if !self.open.is_explicit && !self.is_in_batch {
            outcome.has_committed = self.commit()?;
        }
        Ok(outcome)
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
