//! Projections, as `find`, `$project`, `$set` and `$unset` take them.

use skink_value::{Doc, FieldPath, Result};

use crate::filter::Filter;
use crate::{Plan, Row, Scope};

/// A compiled projection. `Send + Sync`.
#[derive(Debug)]
pub struct Projection {}

impl Projection {
    /// `spec` has at least one field. `filter` is the command's, for the positional `$`.
    pub fn parse_for_find(_spec: &Doc, _filter: &Filter, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    /// Appends the projected document to `output`.
    pub fn apply(&self, _row: Row<'_>, _output: &mut Vec<u8>) -> Result<()> {
        todo!()
    }

    /// The only paths that the projection reads, unless it needs the whole document.
    pub fn paths_read(&self) -> Option<Vec<FieldPath>> {
        todo!()
    }

    /// The operator that projects each row of `input`.
    pub fn plan(self, _input: Plan) -> Plan {
        todo!()
    }
}
