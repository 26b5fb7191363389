//! A collection at a snapshot, in the form that queries read.

use std::sync::Arc;

use skink_query::index::{Index, IndexKey};
use skink_query::{IndexCursor, KeyRange, RecordCursor, RecordId, Source};
use skink_store::{Snapshot, TableId};
use skink_value::key::Direction;
use skink_value::{Doc, Namespace, Result};

use crate::catalog::Collection;
use crate::error::{Coded, malformed};
use crate::layout::{IndexTable, RecordKey};

/// No table ever has this id, so it reads as empty.
const NO_TABLE: TableId = TableId(u64::MAX);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub namespace: &'a Namespace,
    pub snapshot: &'a Snapshot,
    pub collection: Option<&'a Arc<Collection>>,
}

impl View<'_> {
    fn records(&self) -> TableId {
        self.collection.map_or(NO_TABLE, |collection| collection.records)
    }
}

#[inline]
pub fn record_id(key: &[u8]) -> Result<RecordId> {
    RecordKey::split_first(key).map(|(id, _)| id).ok_or_else(|| malformed("a record's key"))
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

    fn indexes(&self) -> &[Index] {
        self.collection.map_or(&[], |collection| &collection.indexes)
    }

    fn document_count(&self) -> u64 {
        self.snapshot.totals(self.records()).entries as u64
    }

    fn scan(&self, direction: Direction, after: Option<RecordId>) -> Box<dyn RecordCursor> {
        let mut range = skink_store::KeyRange::default();
        match (after, direction) {
            (None, _) => {}
            (Some(id), Direction::Ascending) => range.start = RecordKey::new(RecordId(id.0 + 1)).to_vec(),
            (Some(id), Direction::Descending) => range.end = Some(RecordKey::new(id).to_vec()),
        }
        Box::new(Records(self.snapshot.scan(self.records(), range, store_direction(direction))))
    }

    fn fetch(&self, id: RecordId, document: &mut Vec<u8>) -> Result<bool> {
        let stored = self.snapshot.get(self.records(), &RecordKey::new(id)).coded()?;
        Ok(stored.map(|stored| (*stored).clone_into(document)).is_some())
    }

    fn scan_index(&self, index: &Index, range: KeyRange, direction: Direction) -> Box<dyn IndexCursor> {
        let (table, range) = (IndexTable::of(index), skink_store::KeyRange::new(range.start, range.end));
        let cursor = self.snapshot.scan(table.table, range, store_direction(direction));
        Box::new(Entries { cursor, table, id: RecordId(0), key_size: 0, type_bits_size: 0 })
    }

    fn find_unique(&self, index: &Index, key: &[u8]) -> Result<Option<RecordId>> {
        IndexTable::of(index).holder(self.snapshot, key)
    }

    fn estimate(&self, index: &Index, range: &KeyRange) -> u64 {
        self.snapshot.estimate(TableId(index.id), &skink_store::KeyRange::new(&*range.start, &*range.end))
    }
}

struct Records(skink_store::Cursor);

impl RecordCursor for Records {
    fn advance(&mut self) -> Result<bool> {
        self.0.advance().coded()
    }

    fn id(&self) -> RecordId {
        // No record has id zero, so a key that is malformed leads to no other document.
        record_id(self.0.key()).unwrap_or(RecordId(0))
    }

    fn document(&self) -> &Doc {
        Doc::from_trusted(self.0.value())
    }
}

struct Entries {
    cursor: skink_store::Cursor,
    table: IndexTable,
    id: RecordId,
    /// The index key starts the stored key, and the type bits end the stored value.
    key_size: usize,
    type_bits_size: usize,
}

impl IndexCursor for Entries {
    fn advance(&mut self) -> Result<bool> {
        (self.key_size, self.type_bits_size) = (0, 0);
        let found = self.cursor.advance().coded()?;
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

    fn position(&self) -> &[u8] {
        self.cursor.key()
    }
}
