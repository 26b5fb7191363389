//! Raft's requests to another member.

use std::future::Future;
use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, StreamAppendError, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{BasicNode, RaftNetworkFactory, RaftNetworkV2};

use super::{Ballot, NodeId, SnapshotData, Types, entry_id, log_id, optional_log_id};
use crate::copy;
use crate::net::{Canvass, Dialer, Link, Reply, Request, WireEntry, unexpected};
use crate::node::Node;

/// Appends that are on their way at once. What is sequenced while they are goes into one request.
const PIPELINE_DEPTH: usize = 2;

/// Raft asks only once, and the heir may just be starting it anew.
const HAND_OVER_TRIES: u32 = 10;

type Outcome<T> = Result<T, RPCError<Types>>;

pub struct Network(pub Arc<Node>);

pub struct Client {
    node: Arc<Node>,
    dialer: Dialer,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: NodeId, known: &BasicNode) -> Client {
        Client { node: Arc::clone(&self.0), dialer: Dialer::new(&self.0, &known.addr, Some(target)) }
    }
}

fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}

fn append(
    link: &Link,
    request: AppendEntriesRequest<Types>,
) -> impl Future<Output = Outcome<StreamAppendResult<Types>>> + use<> {
    let reply = link.call(Request::Append {
        vote: Ballot::from(&request.vote),
        previous: entry_id(request.prev_log_id.as_ref()),
        committed: entry_id(request.leader_commit.as_ref()),
        entries: request.entries.into_iter().filter_map(|entry| Some(WireEntry(entry.payload.data?.0))).collect(),
    });
    async move {
        match reply.await.map_err(unreachable)? {
            Reply::Appended(last) => Ok(Ok(optional_log_id(last))),
            Reply::Conflict(previous) => Ok(Err(StreamAppendError::Conflict(log_id(previous)))),
            Reply::HasVoted(vote) => Ok(Err(StreamAppendError::HigherVote(vote.into()))),
            _ => Err(unreachable(unexpected()).into()),
        }
    }
}

impl Client {
    async fn canvass(&mut self, request: VoteRequest<Types>, is_trial: bool) -> Outcome<VoteResponse<Types>> {
        let (vote, last) = (Ballot::from(&request.vote), entry_id(request.last_log_id.as_ref()));
        let is_heir = request.leadership_transfer;
        match self
            .dialer
            .call(|| Request::Vote(Canvass { vote, last, is_heir, is_trial }))
            .await
            .map_err(unreachable)?
        {
            Reply::Vote { vote, last, is_granted } => {
                Ok(VoteResponse { vote: vote.into(), vote_granted: is_granted, last_log_id: optional_log_id(last) })
            }
            _ => Err(unreachable(unexpected()).into()),
        }
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Outcome<AppendEntriesResponse<Types>> {
        append(self.dialer.link().await.map_err(unreachable)?, request).await.map(Into::into)
    }

    fn stream_append<'s, S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Outcome<BoxStream<'s, Outcome<StreamAppendResult<Types>>>>> {
        Box::pin(async move {
            let link = self.dialer.link().await.map_err(unreachable)?;
            Ok(requests.map(move |request| append(link, request)).buffered(PIPELINE_DEPTH).boxed())
        })
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Outcome<VoteResponse<Types>> {
        self.canvass(request, false).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Outcome<VoteResponse<Types>> {
        self.canvass(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, SnapshotData>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let SnapshotData::ToSend(original) = snapshot.snapshot else { return Err(unreachable(unexpected()).into()) };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = copy::send(&self.node, &mut self.dialer, Ballot::from(&vote), original) => {
                Ok(SnapshotResponse::new(sent.map_err(unreachable)?.into()))
            }
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Outcome<TransferLeaderResponse<Types>> {
        let (from, to, last) =
            (Ballot::from(request.from_leader()), *request.to_node_id(), entry_id(request.last_log_id()));
        let mut tries_left = HAND_OVER_TRIES;
        while let Err(error) = self.dialer.call(|| Request::HandOver { from, to, last }).await {
            tries_left = tries_left.checked_sub(1).ok_or_else(|| unreachable(error))?;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        Ok(Ok(()))
    }
}
