//! Read and write concerns, as one server can honour them.

use skink_value::{Error, Result, Timestamp, Value, bail, ensure, error};

use super::{Switch, Truth, arguments, whole};
use crate::commands::{Command, Trait};
use crate::server::Shared;
use crate::sessions::Role;

arguments! {
    pub struct ReadConcern<'a> {
        b"level" => level: Optional<&'a str>,
        b"afterClusterTime" => after: Optional<Timestamp>,
        b"atClusterTime" => at: Optional<Timestamp>,
        b"provenance" => _provenance: Optional<&'a str>,
    }
}

arguments! {
    pub struct WriteConcern<'a> {
        b"w" => members: StrictOptional<Value<'a>>,
        b"j" => journal: Optional<Truth>,
        b"fsync" => fsync: Optional<Truth>,
        b"wtimeout" => _wait_for_members: Optional<Value<'a>>,
        b"provenance" => _provenance: Optional<&'a str>,
    }
}

/// What a write concern asks of one server.
#[derive(Clone, Default)]
pub enum Durability {
    /// `w: 0`: the reply says nothing of what happened.
    Unacknowledged,
    /// The write survives the process.
    #[default]
    Written,
    /// The write, or what was read, survives a loss of power.
    Synced,
    /// It asks for members that the set does not have. The write takes place, and this is reported beside it.
    Unsatisfiable(Box<Error>),
}

impl ReadConcern<'_> {
    /// `role` is the command's part in a transaction.
    pub fn check(&self, command: &Command, role: Option<Role>, server: &Shared) -> Result<()> {
        let (level, name) = (self.level.unwrap_or("local"), command.name);
        let is_taken = match (level, role) {
            ("local" | "majority" | "available" | "linearizable" | "snapshot", Some(Role::Continues | Role::Ends)) => {
                bail!(InvalidOptions, "only the first command of a transaction takes a readConcern")
            }
            ("local", _) | ("majority" | "snapshot", Some(Role::Starts)) => true,
            ("available" | "linearizable", Some(Role::Starts)) => {
                bail!(InvalidOptions, "a transaction cannot have the readConcern level '{level}'")
            }
            ("majority" | "available" | "linearizable", _) => command.has(Trait::Reads),
            ("snapshot", _) => command.has(Trait::Snapshot),
            _ => bail!(BadValue, "unknown readConcern level '{level}'"),
        };
        ensure!(self.at.is_none() || level == "snapshot", InvalidOptions, "atClusterTime needs the level 'snapshot'");
        ensure!(
            self.at.is_none() || self.after.is_none(),
            InvalidOptions,
            "atClusterTime cannot go with afterClusterTime"
        );
        ensure!(is_taken, InvalidOptions, "{name} does not take the readConcern level '{level}'");
        if role == Some(Role::Starts) && self.at.is_some_and(|at| at != server.db.cluster_time()) {
            return Err(Error::unsupported("a transaction that reads at an earlier time (atClusterTime)"));
        }
        if server.replica_set.is_none() && role != Some(Role::Starts) {
            let needs_set = matches!(level, "linearizable" | "snapshot");
            ensure!(!needs_set, NotAReplicaSet, "the readConcern level '{level}' needs a replica set");
            ensure!(self.after.is_none(), IllegalOperation, "afterClusterTime needs a replica set");
        }
        // Every commit is visible at once, so any time that this server has given out has come.
        let is_to_come = self.at.or(self.after).is_some_and(|time| time.to_bits() > server.db.cluster_time().to_bits());
        ensure!(!is_to_come, InvalidOptions, "the readConcern's time is later than the cluster time");
        Ok(())
    }

    /// Whether a loss of power must not take back what is read.
    pub fn needs_durable_data(&self) -> bool {
        matches!(self.level, Some("majority" | "linearizable" | "snapshot"))
    }
}

impl WriteConcern<'_> {
    /// In a replica set the default is a majority, as in MongoDB.
    pub fn durability(&self, is_in_set: bool) -> Result<Durability> {
        const MAX_MEMBERS: i64 = 50;
        ensure!(
            !(self.journal.is_on() && self.fsync.is_on()),
            FailedToParse,
            "a writeConcern takes j or fsync, not both"
        );
        let is_default_majority = is_in_set && self.journal.is_none();
        let members =
            self.members.unwrap_or(if is_default_majority { Value::string("majority") } else { Value::Int32(1) });
        let durability = match (members, members.as_number().map(whole)) {
            (_, Some(0)) => Durability::Unacknowledged,
            (_, Some(1)) => Durability::Written,
            (Value::String(mode), _) if mode == "majority" => Durability::Synced,
            (Value::Document(tags), _) if tags.is_empty() => bail!(FailedToParse, "w must name at least one tag"),
            (_, Some(2..=MAX_MEMBERS)) if is_in_set => {
                return Ok(Durability::Unsatisfiable(Box::new(error!(
                    UnsatisfiableWriteConcern,
                    "Not enough data-bearing nodes: the set has one"
                ))));
            }
            (Value::String(_) | Value::Document(_), _) if is_in_set => {
                return Ok(Durability::Unsatisfiable(Box::new(error!(
                    UnknownReplWriteConcern,
                    "the set has no write concern mode {members}"
                ))));
            }
            (Value::String(_) | Value::Document(_) | Value::Null, _) | (_, Some(2..=MAX_MEMBERS)) => {
                bail!(BadValue, "w: {members:?} needs a replica set, and this server stands alone")
            }
            _ => bail!(FailedToParse, "w must be a string, an object or a number from 0 to {MAX_MEMBERS}"),
        };
        Ok(if self.journal.is_on() || self.fsync.is_on() { Durability::Synced } else { durability })
    }
}
