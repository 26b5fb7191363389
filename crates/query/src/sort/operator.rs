//! The `SORT` stage. It reads its whole input for its first row, and from then on needs no snapshot.

use skink_value::{Doc, Result, doc};

use super::{SortOrder, Sorted, Sorter};
use crate::plan::counter;
use crate::{Context, Description, Metadata, Operator, Plan, RecordId, Row};

pub(super) struct Sort {
    order: SortOrder,
    input: Plan,
    limit: Option<u64>,
    allow_disk_use: bool,
    /// Each payload is a document and then its record id, if it has one.
    sorted: Option<Sorted>,
    rows: u64,
}

impl Sort {
    pub fn new(order: SortOrder, input: Plan, limit: Option<u64>, allow_disk_use: bool) -> Self {
        Self { order, input, limit, allow_disk_use, sorted: None, rows: 0 }
    }

    fn sort_input(&mut self, context: &Context<'_>) -> Result<Sorted> {
        let mut sorter = Sorter::new(context.workspace, self.allow_disk_use).with_limit(self.limit.unwrap_or(u64::MAX));
        let mut key = Vec::new();
        while self.input.advance(context)? {
            context.interrupt.tick()?;
            let row = self.input.row();
            key.clear();
            self.order.key(row, &mut key)?;
            let id = row.metadata.record_id.map(|id| id.0.to_le_bytes());
            sorter.push_pieces(&key, &[row.document.as_bytes(), id.as_ref().map_or(&[], |id| id)])?;
        }
        self.input.release();
        sorter.finish(context.interrupt)
    }
}

impl Operator for Sort {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        context.interrupt.tick()?;
        if self.sorted.is_none() {
            self.sorted = Some(self.sort_input(context)?);
        }
        let found = self.sorted.as_mut().map_or(Ok(false), Sorted::advance)?;
        self.rows += u64::from(found);
        Ok(found)
    }

    fn row(&self) -> Row<'_> {
        let payload = self.sorted.as_ref().map_or(Doc::EMPTY.as_bytes(), Sorted::payload);
        let size = payload.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        let (document, id) = payload.split_at_checked(size).unwrap_or_default();
        let record_id = id.first_chunk().map(|id| RecordId(u64::from_le_bytes(*id)));
        Row { document: Doc::from_trusted(document), metadata: Metadata { record_id, ..Metadata::default() } }
    }

    fn release(&mut self) {
        self.input.release();
    }

    fn describe(&self) -> Description {
        let input = self.input.describe();
        let mut details = doc! { "sortPattern": self.order.to_doc() };
        if let Some(limit) = self.limit {
            details.push("limitAmount", counter(limit));
        }
        if let Some(sorted) = &self.sorted {
            details.push("usedDisk", sorted.used_disk());
        }
        let estimated_rows = input.estimated_rows.map(|rows| rows.min(self.limit.unwrap_or(u64::MAX)));
        Description {
            stage: "SORT",
            details,
            estimated_rows,
            rows: self.rows,
            inputs: vec![input],
            ..Description::default()
        }
    }
}
