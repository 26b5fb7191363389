//! What members ask one another's healers, and the answers. Both are in postcard's encoding, and part of the members' protocol.
//!
//! Invariant: a member gives out only what it has read past the checksums and that its own indexes bear out. The rest it calls
//! unknown, so that it is never the source of damage.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use skink_store::integrity::{Pair, Salvage, impatiently};
use skink_store::{Entry, EntryReader, KeyRange, KeyRanges, Snapshot, TableId};

use crate::Healer;
use crate::finding::{Attempt, Finder, Obstacle, Trouble};
use crate::ledger::Origin;

/// How long a member waits to have the commit that it is asked about.
const CATCH_UP: Duration = Duration::from_millis(500);
pub(crate) const AHEAD: &str = "it is too far ahead";

const LARGEST_ANSWER: usize = 64 << 20;

/// Copies that were made this close together count as made at once, as those of a set's first members are.
const SAME_TIME: u64 = 5 << 32;

/// The other members of a replica set, as a healer reaches them.
pub trait Members: Send + Sync {
    /// This member's node id and host.
    fn own(&self) -> (u64, String);

    fn others(&self) -> Vec<String>;

    /// Has each host's [`Healer::answer`] called with the question, all at once.
    fn ask(&self, hosts: &[String], question: &[u8]) -> Vec<io::Result<Vec<u8>>>;

    /// Whether the set's primary is this member, or has brought it up to date.
    fn has_caught_up(&self) -> bool;
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Answered by a [`Testimony`].
    Range { table: TableId, keys: KeyRange, timestamp: u64, most_bytes: u32 },
    /// Committed entries of the log, by their indexes.
    Entries(Range<u64>),
    /// The member has been outvoted there.
    Reconsider { table: TableId, keys: KeyRange },
}

/// What one member holds in a range, and what bears on its worth as a witness.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Testimony {
    pub node: u64,
    pub host: String,
    pub salvage: Salvage,
    /// The keys that are unknown because it does not vouch for what it holds.
    pub doubted: Vec<Vec<u8>>,
    /// Of that table.
    pub origins: Vec<Origin>,
    /// The latest timestamp at which its table is known to have been the same as another member's.
    pub agreed_at: u64,
}

impl Healer {
    /// For another member.
    pub fn answer(&self, question: &[u8]) -> io::Result<Vec<u8>> {
        let refused = |obstacle: Obstacle| io::Error::other(obstacle.reason);
        match postcard::from_bytes(question).map_err(io::Error::other)? {
            Question::Range { table, keys, timestamp, most_bytes } => {
                let testify = || {
                    self.testify(&self.snapshot_at(timestamp)?, table, &keys, (most_bytes as usize).min(LARGEST_ANSWER))
                };
                postcard::to_stdvec(&impatiently(testify).map_err(refused)?)
            }
            Question::Entries(indexes) => {
                postcard::to_stdvec(&impatiently(|| self.own_entries(indexes)).map_err(refused)?)
            }
            Question::Reconsider { table, keys } => {
                self.open_finding(Trouble::Disagreement { table, keys, is_narrowed: false }, Finder::DbCheck);
                postcard::to_stdvec(&())
            }
        }
        .map_err(io::Error::other)
    }

    fn snapshot_at(&self, timestamp: u64) -> Attempt<Snapshot> {
        let (store, copies) = (self.store(), self.store().copies_made());
        store.wait_for_commit(timestamp.saturating_sub(1), Instant::now() + CATCH_UP);
        match store.snapshot_at(Some(timestamp)) {
            _ if copies.is_none() || copies != store.copies_made() => {
                Err(Obstacle::passing("it is copying another member"))
            }
            Ok((snapshot, reached)) if reached == timestamp => Ok(snapshot),
            Ok(_) => Err(Obstacle::passing("it is behind")),
            Err(_) => Err(Obstacle::passing(AHEAD)),
        }
    }

    pub(crate) fn testify(
        &self,
        snapshot: &Snapshot,
        table: TableId,
        keys: &KeyRange,
        most_bytes: usize,
    ) -> Attempt<Testimony> {
        let mut salvage = snapshot.salvage(table, keys, most_bytes)?;
        let owner = self.db.owner_of(snapshot, table).filter(|owner| owner.records() == table);
        let is_doubtful = |(key, value): &mut Pair| owner.as_ref().is_some_and(|owner| !owner.vouches_for(key, value));
        let doubted: Vec<_> = salvage.entries.extract_if(.., is_doubtful).map(|(key, _)| key).collect();
        if !doubted.is_empty() {
            snapshot.suspect(table);
            salvage.unknown =
                doubted.iter().map(|key| KeyRange::only(key)).chain(salvage.unknown).collect::<KeyRanges>().to_vec();
        }
        let ((node, host), ledger) =
            (self.members.get().map(|members| members.own()).unwrap_or_default(), self.ledger.lock());
        let since_copy = &ledger.lineage[ledger.lineage.iter().rposition(|origin| origin.is_whole_copy).unwrap_or(0)..];
        let copied_at =
            since_copy.first().filter(|origin| origin.is_whole_copy).map_or(0, |origin| origin.timestamp + SAME_TIME);
        let origins = since_copy.iter().filter(|origin| origin.tables.contains(&table.0)).cloned().collect();
        Ok(Testimony {
            node,
            host,
            salvage,
            doubted,
            origins,
            agreed_at: copied_at.max(ledger.agreed.get(&table.0).copied().unwrap_or(0)),
        })
    }

    /// None of them, if it cannot read them all.
    fn own_entries(&self, indexes: Range<u64>) -> Attempt<Vec<ByteBuf>> {
        if indexes.is_empty() || indexes.end - 1 > self.store().standing().last.entry.index {
            return Err(Obstacle::passing("it is behind"));
        }
        let entries =
            self.store().read_entries(&mut EntryReader::default(), indexes, LARGEST_ANSWER).unwrap_or_default();
        Ok(entries.iter().map(|entry| ByteBuf::from(entry.as_bytes())).collect())
    }

    /// Each host's answer with its size, or why there is none.
    pub(crate) fn ask<A: DeserializeOwned>(
        &self,
        hosts: &[String],
        question: &Question,
    ) -> Vec<Result<(A, u64), String>> {
        let Some((members, question)) = self.members().zip(postcard::to_stdvec(question).ok()) else {
            return Vec::new();
        };
        let read = |(answer, host): (io::Result<Vec<u8>>, &String)| {
            let decoded = answer
                .and_then(|bytes| Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, bytes.len() as u64)));
            decoded.map_err(|cause| format!("{host}: {cause}"))
        };
        members.ask(hosts, &question).into_iter().zip(hosts).map(read).collect()
    }

    /// From the first member that has them all, with its host. It is an error if one that may have them does not answer.
    pub(crate) fn fetch_entries(&self, indexes: &Range<u64>) -> Attempt<Option<(Vec<Entry>, String)>> {
        let mut silence = None;
        for host in self.members().map(|members| members.others()).unwrap_or_default() {
            match self.ask::<Vec<ByteBuf>>(std::slice::from_ref(&host), &Question::Entries(indexes.clone())).pop() {
                Some(Ok((entries, _))) if entries.len() as u64 == indexes.end - indexes.start => {
                    return Ok(entries
                        .iter()
                        .map(|bytes| Entry::new(bytes))
                        .collect::<Option<_>>()
                        .map(|entries| (entries, host)));
                }
                Some(Err(reason)) => silence = Some(Obstacle::passing(reason)),
                _ => {}
            }
        }
        silence.map_or(Ok(None), Err)
    }
}
