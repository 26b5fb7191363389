//! What a planner that joins collections needs to know of each: its size, its indexes, and a few of its documents.

use std::sync::Arc;

use skink_query::index::IndexSpec;
use skink_query::plan::Find;
use skink_query::{Source, Workspace};
use skink_value::key::Direction;
use skink_value::{Doc, DocBuf, Result};

use super::cursor::Target;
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
    pub indexes: Vec<Arc<IndexSpec>>,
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
                let indexes = view.indexes().iter().map(|index| Arc::clone(&index.spec)).collect();
                Some(Outline { options: collection.options.clone(), indexes, ..outline })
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
        let view = reading.target.view(self, &reading.snapshot);
        let end = |direction| {
            let mut records = view.scan(direction, None);
            Ok::<_, skink_value::Error>(records.advance()?.then(|| records.id().0))
        };
        let (Some(first), Some(last)) = (end(Direction::Ascending)?, end(Direction::Descending)?) else {
            return Ok(());
        };
        let runs = if view.document_count() <= size as u64 { 1 } else { size.isqrt().max(2) as u64 };
        let (length, mut next) = (size as u64 / runs, first);
        for run in 0..runs {
            let start = first + (last + 1 - first).saturating_sub(length) / (runs - 1).max(1) * run;
            let start = if run > 0 && run + 1 == runs { (last + 1).saturating_sub(length) } else { start };
            let mut records = view.scan_part(start.max(next)..last + 1, Direction::Ascending);
            for _ in 0..length {
                if !records.advance()? || !visit(records.document()) {
                    return Ok(());
                }
                next = records.id().0 + 1;
            }
        }
        Ok(())
    }
}
