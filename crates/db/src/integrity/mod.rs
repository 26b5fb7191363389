//! What a healer needs to know of collections: whose a table is, what its entries mean, and whether they agree.

mod health_log;
mod layout;
mod ownership;
mod rebuild;
mod unique;
mod validate;

use std::sync::Arc;

pub use health_log::HEALTH_LOG;
pub use layout::{BlockVisitor, visit_layout};
pub use ownership::Ownership;
use skink_query::RecordId;
use skink_query::index::{Index, IndexKeys};
use skink_store::integrity::impatiently;
use skink_store::{Direction, KeyRange, KeyRanges, Snapshot, TableId};
use skink_value::key::{self, KeyReader};
use skink_value::{Doc, DocBuf, Namespace, Result, Value, ValueBuf, doc, error};
pub use validate::{Discrepancy, IndexValidation, Validation};

use crate::Db;
use crate::catalog::{Collection, Entry};
use crate::error::{Coded, CodedIn};
use crate::layout::{IndexTable, RecordKey};
use crate::read::{ids_in, record_id};

/// Is told of each entry that a long scan reads, by its size. It may rest, and an error ends the scan.
pub type Pacer<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// A collection at a snapshot, as the tables that it is made of.
#[derive(Clone)]
pub struct Anatomy {
    collection: Arc<Collection>,
    snapshot: Snapshot,
}

/// A document that is known only by where it is, or was.
#[derive(Clone, Debug)]
pub struct Whereabouts {
    pub record: u64,
    /// Its key in the collection's table.
    pub key: Vec<u8>,
    pub id: Option<ValueBuf>,
}

impl Whereabouts {
    fn new(record: RecordId, id: Option<ValueBuf>) -> Self {
        Self { record: record.0, key: RecordKey::new(record).to_vec(), id }
    }
}

impl Db {
    /// Of one database or of all.
    pub fn anatomies(&self, snapshot: &Snapshot, database: Option<&str>) -> Result<Vec<Anatomy>> {
        let collections = self.catalog.list(snapshot, database)?;
        Ok(collections.into_iter().map(|collection| Anatomy { collection, snapshot: snapshot.clone() }).collect())
    }

    pub fn anatomy(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<Anatomy> {
        Ok(Anatomy { collection: self.existing(snapshot, namespace)?, snapshot: snapshot.clone() })
    }

    /// The collection that has a table. Its entry need not be the only one that can be read.
    pub fn owner_of(&self, snapshot: &Snapshot, table: TableId) -> Option<Anatomy> {
        let owner =
            |key: &[u8], entry: &[u8]| match Entry::tables_of(entry).is_some_and(|tables| tables.contains(&table)) {
                true => Err(Namespace::parse(&String::from_utf8_lossy(key))),
                false => Ok(()),
            };
        let namespace = snapshot.visit_sound(TableId::CATALOG, KeyRange::default(), owner).ok()?.err()?.ok()?;
        self.anatomy(snapshot, &namespace).ok()
    }

    /// For after the catalog has been changed by a repair, which no commit announces.
    pub fn reread_catalog(&self) {
        self.catalog.forget_entries();
    }
}

impl Anatomy {
    pub fn namespace(&self) -> &Namespace {
        &self.collection.namespace
    }

