//! Queries. Each batch reads one snapshot, and waits for no writer.

mod by_id;
mod cursor;
mod explain;
mod rehearsal;
mod report;
mod source;

pub(crate) use by_id::IdKey;
use by_id::IdLookup;
pub use cursor::Cursor;
use cursor::{Query, Target};
pub use explain::{Explain, Verbosity};
use skink_query::filter::Filter;
use skink_query::pipeline::Pipeline;
use skink_query::plan::{Count, Distinct, Find, Selection};
use skink_query::{Context, Plan};
use skink_store::Snapshot;
use skink_value::{Array, ArrayBuf, Result, Value};
pub(crate) use source::{View, record_id};

use crate::output::Output;
use crate::{Db, Operation};

#[derive(Clone, Copy, Debug)]
pub struct Aggregate<'a> {
    pub pipeline: &'a Array,
    pub hint: Option<Value<'a>>,
    pub forbid_disk_use: bool,
    /// For `$out` and `$merge`.
    pub bypass_validation: bool,
}

impl Db {
    pub fn find(&self, operation: Operation<'_>, find: Find<'_>) -> Result<Cursor> {
        let scope = operation.scope()?;
        let is_bare = [find.projection, find.sort, find.min, find.max].iter().all(|option| option.is_empty())
            && !(find.hint.is_some() || find.skip > 0 || find.return_key || find.show_record_id);
        match is_bare.then(|| IdKey::of(find.filter, &scope)).flatten() {
            Some(key) => {
                if let Some(notes) = operation.notes {
                    notes.note_query(&Selection::new(Filter::parse(find.filter, &scope)?));
                }
                self.open_cursor(operation, Some(1), false, |_| Ok(Box::new(IdLookup::new(key))))
            }
            None => self.open_cursor(operation, find.limit, false, |context| find.plan(&scope, context)),
        }
    }

    pub fn aggregate(&self, operation: Operation<'_>, aggregate: Aggregate<'_>) -> Result<Cursor> {
        let scope = operation.scope()?;
        let (before_output, output) = Output::split_off(aggregate, operation, &scope)?.unzip();
        let pipeline = Pipeline::parse(before_output.as_deref().unwrap_or(aggregate.pipeline), &scope)?;
        let plan = |context: &Context<'_>| pipeline.plan(aggregate.hint, !aggregate.forbid_disk_use, context);
        let mut cursor = self.open_cursor(operation, None, true, plan)?;
        cursor.output = output.map(Box::new);
        Ok(cursor)
    }

    pub fn count(&self, operation: Operation<'_>, count: Count<'_>) -> Result<u64> {
        Ok(self.read(operation, |context| count.run(&operation.scope()?, context))?.0)
    }

    pub fn distinct(&self, operation: Operation<'_>, distinct: Distinct<'_>) -> Result<ArrayBuf> {
        Ok(self.read(operation, |context| distinct.run(&operation.scope()?, context))?.0)
    }

    /// For `explain`.
    pub fn plan_count(&self, operation: Operation<'_>, count: Count<'_>) -> Result<Cursor> {
        self.open_cursor(operation, None, false, |context| count.plan(&operation.scope()?, context))
    }

    /// For `explain`.
    pub fn plan_distinct(&self, operation: Operation<'_>, distinct: Distinct<'_>) -> Result<Cursor> {
        self.open_cursor(operation, None, false, |context| distinct.plan(&operation.scope()?, context))
    }

    #[inline]
    fn open_cursor(
        &self,
        operation: Operation<'_>,
        limit: Option<u64>,
        looks_ahead: bool,
        plan: impl FnOnce(&Context<'_>) -> Result<Plan>,
    ) -> Result<Cursor> {
        let (plan, target, snapshot) = self.read(operation, plan)?;
        let remaining = limit.unwrap_or(u64::MAX);
        Ok(Cursor::new(Query { plan, target, first_snapshot: Some(snapshot), remaining, looks_ahead }))
    }

    /// Runs `body` on a new snapshot, and returns its result with what it read.
    #[inline]
    fn read<T>(
        &self,
        operation: Operation<'_>,
        body: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> Result<(T, Target, Snapshot)> {
        let snapshot = self.store.snapshot();
        let collection = self.catalog.get(&snapshot, operation.namespace)?;
        let target = collection.map_or_else(|| Target::Missing(operation.namespace.clone()), Target::Collection);
        let result = body(&self.context(&target.view(self, &snapshot).noting(operation.notes), operation.interrupt))?;
        Ok((result, target, snapshot))
    }
}
