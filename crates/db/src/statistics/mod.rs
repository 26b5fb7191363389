//! What is known of each index beyond its entries. It is kept in memory only, and starts afresh with the server.

mod refresh;
mod sample;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
pub(crate) use refresh::refresh;
use skink_query::index::Index;
use skink_query::statistics::IndexStatistics;
use skink_store::Totals;
use skink_value::{DocBuf, Namespace, Result};

use crate::Db;

/// What all who use an index share, whichever version of the catalog they read.
pub struct IndexActivity {
    uses: AtomicU64,
    since: SystemTime,
    /// How many times an update has given a document a new key.
    key_updates: AtomicU64,
    sampled: ArcSwapOption<Sampled>,
}

/// Statistics, and how things stood when they were taken.
struct Sampled {
    statistics: Arc<IndexStatistics>,
    time: SystemTime,
    totals: Totals,
    key_updates: u64,
}

impl IndexActivity {
    fn new() -> Self {
        let (uses, key_updates, sampled) = Default::default();
        Self { uses, since: SystemTime::now(), key_updates, sampled }
    }

    pub fn statistics(&self) -> Option<Arc<IndexStatistics>> {
        self.sampled.load().as_ref().map(|sampled| Arc::clone(&sampled.statistics))
    }

    fn forget_sample(&self) {
        if self.sampled.load().is_some() {
            self.sampled.store(None);
        }
    }

    #[inline]
    pub fn note_key_update(&self) {
        self.key_updates.fetch_add(1, Ordering::Relaxed);
    }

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
        let new = || Arc::new(IndexActivity::new());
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
    /// With the time at which they were sampled.
    pub statistics: Option<(DocBuf, SystemTime)>,
}

impl Db {
    /// Empty if there is no such collection.
    pub fn index_reports(&self, namespace: &Namespace) -> Result<Vec<IndexReport>> {
        let Some(collection) = self.catalog.get(&self.snapshot(), namespace)? else { return Ok(Vec::new()) };
        let report = |(index, activity): (&Index, &Arc<IndexActivity>)| IndexReport {
            spec: index.spec.as_doc().to_owned(),
            uses: activity.uses.load(Ordering::Relaxed),
            since: activity.since,
            statistics: activity
                .sampled
                .load_full()
                .map(|sampled| (sampled.statistics.to_doc(&index.spec), sampled.time)),
        };
        Ok(collection.indexes.iter().zip(&collection.index_activities).map(report).collect())
    }
}
