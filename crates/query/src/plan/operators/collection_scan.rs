//! The `COLLSCAN` stage: every document in record order, tested where it lies.

use skink_value::key::Direction;
use skink_value::{Doc, Result};

use super::{direction_name, filter_details, record_row};
use crate::filter::Filter;
use crate::{Context, Description, Operator, RecordCursor, RecordId, Row, Source};

pub(in crate::plan) struct CollectionScan {
    filter: Filter,
    direction: Direction,
    /// On a record whenever it is held between calls.
    cursor: Option<Box<dyn RecordCursor>>,
    resume_after: Option<RecordId>,
    is_finished: bool,
    collection_size: u64,
    examined: u64,
    rows: u64,
}

impl CollectionScan {
    pub fn new(filter: Filter, direction: Direction, source: &dyn Source) -> Self {
        Self {
            filter,
            direction,
            cursor: None,
            resume_after: None,
            is_finished: false,
            collection_size: source.document_count(),
            examined: 0,
            rows: 0,
        }
    }
}

impl Operator for CollectionScan {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        if self.is_finished {
            return Ok(false);
        }
        let mut cursor = self.cursor.take().unwrap_or_else(|| context.source.scan(self.direction, self.resume_after));
        while cursor.advance()? {
            context.interrupt.tick()?;
            self.examined += 1;
            if self.filter.matches(cursor.document())? {
                self.rows += 1;
                self.cursor = Some(cursor);
                return Ok(true);
            }
        }
        self.is_finished = true;
        Ok(false)
    }

    fn row(&self) -> Row<'_> {
        self.cursor.as_ref().map_or(Doc::EMPTY.into(), |cursor| record_row(cursor.document().as_bytes(), cursor.id()))
    }

    fn release(&mut self) {
        if let Some(cursor) = self.cursor.take() {
            self.resume_after = Some(cursor.id());
        }
    }

    fn describe(&self) -> Description {
        let mut details = filter_details(&self.filter);
        details.push("direction", direction_name(self.direction));
        Description {
            stage: "COLLSCAN",
            details,
            estimated_rows: self.filter.is_empty().then_some(self.collection_size),
            rows: self.rows,
            documents_examined: self.examined,
            ..Description::default()
        }
    }
}
