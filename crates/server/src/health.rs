//! The server's healers, and opening a member's folder that is too damaged to open as it is.

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use skink_db::internal::{Coded, Db, FileSystem, Options, OsFolder, Restoration};
use skink_heal::{Healer, Members, SET_ASIDE, Settings};
use skink_value::{Code, DocBuf, Result, error};

use crate::config::Config;
use crate::parameters;
use crate::replica_set::{LOCAL_FOLDER, ReplicaSet};
use crate::server::Shared;

pub struct Health {
    pub settings: Arc<Settings>,
    pub data: Arc<Healer>,
    /// For a member's own folder within its data folder.
    pub local: Option<Arc<Healer>>,
}

/// What a member gave up in order to start, for the set to make good.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    EndOfJournal,
    Everything,
}

impl Health {
    pub fn new(db: &Db, set: Option<&ReplicaSet>, config: &Config, loss: Option<Loss>) -> Result<Self> {
        let (settings, log) = (Arc::<Settings>::default(), set.map_or(db, |set| &set.local));
        let healer = |db, folder: &Path| {
            Ok(Healer::new(db, Some(log), Arc::new(OsFolder::new(folder).coded()?), Arc::clone(&settings)))
        };
        let data: Result<_> = healer(db, &config.dbpath);
        let local = set.map(|set| healer(&set.local, &config.dbpath.join(LOCAL_FOLDER))).transpose()?;
        let health = Self { data: data?, local, settings };
        loss.inspect(|&loss| health.data.note_loss_at_start(loss == Loss::Everything));
        Ok(health)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Healer>> {
        std::iter::once(&self.data).chain(&self.local)
    }

    /// The one that looks after the folder which `db` is a handle on.
    pub fn of(&self, server: &Shared, db: &Db) -> &Healer {
        self.local.as_ref().filter(|_| !Arc::ptr_eq(db.store(), server.db.store())).unwrap_or(&self.data)
    }

    pub fn start(&self, server: &Arc<Shared>) -> Result<()> {
        if server.replica_set.is_some() {
            self.data.join(Box::new(Peers(Arc::downgrade(server))));
        }
        self.all().try_for_each(Healer::start)
    }

    pub fn stop(&self) {
        self.all().for_each(|healer| healer.stop());
    }

    /// What `describe` gives for the data folder, with the same for a member's own as `local`.
    pub fn describe(&self, describe: fn(&Healer) -> DocBuf) -> DocBuf {
        let mut described = describe(&self.data);
        self.local.as_ref().inspect(|local| _ = described.push("local", describe(local)));
        described
    }
}

struct Peers(Weak<Shared>);

impl Peers {
    fn with_set<T: Default>(&self, work: impl FnOnce(&ReplicaSet) -> T) -> T {
        self.0.upgrade().and_then(|server| server.replica_set.as_ref().map(work)).unwrap_or_default()
    }
}

impl Members for Peers {
    fn own(&self) -> (u64, String) {
        self.with_set(|set| set.replica.own_node())
    }

    fn others(&self) -> Vec<String> {
        self.with_set(|set| set.replica.other_hosts())
    }

    fn ask(&self, hosts: &[String], question: &[u8]) -> Vec<io::Result<Vec<u8>>> {
        self.with_set(|set| set.replica.consult(hosts, question))
    }

    fn has_caught_up(&self) -> bool {
        self.with_set(|set| set.replica.has_caught_up())
    }
}

/// A member whose set can do without it gives up what it must: first the journal from the damage on, and then all its data.
/// Either is kept aside. Any other server fails to start, and changes nothing.
pub fn open_data(config: &Config) -> Result<(Db, Option<Loss>)> {
    let open = |options: Options| Db::open(&config.dbpath, options);
    let is_damage = |error: &skink_value::Error| error.code() == Code::DataCorruptionDetected;
    let damage = match open(config.storage.clone()) {
        Err(error) if is_damage(&error) && config.storage.is_member && parameters::repairs_at_startup(config) => error,
        opened => return opened.map(|db| (db, None)),
    };
    let folder = OsFolder::new(&config.dbpath).coded()?;
    let locked = |work: &dyn Fn() -> io::Result<bool>| {
        let _lock = folder.lock().coded()?;
        work().map_err(|cause| error!(OperationFailed, "{}. Nor can it be set aside: {cause}", damage.message()))
    };
    if !locked(&|| skink_replica::give_up_vote(&folder))? {
        return Err(damage);
    }
    tracing::error!(
        problem = damage.message(),
        "The folder is damaged; this member will get what it lacks from the primary"
    );
    match open(Options { accept_journal_loss: true, ..config.storage.clone() }) {
        Err(error) if is_damage(&error) => {}
        opened => return opened.map(|db| (db, Some(Loss::EndOfJournal))),
    }
    locked(&|| set_data_aside(&folder).map(|()| true))?;
    open(config.storage.clone()).map(|db| (db, Some(Loss::Everything)))
}

/// The journal goes first, as a data file without one is only damaged again, while a journal alone would need an operator.
fn set_data_aside(folder: &dyn FileSystem) -> io::Result<()> {
    let aside = format!("{SET_ASIDE}/{}", jiff::Timestamp::now().as_millisecond());
    folder.create_folder(&aside)?;
    for name in ["journal", Restoration::DATA_FILE] {
        match folder.rename(name, &format!("{aside}/{name}")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            moved => moved.and_then(|()| folder.sync_folder(&aside)).and_then(|()| folder.sync_folder(""))?,
        }
    }
    tracing::warn!(folder = aside, "Set the data aside. Delete it once this member has caught up");
    Ok(())
}
