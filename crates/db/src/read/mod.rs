//! Queries. Each batch reads one snapshot, and waits for no writer.

mod by_id;
mod cursor;
mod explain;
mod on_view;
mod outline;
mod rehearsal;
mod report;
mod shared;
mod source;
mod tail;
mod workers;

pub(crate) use by_id::IdKey;
use by_id::IdLookup;
pub use cursor::Cursor;
use cursor::{Ending, Query, Target};
pub use explain::{Explain, Verbosity};
pub use outline::Outline;
use skink_query::filter::Filter;
use skink_query::pipeline::Pipeline;
use skink_query::plan::{Count, Distinct, Find, Selection};
use skink_query::{Context, Plan, Scope};
use skink_store::Snapshot;
use skink_value::{Array, ArrayBuf, Collation, Result, Value, ensure};
pub(crate) use source::{View, ids_in, keys_of, record_id};
pub use workers::shared_workers;

use crate::output::Output;
use crate::{Db, Operation, Within};

#[derive(Clone, Copy, Debug)]
pub struct Aggregate<'a> {
    pub pipeline: &'a Array,
    pub hint: Option<Value<'a>>,
    pub forbid_disk_use: bool,
    /// For `$out` and `$merge`.
    pub bypass_validation: bool,
}

/// What a read has found under its name.
struct Reading {
    snapshot: Snapshot,
    is_pinned: bool,
    /// For a view, the collection beneath it.
    target: Target,
    scope: Scope,
    view_stages: Option<ArrayBuf>,
}

impl Db {
    pub fn find(&self, operation: Operation<'_>, find: Find<'_>) -> Result<Cursor> {
        let reading = self.reading(operation)?;
        if reading.view_stages.is_some() {
            let (stages, hint) = on_view::find(&find)?;
            let plan = reading.pipeline(self, operation, &stages, hint, !find.forbid_disk_use)?;
            return Ok(reading.into_cursor(plan, None, Ending::Met));
        }
        let is_bare = [find.projection, find.sort, find.min, find.max].iter().all(|option| option.is_empty())
            && !(find.hint.is_some() || find.skip > 0 || find.return_key || find.show_record_id);
        let (plan, limit): (Plan, _) =
            match is_bare.then(|| IdKey::of(find.filter, &reading.scope, reading.target.collation())).flatten() {
                Some(key) => {
                    if let Some(notes) = operation.notes {
                        notes.note_query(&Selection::new(Filter::parse(find.filter, &reading.scope)?));
                    }
                    (Box::new(IdLookup::new(key)), Some(1))
                }
                None => (reading.run(self, operation, |context| find.plan(&reading.scope, context))?, find.limit),
            };
        Ok(reading.into_cursor(plan, limit, Ending::Met))
    }

    /// A `find` that stays open at the end of a capped collection, unless that is empty.
    pub fn tail(&self, operation: Operation<'_>, find: Find<'_>) -> Result<Cursor> {
        let (reading, namespace) = (self.reading(operation)?, operation.namespace);
        let is_oplog = self.is_oplog(namespace);
        ensure!(
            is_oplog || reading.view_stages.is_none(),
            InvalidPipelineOperator,
            "{namespace} is a view, and cannot be tailed"
        );
        ensure!(
            !reading.is_pinned,
            OperationNotSupportedInTransaction,
            "a tailable cursor cannot keep to one snapshot"
        );
        let plan = tail::plan(&find, &reading.scope)?;
        if is_oplog {
            let plan =
                reading.pipeline(self, operation, &on_view::find(&Find { limit: None, ..find })?.0, None, false)?;
            return Ok(reading.into_cursor(plan, find.limit, Ending::Tailed(0)));
        }
        let mut ending = Ending::Met;
        if let Target::Collection(collection) = &reading.target {
            ensure!(collection.cap.is_some(), BadValue, "{namespace} is not capped, and so cannot be tailed");
            if reading.snapshot.totals(collection.records).entries > 0 {
                // So that the first wait returns at once.
                ending = Ending::Tailed(if self.options.is_member { 0 } else { u64::MAX });
            }
        }
        Ok(reading.into_cursor(plan, find.limit, ending))
    }

    pub fn aggregate(&self, operation: Operation<'_>, aggregate: Aggregate<'_>) -> Result<Cursor> {
        let reading = self.reading(operation)?;
        let (before_output, output) = Output::split_off(aggregate, operation, &reading.scope)?.unzip();
        let may_write = output.is_none() || !reading.is_pinned;
        ensure!(
            may_write,
            OperationNotSupportedInTransaction,
            "$out and $merge cannot be part of a transaction or a snapshot read"
        );
        let stages = before_output.as_deref().unwrap_or(aggregate.pipeline);
        let plan = reading.pipeline(self, operation, stages, aggregate.hint, !aggregate.forbid_disk_use)?;
        let mut cursor = reading.into_cursor(plan, None, Ending::Foreseen);
        cursor.output = output.map(Box::new);
        Ok(cursor)
    }

