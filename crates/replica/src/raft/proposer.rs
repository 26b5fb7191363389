//! Hands Raft the entries that the primary's writers have sequenced.
//!
//! Invariant: each entry is built on all those before it, so none may be left out. Raft takes a proposal whole or not at all,
//! and the next is made only once Raft has said where its log now ends.

use std::sync::Arc;
use std::time::Duration;

use openraft::entry::RaftPayload;
use openraft::errors::Fatal;
use openraft::{Precondition, RaftState};
use skink_store::{Entry, EntryId};

use super::{Ballot, Data, Payload, REQUEST_SIZE, Raft, Types, decode_membership, entry_id, log_id};
use crate::node::Node;

/// After a refusal, which a leader gives while no majority has answered it lately.
const PAUSE: Duration = Duration::from_millis(10);

const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// Ends when Raft does.
pub async fn run(node: Arc<Node>, raft: Raft) -> Result<(), Fatal<Types>> {
    let (mut proposed, mut tried) = (node.proposed.subscribe(), None);
    loop {
        proposed.mark_unchanged();
        let place = |state: &RaftState<Types>| (entry_id(state.log_ids.last()), Ballot::from(state.vote_ref()));
        let (last, vote) = raft.with_raft_state(place).await?;
        let next = || {
            let entries = node.store.recent_entries(last.index + 1..u64::MAX, REQUEST_SIZE)?;
            (vote == Ballot { term: entries.first()?.id().term, node: node.id, is_committed: true }).then_some(entries)
        };
        if tried.take() == Some(last) {
            tokio::time::sleep(PAUSE).await;
            continue;
        }
        if let Some(entries) = next() {
            propose(&raft, last, entries).await?;
            tried = Some(last);
        } else {
            _ = tokio::time::timeout(IDLE_INTERVAL, proposed.changed()).await;
        }
    }
}

async fn propose(raft: &Raft, last: EntryId, entries: Vec<Entry>) -> Result<(), Fatal<Types>> {
    let first = entries[0].clone();
    let Some(membership) = first.membership() else {
        let plain = entries.into_iter().take_while(|entry| entry.membership().is_none());
        return raft.client_write_many(plain.map(Data)).await.map(drop);
    };
    if let Ok(membership) = decode_membership(membership) {
        let follows = [Precondition::LastLogId { last_log_id: Some(log_id(last)) }];
        // This returns only at the commit, which the entries that follow need not wait for.
        _ = tokio::time::timeout(PAUSE, raft.append_membership(membership, Payload::normal(Data(first)), follows))
            .await;
    }
    Ok(())
}
