//! The fields that any command may have, checked as mongod checks them.

use skink_value::{Doc, Result, Timestamp, Value, bail, ensure};

use super::concerns::{Durability, ReadConcern, WriteConcern};
use super::{Arguments, Session, Switch, TimeLimit, arguments};
use crate::commands::{Command, Trait};
use crate::server::Shared;
use crate::sessions::{Numbered, Role};

arguments! {
    pub struct Generic<'a> {
        b"$db" => database: Optional<&'a str>,
        b"lsid" => session: Optional<Session<'a>>,
        b"maxTimeMS" => time_limit: StrictOptional<TimeLimit>,
        b"readConcern" => read_concern: Optional<ReadConcern<'a>>,
        b"writeConcern" => write_concern: StrictOptional<Value<'a>>,
        b"$readPreference" => read_preference: StrictOptional<&'a Doc>,
        b"apiVersion" => api_version: Optional<&'a str>,
        b"apiStrict" => api_strict: Optional<bool>,
        b"apiDeprecationErrors" => api_deprecation_errors: Optional<bool>,
        b"txnNumber" => transaction_number: Optional<i64>,
        b"autocommit" => autocommit: Optional<bool>,
        b"startTransaction" => start_transaction: Optional<bool>,
        b"comment" => _comment: Optional<Value<'a>>,
        b"stmtId" => _statement_id: Optional<Value<'a>>,
        b"$clusterTime" => cluster_time: Optional<&'a Doc>,
    }
}

impl Generic<'_> {
    /// `role` is what [`Self::numbered`] found.
    #[inline]
    pub fn check(&self, command: &Command, role: Option<Role>, server: &Shared) -> Result<Durability> {
        self.check_api(command)?;
        self.read_preference.map(check_read_preference).transpose()?;
        self.read_concern.as_ref().map(|concern| concern.check(command, role, server)).transpose()?;
        let (is_in_set, is_part) = (server.replica_set.is_some(), matches!(role, Some(Role::Starts | Role::Continues)));
        let Some(concern) = self.write_concern else { return Ok(Durability::default()) };
        ensure!(!is_part, InvalidOptions, "in a transaction, only its commit or abort takes a writeConcern");
        ensure!(command.has(Trait::Writes), InvalidOptions, "{} does not take a writeConcern", command.name);
        let Value::Document(concern) = concern else { bail!(TypeMismatch, "writeConcern must be an object") };
        WriteConcern::from_document("writeConcern", concern)?.durability(is_in_set)
    }

    #[inline]
    pub fn allows_secondary(&self) -> bool {
        self.read_preference
            .and_then(|preference| preference.get("mode")?.as_str())
            .is_some_and(|mode| mode != "primary")
    }

    pub fn gossiped_time(&self) -> Option<Timestamp> {
        if let Value::Timestamp(time) = self.cluster_time?.get("clusterTime")? { Some(time) } else { None }
    }

    #[inline]
    fn check_api(&self, command: &Command) -> Result<()> {
        match self.api_version {
            None => {
                let is_unasked = self.api_strict.or(self.api_deprecation_errors).is_none();
                ensure!(is_unasked, 4886600, "apiStrict and apiDeprecationErrors need an apiVersion");
            }
            Some(version) => {
                ensure!(version == "1", APIVersionError, "the only API version is \"1\", not \"{version}\"");
                ensure!(
                    !self.api_strict.is_on() || command.has(Trait::Stable),
                    APIStrictError,
                    "apiStrict is set, but the command {} is not in API Version 1",
                    command.name
                );
            }
        }
        Ok(())
    }

    #[inline]
    pub fn numbered(&self, command: &Command) -> Result<Option<Numbered>> {
        let (name, ends) = (command.name, command.has(Trait::EndsTransaction));
        let Some(number) = self.transaction_number else {
            let is_outside = self.autocommit.or(self.start_transaction).is_none();
            ensure!(is_outside, InvalidOptions, "autocommit and startTransaction need a txnNumber");
            return Ok(None);
        };
        ensure!(self.session.is_some(), InvalidOptions, "txnNumber needs an lsid");
        ensure!(number >= 0, InvalidOptions, "txnNumber cannot be negative");
        let role = match (self.autocommit, self.start_transaction) {
            (Some(true), _) => bail!(InvalidOptions, "autocommit can only be false"),
            (None, Some(_)) => bail!(InvalidOptions, "startTransaction needs autocommit: false"),
            (_, Some(false)) => bail!(InvalidOptions, "startTransaction can only be true"),
            (None, None) if command.has(Trait::Retryable) => Role::RetryableWrite,
            (None, None) => {
                bail!(50768, "{name} is not a retryable write, so it takes txnNumber only in a transaction")
            }
            (_, None) if ends => Role::Ends,
            _ if !command.has(Trait::Transactional) => {
                bail!(OperationNotSupportedInTransaction, "{name} cannot be run in a transaction")
            }
            _ if matches!(self.database, Some("config" | "local")) => {
                bail!(OperationNotSupportedInTransaction, "a transaction cannot use the databases config and local")
            }
            (_, Some(true)) => Role::Starts,
            (_, None) => Role::Continues,
        };
        Ok(Some(Numbered { number, role }))
    }
}

fn check_read_preference(preference: &Doc) -> Result<()> {
    let Some(mode) = preference.get("mode") else { bail!(IDLFailedToParse, "$readPreference needs a mode") };
    match mode.as_str() {
        Some("primary" | "primaryPreferred" | "secondary" | "secondaryPreferred" | "nearest") => Ok(()),
        Some(mode) => bail!(BadValue, "unknown $readPreference mode '{mode}'"),
        None => bail!(TypeMismatch, "the mode of a $readPreference must be a string"),
    }
}
