//! The open connections, what each is doing and what each has done.
//!
//! Invariants: a connection notes and counts its commands under a lock of its own, which others take only to report on
//! it, so it all but never waits and writes no memory that other connections do. Locks are taken in this order: `open`,
//! a peer's, `namespaces`.

use std::collections::BTreeMap;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use skink_db::internal::{Effort, Watch};
use skink_value::{Doc, DocBuf, Value};

use crate::commands::Command;
use crate::connection::Client;
use crate::cursors::Origin;
use crate::excerpt;
use crate::metrics::{Counters, Finished, Kind, Namespaces, RecentNamespaces};
use crate::request::{Arguments, Session};
use crate::security::Name;
use crate::server::Shared;
use crate::sessions::{Identity, SessionId};
use crate::wire::Message;

/// What is kept of a running command, and of what a client says of itself.
pub const LARGEST_NOTE: usize = 1024;

/// A connection takes this many operation ids at a time.
const IDS_PER_BLOCK: u32 = 1024;

#[derive(Default)]
pub struct Peers {
    open: Mutex<Open>,
    closed: Condvar,
    next_id_block: AtomicU32,
    namespaces: Mutex<Namespaces>,
}

#[derive(Default)]
struct Open {
    peers: BTreeMap<i32, Arc<Peer>>,
    ever: u64,
    /// What the connections that have closed did.
    past: Counters,
}

/// A connection, as other threads see it.
pub struct Peer {
    pub id: i32,
    pub address: SocketAddr,
    pub stream: Arc<TcpStream>,
    pub watch: Arc<Watch>,
    opened: Instant,
    /// Its command has been let in by the primary, to write.
    is_writing: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Option<(&'static Command, Instant)>,
    /// When the latest command began.
    last_heard: Option<Instant>,
    /// As the last command left it.
    is_signed_in: bool,
    /// Closed to make room, and yet to notice.
    is_evicted: bool,
    /// Of the running command, or of the last.
    id: u32,
    user: Option<Identity>,
    /// `None` unless that user has signed in.
    user_name: Option<Name>,
    note: Vec<u8>,
    batch: Batch,
    metadata: Option<DocBuf>,
    counters: Counters,
    namespaces: RecentNamespaces,
}

/// What a command has done with a cursor.
#[derive(Default)]
pub struct Batch {
    pub rows: Option<u64>,
    /// For data to arrive, which is not slowness.
    pub waited: Duration,
    pub origin: Option<Arc<Origin>>,
}

/// A command that is running.
pub struct Running {
    pub id: i32,
    pub command: &'static Command,
    pub time: Duration,
    /// Fit to be shown.
    pub body: DocBuf,
    pub user: Option<Identity>,
    pub session: Option<SessionId>,
    pub origin: Option<Arc<Origin>>,
}

impl Peers {
    pub fn count(&self) -> usize {
        self.open.lock().peers.len()
    }

    pub fn ever_opened(&self) -> u64 {
        self.open.lock().ever
    }

    /// In order of id.
    pub fn all(&self) -> Vec<Arc<Peer>> {
        self.open.lock().peers.values().cloned().collect()
    }

    pub fn add(&self, id: i32, address: SocketAddr, stream: TcpStream, watch: Arc<Watch>) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            id,
            address,
            stream: Arc::new(stream),
            watch,
            opened: Instant::now(),
            is_writing: AtomicBool::new(false),
            state: Mutex::default(),
        });
        let mut open = self.open.lock();
        open.peers.insert(id, Arc::clone(&peer));
        open.ever += 1;
        peer
    }

    pub fn remove(&self, id: i32) {
        let mut open = self.open.lock();
        if let Some(peer) = open.peers.remove(&id) {
            let mut state = peer.state.lock();
            open.past.add(&state.counters);
            state.namespaces.hand_over(&self.namespaces);
        }
        self.closed.notify_all();
    }

    /// Returns whether it came to that in time.
    pub fn wait_until_fewer_than(&self, count: usize, longest: Duration) -> bool {
        let mut open = self.open.lock();
        self.closed.wait_while_for(&mut open, |open| open.peers.len() >= count, longest);
        open.peers.len() < count
    }

    /// Closes, of the connections that are not signed in, the one that has gone longest without beginning a command.
    pub fn evict_stranger(&self) -> Option<SocketAddr> {
        let open = self.open.lock();
        let strangers = open.peers.values().filter_map(|peer| {
            let state = peer.state.lock();
            (!state.is_signed_in && !state.is_evicted).then(|| (state.last_heard.unwrap_or(peer.opened), peer))
        });
        let (_, peer) = strangers.min_by_key(|(last_heard, _)| *last_heard)?;
        peer.state.lock().is_evicted = true;
        _ = peer.stream.shutdown(Shutdown::Both);
        peer.watch.kill();
        Some(peer.address)
    }

    /// Returns whether there were any.
    pub fn kill_writers(&self) -> bool {
        let open = self.open.lock();
        let kill = |peer: &&Arc<Peer>| {
            // Held so that the next command does not begin in between.
            let _state = peer.state.lock();
            peer.is_writing.load(Ordering::SeqCst).then(|| peer.watch.kill()).is_some()
        };
        open.peers.values().filter(kill).count() > 0
    }

    /// What all connections have done since the server started.
    pub fn counters(&self) -> Counters {
        let open = self.open.lock();
        let mut sum = open.past.clone();
        open.peers.values().for_each(|peer| sum.add(&peer.state.lock().counters));
        sum
    }

    /// The same, for each collection.
    pub fn with_namespaces<T>(&self, body: impl FnOnce(&mut Namespaces) -> T) -> T {
        self.all().iter().for_each(|peer| peer.state.lock().namespaces.hand_over(&self.namespaces));
        body(&mut self.namespaces.lock())
    }

    #[inline]
    pub fn begin(&self, client: &Client, command: &'static Command, body: &Doc) {
        Effort::reset();
        let mut state = client.peer.state.lock();
        client.peer.watch.reset();
        if state.id.is_multiple_of(IDS_PER_BLOCK) {
            // Ids are positive ints.
            state.id = self.next_id_block.fetch_add(IDS_PER_BLOCK, Ordering::Relaxed) % (1 << 30);
        }
        state.id += 1;
        let now = Instant::now();
        (state.running, state.last_heard) = (Some((command, now)), Some(now));
        if state.user.replace(client.identity) != Some(client.identity) {
            state.user_name = client.access.user.as_ref().map(|user| user.name.clone());
        }
        state.note.clear();
        excerpt::cut(body, LARGEST_NOTE, &mut state.note);
    }
}

