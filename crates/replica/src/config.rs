//! What a set is meant to be. It is stored in the data, as JSON, and so reaches every member by the log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skink_value::{Result, ensure};

/// In the bookkeeping table.
pub(crate) const KEY: &[u8] = b"set";

const MOST_MEMBERS: usize = 50;
const MOST_VOTERS: usize = 7;
const LONGEST_HOST: usize = 300;

pub type Tags = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetConfig {
    pub name: String,
    /// Drawn when the set is founded.
    pub id: [u8; 12],
    pub version: i32,
    pub members: Vec<Member>,
    pub election_timeout_millis: u32,
    /// Write concerns by name: for each tag, how many of its values must be among the members that have a write.
    pub modes: BTreeMap<String, BTreeMap<String, u32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: i32,
    /// With its port.
    pub host: String,
    pub priority: f64,
    pub votes: bool,
    pub is_hidden: bool,
    pub tags: Tags,
}

impl Member {
    pub fn new(id: i32, host: &str) -> Self {
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let host = if has_port { host.to_lowercase() } else { format!("{}:27017", host.to_lowercase()) };
        Self { id, host, priority: 1.0, votes: true, is_hidden: false, tags: Tags::new() }
    }

    pub fn is_electable(&self) -> bool {
        self.votes && self.priority > 0.0
    }

    fn check(&self) -> Result<()> {
        let Self { id, host, priority, .. } = self;
        let has_port =
            host.rsplit_once(':').is_some_and(|(name, port)| !name.is_empty() && port.parse::<u16>().is_ok());
        ensure!(has_port && host.len() <= LONGEST_HOST, InvalidReplicaSetConfig, "'{host}' is not a host and a port");
        ensure!(*id >= 0, InvalidReplicaSetConfig, "the _id of {host} is negative");
        ensure!(
            (0.0..=1000.0).contains(priority),
            InvalidReplicaSetConfig,
            "the priority of {host} is not from 0 to 1000"
        );
        let needs_no_priority = self.is_hidden || !self.votes;
        ensure!(
            !needs_no_priority || *priority == 0.0,
            InvalidReplicaSetConfig,
            "{host} is hidden or has no vote, so its priority must be 0"
        );
        Ok(())
    }
}

impl SetConfig {
    pub const DEFAULT_ELECTION_TIMEOUT_MILLIS: u32 = 1000;

    pub fn new<'a>(name: &str, hosts: impl IntoIterator<Item = &'a String>) -> Self {
        Self {
            name: name.to_owned(),
            id: [0; 12],
            version: 1,
            members: (0..).zip(hosts).map(|(id, host)| Member::new(id, host)).collect(),
            election_timeout_millis: Self::DEFAULT_ELECTION_TIMEOUT_MILLIS,
            modes: BTreeMap::new(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let (count, voters) = (self.members.len(), self.voters().count());
        ensure!((1..=MOST_MEMBERS).contains(&count), InvalidReplicaSetConfig, "a set has 1 to {MOST_MEMBERS} members");
        ensure!(voters <= MOST_VOTERS, InvalidReplicaSetConfig, "at most {MOST_VOTERS} members can have a vote");
        ensure!(self.version > 0, InvalidReplicaSetConfig, "the version must be at least 1");
        ensure!(
            (100..=3_600_000).contains(&self.election_timeout_millis),
            InvalidReplicaSetConfig,
            "electionTimeoutMillis must be from 100 to 3600000"
        );
        let (mut ids, mut hosts) = (BTreeSet::new(), BTreeSet::new());
        for member in &self.members {
            member.check()?;
            ensure!(ids.insert(member.id), InvalidReplicaSetConfig, "two members have the _id {}", member.id);
            ensure!(hosts.insert(&member.host), InvalidReplicaSetConfig, "two members have the host {}", member.host);
        }
        let can_lead = self.members.iter().any(Member::is_electable);
        ensure!(
            can_lead,
            InvalidReplicaSetConfig,
            "no member has a vote and a priority above 0, so none could be primary"
        );
        let everyone: Vec<_> = self.members.iter().collect();
        for name in self.modes.keys() {
            ensure!(
                self.meets(name, &everyone),
                InvalidReplicaSetConfig,
                "the members' tags cannot satisfy the write concern mode '{name}'"
            );
        }
        Ok(())
    }

    pub fn member(&self, host: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.host == host)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.votes)
    }

    pub fn majority(&self) -> usize {
        self.voters().count() / 2 + 1
    }

    /// Whether these members are enough for a write concern mode.
    pub fn meets(&self, mode: &str, holders: &[&Member]) -> bool {
        self.modes.get(mode).is_some_and(|counts| {
            counts.iter().all(|(wanted, &count)| {
                let tags = holders.iter().flat_map(|member| &member.tags).filter(|(name, _)| name == wanted);
                tags.collect::<BTreeSet<_>>().len() >= count as usize
            })
        })
    }

    pub(crate) fn election_timeout(&self) -> Duration {
        Duration::from_millis(self.election_timeout_millis.into())
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a string")
    }
}
