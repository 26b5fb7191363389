//! Aggregation pipelines.

use skink_value::{Array, Doc, DocBuf, Result, Value};

use crate::{Context, Plan, Scope};

pub struct Pipeline {}

impl Pipeline {
    pub fn parse(_stages: &Array, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    pub fn plan(self, _hint: Option<Value<'_>>, _allow_disk_use: bool, _context: &Context<'_>) -> Result<Plan> {
        todo!()
    }
}

/// The stages that an update may use, each of which turns one document into one. `Send + Sync`.
#[derive(Debug)]
pub struct Reshape {}

impl Reshape {
    pub fn parse(_stages: &Array, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    pub fn apply(&self, _document: &Doc) -> Result<DocBuf> {
        todo!()
    }
}
