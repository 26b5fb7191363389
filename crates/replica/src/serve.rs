//! Answers another member's requests.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest};
use skink_store::Role;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::copy;
use crate::net::{self, Caller, Canvass, Inbound, PREAMBLE_SIZE, Reply, Request};
use crate::node::Node;
use crate::raft::{Ballot, Types, entry_for_raft, entry_id, optional_log_id};

const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

/// After this long without a request the caller is taken to be gone. If it is not, it dials again.
const LONGEST_SILENCE: Duration = Duration::from_mins(10);

const MOST_AT_ONCE: usize = 8;

/// `stranger` is held until the caller has proved itself.
pub async fn run(node: Arc<Node>, stream: TcpStream, preamble: [u8; PREAMBLE_SIZE], stranger: OwnedSemaphorePermit) {
    let remote = stream.peer_addr().map(|address| address.ip().to_string()).unwrap_or_default();
    let (inbound, mut outbound, caller) = match timeout(HANDSHAKE_TIME, net::accept(&node, stream, preamble)).await {
        Ok(Ok(accepted)) => accepted,
        Ok(Err(error)) if net::is_refusal(&error) && error.to_string() != Caller::REPLACED => {
            return node.warn_once(format!("Refused a member's connection from {remote}: {error}"));
        }
        _ => return,
    };
    drop(stranger);
    let (reader, caller) = (Arc::clone(&node), Arc::new(caller));
    let requests = stream::try_unfold(inbound, move |inbound| next_request(Arc::clone(&reader), inbound));
    let answer = move |request: Request| {
        let (node, caller) = (Arc::clone(&node), Arc::clone(&caller));
        async move {
            io::Result::Ok(
                answer(&node, &caller, request).await.unwrap_or_else(|error| Reply::Failed(error.to_string())),
            )
        }
    };
    let mut replies = requests.map_ok(answer).try_buffered(MOST_AT_ONCE).boxed();
    while let Some(Ok(reply)) = replies.next().await
        && outbound.send(&reply).await.is_ok()
    {}
}

async fn next_request(node: Arc<Node>, mut inbound: Inbound) -> io::Result<Option<(Request, Inbound)>> {
    let request: Request = timeout(LONGEST_SILENCE, inbound.receive()).await??;
    while request.size() > 0 && node.store.is_congested() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(Some((request, inbound)))
}

async fn answer(node: &Arc<Node>, caller: &Caller, request: Request) -> io::Result<Reply> {
    if caller.wanted.is_some() {
        node.belong_to(caller).await?;
    } else if !matches!(request, Request::Report | Request::Offer { .. } | Request::Consult(_)) {
        return Err(io::Error::other("the request is for no node"));
    }
    match request {
        Request::Report => Ok(Reply::Report(Box::new(node.report()))),
        Request::Offer { host, patience_millis } => {
            node.contacts.note_offer(host, Duration::from_millis(patience_millis));
            Ok(Reply::Done)
        }
        Request::Append { vote, previous, committed, entries } => {
            let request = AppendEntriesRequest::<Types> {
                vote: vote.into(),
                prev_log_id: optional_log_id(previous),
                entries: entries.into_iter().map(|entry| entry_for_raft(entry.0)).collect::<io::Result<_>>()?,
                leader_commit: optional_log_id(committed),
            };
            let last = request.entries.last().map_or(previous, |entry| entry_id(Some(&entry.log_id)));
            let reply = match node.raft()?.append_entries(request).await.map_err(io::Error::other)? {
                AppendEntriesResponse::Success => Reply::Appended(last),
                AppendEntriesResponse::PartialSuccess(last) => Reply::Appended(entry_id(last.as_ref())),
                AppendEntriesResponse::Conflict => Reply::Conflict(previous),
                AppendEntriesResponse::HigherVote(vote) => return Ok(Reply::HasVoted(Ballot::from(&vote))),
            };
            *node.heard_from_leader.lock() = Some(Instant::now());
            Ok(reply)
        }
        Request::Vote(canvass) => vote(node, canvass).await,
        Request::HandOver { from, to, last } => {
            let request = TransferLeaderRequest::new(from.into(), to, optional_log_id(last));
            node.raft()?.handle_transfer_leader(request).await.map_err(io::Error::other)?.map_err(io::Error::other)?;
            Ok(Reply::Done)
        }
        Request::BeginCopy { vote, last, total_bytes } => copy::begin(node, vote, last, total_bytes).await,
        Request::Part { last, place, bytes } => {
            node.blocking(move |store| store.take_part(last, &place, &bytes)).await.map(|()| Reply::Done)
        }
        Request::EndCopy(end) => copy::end(node, *end).await,
        Request::Consult(_) if caller.set.is_none() || caller.set != node.set_id() => {
            Err(io::Error::other("it is not in the same set"))
        }
        Request::Consult(question) => node.with_host(move |host| host.answer(&question)).await?.map(Reply::Advice),
    }
}

async fn vote(node: &Node, Canvass { vote, last, is_heir, is_trial }: Canvass) -> io::Result<Reply> {
    let (raft, standing) = (node.raft()?, node.store.standing());
    // Its log is empty now, but any committed entry that it once acknowledged is in what it is copying.
    if matches!(standing.role, Role::Copying(_)) && last < standing.last.entry {
        return Err(io::Error::other("the candidate lacks entries that this member is copying"));
    }
    let request = VoteRequest { vote: vote.into(), last_log_id: optional_log_id(last), leadership_transfer: is_heir };
    let response =
        if is_trial { raft.pre_vote(request).await } else { raft.vote(request).await }.map_err(io::Error::other)?;
    let (vote, last) = (Ballot::from(&response.vote), entry_id(response.last_log_id.as_ref()));
    Ok(Reply::Vote { vote, last, is_granted: response.vote_granted })
}
