//! What is known of each index beyond its entries. It is kept in memory only, and starts afresh with the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use skink_query::index::Index;
use skink_value::{DocBuf, Namespace, Result};

use crate::Db;
use crate::maintenance::Pace;

/// What all who use an index share, whichever version of the catalog they read.
pub struct IndexActivity {
    uses: AtomicU64,
    since: SystemTime,
}

impl IndexActivity {
    #[inline]
    pub fn note_use(&self) {
        self.uses.fetch_add(1, Ordering::Relaxed);
    }
}

/// Those of one collection, by index id.
#[derive(Default)]
pub struct IndexActivities(Mutex<foldhash::HashMap<u64, Arc<IndexActivity>>>);

impl IndexActivities {
    /// One for each index, in the same order.
    pub fn of(&self, indexes: &[Index]) -> Vec<Arc<IndexActivity>> {
        let new = || Arc::new(IndexActivity { uses: AtomicU64::new(0), since: SystemTime::now() });
        let mut known = self.0.lock();
        indexes.iter().map(|index| Arc::clone(known.entry(index.id).or_insert_with(new))).collect()
    }

    /// Frees what is kept for dropped indexes, which no version of the entry refers to.
    fn forget_dropped(&self) {
        self.0.lock().retain(|_, activity| Arc::strong_count(activity) > 1);
    }
}

/// An index as `$indexStats` shows it.
#[derive(Clone, Debug)]
pub struct IndexReport {
    pub spec: DocBuf,
    /// How many operations have read the index.
    pub uses: u64,
    pub since: SystemTime,
}

impl Db {
    /// Empty if there is no such collection.
    pub fn index_reports(&self, namespace: &Namespace) -> Result<Vec<IndexReport>> {
        let Some(collection) = self.catalog.get(&self.store.snapshot(), namespace)? else { return Ok(Vec::new()) };
        let report = |(index, activity): (&Index, &Arc<IndexActivity>)| IndexReport {
            spec: index.spec.as_doc().to_owned(),
            uses: activity.uses.load(Ordering::Relaxed),
            since: activity.since,
        };
        Ok(collection.indexes.iter().zip(&collection.index_activities).map(report).collect())
    }
}

/// The maintenance job.
pub(crate) fn refresh(db: &Db, pace: &Pace) -> Result<()> {
    for collection in db.catalog.in_use() {
        collection.activity.indexes.forget_dropped();
        pace.rest()?;
    }
    Ok(())
}
