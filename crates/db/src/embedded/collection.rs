//! Reads and writes of one collection, with documents, filters and pipelines as MongoDB's drivers spell them.

use std::collections::VecDeque;

use bson::Document;
use skink_query::Interrupt;
use skink_query::plan::{Count, Find};
use skink_value::{ArrayBuf, Doc, DocBuf, Namespace, Value};

use super::{Result, Transaction};
use crate::database::{Db, Operation};
use crate::read::{Aggregate, Cursor};
use crate::transaction::Within;
use crate::write::{Delete, Insert, Update};

/// Results are read this many bytes at a time.
const BATCH_SIZE: usize = 1 << 20;

/// A handle for one thread, which is cheap to make.
pub struct Collection<'a> {
    db: &'a Db,
    transaction: Option<&'a Transaction<'a>>,
    namespace: Namespace,
    interrupt: Interrupt,
}

/// What an update did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changed {
    pub matched: u64,
    pub modified: u64,
    pub inserted: bool,
}

fn encode(document: &Document) -> Result<DocBuf> {
    Ok(Doc::validate(&document.to_vec()?)?.to_owned())
}

impl<'a> Collection<'a> {
    pub(super) fn new(db: &'a Db, transaction: Option<&'a Transaction<'a>>, namespace: Namespace) -> Self {
        Self { db, transaction, namespace, interrupt: Interrupt::default() }
    }

    /// A document without an `_id` is given one.
    pub fn insert_one(&self, document: Document) -> Result<()> {
        self.insert_many([document])
    }

    /// Stops at the first that fails. Outside a transaction, those before it stay.
    pub fn insert_many(&self, documents: impl IntoIterator<Item = Document>) -> Result<()> {
        let encoded: Vec<DocBuf> = documents.into_iter().map(|document| encode(&document)).collect::<Result<_>>()?;
        let documents: Vec<&Doc> = encoded.iter().map(|document| &**document).collect();
        let inserted = self.db.insert(self.operation(), Insert { documents: &documents, ..Insert::default() });
        self.written(inserted.errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error)))
    }

    pub fn find(&self, filter: Document) -> Result<Documents<'a>> {
        Ok(self.documents(self.db.find(self.operation(), Find { filter: &encode(&filter)?, ..Find::default() })?))
    }

    pub fn find_one(&self, filter: Document) -> Result<Option<Document>> {
        let find = Find { filter: &encode(&filter)?, limit: Some(1), ..Find::default() };
        self.documents(self.db.find(self.operation(), find)?).next().transpose()
    }

    pub fn count(&self, filter: Document) -> Result<u64> {
        Ok(self.db.count(self.operation(), Count { filter: &encode(&filter)?, ..Count::default() })?)
    }

    /// This is also the way to sort, project and limit. A pipeline that writes has done so when this returns.
    pub fn aggregate(&self, pipeline: impl IntoIterator<Item = Document>) -> Result<Documents<'a>> {
        let stages: Vec<DocBuf> = pipeline.into_iter().map(|stage| encode(&stage)).collect::<Result<_>>()?;
        let pipeline: ArrayBuf = stages.iter().collect();
        let aggregate = Aggregate { pipeline: &pipeline, hint: None, forbid_disk_use: false, bypass_validation: false };
        let mut documents = self.documents(self.db.aggregate(self.operation(), aggregate)?);
        documents.read_batch().map(|()| documents)
    }

    /// `change` is update operators, or a document to replace the match with.
    pub fn update_one(&self, filter: Document, change: Document) -> Result<Changed> {
        self.update(&filter, &change, |update| update)
    }

    /// Like [`Self::update_one`], but inserts a document if none matches.
    pub fn upsert_one(&self, filter: Document, change: Document) -> Result<Changed> {
        self.update(&filter, &change, |update| Update { upsert: true, ..update })
    }

    pub fn update_many(&self, filter: Document, change: Document) -> Result<Changed> {
        self.update(&filter, &change, |update| Update { multi: true, ..update })
    }

    /// Returns whether there was a match.
    pub fn delete_one(&self, filter: Document) -> Result<bool> {
        Ok(self.delete(&filter, false)? > 0)
    }

    /// Returns how many were deleted.
    pub fn delete_many(&self, filter: Document) -> Result<u64> {
        self.delete(&filter, true)
    }

    /// Takes a specification such as `{"key": {"email": 1}, "name": "email", "unique": true}`, and does nothing if that
    /// index exists.
    pub fn create_index(&self, specification: Document) -> Result<()> {
        self.written(self.db.create_indexes(self.operation(), &[&encode(&specification)?], false).map(drop))
    }

    fn update(&self, filter: &Document, change: &Document, adjust: fn(Update<'_>) -> Update<'_>) -> Result<Changed> {
        let (filter, change) = (encode(filter)?, encode(change)?);
        let updated =
            self.written(self.db.update(self.operation(), adjust(Update::new(&filter, Value::Document(&change)))))?;
        Ok(Changed { matched: updated.matched, modified: updated.modified, inserted: updated.upserted_id.is_some() })
    }

    fn delete(&self, filter: &Document, multi: bool) -> Result<u64> {
        self.written(self.db.delete(self.operation(), Delete { filter: &encode(filter)?, multi, ..Delete::default() }))
    }

    fn operation(&self) -> Operation<'_> {
        let within = self.transaction.map_or(Within::Nothing, |transaction| Within::Transaction(&transaction.open));
        Operation { within, ..Operation::new(&self.namespace, &self.interrupt) }
    }

    /// A write that fails may leave part of its work in the transaction, which then must not commit.
    fn written<T>(&self, outcome: skink_value::Result<T>) -> Result<T> {
        if let (Some(transaction), Err(error)) = (self.transaction, &outcome) {
            _ = transaction.failure.set(error.clone());
        }
        Ok(outcome?)
    }

    fn documents(&self, cursor: Cursor) -> Documents<'a> {
        Documents { db: self.db, cursor: Some(cursor), batch: VecDeque::new() }
    }
}

/// The results of a query. Outside a transaction they are read in batches, and later ones see later writes.
pub struct Documents<'a> {
    db: &'a Db,
    cursor: Option<Cursor>,
    batch: VecDeque<DocBuf>,
}

impl Documents<'_> {
    fn read_batch(&mut self) -> Result<()> {
        let Some(mut cursor) = self.cursor.take() else { return Ok(()) };
        let mut size = 0;
        let has_more = cursor.next_batch(self.db, &Interrupt::default(), usize::MAX, &mut |document| {
            let fits = size < BATCH_SIZE;
            size += document.size();
            self.batch.extend(fits.then(|| document.to_owned()));
            fits
        })?;
        self.cursor = has_more.then_some(cursor);
        Ok(())
    }
}

impl Iterator for Documents<'_> {
    type Item = Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.batch.is_empty()
            && let Err(error) = self.read_batch()
        {
            return Some(Err(error));
        }
        self.batch.pop_front().map(|document| Ok(Document::from_reader(document.as_bytes())?))
    }
}
