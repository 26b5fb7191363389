//! Aggregation expressions.

use bumpalo::Bump;
use skink_value::{Result, Value};

use crate::{Row, Scope};

/// A compiled expression. `Send + Sync`.
#[derive(Debug)]
pub struct Expression {}

impl Expression {
    pub fn parse(_spec: Value<'_>, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    /// `None` is "missing". The result borrows from the expression, the row or the arena.
    pub fn evaluate<'a>(&'a self, _row: Row<'a>, _arena: &'a Bump) -> Result<Option<Value<'a>>> {
        todo!()
    }
}
