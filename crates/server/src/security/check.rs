//! Holds what a command needs against what its client may do.
//!
//! Invariants: the check reads the values that the command will read, because it refuses a field that appears twice.
//! A name that it cannot read counts as the whole database, and is then the command's to refuse.

use std::sync::LazyLock;

use skink_value::{Doc, Error, Field, Result, Value, bail, ensure};

use super::{Access, Actions, Kind, Need, Privileges, Resource, actions};
use crate::commands::Command;
use crate::request::{Argument, Call, Label};
use crate::wire::Sequence;

/// What a client on this machine may do while there is no user: make the first one, and start the replica set.
static FIRST_STEPS: LazyLock<Privileges> = LazyLock::new(|| {
    let mut privileges = Privileges::NONE;
    privileges.add(actions!("createUser setAuthenticationRestriction"), Resource::database("admin"));
    privileges.add(actions!("grantRole"), Resource::EVERY_DATABASE);
    privileges.add(actions!("replSetConfigure replSetGetStatus"), Resource::Cluster);
    privileges
});

pub struct Check<'a> {
    pub(super) call: &'a Call<'a>,
    /// `None` without `--auth`, when everything is allowed.
    held: Option<&'a Privileges>,
    /// What has been required so far, if anyone wants to know.
    noted: Option<Privileges>,
    pub(super) command: &'static Command,
    /// The command, or the argument of the report that is being checked.
    pub(super) body: &'a Doc,
    pub(super) database: &'a str,
    /// What the command's first field names.
    pub(super) collection: &'a str,
}

/// Decides whether a command may run.
#[inline]
pub fn admit(call: &mut Call<'_>) -> Result<()> {
    if !call.server.config.requires_auth {
        return Ok(());
    }
    Access::refresh(call.server, call.client)?;
    if matches!(call.command.need, Need::Nothing) {
        return Ok(());
    }
    let mut check = Check::of(call);
    if call.client.access.user.is_none() {
        let is_first_step = matches!(call.command.name, "createUser" | "replSetInitiate" | "replSetGetStatus");
        if !is_first_step || check.held.is_some_and(|held| held.iter().next().is_none()) {
            bail!(Unauthorized, "Command {} requires authentication", call.command.name);
        }
    }
    check.run()
}

/// What the command needed, for its cursor to go on needing.
#[inline]
pub fn demands(call: &Call<'_>) -> Result<Privileges> {
    if !call.server.config.requires_auth {
        return Ok(Privileges::NONE);
    }
    let mut check = Check { noted: Some(Privileges::NONE), ..Check::of(call) };
    check.run().map(|()| check.noted.unwrap_or_default())
}

impl<'a> Check<'a> {
    #[inline]
    pub fn of(call: &'a Call<'a>) -> Self {
        static NONE: Privileges = Privileges::NONE;
        let Call { server, client, command, body, database, .. } = call;
        let is_first = || {
            server.config.trusts_localhost
                && client.peer.address.ip().is_loopback()
                && matches!(server.accounts.have_existed(&server.db), Ok(false))
        };
        let held = server.config.requires_auth.then(|| match &client.access.user {
            Some(user) => &user.grants.privileges,
            None if is_first() => &*FIRST_STEPS,
            None => &NONE,
        });
        Self { call, held, noted: None, command, body, database, collection: "" }
    }

    #[inline]
    fn run(&mut self) -> Result<()> {
        let Some(database) = self.field(self.body, "$db")? else { return Err(self.label("$db").missing()) };
        self.database = Argument::read(database, self.label("$db"))?;
        self.enter(self.command, self.body)
    }

    #[inline]
    pub(super) fn enter(&mut self, command: &'static Command, body: &'a Doc) -> Result<()> {
        (self.command, self.body, self.collection) = (command, body, name_in(body.first().map(Field::value)));
        self.meet(command.need)
    }