    pub fn count(&self, operation: Operation<'_>, count: Count<'_>) -> Result<u64> {
        let reading = self.reading(operation)?;
        if reading.view_stages.is_none() {
            return reading.run(self, operation, |context| count.run(&reading.scope, context));
        }
        let mut plan = reading.pipeline(self, operation, &on_view::count(&count), count.hint, true)?;
        let has_row = reading.run(self, operation, |context| plan.advance(context))?;
        let counted = has_row.then(|| plan.row().document.get("n")?.as_number()?.to_exact_i64()).flatten();
        Ok(counted.unwrap_or(0).unsigned_abs())
    }

    pub fn distinct(&self, operation: Operation<'_>, distinct: Distinct<'_>) -> Result<ArrayBuf> {
        let reading = self.reading(operation)?;
        let plan = reading.distinct(self, operation, distinct)?;
        reading.run(self, operation, |context| distinct.values_in(plan, &reading.scope, context))
    }

    /// For `explain`.
    pub fn plan_count(&self, operation: Operation<'_>, count: Count<'_>) -> Result<Cursor> {
        let reading = self.reading(operation)?;
        let plan = match reading.view_stages {
            None => reading.run(self, operation, |context| count.plan(&reading.scope, context))?,
            Some(_) => reading.pipeline(self, operation, &on_view::count(&count), count.hint, true)?,
        };
        Ok(reading.into_cursor(plan, None, Ending::Met))
    }

    /// For `explain`.
    pub fn plan_distinct(&self, operation: Operation<'_>, distinct: Distinct<'_>) -> Result<Cursor> {
        let reading = self.reading(operation)?;
        let plan = reading.distinct(self, operation, distinct)?;
        Ok(reading.into_cursor(plan, None, Ending::Met))
    }

    #[inline]
    fn reading(&self, operation: Operation<'_>) -> Result<Reading> {
        let (snapshot, namespace) = (self.snapshot_for(operation), operation.namespace);
        let is_pinned = matches!(operation.within, Within::Transaction(_) | Within::Moment(_));
        let target = Target::find(self, &snapshot, namespace)?;
        if self.is_oplog(namespace) {
            let scope = operation.scope(Collation::simple())?;
            return Ok(Reading { snapshot, is_pinned, target, scope, view_stages: Some(ArrayBuf::new()) });
        } else if matches!(target, Target::Missing(_))
            && let Some((base, view)) = self.catalog.resolve(&snapshot, namespace)?
        {
            let (target, scope) = (Target::find(self, &snapshot, &base)?, operation.scope(&view.collation)?);
            let agrees = *scope.collation() == view.collation;
            ensure!(agrees, OptionNotSupportedOnView, "the view {namespace} can be read only with its own collation");
            return Ok(Reading { snapshot, is_pinned, target, scope, view_stages: Some(view.stages) });
        }
        Ok(Reading { snapshot, is_pinned, scope: operation.scope(target.collation())?, target, view_stages: None })
    }
}

impl Reading {
    #[inline]
    fn run<T>(&self, db: &Db, operation: Operation<'_>, body: impl FnOnce(&Context<'_>) -> Result<T>) -> Result<T> {
        body(&db.context(&self.target.view(db, &self.snapshot).noting(operation.notes), operation.interrupt))
    }

    fn distinct(&self, db: &Db, operation: Operation<'_>, distinct: Distinct<'_>) -> Result<Plan> {
        match self.view_stages {
            None => self.run(db, operation, |context| distinct.plan(&self.scope, context)),
            Some(_) => self.pipeline(db, operation, &on_view::matching(distinct.filter), distinct.hint, true),
        }
    }

    /// Plans `stages`, after the view's own if this is one.
    fn pipeline(
        &self,
        db: &Db,
        operation: Operation<'_>,
        stages: &Array,
        hint: Option<Value<'_>>,
        allow_disk_use: bool,
    ) -> Result<Plan> {
        let joined: Option<ArrayBuf> = self.view_stages.as_ref().map(|first| first.iter().chain(stages).collect());
        let pipeline = Pipeline::parse(joined.as_deref().unwrap_or(stages), &self.scope)?;
        if db.is_oplog(operation.namespace) {
            return pipeline.plan_over(db.scan_oplog(stages, hint)?, allow_disk_use);
        }
        self.run(db, operation, |context| pipeline.plan(hint, allow_disk_use, context))
    }

    #[inline]
    fn into_cursor(self, plan: Plan, limit: Option<u64>, ending: Ending) -> Cursor {
        let Self { snapshot, is_pinned, target, .. } = self;
        Cursor::new(Query {
            plan,
            target,
            first_snapshot: Some(snapshot),
            is_pinned,
            remaining: limit.unwrap_or(u64::MAX),
            ending,
        })
    }
}
