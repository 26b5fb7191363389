//! A command on its way to being run: its fields, and what it may use.
//!
//! Invariant: a command calls [`Call::parse`] before anything else, so bad input is refused before data is touched.

mod arguments;
mod concerns;
mod generic;
mod member;
mod types;

use std::cell::Cell;
use std::time::{Duration, Instant};

pub(crate) use arguments::arguments;
pub use arguments::{Argument, Arguments, Label, Presence, fill, presence};
pub use concerns::{Durability, Members};
use generic::Generic;
use skink_db::internal::{Db, Interrupt, Moment, Operation, PlanNotes, Within};
use skink_value::{Code, Doc, Error, Field, Namespace, Result, Value, ensure};
use smallvec::SmallVec;
pub use types::*;

use crate::commands::{Command, Sequel, Trait};
use crate::connection::Client;
use crate::replica_set::Admission;
use crate::server::Shared;
use crate::sessions::{Role, SessionId, Turn};
use crate::wire::Sequence;

pub const MAX_WRITE_BATCH: usize = 100_000;

/// More than there are generic fields, so a command that has this many repeats one.
const MAX_GENERIC_FIELDS: usize = 32;

pub struct Call<'a> {
    pub server: &'a Shared,
    pub client: &'a mut Client,
    pub command: &'static Command,
    pub body: &'a Doc,
    /// The command's batch of documents or statements, if it came beside the body.
    pub sequence: Option<Sequence<'a>>,

    // What `parse` finds.
    pub database: &'a str,
    pub session: Option<SessionId>,
    pub turn: Option<Turn<'a>>,
    /// What a snapshot read outside a transaction reads.
    pub moment: Option<Moment>,
    pub read_level: Option<&'a str>,
    pub durability: Durability,
    /// On a member of a replica set.
    pub admission: Option<Admission>,
    pub needs_confirmation: bool,
    db: &'a Db,
    pub is_api_strict: bool,
    time_limit: Option<(Duration, Instant)>,
    batch_length: Cell<usize>,

    pub sequel: Sequel,
    /// Set by `explain`.
    pub notes: Option<Box<PlanNotes>>,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(server: &'a Shared, client: &'a mut Client, command: &'static Command, body: &'a Doc) -> Self {
        Self {
            server,
            client,
            command,
            body,
            sequence: None,
            database: "",
            session: None,
            turn: None,
            moment: None,
            read_level: None,
            durability: Durability::default(),
            admission: None,
            needs_confirmation: false,
            db: &server.db,
            is_api_strict: false,
            time_limit: None,
            batch_length: Cell::new(1),
            sequel: Sequel::Nothing,
            notes: None,
        }
    }

    /// Reads every field after the first: the command's own, which it returns, and the generic ones.
    #[inline]
    pub fn parse<A: Arguments<'a>>(&mut self) -> Result<A> {
        let (owner, is_lenient) = (self.command.name, self.command.has(Trait::Lenient));
        let mut generic = SmallVec::<[Field<'a>; 8]>::new();
        let arguments = A::from_fields(owner, self.body.iter().skip(1), |field| {
            let name: &[u8] = field.name();
            if Generic::has_field(name) {
                if generic.len() < MAX_GENERIC_FIELDS {
                    generic.push(field);
                }
            } else if name == owner.as_bytes() {
                return Err(Label { owner, name }.duplicate());
            } else if !is_lenient {
                return Err(Label { owner, name }.unknown());
            }
            Ok(())
        })?;
        self.adopt(&Generic::from_fields(owner, generic.iter().copied(), |_| Ok(()))?)?;
        Ok(arguments)
    }

    /// The command that `explain` wraps keeps what it does not say for itself.
    fn adopt(&mut self, generic: &Generic<'a>) -> Result<()> {
        let name = self.command.name;
        match generic.database {
            Some(database) => self.database = database,
            None if self.database.is_empty() => return Err(Label { owner: name, name: b"$db" }.missing()),
            None => {}
        }
        Namespace::check_database(self.database)?;
        let is_allowed = !self.command.has(Trait::Admin) || self.database == "admin";
        ensure!(is_allowed, Unauthorized, "{name} may only be run against the admin database.");
        let numbered = generic.numbered(self.command)?;
        let role = numbered.map(|numbered| numbered.role).filter(|&role| role != Role::RetryableWrite);
        self.durability = generic.check(self.command, role, self.server)?;
        self.read_level = generic.read_concern.as_ref().and_then(|concern| concern.level);
        self.is_api_strict |= generic.api_strict.is_on();
        // Otherwise strangers could use up the sessions.
        if let Some(session) = generic.session.as_ref().filter(|_| !self.client.access.is_stranger(self.server)) {
            let session = SessionId { id: session.id, user: self.client.identity };
            self.server.sessions.touch(session)?;
            self.session = Some(session);
        }
        if let Some(TimeLimit(Some(limit))) = generic.time_limit {
            self.limit_time(limit);
        }
        if let Some(set) = &self.server.replica_set {
            self.enter_set(set, generic, role)?;
        }
        if let Some(concern) = &generic.read_concern {
            let set = self.server.replica_set.as_ref();
            let time =
                concern.time_to_come(self.server.db.cluster_time(), set.and_then(|_| generic.gossiped_time()))?;
            set.zip(time).map(|(set, time)| set.await_time(time, self.interrupt())).transpose()?;
        }
        if let Some((numbered, session)) = numbered.zip(self.session) {
            ensure!(self.turn.is_none(), InvalidOptions, "a command within another cannot have a txnNumber");
            let is_system = self.subject::<&str>().is_ok_and(|collection| collection.starts_with("system."));
            let writes = self.command.has(Trait::Retryable);
            ensure!(
                role.is_none() || !(is_system && writes),
                50791,
                "a transaction cannot write to a system collection"
            );
            let turn = self.turn.insert(Turn::take(self.server, session, numbered, &self.client.interrupt)?);
            if let Some(left) = turn.time_left().filter(|&left| self.time_limit.is_none_or(|(limit, _)| left < limit)) {
                self.client.interrupt.set_time_limit(Some(left));
            }
        } else if let Some(concern) = generic.read_concern.as_ref().filter(|concern| concern.level == Some("snapshot"))
            && numbered.is_none()
        {
            ensure!(
                self.admission.is_some(),
                InvalidOptions,
                "what is not replicated cannot be read with the level 'snapshot'"
            );
            self.moment = Some(self.server.moments.at(&self.server.db, concern.at)?);
        }
        Ok(())
    }

    /// The number of the transaction that the command is part of.
    #[inline]
    pub fn transaction(&self) -> Option<i64> {
        self.turn.as_ref()?.transaction_number()
    }

    /// Whether a batch goes on after a write has failed. In a transaction it never does.
    #[inline]
    pub fn is_unordered(&self, ordered: Option<bool>) -> bool {
        ordered == Some(false) && self.transaction().is_none()
    }

    /// Says that a write of the batch has failed, which aborts the transaction if there is one.
    pub fn note_write_error(&mut self) {
        self.turn = None;
    }

    pub fn limit_time(&mut self, limit: Duration) {
        self.time_limit = Some((limit, Instant::now()));
        self.client.interrupt.set_time_limit(Some(limit));
    }

    /// For a command to which `maxTimeMS` is how long to wait, and running out of it no error.
    pub fn take_time_limit(&mut self) -> Option<Duration> {
        self.client.interrupt.set_time_limit(None);
        self.time_limit.take().map(|(limit, _)| limit)
    }

    #[inline]
    pub fn time_left(&self) -> Option<Duration> {
        self.time_limit.map(|(limit, start)| limit.saturating_sub(start.elapsed()))
    }

    /// The value of the first field, whose name is the command's.
    #[inline]
    pub fn subject<T: Argument<'a>>(&self) -> Result<T> {
        let name = self.command.name;
        T::read(self.body.first().map_or(Value::Null, Field::value), Label { owner: name, name: name.as_bytes() })
    }

    /// The subject of a command that reads null as leaving it out.
    pub fn required_subject<T: Argument<'a>>(&self) -> Result<T> {
        let name = self.command.name;
        if self.subject::<Value<'_>>()?.is_nullish() {
            return Err(Label { owner: name, name: name.as_bytes() }.missing());
        }
        self.subject()
    }

    /// The collection that the first field names.
    #[inline]
    pub fn namespace(&self) -> Result<Namespace> {
        let collection: &str = self.subject()?;
        ensure!(!collection.contains('$'), InvalidNamespace, "Invalid collection name '{collection}': it contains $");
        Namespace::new(self.database, collection)
    }

    /// The same, for the commands to which a first field of the wrong type is an invalid name.
    pub fn untyped_namespace(&self) -> Result<Namespace> {
        self.namespace().map_err(|error| Error::new(Code::InvalidNamespace, error.message()))
    }

    /// The documents or statements of a write, whether they came in the body or beside it.
    #[inline]
    pub fn batch(&self, inline: Option<List<'a, &'a Doc>>) -> Result<SmallVec<[&'a Doc; 4]>> {
        let label = Label { owner: self.command.name, name: self.command.batch.unwrap_or_default().as_bytes() };
        let check = |count| {
            let is_allowed = (1..=MAX_WRITE_BATCH).contains(&count);
            ensure!(is_allowed, InvalidLength, "{label} must hold 1 to {MAX_WRITE_BATCH} documents, not {count}");
            self.batch_length.set(count);
            Ok(())
        };
        match (inline, self.sequence) {
            (Some(list), None) => check(list.array().len()).map(|()| list.iter().collect()),
            (None, Some(sequence)) => check(sequence.count).map(|()| sequence.documents().collect()),
            (Some(_), Some(_)) => Err(label.duplicate()),
            (None, None) => Err(label.missing()),
        }
    }

    #[inline]
    pub fn db(&self) -> &'a Db {
        self.db
    }

    #[inline]
    pub fn interrupt(&self) -> &Interrupt {
        &self.client.interrupt
    }

    #[inline]
    pub fn operation<'o>(
        &'o self,
        namespace: &'o Namespace,
        collation: Option<&'o Doc>,
        variables: Option<&'o Doc>,
    ) -> Operation<'o> {
        self.statement(0, namespace, collation, variables)
    }

    /// The operation for the statement at a place in the command's batch.
    #[inline]
    pub fn statement<'o>(
        &'o self,
        place: usize,
        namespace: &'o Namespace,
        collation: Option<&'o Doc>,
        variables: Option<&'o Doc>,
    ) -> Operation<'o> {
        let within = match (&self.turn, &self.moment) {
            (Some(turn), _) => turn.within(place, place + 1 == self.batch_length.get()),
            (None, Some(moment)) => Within::Moment(moment),
            (None, None) => Within::Nothing,
        };
        Operation {
            collation,
            variables,
            within,
            notes: self.notes.as_deref(),
            ..Operation::new(namespace, self.interrupt())
        }
    }
}

/// Whether any command may have a field of this name.
pub fn is_generic(name: &[u8]) -> bool {
    Generic::has_field(name)
}