    #[inline]
    pub(super) fn meet(&mut self, need: Need) -> Result<()> {
        match need {
            Need::Undeclared => {
                bail!(Unauthorized, "{} does not say what it needs, so nobody may run it", self.command.name)
            }
            Need::Nothing | Need::SignIn => Ok(()),
            Need::Cluster(actions) => self.require(actions, Resource::Cluster),
            Need::Database(actions) => self.require(actions, Resource::database(self.database)),
            Need::Collection(actions) => self.require(actions, self.subject()),
            Need::Namespace(actions) => self.require(actions, in_full(self.collection)),
            Need::Varies(work_out) => work_out(self),
        }
    }

    #[inline]
    pub fn allows(&self, actions: Actions, resource: Resource<&str>) -> bool {
        self.held.is_none_or(|held| held.allow(actions, resource))
    }

    /// Whether the client may do anything at all to a collection, or within a database.
    pub fn touches(&self, resource: Resource<&str>) -> bool {
        self.held.is_none_or(|held| held.touch(resource))
    }

    #[inline]
    pub fn require(&mut self, actions: Actions, resource: Resource<&str>) -> Result<()> {
        if !self.allows(actions, resource) {
            return Err(self.refusal(actions, resource));
        }
        if let Resource::Data(database, collection) = resource
            && Kind::is_kept_in(database, collection)
            && actions.overlaps(actions!("insert update remove"))
        {
            // Its commit would come with another command, perhaps on another connection, and would go unnoticed.
            let is_in_transaction = self.call.body.contains("autocommit");
            ensure!(!is_in_transaction, 50791, "a transaction cannot write to {resource}");
            self.call.client.access.writes_accounts.set(true);
        }
        self.noted.iter_mut().for_each(|noted| noted.add(actions, resource));
        Ok(())
    }

    /// Never quotes the command, which may hold a secret.
    #[cold]
    fn refusal(&self, actions: Actions, resource: Resource<&str>) -> Error {
        let (database, name, actions) = (self.database, self.command.name, actions.names().join(", "));
        skink_value::error!(
            Unauthorized,
            "not authorized on {database} to execute command {name}: it needs {actions} on {resource}"
        )
    }

    #[inline]
    pub(super) fn subject(&self) -> Resource<&'a str> {
        Resource::Data(self.database, self.collection)
    }

    pub(super) fn label<'n>(&self, name: &'n str) -> Label<'n> {
        Label { owner: self.command.name, name: name.as_bytes() }
    }

    /// Null is the same as absent.
    #[inline]
    pub(super) fn field(&self, document: &'a Doc, name: &str) -> Result<Option<Value<'a>>> {
        let mut found = document.iter().filter(|field| field.is_named(name.as_bytes()));
        match (found.next(), found.next()) {
            (only, None) => Ok(only.map(Field::value).filter(|value| !value.is_nullish())),
            _ => Err(self.label(name).duplicate()),
        }
    }

    #[inline]
    pub(super) fn is_on(&self, document: &'a Doc, name: &str) -> Result<bool> {
        Ok(self.field(document, name)?.is_some_and(Value::is_truthy))
    }

    /// The documents of a list in the command, whether they came in the body or beside it.
    #[inline]
    pub(super) fn documents(&self, name: &str) -> Result<impl Iterator<Item = &'a Doc> + use<'a>> {
        let inline = self.field(self.body, name)?.and_then(Value::as_array).into_iter().flatten();
        let beside =
            self.call.sequence.filter(|sequence| sequence.name == name).into_iter().flat_map(Sequence::documents);
        Ok(inline.filter_map(Value::as_doc).chain(beside))
    }
}

#[inline]
pub(super) fn name_in(value: Option<Value<'_>>) -> &str {
    value.and_then(Value::as_str).unwrap_or_default()
}

/// Reads `database.collection`.
pub(super) fn in_full(namespace: &str) -> Resource<&str> {
    let (database, collection) = namespace.split_once('.').unwrap_or((namespace, ""));
    Resource::Data(database, collection)
}
