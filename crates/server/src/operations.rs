//! The open connections and what each is doing, for `currentOp` and `killOp`.
//!
//! Invariant: a connection notes its command under a lock that is otherwise taken only by those two, so it all but
//! never waits.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use skink_db::Watch;
use skink_value::{Doc, DocBuf, DocWriter};

use crate::commands::Command;
use crate::connection::Client;
use crate::request::{Arguments, Session};
use crate::server::Shared;
use crate::sessions::{Identity, SessionId};
use crate::wire::Message;

/// Of a larger command, only the fields that fit are kept.
const LARGEST_NOTE: usize = 1024;

#[derive(Default)]
pub struct Peers {
    open: Mutex<BTreeMap<i32, Arc<Peer>>>,
    closed: Condvar,
    last_operation: AtomicU32,
}

/// A connection, as other threads see it.
pub struct Peer {
    pub id: i32,
    pub address: SocketAddr,
    pub stream: TcpStream,
    pub watch: Arc<Watch>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Option<(i32, &'static Command, Instant)>,
    user: Option<Identity>,
    note: Vec<u8>,
}

/// A command that is running.
pub struct Running {
    pub id: i32,
    pub command: &'static Command,
    pub time: Duration,
    pub body: DocBuf,
    pub session: Option<SessionId>,
}

impl Peers {
    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    /// In order of id.
    pub fn all(&self) -> Vec<Arc<Peer>> {
        self.open.lock().values().cloned().collect()
    }

    pub fn add(&self, id: i32, address: SocketAddr, stream: TcpStream, watch: Arc<Watch>) -> Arc<Peer> {
        let peer = Arc::new(Peer { id, address, stream, watch, state: Mutex::default() });
        self.open.lock().insert(id, Arc::clone(&peer));
        peer
    }

    pub fn remove(&self, id: i32) {
        self.open.lock().remove(&id);
        self.closed.notify_all();
    }

    pub fn wait_until_none(&self, longest: Duration) {
        self.closed.wait_while_for(&mut self.open.lock(), |open| !open.is_empty(), longest);
    }

    #[inline]
    pub fn begin(&self, client: &Client, command: &'static Command, body: &Doc) {
        let peer = &client.peer;
        let id = (self.last_operation.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32) as i32 + 1;
        let mut state = peer.state.lock();
        peer.watch.reset();
        state.running = Some((id, command, Instant::now()));
        state.user = Some(client.identity);
        state.note.clear();
        if body.size() <= LARGEST_NOTE {
            return state.note.extend_from_slice(body.as_bytes());
        }
        let mut note = DocWriter::new(&mut state.note);
        for field in body {
            if note.size() + field.name().len() + field.payload().len() <= LARGEST_NOTE {
                note.push_field(field);
            }
        }
    }
}

/// Called once for each message, whether or not it named a command.
#[inline]
pub fn end(_server: &Shared, client: &Client, _message: &Message<'_>, _reply: &Doc) {
    client.peer.state.lock().running = None;
}

impl Peer {
    pub fn running(&self) -> Option<Running> {
        let state = self.state.lock();
        let (id, command, started) = state.running?;
        let body = Doc::from_trusted(&state.note).to_owned();
        let session = body.get("lsid").and_then(|session| Session::from_document("lsid", session.as_doc()?).ok());
        let session = session.zip(state.user).map(|(session, user)| SessionId { id: session.id, user });
        Some(Running { id, command, time: started.elapsed(), body, session })
    }

    /// Does nothing if the operation has ended.
    pub fn kill(&self, operation: i32) {
        let state = self.state.lock();
        if state.running.is_some_and(|(id, ..)| id == operation) {
            self.watch.kill();
        }
    }
}
