//! Decides how to reach the documents that a command selects.

use skink_value::{ArrayBuf, Doc, DocBuf, FieldPath, Result, Value};

use crate::filter::Filter;
use crate::sort::SortOrder;
use crate::{Context, Plan, Scope};

/// The documents that a command wants from its collection. Every kind of command lowers to one of these.
#[derive(Clone, Debug)]
pub struct Selection<'a> {
    pub filter: Filter,
    pub sort: Option<SortOrder>,
    pub skip: u64,
    pub limit: Option<u64>,
    /// An index's name or key pattern, or `{$natural: ±1}`.
    pub hint: Option<Value<'a>>,
    /// The only paths that the caller reads, unless it needs whole documents.
    pub paths_read: Option<Vec<FieldPath>>,
    pub allow_disk_use: bool,
}

impl Selection<'_> {
    /// Whole documents, in any order.
    pub fn new(filter: Filter) -> Self {
        Self { filter, sort: None, skip: 0, limit: None, hint: None, paths_read: None, allow_disk_use: true }
    }

    /// Every row of the plan has its record id.
    pub fn plan(self, _context: &Context<'_>) -> Result<Plan> {
        todo!()
    }
}

/// A `find` command. An empty document is the same as leaving the option out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Find<'a> {
    pub filter: &'a Doc,
    pub projection: &'a Doc,
    pub sort: &'a Doc,
    pub hint: Option<Value<'a>>,
    pub min: &'a Doc,
    pub max: &'a Doc,
    pub skip: u64,
    pub limit: Option<u64>,
    pub return_key: bool,
    pub show_record_id: bool,
    pub forbid_disk_use: bool,
}

impl Find<'_> {
    pub fn plan(&self, _scope: &Scope, _context: &Context<'_>) -> Result<Plan> {
        todo!()
    }
}

/// A `count` command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count<'a> {
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
    pub skip: u64,
    pub limit: Option<u64>,
}

impl Count<'_> {
    pub fn run(&self, _scope: &Scope, _context: &Context<'_>) -> Result<u64> {
        todo!()
    }
}

/// A `distinct` command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distinct<'a> {
    pub key: &'a str,
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
}

impl Distinct<'_> {
    pub fn run(&self, _scope: &Scope, _context: &Context<'_>) -> Result<ArrayBuf> {
        todo!()
    }
}

/// The `winningPlan` of `explain`, or with `with_work` its `executionStages`.
pub fn explain(_description: &crate::Description, _with_work: bool) -> DocBuf {
    todo!()
}