    pub fn uuid(&self) -> [u8; 16] {
        self.collection.uuid
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn records(&self) -> TableId {
        self.collection.records
    }

    /// The documents' comes first, and that of `_id_` next.
    pub fn tables(&self) -> Vec<TableId> {
        self.collection.tables().collect()
    }

    fn index(&self, table: TableId) -> Option<&Index> {
        self.collection.indexes.iter().find(|index| index.id == table.0)
    }

    pub fn index_name(&self, table: TableId) -> Option<&str> {
        self.index(table).map(|index| index.spec.name())
    }

    /// The first and the last record id that a range of the documents' table could hold.
    pub fn record_ids(&self, keys: &KeyRange) -> (u64, u64) {
        let ids = ids_in(keys);
        (ids.start.max(1), (ids.end.saturating_sub(1)).min(self.snapshot.totals(self.records()).watermark))
    }

    /// An entry as a user knows it: a document's `_id`, or an index's fields.
    pub fn describe(&self, table: TableId, key: &[u8], value: &[u8]) -> Option<DocBuf> {
        match self.index(table) {
            Some(index) => Some(index.spec.key_value(IndexTable::of(index).decode(key, value).ok()?.0)),
            None => Some(doc! { "_id": Doc::from_trusted(value).first().filter(|first| is_whole_id(*first))?.value() }),
        }
    }

    /// The readable entry that is nearest to a range, on the side where a walk in that direction leaves it.
    pub fn neighbour(&self, table: TableId, keys: &KeyRange, side: Direction) -> Option<DocBuf> {
        let beyond = match side {
            Direction::Forward => KeyRange { start: keys.end.clone()?, end: None },
            Direction::Backward => KeyRange::new([], &*keys.start),
        };
        let mut cursor = self.snapshot.scan(table, beyond, side);
        impatiently(|| cursor.advance()).ok()?.then(|| self.describe(table, cursor.key(), cursor.value()))?
    }

    /// Visits the documents that the `_id` index places in ranges of the documents' table. Returns whether it was all readable.
    pub fn visit_known(&self, keys: &KeyRanges, visit: &mut dyn FnMut(Whereabouts)) -> Result<bool> {
        let index = self.collection.id_index();
        let damage = self.snapshot.visit_sound(TableId(index.id), KeyRange::default(), |key, value| {
            let (key, record) = IndexTable::of(index).decode(key, value)?;
            if keys.contains(&RecordKey::new(record)) {
                let id = KeyReader::new(key.bytes, key.type_bits).next(key::Direction::Ascending);
                // A collated key is not the value that it was made from.
                let id = id.filter(|_| index.spec.collation().is_simple());
                let id = id.or_else(|| index.spec.key_value(key).get("_id").map(ValueBuf::new));
                visit(Whereabouts::new(record, id));
            }
            Ok(())
        });
        damage.coded()?.map(|damage| damage.is_empty())
    }

    /// Whether the `_id` index has this document under this key of the documents' table, or `None` if that cannot be read.
    pub fn is_indexed(&self, key: &[u8], document: &Doc) -> Option<bool> {
        self.has_entries(self.collection.id_index(), record_id(key).ok()?, document, &mut IndexKeys::default())
    }

    fn has_entries(&self, index: &Index, id: RecordId, document: &Doc, keys: &mut IndexKeys) -> Option<bool> {
        if index.spec.keys(document, keys).is_err() {
            return Some(false);
        }
        let mut buffer = Vec::new();
        for key in keys.iter() {
            let (key, value) = IndexTable::of(index).encode(key, id, &mut buffer);
            if impatiently(|| self.snapshot.get(TableId(index.id), key)).ok()?.as_deref() != Some(value) {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Whether a value of the documents' table is BSON that every index can take.
    pub fn is_well_formed(&self, value: &[u8]) -> bool {
        let (Ok(document), mut keys) = (Doc::validate(value), IndexKeys::default()) else { return false };
        self.collection.indexes.iter().all(|index| index.spec.keys(document, &mut keys).is_ok())
    }

    /// Whether an entry of the documents' table is well formed, and no index contradicts it.
    pub fn vouches_for(&self, key: &[u8], value: &[u8]) -> bool {
        let (Ok(id), Ok(document), mut keys) = (record_id(key), Doc::validate(value), IndexKeys::default()) else {
            return false;
        };
        self.collection.indexes.iter().all(|index| self.has_entries(index, id, document, &mut keys) != Some(false))
    }

    /// The range of the `_id` index from above `after` up to `last`, and a range of the documents' table that holds all those.
    pub fn ranges_between(&self, after: Value<'_>, last: Value<'_>, pace: Pacer<'_>) -> Result<(KeyRange, KeyRange)> {
        let index = self.collection.id_index();
        let past = |id| {
            let mut bytes = Vec::new();
            key::encode(id, key::Direction::Ascending, index.spec.collation(), &mut bytes);
            [&bytes[..], &[0]].concat()
        };
        let (entries, mut span) = (KeyRange::new(past(after), past(last)), None);
        let mut cursor = self.snapshot.scan(TableId(index.id), entries.clone(), Direction::Forward);
        while cursor.advance().coded_in(Some(&self.collection))? {
            pace(cursor.key().len())?;
            let RecordId(id) = IndexTable::of(index).decode(cursor.key(), cursor.value())?.1;
            span = Some(span.map_or((id, id), |(low, high): (u64, u64)| (low.min(id), high.max(id))));
        }
        Ok((entries, crate::read::keys_of(span.map_or(0..0, |(low, high)| low..high + 1))))
    }

    fn index_or_error(&self, table: TableId) -> Result<&Index> {
        self.index(table).ok_or_else(|| error!(IndexNotFound, "the index has been dropped"))
    }
}

/// The first field of a malformed document is shown only if it is sound by itself.
fn is_whole_id(first: skink_value::Field<'_>) -> bool {
    first.is_named(b"_id") && Doc::validate(DocBuf::from_iter([first]).as_bytes()).is_ok()
}
