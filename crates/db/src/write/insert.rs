//! Inserts a batch of documents, many to a transaction.

use skink_query::Interrupt;
use skink_store::Transaction;
use skink_value::{Code, Doc, Error, Namespace, Result, error};

use super::storable::check_limits;
use super::writer::Writer;
use crate::catalog::CollectionOptions;
use crate::{Db, Operation};

#[derive(Clone, Copy, Debug, Default)]
pub struct Insert<'a> {
    pub documents: &'a [&'a Doc],
    /// Carry on after a document fails.
    pub unordered: bool,
    /// Keep a top-level `Timestamp(0, 0)` instead of filling in the time.
    pub keep_empty_timestamps: bool,
    /// Skip the collection's validator.
    pub bypass_validation: bool,
}

#[derive(Debug, Default)]
pub struct Inserted {
    pub count: usize,
    /// By position in the batch, ascending.
    pub errors: Vec<(usize, Error)>,
}

impl Inserted {
    /// How many documents have been dealt with, one way or the other.
    fn handled(&self) -> usize {
        self.count + self.errors.len()
    }
}

/// Whether an error calls for another attempt at the whole transaction, and is no fault of one document.
pub(super) fn spoils_transaction(error: &Error) -> bool {
    matches!(error.code(), Code::WriteConflict | Code::SnapshotTooOld)
}

impl Db {
    /// Creates the collection if need be.
    pub fn insert(&self, operation: Operation<'_>, insert: Insert<'_>) -> Inserted {
        let Operation { namespace, interrupt, .. } = operation;
        let (mut outcome, total) = (Inserted::default(), insert.documents.len());
        while outcome.handled() < total && (insert.unordered || outcome.errors.is_empty()) {
            let start = outcome.handled();
            let attempt = |transaction: Transaction<'_>, most: usize| {
                let documents = &insert.documents[start..start + most];
                self.insert_some(
                    self.writer_creating(transaction, namespace)?,
                    Insert { documents, ..insert },
                    interrupt,
                )
            };
            match self.transact_some(interrupt, total - start, attempt) {
                Ok(Inserted { count, errors }) => {
                    outcome.count += count;
                    outcome.errors.extend(errors.into_iter().map(|(place, error)| (start + place, error)));
                }
                // What failed would fail for the rest too. Each is reported, so that the client knows it is not stored.
                Err(error) => {
                    let end = if insert.unordered { total } else { start + 1 };
                    outcome.errors.extend((start..end).map(|place| (place, error.clone())));
                }
            }
        }
        outcome
    }

    fn insert_some(&self, mut writer: Writer<'_>, insert: Insert<'_>, interrupt: &Interrupt) -> Result<Inserted> {
        let mut outcome = Inserted::default();
        for (place, document) in insert.documents.iter().enumerate() {
            interrupt.tick()?;
            let inserted = self.storable(document, !insert.keep_empty_timestamps).and_then(|document| {
                check_limits(&document, "document to insert")?;
                if !insert.bypass_validation {
                    writer.validate(None, &document)?;
                }
                writer.insert(&document, insert.documents.len() - place)
            });
            match inserted {
                Ok(()) => outcome.count += 1,
                Err(error) if spoils_transaction(&error) => return Err(error),
                Err(error) => outcome.errors.push((place, error)),
            }
            if writer.is_full() || !(insert.unordered || outcome.errors.is_empty()) {
                break;
            }
        }
        writer.commit().map(|()| outcome)
    }

    /// If the collection is missing, creates it and asks for another attempt, whose snapshot will have it.
    #[inline]
    pub(super) fn writer_creating<'a>(
        &self,
        mut transaction: Transaction<'a>,
        namespace: &Namespace,
    ) -> Result<Writer<'a>> {
        super::check_writable(namespace)?;
        if let Some(collection) = self.catalog.get(transaction.snapshot(), namespace)? {
            return Ok(Writer::new(transaction, collection));
        }
        self.create_if_missing(namespace, &CollectionOptions::default())?;
        Err(error!(WriteConflict, "{namespace} was created after the write began"))
    }
}
