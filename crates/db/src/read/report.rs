//! Pipelines whose first stage is a report: documents that the caller has made, such as those of `$collStats`.

use skink_query::pipeline::Pipeline;
use skink_query::{Context, Description, Operator, Row};
use skink_value::{DocBuf, Result};

use super::{Aggregate, Cursor, Ending};
use crate::output::Output;
use crate::{Db, Operation};

impl Db {
    /// Runs `aggregate`, which holds the stages that follow `stage`, over `documents`. Its hint has nothing to act on.
    pub fn aggregate_over(
        &self,
        operation: Operation<'_>,
        stage: &'static str,
        documents: Vec<DocBuf>,
        aggregate: Aggregate<'_>,
    ) -> Result<Cursor> {
        let reading = self.reading(operation)?;
        let (before_output, output) = Output::split_off(aggregate, operation, &reading.scope)?.unzip();
        let pipeline = Pipeline::parse(before_output.as_deref().unwrap_or(aggregate.pipeline), &reading.scope)?;
        let report = Box::new(Report { stage, documents, given: 0 });
        let plan = pipeline.plan_over(report, !aggregate.forbid_disk_use)?;
        let mut cursor = reading.into_cursor(plan, None, Ending::Foreseen);
        cursor.output = output.map(Box::new);
        Ok(cursor)
    }
}

struct Report {
    stage: &'static str,
    documents: Vec<DocBuf>,
    given: usize,
}

impl Operator for Report {
    fn advance(&mut self, _: &Context<'_>) -> Result<bool> {
        let has_more = self.given < self.documents.len();
        self.given += usize::from(has_more);
        Ok(has_more)
    }

    fn row(&self) -> Row<'_> {
        self.documents[..self.given].last().map(|document| &**document).unwrap_or_default().into()
    }

    fn release(&mut self) {}

    fn describe(&self) -> Description {
        Description { stage: self.stage, rows: self.given as u64, ..Description::default() }
    }
}
