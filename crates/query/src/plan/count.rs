//! The plan of a `count` command.

use skink_value::{Doc, DocBuf, Result, Value, doc};

use super::{Selection, counter};
use crate::filter::Filter;
use crate::{Context, Description, Operator, Plan, Row, Scope};

/// A `count` command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count<'a> {
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
    pub skip: u64,
    pub limit: Option<u64>,
}

impl Count<'_> {
    pub fn run(&self, scope: &Scope, context: &Context<'_>) -> Result<u64> {
        self.counter(scope, context)?.count(context)
    }

    /// For `explain`. Its one row is `{n: <count>}`.
    pub fn plan(&self, scope: &Scope, context: &Context<'_>) -> Result<Plan> {
        Ok(Box::new(self.counter(scope, context)?))
    }

    fn counter(&self, scope: &Scope, context: &Context<'_>) -> Result<Counter> {
        let Self { hint, skip, limit, .. } = *self;
        let filter = Filter::parse(self.filter, scope)?;
        let input = if filter.is_empty() && hint.is_none() {
            Input::Known(context.source.document_count().saturating_sub(skip).min(limit.unwrap_or(u64::MAX)))
        } else {
            let selection = Selection { hint, skip, limit, paths_read: Some(Vec::new()), ..Selection::new(filter) };
            Input::Rows(selection.plan(context)?)
        };
        Ok(Counter { input, result: None })
    }
}

enum Input {
    Known(u64),
    Rows(Plan),
}

struct Counter {
    input: Input,
    result: Option<DocBuf>,
}

impl Counter {
    fn count(&mut self, context: &Context<'_>) -> Result<u64> {
        match &mut self.input {
            Input::Known(count) => Ok(*count),
            Input::Rows(rows) => {
                let mut count = 0;
                while rows.advance(context)? {
                    count += 1;
                }
                Ok(count)
            }
        }
    }
}

/// MongoDB has its own name for an index scan whose keys need only be counted.
fn as_counted(input: Description) -> Description {
    let only_counts = input.stage == "IXSCAN" && !input.details.contains("filter");
    Description { stage: if only_counts { "COUNT_SCAN" } else { input.stage }, ..input }
}

impl Operator for Counter {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        let is_first = self.result.is_none();
        if is_first {
            self.result = Some(doc! { "n": counter(self.count(context)?) });
        }
        Ok(is_first)
    }

    fn row(&self) -> Row<'_> {
        self.result.as_deref().unwrap_or_default().into()
    }

    fn release(&mut self) {
        if let Input::Rows(rows) = &mut self.input {
            rows.release();
        }
    }

    fn describe(&self) -> Description {
        let (stage, inputs) = match &self.input {
            Input::Known(_) => ("RECORD_STORE_FAST_COUNT", Vec::new()),
            Input::Rows(rows) => ("COUNT", vec![as_counted(rows.describe())]),
        };
        let counted = self.result.as_ref().and_then(|result| result.get("n"));
        let details = counted.map_or_else(DocBuf::new, |count| doc! { "nCounted": count });
        Description { stage, details, inputs, ..Description::default() }
    }
}
