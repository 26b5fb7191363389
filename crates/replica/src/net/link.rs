//! The dialling end of a connection.
//!
//! Invariant: a task of its own writes and reads it, so a caller that gives up leaves no message half sent, and no reply for
//! the next caller to take.

use std::future::Future;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Inbound, Outbound, Reply, Request, handshake};
use crate::node::Node;
use crate::raft::NodeId;

/// A request that has to reach the disk gets this much longer, and a second for each [`SLOWEST_RATE`] bytes.
const PATIENCE_WITH_DISK: Duration = Duration::from_secs(5);
const SLOWEST_RATE: usize = 1 << 20;

/// Either end of a copy waits for a checkpoint.
const PATIENCE_WITH_CHECKPOINT: Duration = Duration::from_secs(120);

struct Waiting {
    reply: oneshot::Sender<Reply>,
    patience: Duration,
}

pub struct Link {
    requests: mpsc::UnboundedSender<(Request, Waiting)>,
    patience: Duration,
    task: JoinHandle<()>,
}

impl Link {
    /// Requests are sent in the order of these calls.
    pub fn call(&self, request: Request) -> impl Future<Output = io::Result<Reply>> + use<> {
        let patience = self.patience
            + match (&request, request.size()) {
                (Request::BeginCopy { .. } | Request::Part { .. } | Request::EndCopy(_), _) => PATIENCE_WITH_CHECKPOINT,
                (Request::Consult(_), _) => PATIENCE_WITH_DISK,
                (_, 0) => Duration::ZERO,
                (_, size) => PATIENCE_WITH_DISK + Duration::from_secs((size / SLOWEST_RATE) as u64),
            };
        let (reply, answered) = oneshot::channel();
        _ = self.requests.send((request, Waiting { reply, patience }));
        async move {
            match answered.await {
                Ok(Reply::Failed(reason)) => Err(io::Error::other(reason)),
                Ok(reply) => Ok(reply),
                Err(_) => Err(io::Error::new(ErrorKind::ConnectionAborted, "it stopped answering")),
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(
    mut inbound: Inbound,
    mut outbound: Outbound,
    mut requests: mpsc::UnboundedReceiver<(Request, Waiting)>,
) {
    let (sent, mut awaited) = mpsc::unbounded_channel();
    let write = async {
        while let Some((request, waiting)) = requests.recv().await {
            _ = sent.send(waiting);
            outbound.send(&request).await?;
        }
        io::Result::Ok(())
    };
    let read = async {
        while let Some(Waiting { reply, patience }) = awaited.recv().await {
            _ = reply.send(timeout(patience, inbound.receive()).await??);
        }
        io::Result::Ok(())
    };
    tokio::select! {
        _ = write => {}
        _ = read => {}
    }
}

/// Keeps a link to one host, and makes a new one after it has failed.
pub struct Dialer {
    node: Arc<Node>,
    pub host: String,
    wanted: Option<NodeId>,
    link: Option<Link>,
}

impl Dialer {
    pub fn new(node: &Arc<Node>, host: &str, wanted: Option<NodeId>) -> Self {
        Self { node: Arc::clone(node), host: host.to_owned(), wanted, link: None }
    }

    pub async fn link(&mut self) -> io::Result<&Link> {
        let link = match self.link.take().filter(|link| !link.task.is_finished()) {
            Some(link) => link,
            None => {
                let patience = self.node.election_timeout().max(Duration::from_secs(1));
                let dialled = timeout(patience, handshake::dial(&self.node, &self.host, self.wanted)).await;
                let (inbound, outbound) =
                    dialled.map_err(|_| io::Error::new(ErrorKind::TimedOut, "it does not answer"))??;
                let (requests, queued) = mpsc::unbounded_channel();
                Link { requests, patience, task: tokio::spawn(carry(inbound, outbound, queued)) }
            }
        };
        Ok(self.link.insert(link))
    }

    /// For a request that may be repeated: a link that has lain idle may have died unnoticed, so it gets a second try.
    pub async fn call(&mut self, request: impl Fn() -> Request) -> io::Result<Reply> {
        let is_old = self.link.is_some();
        match self.link().await?.call(request()).await {
            Err(error) if is_old && error.kind() == ErrorKind::ConnectionAborted => {
                self.link = None;
                self.link().await?.call(request()).await
            }
            outcome => outcome,
        }
    }
}
