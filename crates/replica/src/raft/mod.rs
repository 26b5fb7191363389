//! `openraft`, fitted to the store: its types, its settings, and the log, state machine and network that it runs on.

mod log;
mod machine;
mod network;
mod proposer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use machine::{SnapshotData, meta_of};
use openraft::entry::RaftPayload;
use openraft::impls::leader_id_std::LeaderId;
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::vote::leader_id_std::CommittedLeaderId;
use openraft::{BasicNode, Config, LogId, SnapshotPolicy, Vote};
use serde::{Deserialize, Serialize};
use skink_store::{Entry, EntryId};

use crate::node::Node;

pub type NodeId = u64;
pub type Membership = openraft::Membership<NodeId, BasicNode>;
pub type Raft = openraft::Raft<Types, machine::Machine>;

openraft::declare_raft_types!(pub Types: D = Data, R = (), LeaderId = LeaderId<u64, NodeId>, Payload = Payload);

/// One request carries about this much, or one entry that is larger.
const REQUEST_SIZE: usize = 1 << 20;

pub fn heartbeat_millis(election_timeout: Duration) -> u64 {
    election_timeout.as_millis() as u64 / 10
}

/// Raft's timers all follow from the set's election timeout. A follower stands after the longest and then one of them more.
pub async fn start(node: &Arc<Node>, election_timeout: Duration) -> io::Result<Raft> {
    let tenth = heartbeat_millis(election_timeout);
    let config = Config {
        cluster_name: node.settings.name.clone(),
        heartbeat_interval: tenth,
        election_timeout_min: 3 * tenth,
        election_timeout_max: 5 * tenth,
        enable_elect: false,
        enable_pre_vote: Some(true),
        // A leader sends entries before its own disk has them, so after a crash it must not go on with the same term.
        enable_leader_restore: Some(false),
        // A member that begins a copy empties its log. It refuses the votes that this would make unsafe.
        allow_log_reversion: Some(true),
        backoff: "10ms 20ms 40ms ...100ms".into(),
        max_payload_entries: 4096,
        // The supervisor purges what the store's retention lets go, and a snapshot costs nothing until it is sent.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX / 2,
        ..Config::default()
    };
    let config = Arc::new(config.validate().map_err(io::Error::other)?);
    let (network, log, machine) =
        (network::Network(Arc::clone(node)), log::Log::new(node)?, machine::Machine(Arc::clone(node)));
    let raft = Raft::new(node.id, config, network, log, machine).await.map_err(io::Error::other)?;
    tokio::spawn(proposer::run(Arc::clone(node), raft.clone()));
    Ok(raft)
}

#[derive(Clone)]
pub struct Data(Entry);

/// All but the empty entry that opens a term are the store's before they are Raft's.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    data: Option<Data>,
    membership: Option<Membership>,
}

impl RaftPayload for Payload {
    type D = Data;
    type NodeId = NodeId;
    type Node = BasicNode;

    fn blank() -> Self {
        Self::default()
    }

    fn with_normal(self, data: Data) -> Self {
        Self { data: Some(data), ..self }
    }

    fn with_membership(self, membership: Membership) -> Self {
        Self { membership: Some(membership), ..self }
    }

    fn get_membership(&self) -> Option<Membership> {
        self.membership.clone()
    }
}

/// An entry's contents never reach a log.
impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.as_bytes().len())
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

pub fn entry_for_raft(entry: Entry) -> io::Result<EntryOf<Types>> {
    let membership = entry.membership().map(decode_membership).transpose()?;
    Ok(openraft::Entry { log_id: log_id(entry.id()), payload: Payload { data: Some(Data(entry)), membership } })
}

pub fn log_id(EntryId { term, index }: EntryId) -> LogIdOf<Types> {
    LogId::new(CommittedLeaderId::new(term), index)
}

/// No entry has the index 0.
pub fn optional_log_id(id: EntryId) -> Option<LogIdOf<Types>> {
    (id.index > 0).then(|| log_id(id))
}

pub fn entry_id(id: Option<&LogIdOf<Types>>) -> EntryId {
    id.map_or(EntryId::default(), |id| EntryId { term: id.committed_leader_id().term, index: id.index() })
}

/// A vote, as it is stored and sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ballot {
    pub term: u64,
    pub node: NodeId,
    /// Whether a majority has given it.
    pub is_committed: bool,
}

impl From<&VoteOf<Types>> for Ballot {
    fn from(vote: &VoteOf<Types>) -> Self {
        Self { term: vote.leader_id().term, node: vote.leader_id().voted_for, is_committed: vote.is_committed() }
    }
}

impl From<Ballot> for VoteOf<Types> {
    fn from(Ballot { term, node, is_committed }: Ballot) -> Self {
        if is_committed { Vote::new_committed(term, node) } else { Vote::new(term, node) }
    }
}

/// A membership as it is stored, in JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    /// Two sets while the voters are being changed, when an entry needs a majority of each.
    pub voters: Vec<BTreeSet<NodeId>>,
    pub hosts: BTreeMap<NodeId, String>,
}

impl Roster {
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        Ok(serde_json::from_slice(bytes)?)
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a number")
    }

    pub fn has_voter(&self, node: NodeId) -> bool {
        self.voters.iter().any(|voters| voters.contains(&node))
    }
}

fn decode_membership(bytes: &[u8]) -> io::Result<Membership> {
    let Roster { voters, hosts } = Roster::decode(bytes)?;
    let nodes: BTreeMap<_, _> = hosts.into_iter().map(|(node, host)| (node, BasicNode::new(host))).collect();
    Membership::new(voters, nodes).map_err(io::Error::other)
}
