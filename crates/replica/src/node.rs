//! What all of a member's tasks share. They run on one thread, and hand what blocks to others.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use skink_store::integrity::impatiently;
use skink_store::{Role, Store, TableId};
use tokio::sync::watch;

use crate::config::{self, SetConfig};
use crate::contacts::Contacts;
use crate::copy::Lent;
use crate::identity::{Identity, IdentityFile};
use crate::lead::Leadership;
use crate::net::{Caller, Report, Security};
use crate::raft::{self, NodeId, Raft, Roster};
use crate::view::{State, Views};

/// How long a warning is not repeated for.
const QUIET: Duration = Duration::from_mins(5);
const MOST_WARNINGS: usize = 100;

pub struct Settings {
    pub name: String,
    pub port: u16,
    /// The hosts that are to form a set by themselves, or for a spare, where to find its set.
    pub members: Vec<String>,
    pub spare: Option<Spare>,
    pub security: Security,
    pub may_have_lost_entries: bool,
}

pub struct Spare {
    /// How the others can reach it.
    pub host: String,
    /// How long a member must have been down.
    pub patience: Duration,
}

/// What serves the store to clients. All but `has_stepped_down` may block.
pub trait Host: Send + Sync {
    fn has_stepped_down(&self);
    /// Returns when no operation is left that began to write in an earlier lead.
    fn await_writers(&self);
    /// Runs when the store takes writes again, before clients are let in.
    fn prepare_to_lead(&self);

    /// Runs before a copy of that node's data, as of a timestamp, takes effect. It has no table from `next_table` on.
    fn note_copy(&self, node: u64, host: String, timestamp: u64, next_table: TableId);

    /// For [`crate::Replica::consult`] on another member.
    fn answer(&self, question: &[u8]) -> io::Result<Vec<u8>>;
}

pub struct Node {
    pub id: NodeId,
    pub settings: Settings,
    pub store: Arc<Store>,
    pub host: OnceLock<Box<dyn Host>>,
    pub views: Views,
    pub contacts: Contacts,
    pub leadership: Leadership,
    pub lent: Lent,
    pub bytes_to_copy: AtomicU64,
    pub heard_from_leader: Mutex<Option<Instant>>,
    /// Changes when the store has a new entry for Raft.
    pub proposed: watch::Sender<()>,
    pub stopping: AtomicBool,
    /// Held to change the configuration.
    pub configuring: tokio::sync::Mutex<()>,
    raft: ArcSwapOption<Raft>,
    /// Held to stop or start Raft.
    restarting: tokio::sync::Mutex<()>,
    identity_file: Mutex<IdentityFile>,
    identity: Mutex<Identity>,
    /// With the bytes that it was read from.
    config: Mutex<Option<(Vec<u8>, Arc<SetConfig>)>>,
    warnings: Mutex<Vec<(String, Instant)>>,
    started: Instant,
}

