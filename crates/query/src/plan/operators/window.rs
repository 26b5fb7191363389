//! The `SKIP` and `LIMIT` stages.

use skink_value::{Result, doc};

use crate::plan::counter;
use crate::{Context, Description, Operator, Plan, Row};

pub(crate) fn skip(input: Plan, count: u64) -> Plan {
    Box::new(Window { input, skip: count, limit: None, taken: 0 })
}

pub(crate) fn limit(input: Plan, count: u64) -> Plan {
    Box::new(Window { input, skip: 0, limit: Some(count), taken: 0 })
}

struct Window {
    input: Plan,
    skip: u64,
    limit: Option<u64>,
    /// From the input.
    taken: u64,
}

impl Operator for Window {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        while self.limit != Some(self.taken) && self.input.advance(context)? {
            self.taken += 1;
            if self.taken > self.skip {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn row(&self) -> Row<'_> {
        self.input.row()
    }

    fn release(&mut self) {
        self.input.release();
    }

    fn describe(&self) -> Description {
        let input = self.input.describe();
        let (stage, details) = match self.limit {
            Some(limit) => ("LIMIT", doc! { "limitAmount": counter(limit) }),
            None => ("SKIP", doc! { "skipAmount": counter(self.skip) }),
        };
        let within = |rows: u64| rows.saturating_sub(self.skip).min(self.limit.unwrap_or(u64::MAX));
        let (estimated_rows, rows) = (input.estimated_rows.map(within), within(self.taken));
        Description { stage, details, estimated_rows, rows, inputs: vec![input], ..Description::default() }
    }
}
