//! What members ask and answer. Any change here needs a new version in the handshake, beside the old one.

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use skink_store::{CopyPlace, Entry, EntryId, Stamp, TableId, Totals};

use crate::raft::{Ballot, NodeId};
use crate::view::State;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Report,
    /// From a spare, to every member that it knows.
    Offer {
        host: String,
        patience_millis: u64,
    },
    Append {
        vote: Ballot,
        previous: EntryId,
        committed: EntryId,
        entries: Vec<WireEntry>,
    },
    Vote(Canvass),
    HandOver {
        from: Ballot,
        to: NodeId,
        last: EntryId,
    },
    BeginCopy {
        vote: Ballot,
        last: Stamp,
        total_bytes: u64,
    },
    Part {
        last: Stamp,
        place: CopyPlace,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    EndCopy(Box<CopyEnd>),
    /// For the [`crate::Host`], which gives the bytes their meaning.
    Consult(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Failed(String),
    Report(Box<Report>),
    Appended(EntryId),
    Conflict(EntryId),
    /// To an append, a vote that outranks the sender's. To a copy, that there is no more to send.
    HasVoted(Ballot),
    Vote {
        vote: Ballot,
        last: EntryId,
        is_granted: bool,
    },
    CopyFrom(CopyPlace),
    Advice(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub struct Canvass {
    pub vote: Ballot,
    pub last: EntryId,
    /// The leader has asked the candidate to take over.
    pub is_heir: bool,
    /// It only asks how the vote would go.
    pub is_trial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CopyEnd {
    pub vote: Ballot,
    pub last: Stamp,
    pub membership: (EntryId, Vec<u8>),
    pub tables: Vec<(TableId, Totals)>,
    pub next_table: TableId,
}

/// What a member says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub node: NodeId,
    pub set: Option<[u8; 12]>,
    pub state: State,
    /// It has collections, and is in no set.
    pub has_own_data: bool,
    pub may_stand: bool,
    pub term: u64,
    pub applied: Stamp,
    pub logged: EntryId,
    /// Bytes done, and in all.
    pub copy: Option<(u64, u64)>,
    pub config_version: i32,
    pub hosts: Vec<String>,
    pub uptime_seconds: u64,
}

impl Request {
    /// Of the data that it carries.
    pub fn size(&self) -> usize {
        match self {
            Request::Append { entries, .. } => entries.iter().map(|entry| entry.0.as_bytes().len()).sum(),
            Request::Part { bytes, .. } => bytes.len(),
            _ => 0,
        }
    }
}

pub struct WireEntry(pub Entry);

impl Serialize for WireEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for WireEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl Visitor<'_> for Bytes {
            type Value = WireEntry;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an entry")
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<WireEntry, E> {
                Entry::new(bytes).map(WireEntry).ok_or_else(|| E::custom("an entry has no id"))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}
