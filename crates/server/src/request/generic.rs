//! The fields that any command may have, checked as a standalone mongod checks them.

use skink_value::{Doc, Result, Timestamp, Value, bail, ensure};

use super::{Arguments, Session, Switch, TimeLimit, Truth, arguments, whole};
use crate::commands::{Command, Trait};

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
        b"$clusterTime" => _cluster_time: Optional<&'a Doc>,
    }
}

arguments! {
    pub struct ReadConcern<'a> {
        b"level" => level: Optional<&'a str>,
        b"afterClusterTime" => after: Optional<Timestamp>,
        b"atClusterTime" => at: Optional<Timestamp>,
        b"provenance" => _provenance: Optional<&'a str>,
    }
}

arguments! {
    struct WriteConcern<'a> {
        b"w" => members: StrictOptional<Value<'a>>,
        b"j" => journal: Optional<Truth>,
        b"fsync" => fsync: Optional<Truth>,
        b"wtimeout" => _wait_for_members: Optional<Value<'a>>,
        b"provenance" => _provenance: Optional<&'a str>,
    }
}

/// What a write concern asks of one server.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Durability {
    /// `w: 0`: the reply says nothing of what happened.
    Unacknowledged,
    /// The write survives the process.
    #[default]
    Written,
    /// The write survives a loss of power.
    Synced,
}

impl Generic<'_> {
    #[inline]
    pub fn check(&self, command: &Command) -> Result<Durability> {
        self.check_api(command)?;
        self.check_transaction()?;
        self.read_preference.map(check_read_preference).transpose()?;
        self.read_concern.as_ref().map(|concern| concern.check(command)).transpose()?;
        let Some(concern) = self.write_concern else { return Ok(Durability::Written) };
        ensure!(command.has(Trait::Writes), InvalidOptions, "{} does not take a writeConcern", command.name);
        let Value::Document(concern) = concern else { bail!(TypeMismatch, "writeConcern must be an object") };
        WriteConcern::from_document("writeConcern", concern)?.durability()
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
    fn check_transaction(&self) -> Result<()> {
        if self.transaction_number.is_some() {
            ensure!(self.session.is_some(), InvalidOptions, "txnNumber needs an lsid");
            // Drivers know this refusal by its code and its first two words.
            bail!(
                IllegalOperation,
                "Transaction numbers are refused: Skink does not support transactions or retryable writes"
            );
        }
        let is_outside = self.autocommit.or(self.start_transaction).is_none();
        ensure!(is_outside, InvalidOptions, "autocommit and startTransaction need a txnNumber");
        Ok(())
    }
}

/// One server satisfies every mode.
fn check_read_preference(preference: &Doc) -> Result<()> {
    let Some(mode) = preference.get("mode") else { bail!(IDLFailedToParse, "$readPreference needs a mode") };
    match mode.as_str() {
        Some("primary" | "primaryPreferred" | "secondary" | "secondaryPreferred" | "nearest") => Ok(()),
        Some(mode) => bail!(BadValue, "unknown $readPreference mode '{mode}'"),
        None => bail!(TypeMismatch, "the mode of a $readPreference must be a string"),
    }
}

impl ReadConcern<'_> {
    fn check(&self, command: &Command) -> Result<()> {
        let level = self.level.unwrap_or("local");
        let is_taken = match level {
            "local" => true,
            "majority" | "available" | "linearizable" => command.has(Trait::Reads),
            "snapshot" => command.has(Trait::Snapshot),
            _ => bail!(BadValue, "unknown readConcern level '{level}'"),
        };
        ensure!(self.at.is_none() || level == "snapshot", InvalidOptions, "atClusterTime needs the level 'snapshot'");
        ensure!(is_taken, InvalidOptions, "{} does not take the readConcern level '{level}'", command.name);
        let needs_set = matches!(level, "linearizable" | "snapshot");
        ensure!(!needs_set, NotAReplicaSet, "the readConcern level '{level}' needs a replica set");
        ensure!(self.after.is_none(), IllegalOperation, "afterClusterTime needs a replica set");
        Ok(())
    }
}

impl WriteConcern<'_> {
    fn durability(&self) -> Result<Durability> {
        const MAX_MEMBERS: i64 = 50;
        ensure!(
            !(self.journal.is_on() && self.fsync.is_on()),
            FailedToParse,
            "a writeConcern takes j or fsync, not both"
        );
        let members = self.members.unwrap_or(Value::Int32(1));
        let durability = match (members, members.as_number().map(whole)) {
            (_, Some(0)) => Durability::Unacknowledged,
            (_, Some(1)) => Durability::Written,
            (Value::String(mode), _) if mode == "majority" => Durability::Synced,
            (Value::Document(tags), _) if tags.is_empty() => bail!(FailedToParse, "w must name at least one tag"),
            (Value::String(_) | Value::Document(_) | Value::Null, _) | (_, Some(2..=MAX_MEMBERS)) => {
                bail!(BadValue, "w: {members:?} needs a replica set, and this server stands alone")
            }
            _ => bail!(FailedToParse, "w must be a string, an object or a number from 0 to {MAX_MEMBERS}"),
        };
        Ok(if self.journal.is_on() || self.fsync.is_on() { Durability::Synced } else { durability })
    }
}
