//! The `EOF` stage, for a filter that nothing can match.

use skink_value::{Doc, Result};

use crate::{Context, Description, Operator, Row};

pub(in crate::plan) struct Nothing;

impl Operator for Nothing {
    fn advance(&mut self, _: &Context<'_>) -> Result<bool> {
        Ok(false)
    }

    fn row(&self) -> Row<'_> {
        Doc::EMPTY.into()
    }

    fn release(&mut self) {}

    fn describe(&self) -> Description {
        Description { stage: "EOF", estimated_rows: Some(0), ..Description::default() }
    }
}
