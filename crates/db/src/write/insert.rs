//! Inserts a batch of documents, many to a transaction.

use skink_query::Interrupt;
use skink_value::{Code, Doc, Error, Result, bail};

use super::TRANSACTION_SIZE;
use super::storable::check_limits;
use super::writer::Writer;
use crate::catalog::CollectionOptions;
use crate::transaction::Step;
use crate::{Db, Operation, Receipt, Within};

/// Bounds the errors that a receipt has to hold.
const MOST_FOR_ONE_RECEIPT: usize = 1000;
/// In documents. Inserting this many takes about as long as a miss in the CPU's cache.
const FORESIGHT: usize = 2;
/// Fewer documents are quicker to claim one by one. A batch that keeps meeting conflicts is halved until it is this small.
const FEWEST_IN_BULK: usize = 16;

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
        let (mut outcome, total) = (Inserted::default(), insert.documents.len());
        while outcome.handled() < total && (insert.unordered || outcome.errors.is_empty()) {
            let start = outcome.handled();
            let rest = Insert { documents: &insert.documents[start..], ..insert };
            let attempt = |step: Step<'_>, most: usize| {
                let some = Insert { documents: &rest.documents[..most], ..insert };
                let writer = self.writer_creating(step, operation)?;
                self.insert_some(
                    if most >= FEWEST_IN_BULK { writer.for_bulk_insert() } else { writer },
                    some,
                    operation.interrupt,
                )
            };
            let inserted = match operation.within {
                Within::Retry(receipt) => {
                    let within = Within::Retry(Receipt { statement: receipt.statement + start as u32, ..receipt });
                    self.insert_some_once(Operation { within, ..operation }, rest)
                }
                _ => self.in_step_some(operation, total - start, attempt),
            };
            match inserted {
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

    /// Takes as many documents as their sizes alone decide, so that a retry meets the same receipts.
    fn insert_some_once(&self, operation: Operation<'_>, insert: Insert<'_>) -> Result<Inserted> {
        let sizes_before =
            insert.documents.iter().scan(0, |size, document| Some(std::mem::replace(size, *size + document.size())));
        let count = sizes_before.take(MOST_FOR_ONE_RECEIPT).take_while(|&size| size < TRANSACTION_SIZE).count();
        let documents = &insert.documents[..count];
        self.once(operation, |operation| {
            let outcome = self.insert(operation, Insert { documents, ..insert });
            let is_not_the_documents =
                |error: &Error| spoils_transaction(error) || operation.interrupt.check().is_err();
            match outcome.errors.iter().find(|(_, error)| is_not_the_documents(error)) {
                Some((_, error)) => Err(error.clone()),
                None => Ok(outcome),
            }
        })
    }

    fn insert_some(&self, mut writer: Writer<'_>, insert: Insert<'_>, interrupt: &Interrupt) -> Result<Inserted> {
        let mut outcome = Inserted::default();
        for (place, document) in insert.documents.iter().enumerate() {
            interrupt.tick()?;
            insert.documents.get(place + FORESIGHT).inspect(|ahead| writer.foresee(ahead));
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

    /// Creates the collection if it is missing. Outside a transaction that is a commit of its own, and so this then asks
    /// for another attempt, whose snapshot will have it.
    #[inline]
    pub(super) fn writer_creating<'a>(&self, mut step: Step<'a>, operation: Operation<'_>) -> Result<Writer<'a>> {
        let namespace = operation.namespace;
        super::check_writable(namespace)?;
        if let Some(collection) = self.catalog.get(step.snapshot(), namespace)? {
            return Writer::new(step, collection);
        }
        self.create_in(&mut step, namespace, &CollectionOptions::default())?;
        if let Step::Whole(_) = step {
            step.finish(None)?;
            bail!(WriteConflict, "{namespace} was created after the write began");
        }
        let collection = self.existing(step.snapshot(), namespace)?;
        Writer::new(step, collection)
    }
}
