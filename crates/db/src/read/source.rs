//! A collection at a snapshot, in the form that queries read.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use skink_query::index::{Index, IndexKey};
use skink_query::plan::{PlanCache, PlanNotes};
use skink_query::statistics::IndexStatistics;
use skink_query::{Band, Extent, IndexCursor, KeyRange, RecordCursor, RecordId, SharedSource, Source, ViewStages};
use skink_store::{Bytes, Snapshot, TableId};
use skink_value::key::Direction;
use skink_value::{Doc, Namespace, Result, ensure};
use smallvec::SmallVec;

use super::shared::SharedView;
use crate::Effort;
use crate::catalog::{Catalog, Collection};
use crate::error::{CodedIn, malformed};
use crate::layout::{IndexTable, RecordKey};
use crate::statistics::IndexActivity;

/// No table ever has this id, so it reads as empty.
const NO_TABLE: TableId = TableId(u64::MAX);

pub struct View<'a> {
    pub namespace: &'a Namespace,
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    pub collection: Option<&'a Arc<Collection>>,
    stages: Option<&'a ViewStages>,
    pub(super) counted: Cell<Counted>,
    notes: Option<&'a PlanNotes>,
    /// Documents that are about to be fetched, the next last.
    foreseen: RefCell<Vec<(RecordId, Bytes<'static>)>>,
}

/// The indexes whose use by an operation needs no more counting, a bit for each place in the collection's list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Counted(u64);

impl Counted {
    /// For `explain`, which is not a use.
    pub const ALL: Self = Self(u64::MAX);
}

impl<'a> View<'a> {
    #[inline]
    pub fn new(
        namespace: &'a Namespace,
        snapshot: &'a Snapshot,
        catalog: &'a Catalog,
        collection: Option<&'a Arc<Collection>>,
    ) -> Self {
        let (counted, foreseen) = Default::default();
        Self { namespace, snapshot, catalog, collection, stages: None, counted, notes: None, foreseen }
    }

    #[inline]
    pub fn of(collection: &'a Arc<Collection>, snapshot: &'a Snapshot, catalog: &'a Catalog) -> Self {
        Self::new(&collection.namespace, snapshot, catalog, Some(collection))
    }

    #[inline]
    pub(super) fn noting(self, notes: Option<&'a PlanNotes>) -> Self {
        Self { notes, ..self }
    }

    #[inline]
    fn activity_of(&self, index: &Index) -> Option<(usize, &IndexActivity)> {
        let collection = self.collection?;
        let place = collection.indexes.iter().position(|known| known.id == index.id)?;
        Some((place, &collection.index_activities[place]))
    }

    #[inline]
    fn count_use(&self, index: &Index) {
        Effort::note_index(index);
        let Some((place, activity)) = self.activity_of(index) else { return };
        let (Counted(counted), bit) = (self.counted.get(), 1_u64.wrapping_shl(place as u32));
        if counted & bit == 0 {
            self.counted.set(Counted(counted | bit));
            activity.note_use();
        }
    }

    fn collection(&self) -> Option<&Collection> {
        self.collection.map(Arc::as_ref)
    }

    fn records(&self) -> TableId {
        self.collection.map_or(NO_TABLE, |collection| collection.records)
    }
}

#[inline]
pub fn record_id(key: &[u8]) -> Result<RecordId> {
    RecordKey::split_first(key).map(|(id, _)| id).ok_or_else(|| malformed("a record's key"))
}

pub fn keys_of(ids: Range<u64>) -> skink_store::KeyRange {
    skink_store::KeyRange::new(&*RecordKey::new(RecordId(ids.start)), &*RecordKey::new(RecordId(ids.end)))
}

/// A tree's bounds need not be whole keys, so this searches for the first id at or past each.
pub fn ids_in(range: &skink_store::KeyRange) -> Range<u64> {
    let first_from = |bound: &[u8]| {
        let (mut low, mut high) = (0, RecordId::END.0);
        while low < high {
            let middle = u64::midpoint(low, high);
            if *RecordKey::new(RecordId(middle)) < *bound { low = middle + 1 } else { high = middle }
        }
        low
    };
    first_from(&range.start)..range.end.as_deref().map_or(RecordId::END.0, first_from)
}

/// The one check of a stored document that costs a read nothing.
#[inline]
fn has_its_size(document: &[u8]) -> bool {
    document.first_chunk().is_some_and(|&size| u32::from_le_bytes(size) as usize == document.len())
}

fn store_direction(direction: Direction) -> skink_store::Direction {
    match direction {
        Direction::Ascending => skink_store::Direction::Forward,
        Direction::Descending => skink_store::Direction::Backward,
    }
}

