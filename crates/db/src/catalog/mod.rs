//! Finds collections by name.
//!
//! The catalog is an ordinary table from namespace to entry, so every snapshot has the catalog that goes with its
//! data. What is kept here is only a cache of parsed entries, checked against the snapshot on every use.

mod capped;
mod entry;
mod modification;
mod options;
mod validator;
mod view;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use capped::Cap;
pub use entry::{Collection, Entry};
pub use modification::{IndexChange, Modification};
pub use options::{CollectionOptions, StorageChoices};
use parking_lot::{Mutex, RwLock};
use skink_query::RecordId;
use skink_store::{Direction, KeyRange, Position, Snapshot, TableId};
use skink_value::{Namespace, Result};
pub use validator::ValidatorOptions;
pub use view::{DEEPEST_VIEW, SYSTEM_VIEWS, ViewDefinition, system_views};

use crate::error::Coded;
use crate::signal::Signal;
use crate::statistics::IndexActivities;

#[derive(Default)]
pub struct Catalog {
    /// Each with a catalog position at which it is known to be current.
    parsed: RwLock<foldhash::HashMap<Namespace, (Position, Arc<Collection>)>>,
    activities: Mutex<foldhash::HashMap<TableId, Arc<Activity>>>,
}

/// What a collection's writers share, whichever version of its entry they read.
#[derive(Default)]
pub struct Activity {
    pub indexes: IndexActivities,
    /// The lead that the next two are right for. Between leads another member writes, and some of this one's writes are undone.
    pub lead: AtomicU64,
    pub last_record: AtomicU64,
    /// In a capped collection, no record up to this id is left.
    pub evicted_through: AtomicU64,
    /// Raised by each commit to a capped collection.
    pub written: Signal,
    /// Held by the one index build that may run.
    pub index_build: Mutex<()>,
    /// While an index is being built, the records written since it last looked.
    ///
    /// Writers hold this lock shared while they commit. So whoever holds it exclusively has paused them, and can take
    /// a snapshot that matches the list exactly.
    pub written_during_build: RwLock<Option<Mutex<Vec<RecordId>>>>,
}

impl Catalog {
    #[inline]
    pub fn get(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<Option<Arc<Collection>>> {
        let cached = self.parsed.read().get(namespace).cloned();
        match cached {
            Some((position, collection)) if Some(position) == snapshot.catalog_position() => Ok(Some(collection)),
            cached => self.read(snapshot, namespace, cached.map(|(_, collection)| collection)),
        }
    }

    fn read(
        &self,
        snapshot: &Snapshot,
        namespace: &Namespace,
        cached: Option<Arc<Collection>>,
    ) -> Result<Option<Arc<Collection>>> {
        let Some(stored) = snapshot.get(TableId::CATALOG, namespace.as_str().as_bytes()).coded()? else {
            return Ok(None);
        };
        let collection = match cached.filter(|cached| cached.is_stored_as(&stored)) {
            Some(unchanged) => unchanged,
            None => Arc::new(Collection::parse(namespace.clone(), &stored, |records| self.activity(records))?),
        };
        // A transaction's entry may be out of date, or its own, and must not displace the current one.
        if let Some(position) = snapshot.catalog_position() {
            let mut parsed = self.parsed.write();
            if parsed.get(namespace).is_none_or(|(known, _)| *known < position) {
                parsed.insert(namespace.clone(), (position, Arc::clone(&collection)));
            }
        }
        Ok(Some(collection))
    }

    fn activity(&self, records: TableId) -> Arc<Activity> {
        Arc::clone(self.activities.lock().entry(records).or_default())
    }

    /// The collections of one database or of all, in order of namespace.
    pub fn list(&self, snapshot: &Snapshot, database: Option<&str>) -> Result<Vec<Arc<Collection>>> {
        let range =
            database.map_or_else(KeyRange::default, |name| KeyRange::new(format!("{name}."), format!("{name}/")));
        let mut entries = snapshot.scan(TableId::CATALOG, range, Direction::Forward);
        let mut collections = Vec::new();
        while entries.advance().coded()? {
            collections.extend(self.get(snapshot, &entry::parse_key(entries.key())?)?);
        }
        Ok(collections)
    }

    /// The collections that have been used since the start, each as it was last seen.
    pub fn in_use(&self) -> Vec<Arc<Collection>> {
        self.parsed.read().values().map(|(_, collection)| Arc::clone(collection)).collect()
    }

    /// The names of the databases that have a collection, for the price of one seek each.
    pub fn databases(snapshot: &Snapshot) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        loop {
            let start = names.last().map(|name| format!("{name}/").into_bytes()).unwrap_or_default();
            let mut entries = snapshot.scan(TableId::CATALOG, KeyRange { start, end: None }, Direction::Forward);
            if !entries.advance().coded()? {
                return Ok(names);
            }
            names.push(entry::parse_key(entries.key())?.database().to_owned());
        }
    }

    pub fn forget_entries(&self) {
        self.parsed.write().clear();
    }

    /// Frees what is kept for a name that is no longer in use.
    pub fn forget_name(&self, namespace: &Namespace) {
        self.parsed.write().remove(namespace);
    }

    /// Frees what is kept for collections whose creation was aborted, or that another member has dropped.
    pub fn forget_missing(&self, snapshot: &Snapshot) {
        let exists = |records| snapshot.kind(records).is_some();
        self.parsed.write().retain(|_, (_, collection)| exists(collection.records));
        self.activities.lock().retain(|&records, shared| Arc::strong_count(shared) > 1 || exists(records));
    }

    /// Frees what is kept for a collection that has been dropped.
    pub fn forget(&self, collection: &Collection) {
        self.forget_name(&collection.namespace);
        self.activities.lock().remove(&collection.records);
    }
}
