//! A collection's entry in the catalog, stored as BSON under its namespace:
//!
//! ```text
//! {uuid, options, records: table id, indexes: [{table, spec, multikey}, ...], temporary: true?}
//! ```
//!
//! Tables are named by id alone, so a rename changes nothing but the entry's key.

use std::ops::Deref;
use std::sync::Arc;

use skink_query::index::{Index, IndexSpec, Multikey};
use skink_query::plan::PlanCache;
use skink_store::{TableId, Transaction};
use skink_value::{ArrayBuf, Collation, Doc, DocBuf, Namespace, Result, Value, doc};

use super::validator::Validator;
use super::{Activity, Cap};
use crate::changes::note;
use crate::error::{Coded, malformed};
use crate::statistics::IndexActivity;

const UUID_SUBTYPE: u8 = 4;

#[derive(Clone)]
pub struct Entry {
    pub uuid: [u8; 16],
    /// As `listCollections` shows them.
    pub options: DocBuf,
    pub records: TableId,
    /// `_id_` comes first.
    pub indexes: Vec<Index>,
    /// Dropped at the next start, unless it has been renamed by then.
    pub is_temporary: bool,
}

/// An entry as some snapshot has it.
pub struct Collection {
    pub namespace: Namespace,
    pub activity: Arc<Activity>,
    /// One for each index, in the same order.
    pub index_activities: Vec<Arc<IndexActivity>>,
    pub plan_cache: PlanCache,
    pub validator: Option<Validator>,
    pub cap: Option<Cap>,
    /// Whether change streams can show documents as they were before and after a write.
    pub keeps_images: bool,
    entry: Entry,
    stored: Vec<u8>,
}

pub fn parse_key(key: &[u8]) -> Result<Namespace> {
    std::str::from_utf8(key).ok().and_then(|name| Namespace::parse(name).ok()).ok_or_else(|| malformed("the catalog"))
}

impl Entry {
    /// Stores the entry under a name that the transaction's snapshot does not have.
    pub fn insert(&self, transaction: &mut Transaction, namespace: &Namespace) -> Result<()> {
        let key = namespace.as_str().as_bytes();
        transaction.claim(TableId::CATALOG, key).coded()?;
        transaction.insert(TableId::CATALOG, key, self.encode().as_bytes());
        Ok(())
    }

    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        std::iter::once(self.records).chain(self.indexes.iter().map(|index| TableId(index.id)))
    }

    /// Those of an entry as it is stored, unless it is malformed.
    pub fn tables_of(stored: &[u8]) -> Option<Vec<TableId>> {
        Some(Self::decode(stored)?.ok()?.tables().collect())
    }

    pub fn id_index(&self) -> &Index {
        &self.indexes[0]
    }

    /// The default for operations and new indexes.
    pub fn collation(&self) -> &Collation {
        self.id_index().spec.collation()
    }

    fn encode(&self) -> DocBuf {
        let encode_index = |index: &Index| doc! { "table": index.id as i64, "spec": index.spec.to_stored(), "multikey": index.multikey.to_doc() };
        let mut entry = doc! {
            "uuid": Value::Binary { subtype: UUID_SUBTYPE, bytes: &self.uuid },
            "options": self.options,
            "records": self.records.0 as i64,
            "indexes": self.indexes.iter().map(encode_index).collect::<ArrayBuf>(),
        };
        if self.is_temporary {
            entry.push("temporary", true);
        }
        entry
    }

    /// `None` if it is malformed, and an error if it has an index that this release cannot use.
    fn decode(stored: &[u8]) -> Option<Result<Self>> {
        let table = |value: Value<'_>| u64::try_from(value.as_number()?.to_exact_i64()?).ok();
        let decode_index = |index: Value<'_>| {
            let index = index.as_doc()?;
            let spec = IndexSpec::from_stored(index.get("spec")?.as_doc()?);
            let multikey = Multikey::from_doc(index.get("multikey")?.as_doc()?)?;
            let id = table(index.get("table")?)?;
            Some(spec.map(|spec| Index { id, spec: Arc::new(spec), multikey }))
        };
        let entry = Doc::validate(stored).ok()?;
        let Value::Binary { bytes: uuid, .. } = entry.get("uuid")? else { return None };
        let indexes = entry.get("indexes")?.as_array().filter(|indexes| !indexes.is_empty())?;
        let indexes: Result<_> = indexes.iter().map(decode_index).collect::<Option<_>>()?;
        let (uuid, records) = (uuid.try_into().ok()?, TableId(table(entry.get("records")?)?));
        let options = entry.get("options")?.as_doc()?.to_owned();
        Some(indexes.map(|indexes| Self { uuid, options, records, indexes, is_temporary: entry.contains("temporary") }))
    }
}

impl Collection {
    pub(super) fn parse(
        namespace: Namespace,
        stored: &[u8],
        activity: impl FnOnce(TableId) -> Arc<Activity>,
    ) -> Result<Self> {
        let entry = Entry::decode(stored).ok_or_else(|| malformed(&format!("the catalog entry of {namespace}")))?;
        let entry = entry.map_err(|error| error.context(format_args!("reading the catalog entry of {namespace}")))?;
        let (validator, cap) = (Validator::of(&entry.options, entry.collation())?, Cap::parse(&entry.options)?);
        let activity = activity(entry.records);
        let index_activities = activity.indexes.of(&entry.indexes);
        Ok(Self {
            namespace,
            activity,
            index_activities,
            plan_cache: PlanCache::default(),
            validator,
            cap,
            keeps_images: entry.options.contains(super::options::IMAGES),
            entry,
            stored: stored.into(),
        })
    }

    pub(super) fn is_stored_as(&self, stored: &[u8]) -> bool {
        self.stored == stored
    }

    fn key(&self) -> &[u8] {
        self.namespace.as_str().as_bytes()
    }

    /// Makes the transaction conflict if the entry changes before it commits, so that no write misses a new index
    /// or validator.
    pub fn guard(&self, transaction: &mut Transaction) {
        transaction.guard(TableId::CATALOG, self.key());
    }

    pub fn change(&self, transaction: &mut Transaction, change: impl FnOnce(&mut Entry)) -> Result<()> {
        let mut entry = self.entry.clone();
        change(&mut entry);
        transaction.claim(TableId::CATALOG, self.key()).coded()?;
        transaction.replace(TableId::CATALOG, self.key(), self.stored.len(), entry.encode().as_bytes());
        Ok(())
    }

    /// Tells change streams of a change to the collection itself.
    pub fn announce(&self, transaction: &mut Transaction, kind: &str, details: &Doc) {
        note::event(transaction, kind, self.namespace.as_str(), Some(&self.uuid), details);
    }

    /// Tells them that these indexes have been created or dropped.
    pub fn announce_indexes<'a>(
        &self,
        transaction: &mut Transaction,
        kind: &str,
        indexes: impl IntoIterator<Item = &'a Index>,
    ) {
        let indexes: ArrayBuf = indexes.into_iter().map(|index| index.spec.as_doc()).collect();
        self.announce(transaction, kind, &doc! { "operationDescription": doc! { "indexes": indexes } });
    }

    /// Removes the entry, and leaves the tables.
    pub fn unlink(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.claim(TableId::CATALOG, self.key()).coded()?;
        transaction.remove(TableId::CATALOG, self.key(), self.stored.len());
        Ok(())
    }

    pub fn drop_with_tables(&self, transaction: &mut Transaction) -> Result<()> {
        self.tables().for_each(|table| transaction.drop_table(table));
        self.unlink(transaction)
    }
}

impl Deref for Collection {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}