impl Source for View<'_> {
    fn namespace(&self) -> &Namespace {
        self.namespace
    }

    fn with_sibling(&self, collection: &str, body: &mut dyn FnMut(&dyn Source) -> Result<()>) -> Result<()> {
        let namespace = &Namespace::new(self.namespace.database(), collection)?;
        let collection = self.catalog.get(self.snapshot, namespace)?;
        let resolved = if collection.is_none() { self.catalog.resolve(self.snapshot, namespace)? } else { None };
        let (namespace, collection, stages) = match &resolved {
            Some((base, stages)) => (base, self.catalog.get(self.snapshot, base)?, Some(stages)),
            None => (namespace, collection, None),
        };
        let sibling = View { stages, ..View::new(namespace, self.snapshot, self.catalog, collection.as_ref()) };
        if self.counted.get() == Counted::ALL {
            sibling.counted.set(Counted::ALL);
        }
        body(&sibling)
    }

    fn view(&self) -> Option<&ViewStages> {
        self.stages
    }

    fn indexes(&self) -> &[Index] {
        self.collection.map_or(&[], |collection| &collection.indexes)
    }

    fn document_count(&self) -> u64 {
        self.snapshot.totals(self.records()).entries as u64
    }

    fn scan(&self, direction: Direction, after: Option<RecordId>) -> Box<dyn RecordCursor> {
        Effort::note_collection_scan();
        let mut range = skink_store::KeyRange::default();
        match (after, direction) {
            (None, _) => {}
            (Some(id), Direction::Ascending) => range.start = RecordKey::new(RecordId(id.0 + 1)).to_vec(),
            (Some(id), Direction::Descending) => range.end = Some(RecordKey::new(id).to_vec()),
        }
        let cursor = self.snapshot.scan(self.records(), range, store_direction(direction));
        let is_capped = self.collection.is_some_and(|collection| collection.cap.is_some());
        let is_gone = |id| matches!(self.snapshot.get(self.records(), &RecordKey::new(id)), Ok(None));
        let has_lost_place = is_capped && after.is_some_and(is_gone);
        Box::new(Records { cursor, collection: self.collection.cloned(), has_lost_place })
    }

    fn scan_part(&self, ids: Range<u64>, direction: Direction) -> Box<dyn RecordCursor> {
        Effort::note_collection_scan();
        let cursor = self.snapshot.scan(self.records(), keys_of(ids), store_direction(direction));
        Box::new(Records { cursor, collection: self.collection.cloned(), has_lost_place: false })
    }

    fn extent(&self) -> Option<Extent> {
        let totals = self.snapshot.totals(self.records());
        let (documents, bytes) = (totals.entries.try_into().ok()?, totals.value_bytes.try_into().ok()?);
        Some(Extent { documents, bytes, last_id: RecordId(totals.watermark) })
    }

    fn share(&self) -> Option<Arc<dyn SharedSource>> {
        Some(Arc::new(SharedView::new(self.collection?, self.snapshot)))
    }

    fn count_examined(&self, documents: u64) {
        Effort::note_collection_scan();
        Effort::count_documents(documents);
    }

    fn fetch(&self, id: RecordId, document: &mut Vec<u8>) -> Result<bool> {
        let stored = match self.foreseen.borrow_mut().pop_if(|(next, _)| *next == id) {
            Some((_, stored)) => Some(stored),
            None => self.snapshot.get(self.records(), &RecordKey::new(id)).coded_in(self.collection())?,
        };
        Effort::count_document(stored.is_some());
        if stored.as_deref().is_some_and(|stored| !has_its_size(stored)) {
            self.note_inconsistency();
            return Err(malformed("a document"));
        }
        Ok(stored.map(|stored| (*stored).clone_into(document)).is_some())
    }

    fn foresee(&self, entries: &dyn IndexCursor) -> usize {
        let mut ids = SmallVec::<[_; Snapshot::LOOKUPS_AT_ONCE]>::from_slice(&[entries.id()]);
        entries.peek(&mut |id| {
            ids.push(id);
            ids.len() < Snapshot::LOOKUPS_AT_ONCE
        });
        let foreseen = &mut *self.foreseen.borrow_mut();
        foreseen.clear();
        if ids.len() > 1 {
            let keys: SmallVec<[_; Snapshot::LOOKUPS_AT_ONCE]> =
                ids.iter().rev().map(|&id| RecordKey::new(id)).collect();
            let keys: SmallVec<[&[u8]; Snapshot::LOOKUPS_AT_ONCE]> = keys.iter().map(|key| &**key).collect();
            foreseen.reserve(ids.len());
            self.snapshot
                .get_cached(self.records(), &keys, |place, stored| foreseen.push((ids[ids.len() - 1 - place], stored)));
        }
        ids.len()
    }

    fn note_inconsistency(&self) {
        self.snapshot.suspect(self.records());
    }

    fn scan_index(&self, index: &Index, range: KeyRange, direction: Direction) -> Box<dyn IndexCursor> {
        self.count_use(index);
        let (table, range) = (IndexTable::of(index), skink_store::KeyRange::new(range.start, range.end));
        let cursor = self.snapshot.scan(table.table, range, store_direction(direction));
        Box::new(Entries {
            cursor,
            collection: self.collection.cloned(),
            table,
            id: RecordId(0),
            key_size: 0,
            type_bits_size: 0,
        })
    }

    fn find_unique(&self, index: &Index, key: &[u8]) -> Result<Option<RecordId>> {
        self.count_use(index);
        IndexTable::of(index)
            .holder(self.snapshot, key, self.collection())
            .inspect(|holder| Effort::count_key(holder.is_some()))
    }

    fn estimate(&self, index: &Index, range: &KeyRange) -> u64 {
        self.snapshot.estimate(TableId(index.id), &skink_store::KeyRange::new(&*range.start, &*range.end))
    }

    fn statistics(&self, index: &Index) -> Option<Arc<IndexStatistics>> {
        self.activity_of(index)?.1.statistics()
    }

    fn plan_cache(&self) -> Option<&PlanCache> {
        self.collection.map(|collection| &collection.plan_cache)
    }

    fn is_explained(&self) -> bool {
        self.counted.get() == Counted::ALL
    }

    fn plan_notes(&self) -> Option<&PlanNotes> {
        self.notes
    }
}

