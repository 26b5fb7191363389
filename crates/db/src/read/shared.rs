//! A collection at a snapshot, in a form that workers can keep.

use std::ops::Range;
use std::sync::Arc;

use skink_query::{RecordId, SharedSource, Source};
use skink_store::{Direction, KeyRange, Snapshot};

use super::View;
use super::source::{ids_in, keys_of};
use crate::Effort;
use crate::catalog::{Catalog, Collection};
use crate::layout::RecordKey;

pub(super) struct SharedView {
    collection: Arc<Collection>,
    snapshot: Snapshot,
    /// With nothing cached, as workers read no other collection.
    catalog: Catalog,
}

impl SharedView {
    pub fn new(collection: &Arc<Collection>, snapshot: &Snapshot) -> Self {
        // The first scan of a memtable takes its writer's lock, which a thread of low priority must not hold.
        drop(snapshot.scan(collection.records, KeyRange::default(), Direction::Forward));
        Self { collection: Arc::clone(collection), snapshot: snapshot.clone(), catalog: Catalog::default() }
    }
}

impl SharedSource for SharedView {
    fn read(&self, body: &mut dyn FnMut(&dyn Source)) {
        Effort::without_counting_documents(|| body(&View::of(&self.collection, &self.snapshot, &self.catalog)));
    }

    fn estimate(&self, ids: Range<u64>) -> u64 {
        self.snapshot.estimate(self.collection.records, &keys_of(ids))
    }

    fn leaf_around(&self, id: u64) -> Range<u64> {
        ids_in(&self.snapshot.leaf_around(self.collection.records, &RecordKey::new(RecordId(id))))
    }

    fn read_ahead(&self, ids: Range<u64>) {
        self.snapshot.read_ahead(self.collection.records, &[keys_of(ids)]);
    }
}