/// Called once for each message, whether or not it named a command.
#[inline]
pub fn end(server: &Shared, client: &Client, message: &Message<'_>, reply: &Doc) {
    let mut state = client.peer.state.lock();
    state.is_signed_in = client.access.user.is_some();
    state.counters.count_message(message, reply);
    let Some((command, started)) = state.running.take() else { return state.counters.count_unknown_command() };
    let (kind, batch) = (state.counters.kind_of(command), std::mem::take(&mut state.batch));
    let time = started.elapsed().saturating_sub(batch.waited);
    let Message { body, sequences } = message;
    let finished = Finished { command, kind, body, sequences, reply, time, batch, effort: Effort::so_far() };
    state.counters.count(&finished);
    state.namespaces.count(&finished, &server.peers.namespaces);
    if kind == Kind::Hello && state.metadata.is_none() {
        let metadata = message.body.get("client").and_then(Value::as_doc);
        state.metadata = metadata.map(|metadata| excerpt::of(metadata, LARGEST_NOTE));
    }
    drop(state);
    if kind == Kind::Drop && !finished.has_failed() {
        forget_dropped(server, &finished);
    }
    if server.profiler.may_want(time) {
        server.profiler.consider(server, client, &finished);
    }
}

#[cold]
fn forget_dropped(server: &Shared, finished: &Finished<'_>) {
    let (database, collection) = finished.target();
    server.peers.with_namespaces(|namespaces| namespaces.forget(database, collection));
    if collection.is_none() {
        server.profiler.forget(database);
    }
}

impl Peer {
    pub fn running(&self) -> Option<Running> {
        let state = self.state.lock();
        let (command, started) = state.running?;
        let (note, user) = (Doc::from_trusted(&state.note), state.user);
        let session = note.get("lsid").and_then(|session| Session::from_document("lsid", session.as_doc()?).ok());
        let session = session.zip(user).map(|(session, user)| SessionId { id: session.id, user });
        let (body, origin) = (excerpt::without_secrets(command, note), state.batch.origin.clone());
        Some(Running { id: state.id as i32, command, time: started.elapsed(), body, user, session, origin })
    }

    pub fn running_command(&self) -> Option<&'static Command> {
        self.state.lock().running.map(|(command, _)| command)
    }

    /// Who sent the last command.
    pub fn user(&self) -> Option<Identity> {
        self.state.lock().user
    }

    pub fn user_name(&self) -> Option<Name> {
        self.state.lock().user_name.clone()
    }

    /// What the client said of itself in its first `hello`, and the name of its application from that.
    pub fn metadata(&self) -> (Option<DocBuf>, Option<String>) {
        let metadata = self.state.lock().metadata.clone();
        let name = metadata.as_ref().and_then(|all| all.get("application")?.as_doc()?.get("name")?.as_str());
        let name = name.map(str::to_owned);
        (metadata, name)
    }

    #[inline]
    pub fn note_batch(&self, rows: u64, waited: Duration) {
        let batch = &mut self.state.lock().batch;
        (batch.rows, batch.waited) = (Some(rows), waited);
    }

    pub fn note_wait(&self, waited: Duration) {
        self.state.lock().batch.waited = waited;
    }

    #[inline]
    pub fn note_writing(&self, is_writing: bool) {
        self.is_writing.store(is_writing, Ordering::SeqCst);
    }

    /// For a sign-in that is no command.
    pub fn note_signed_in(&self) {
        self.state.lock().is_signed_in = true;
    }

    pub fn note_origin(&self, origin: Arc<Origin>) {
        self.state.lock().batch.origin = Some(origin);
    }

    /// Does nothing if the operation has ended.
    pub fn kill(&self, operation: i32) {
        let state = self.state.lock();
        if state.running.is_some() && state.id as i32 == operation {
            self.watch.kill();
        }
    }
}