struct Records {
    /// The record to go on from has left its capped collection, and so may others that the scan has not seen.
    has_lost_place: bool,
    cursor: skink_store::Cursor,
    collection: Option<Arc<Collection>>,
}

impl RecordCursor for Records {
    fn advance(&mut self) -> Result<bool> {
        ensure!(!self.has_lost_place, CappedPositionLost, "the capped collection has overtaken the cursor");
        let found = self.cursor.advance().coded_in(self.collection.as_deref())?;
        Effort::count_document(found);
        if found && !has_its_size(self.cursor.value()) {
            self.collection.as_ref().inspect(|collection| self.cursor.suspect(collection.records));
            return Err(malformed("a document"));
        }
        Ok(found)
    }

    fn id(&self) -> RecordId {
        // No record has id zero, so a key that is malformed leads to no other document.
        record_id(self.cursor.key()).unwrap_or(RecordId(0))
    }

    fn document(&self) -> &Doc {
        Doc::from_trusted(self.cursor.value())
    }

    fn skip(&mut self, bands: &[Band]) -> u64 {
        let skipped = self.cursor.skip(|sieve| {
            for band in bands {
                sieve.keep_within(band.name(), |value| band.measure(Doc::from_trusted(value)), band.bounds());
            }
        });
        Effort::count_documents(skipped);
        skipped
    }
}

struct Entries {
    cursor: skink_store::Cursor,
    collection: Option<Arc<Collection>>,
    table: IndexTable,
    id: RecordId,
    /// The index key starts the stored key, and the type bits end the stored value.
    key_size: usize,
    type_bits_size: usize,
}

impl IndexCursor for Entries {
    fn advance(&mut self) -> Result<bool> {
        (self.key_size, self.type_bits_size) = (0, 0);
        let found = self.cursor.advance().coded_in(self.collection.as_deref())?;
        Effort::count_key(found);
        if found {
            let (IndexKey { bytes, type_bits }, id) = self.table.decode(self.cursor.key(), self.cursor.value())?;
            (self.id, self.key_size, self.type_bits_size) = (id, bytes.len(), type_bits.len());
        }
        Ok(found)
    }

    fn id(&self) -> RecordId {
        self.id
    }

    fn key(&self) -> &[u8] {
        &self.cursor.key()[..self.key_size]
    }

    fn type_bits(&self) -> &[u8] {
        let value = self.cursor.value();
        &value[value.len() - self.type_bits_size..]
    }

    fn peek(&self, visit: &mut dyn FnMut(RecordId) -> bool) {
        self.cursor.peek(|key, value| self.table.decode(key, value).is_ok_and(|(_, id)| visit(id)));
    }

    fn position(&self) -> &[u8] {
        self.cursor.key()
    }
}