impl Node {
    pub fn new(store: Arc<Store>, identity_file: IdentityFile, settings: Settings) -> Self {
        let identity = identity_file.get();
        Self {
            id: identity.node,
            settings,
            store,
            host: OnceLock::new(),
            views: Views::default(),
            contacts: Contacts::default(),
            leadership: Leadership::default(),
            lent: Lent::default(),
            bytes_to_copy: AtomicU64::new(0),
            heard_from_leader: Mutex::default(),
            proposed: watch::Sender::new(()),
            stopping: AtomicBool::new(false),
            configuring: Default::default(),
            raft: ArcSwapOption::empty(),
            restarting: Default::default(),
            identity_file: Mutex::new(identity_file),
            identity: Mutex::new(identity),
            config: Mutex::default(),
            warnings: Mutex::default(),
            started: Instant::now(),
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> skink_store::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let store = Arc::clone(&self.store);
        tokio::task::spawn_blocking(move || work(&store)).await?.map_err(io::Error::other)
    }

    pub async fn with_host<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&dyn Host) -> T + Send + 'static,
    ) -> io::Result<T> {
        let node = Arc::clone(self);
        let outcome = tokio::task::spawn_blocking(move || node.host.get().map(|host| task(&**host))).await?;
        outcome.ok_or_else(|| io::Error::other("it is starting"))
    }

    pub fn raft(&self) -> io::Result<Arc<Raft>> {
        self.raft.load_full().ok_or_else(|| io::Error::other("it is not taking part in the set just now"))
    }

    /// False once it has been stopped on purpose.
    pub fn is_running(&self, raft: &Arc<Raft>) -> bool {
        self.raft().is_ok_and(|current| Arc::ptr_eq(&current, raft))
    }

    /// Whether the election timeout has changed since Raft was started.
    pub fn has_old_timers(&self) -> bool {
        self.raft()
            .is_ok_and(|raft| raft.config().heartbeat_interval != raft::heartbeat_millis(self.election_timeout()))
    }

    /// Whether Raft is stopped, and nobody is about to start it.
    pub fn is_halted(&self) -> bool {
        self.restarting.try_lock().is_ok() && self.raft.load().is_none()
    }

    /// Does something to the store that Raft could not follow, and then starts Raft anew. It goes on if the caller gives up.
    pub async fn without_raft<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Store) -> skink_store::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let node = Arc::clone(self);
        let restart = async move {
            let _alone = node.restarting.lock().await;
            node.store.end_lead();
            if let Some(raft) = node.raft.swap(None) {
                _ = raft.shutdown().await;
            }
            let outcome = node.blocking(work).await;
            if !node.is_stopping() {
                node.store.check().map_err(io::Error::other)?;
                node.read_config()?;
                node.raft.store(Some(Arc::new(raft::start(&node, node.election_timeout()).await?)));
            }
            outcome
        };
        tokio::spawn(restart).await?
    }

    pub fn identity(&self) -> Identity {
        *self.identity.lock()
    }

    pub async fn change_identity(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Identity) + Send + 'static,
    ) -> io::Result<()> {
        let node = Arc::clone(self);
        let write = move || {
            let mut file = node.identity_file.lock();
            file.change(change).map(|()| *node.identity.lock() = file.get())
        };
        tokio::task::spawn_blocking(write).await?
    }

    pub fn set_id(&self) -> Option<[u8; 12]> {
        self.config().map(|config| config.id).or(self.identity().set)
    }

    /// Comes before every request of Raft's. The first set to send a node one has it for good.
    pub async fn belong_to(self: &Arc<Self>, caller: &Caller) -> io::Result<()> {
        if self.set_id().is_none() {
            let _not_founding = self.configuring.lock().await;
            if self.has_own_data() {
                return Err(io::Error::other(Self::HAS_OWN_DATA));
            }
            let set = self.set_id().or(caller.set);
            self.change_identity(move |identity| identity.set = set).await?;
        }
        caller.check(self).map_err(io::Error::other)
    }

    pub const HAS_OWN_DATA: &str =
        "it holds data of its own, which joining a set would destroy: start it on an empty folder";

    pub fn has_own_data(&self) -> bool {
        self.store.standing().role == Role::Alone
            && self.store.snapshot().tables().any(|table| table != TableId::CATALOG)
    }

    /// As it was last read.
    pub fn config(&self) -> Option<Arc<SetConfig>> {
        self.config.lock().as_ref().map(|(_, config)| Arc::clone(config))
    }

    /// During a copy, the last one stands. So it does while it is damaged, since a repair needs the member to take part.
    pub fn read_config(&self) -> io::Result<()> {
        let snapshot = self.store.snapshot();
        let stored = match impatiently(|| snapshot.get(TableId::BOOKKEEPING, config::KEY)) {
            Err(skink_store::Error::Damaged(_)) => None,
            stored => stored.map_err(io::Error::other)?,
        };
        if self.store.standing().membership().is_some()
            && let Some(stored) = stored
            && let mut known = self.config.lock()
            && known.as_ref().is_none_or(|(bytes, _)| **bytes != *stored)
        {
            *known = Some((stored.to_vec(), Arc::new(serde_json::from_slice(&stored)?)));
        }
        Ok(())
    }

    /// The committed one.
    pub fn roster(&self) -> Option<Roster> {
        Roster::decode(&self.store.standing().membership()?.bytes).ok()
    }

    pub fn election_timeout(&self) -> Duration {
        let default = Duration::from_millis(SetConfig::DEFAULT_ELECTION_TIMEOUT_MILLIS.into());
        self.config().map_or(default, |config| config.election_timeout())
    }

    pub fn report(&self) -> Report {
        let (view, standing) = (self.views.get(), self.store.standing());
        let copied = if let Role::Copying(place) = &standing.role {
            Some(place.as_ref().map_or(0, |place| place.bytes))
        } else {
            None
        };
        Report {
            node: self.id,
            set: self.set_id(),
            state: view.state,
            has_own_data: self.has_own_data(),
            may_stand: self.may_stand(),
            term: view.term,
            applied: if standing.membership().is_some() { standing.last } else { Default::default() },
            logged: self.store.last_sequenced().entry,
            copy: copied.map(|copied| (copied, self.bytes_to_copy.load(Ordering::Relaxed).max(copied))),
            config_version: view.config.as_ref().map_or(0, |config| config.version),
            hosts: view.config.iter().flat_map(|config| &config.members).map(|member| member.host.clone()).collect(),
            uptime_seconds: self.started.elapsed().as_secs(),
        }
    }

    pub fn may_stand(&self) -> bool {
        let view = self.views.get();
        matches!(view.state, State::Secondary | State::Primary)
            && view.me().is_some_and(|me| me.is_electable())
            && !self.leadership.is_frozen()
    }

    /// For trouble that is met again at every attempt.
    pub fn warn_once(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        warnings.retain(|(_, given)| given.elapsed() < QUIET);
        if warnings.len() < MOST_WARNINGS && warnings.iter().all(|(given, _)| *given != warning) {
            tracing::warn!("{warning}");
            warnings.push((warning, Instant::now()));
        }
    }
}
