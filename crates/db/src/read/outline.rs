//! What a planner that joins collections needs to know of each: its size, its indexes, and a few of its documents.

use std::sync::Arc;

use skink_query::index::Index;
use skink_query::plan::Find;
use skink_query::{RecordId, Source, Workspace};
use skink_store::Direction;
use skink_value::{Doc, DocBuf, Result};

use super::cursor::Target;
use super::{keys_of, record_id};
use crate::error::CodedIn;
use crate::{Db, Operation};

/// A collection or view, as one operation sees it.
#[derive(Default)]
pub struct Outline {
    /// For a view, those of the collection beneath it.
    pub documents: u64,
    pub is_view: bool,
    /// Whether its default collation is the simple one.
    pub compares_bytes: bool,
    pub options: DocBuf,
    pub indexes: Vec<Index>,
}

impl Db {
    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    pub fn outline(&self, operation: Operation<'_>) -> Result<Option<Outline>> {
        let reading = self.reading(operation)?;
        let (view, is_view) = (reading.target.view(self, &reading.snapshot), reading.view_stages.is_some());
        let (documents, compares_bytes) = (view.document_count(), reading.scope.collation().is_simple());
        let outline = Outline { documents, is_view, compares_bytes, ..Outline::default() };
        Ok(match &reading.target {
            _ if is_view => Some(outline),
            Target::Missing(_) => None,
            Target::Collection(collection) => {
                Some(Outline { options: collection.options.clone(), indexes: view.indexes().to_vec(), ..outline })
            }
        })
    }

    /// Visits about `size` documents, until `visit` returns false. They are short runs from evenly spaced places, the
    /// last among them, so that few pages are read and the same ones each time. Of a view, they are its first.
    pub fn sample(&self, operation: Operation<'_>, size: usize, visit: &mut dyn FnMut(&Doc) -> bool) -> Result<()> {
        let reading = self.reading(operation)?;
        if reading.view_stages.is_some() {
            let first = Find { limit: Some(size as u64), ..Find::default() };
            return self.find(operation, first)?.visit(self, operation.interrupt, visit);
        }
        // Straight from the table, so that it counts as no operation's work.
        let Target::Collection(collection) = &reading.target else { return Ok(()) };
        let scan = |ids, direction| reading.snapshot.scan(collection.records, keys_of(ids), direction);
        let end = |direction| {
            let mut records = scan(0..RecordId::END.0, direction);
            records.advance().coded_in(Some(collection))?.then(|| record_id(records.key())).transpose()
        };
        let (Some(RecordId(first)), Some(RecordId(last))) = (end(Direction::Forward)?, end(Direction::Backward)?)
        else {
            return Ok(());
        };
        let is_small = reading.snapshot.totals(collection.records).entries <= size as i64;
        let runs = if is_small { 1 } else { size.isqrt().max(2) as u64 };
        let (length, mut next) = (size as u64 / runs, first);
        for run in 0..runs {
            let start = first + (last + 1 - first).saturating_sub(length) * run / (runs - 1).max(1);
            let mut records = scan(start.max(next)..last + 1, Direction::Forward);
            for _ in 0..length {
                if !records.advance().coded_in(Some(collection))? || !visit(Doc::from_trusted(records.value())) {
                    return Ok(());
                }
                next = record_id(records.key())?.0 + 1;
            }
        }
        Ok(())
    }
}
