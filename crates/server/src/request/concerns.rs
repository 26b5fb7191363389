//! Read and write concerns.

use std::time::Duration;

use skink_replica::{Member, SetConfig};
use skink_value::{Error, Result, Timestamp, Value, bail, ensure};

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
        b"wtimeout" => timeout: Optional<Value<'a>>,
        b"provenance" => _provenance: Optional<&'a str>,
    }
}

/// What a write concern asks. In a replica set every write waits for a majority's disks, whatever it asks.
#[derive(Default)]
pub struct Durability {
    /// `w: 0`: the reply says nothing of what happened.
    pub is_unacknowledged: bool,
    /// The write survives a loss of power, and not only the process.
    pub is_synced: bool,
    pub members: Vec<Members>,
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub enum Members {
    Count(usize),
    Mode(String),
}

impl Members {
    /// The write takes place even so, and this is reported beside it.
    pub fn check(&self, config: &SetConfig) -> Result<()> {
        match (self, config.members.len()) {
            (&Members::Count(count), members) if count > members => {
                bail!(UnsatisfiableWriteConcern, "Not enough data-bearing nodes: the set has {members}")
            }
            (Members::Mode(mode), _) if !config.modes.contains_key(mode) => {
                bail!(UnknownReplWriteConcern, "the set has no write concern mode {mode}")
            }
            _ => Ok(()),
        }
    }

    pub fn are_among(&self, config: &SetConfig, holders: &[&Member]) -> bool {
        match self {
            Members::Count(count) => holders.len() >= *count,
            Members::Mode(mode) => config.meets(mode, holders),
        }
    }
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
        Ok(())
    }

    /// What it must wait for. `gossiped` is the latest time that the client has heard of.
    pub fn time_to_come(&self, now: Timestamp, gossiped: Option<Timestamp>) -> Result<Option<Timestamp>> {
        let time = self.at.or(self.after).filter(|time| time.to_bits() > now.to_bits());
        let is_known = time.is_none_or(|time| gossiped.is_some_and(|known| time.to_bits() <= known.to_bits()));
        ensure!(is_known, InvalidOptions, "the readConcern's time is later than the cluster time");
        Ok(time)
    }
}

impl WriteConcern<'_> {
    pub fn durability(&self, is_in_set: bool) -> Result<Durability> {
        const MAX_MEMBERS: i64 = 50;
        ensure!(
            !(self.journal.is_on() && self.fsync.is_on()),
            FailedToParse,
            "a writeConcern takes j or fsync, not both"
        );
        let millis = self.timeout.and_then(Value::as_number).map_or(0, whole);
        let mut durability = Durability {
            is_synced: self.journal.is_on() || self.fsync.is_on(),
            timeout: (millis > 0).then(|| Duration::from_millis(millis.unsigned_abs())),
            ..Durability::default()
        };
        let members = self.members.unwrap_or(Value::Int32(1));
        match (members, members.as_number().map(whole)) {
            (_, Some(0)) => durability.is_unacknowledged = !durability.is_synced,
            (_, Some(1)) => {}
            (Value::String(mode), _) if mode == "majority" => durability.is_synced = true,
            (Value::Document(tags), _) if tags.is_empty() => bail!(FailedToParse, "w must name at least one tag"),
            (_, Some(count @ 2..=MAX_MEMBERS)) if is_in_set => durability.members.push(Members::Count(count as usize)),
            (Value::String(mode), _) if is_in_set => durability.members.push(Members::Mode(mode.to_string())),
            (Value::Document(_), _) if is_in_set => durability.members.push(Members::Mode(members.to_string())),
            (Value::String(_) | Value::Document(_) | Value::Null, _) | (_, Some(2..=MAX_MEMBERS)) => {
                bail!(BadValue, "w: {members:?} needs a replica set, and this server stands alone")
            }
            _ => bail!(FailedToParse, "w must be a string, an object or a number from 0 to {MAX_MEMBERS}"),
        }
        Ok(durability)
    }
}
