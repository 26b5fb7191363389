//! The server as a member of a replica set: starting one, and what follows when it becomes the primary or stops being it.
//!
//! What a member keeps to itself, the `local` database and every `system.profile`, is in a second folder within its own.

mod admission;
pub mod config;
mod describe;

use std::sync::{Arc, Weak};
use std::time::Duration;

pub use admission::Admission;
pub use describe::optime;
use parking_lot::Mutex;
use skink_db::internal::{
    Coded, Db, HEALTH_LOG, Interrupt, OPLOG, Operation, Options, OsFolder, SYSTEM_PROFILE, TableId, Update,
};
use skink_replica::{Host, Replica};
use skink_value::{Doc, Namespace, ObjectId, Result, Value};

use crate::config::Config;
use crate::server::Shared;

pub const LOCAL_FOLDER: &str = "local";
const CONFIG_COLLECTION: &str = "system.replset";

pub struct ReplicaSet {
    pub replica: Replica,
    /// For the commands that write, and reply only once that is confirmed.
    pub writers: Db,
    pub local: Db,
    /// Tells one run of the server from the next.
    process: ObjectId,
    /// The number of the view whose configuration `local.system.replset` has.
    mirrored: Mutex<Option<i64>>,
}

impl ReplicaSet {
    pub fn open(db: &Db, config: &Config, port: u16) -> Result<Option<Self>> {
        let Some(settings) = config.member_settings(port) else { return Ok(None) };
        let replica = Replica::open(Arc::clone(db.store()), &OsFolder::new(&config.dbpath).coded()?, settings)?;
        let Options { compressor, accept_journal_loss, .. } = config.storage;
        let options =
            Options { cache_size: Options::MIN_CACHE_SIZE, compressor, accept_journal_loss, ..Options::default() };
        let local = Db::open(&config.dbpath.join(LOCAL_FOLDER), options)?;
        let process = ObjectId(std::array::from_fn(|_| fastrand::u8(..)));
        Ok(Some(Self { replica, writers: db.for_writers(), local, process, mirrored: Mutex::default() }))
    }

    pub fn start(&self, server: &Arc<Shared>) {
        self.replica.start(Box::new(Hosting(Arc::downgrade(server))));
    }

    pub fn close(&self) -> Result<()> {
        self.replica.stop();
        self.local.close()
    }

    /// Whether a collection, or with no name a database, is the member's own. A collection that `local` had before the set
    /// was founded stays with the set's data.
    #[inline]
    pub fn is_local(&self, database: &str, collection: &str) -> bool {
        collection == SYSTEM_PROFILE || (database == "local" && self.is_local_collection(collection))
    }

    #[cold]
    fn is_local_collection(&self, collection: &str) -> bool {
        let Ok(namespace) = Namespace::new("local", collection) else { return true };
        if collection == CONFIG_COLLECTION {
            self.mirror_config(&namespace);
        }
        collection == HEALTH_LOG
            || (namespace.as_str() != OPLOG && !matches!(self.writers.collection(&namespace), Ok(Some(_))))
    }

    /// The shell looks for the configuration there.
    fn mirror_config(&self, namespace: &Namespace) {
        let (mut mirrored, view) = (self.mirrored.lock(), self.replica.view());
        let Some(listed) =
            view.config.as_ref().filter(|_| *mirrored != Some(view.number)).map(|set| config::list(set, view.term))
        else {
            return;
        };
        let update = Update { upsert: true, ..Update::new(Doc::EMPTY, Value::Document(&listed)) };
        match self.local.update(Operation::new(namespace, &Interrupt::default()), update) {
            Ok(_) => *mirrored = Some(view.number),
            Err(error) => tracing::warn!(%error, "{namespace} is out of date"),
        }
    }
}

struct Hosting(Weak<Shared>);

impl Host for Hosting {
    fn has_stepped_down(&self) {
        self.0.upgrade().inspect(|server| _ = server.peers.kill_writers());
    }

    fn await_writers(&self) {
        let Some(server) = self.0.upgrade() else { return };
        while server.peers.kill_writers() {
            std::thread::sleep(Duration::from_millis(1));
        }
        server.abort_outdated_transactions();
    }

    fn note_copy(&self, node: u64, host: String, timestamp: u64, next_table: TableId) {
        self.0.upgrade().inspect(|server| server.health.data.note_copy(node, host, timestamp, next_table));
    }

    fn answer(&self, question: &[u8]) -> std::io::Result<Vec<u8>> {
        self.0.upgrade().ok_or(std::io::ErrorKind::ConnectionAborted)?.health.data.answer(question)
    }

    fn prepare_to_lead(&self) {
        let Some(server) = self.0.upgrade() else { return };
        if let Some(ReplicaSet { writers, .. }) = &server.replica_set {
            writers.drop_leftovers();
            _ = writers.timeline();
            server.accounts.invalidate();
        }
    }
}
