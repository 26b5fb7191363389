//! Writes as `explain` runs them: they find their documents and count what they would do, and change nothing.

use skink_query::filter::Filter;
use skink_query::plan::{Find, counter};
use skink_query::projection::Projection;
use skink_query::{Context, Description, Operator, Plan, Row, Scope, update};
use skink_value::{Array, ArrayBuf, Doc, Result, ValueBuf, doc, ensure};

use super::Cursor;
use crate::{Db, Delete, Operation, Returning, Update};

impl Db {
    /// `returning` is set for `findAndModify`.
    pub fn rehearse_update(
        &self,
        operation: Operation<'_>,
        update: Update<'_>,
        returning: Option<Returning<'_>>,
    ) -> Result<Cursor> {
        let Update { filter, sort, hint, multi, upsert, .. } = update;
        let scope = operation
            .scope(&self.collation_for_writing(operation)?)?
            .with_constants(update.constants.unwrap_or_default())?;
        let change = Change {
            spec: ValueBuf::new(update.change),
            array_filters: update.array_filters.map(Array::to_owned),
            filter: if upsert { Filter::parse_for_upsert } else { Filter::parse }(filter, &scope)?,
            scope,
            upsert,
        };
        ensure!(!(change.compile()?.is_replacement() && multi), FailedToParse, "a replacement cannot have multi: true");
        let find = Find { filter, sort, hint, limit: (!multi).then_some(1), ..Find::default() };
        self.rehearse(operation, find, Some(change), returning)
    }

    /// `returning` is set for `findAndModify`.
    pub fn rehearse_delete(
        &self,
        operation: Operation<'_>,
        Delete { filter, sort, hint, multi }: Delete<'_>,
        returning: Option<Returning<'_>>,
    ) -> Result<Cursor> {
        let find = Find { filter, sort, hint, limit: (!multi).then_some(1), ..Find::default() };
        self.rehearse(operation, find, None, returning)
    }

    fn rehearse(
        &self,
        operation: Operation<'_>,
        find: Find<'_>,
        change: Option<Change>,
        returning: Option<Returning<'_>>,
    ) -> Result<Cursor> {
        let scope = operation.scope(&self.collation_for_writing(operation)?)?;
        let projection = returning.map(|returning| returning.projection).filter(|projection| !projection.is_empty());
        let parse = |projection| Projection::parse_for_find(projection, &Filter::parse(find.filter, &scope)?, &scope);
        let is_projected = projection.map(parse).transpose()?.is_some();
        let returns = returning.map(|returning| Returns { new: returning.new, is_projected });
        let mut cursor = self.find(operation, find)?;
        cursor.query = cursor.query.map(|mut query| {
            query.plan = Box::new(Rehearsal { input: query.plan, change, returns, tally: None });
            query
        });
        Ok(cursor)
    }
}

/// An update as it was written, because its compiled form borrows from that.
struct Change {
    spec: ValueBuf,
    array_filters: Option<ArrayBuf>,
    filter: Filter,
    scope: Scope,
    upsert: bool,
}

impl Change {
    fn compile(&self) -> Result<update::Update<'_>> {
        update::Update::parse(self.spec.get(), self.array_filters.as_deref(), &self.scope)
    }
}

#[derive(Clone, Copy)]
struct Returns {
    new: bool,
    is_projected: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    matched: u64,
    modified: u64,
    upserted: u64,
}

/// It does all its work in the first `advance`, and gives no rows.
struct Rehearsal {
    input: Plan,
    /// `None` for a delete.
    change: Option<Change>,
    returns: Option<Returns>,
    tally: Option<Tally>,
}

impl Operator for Rehearsal {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        let (tally, mut new) = (self.tally.get_or_insert_default(), Vec::new());
        let update = self.change.as_ref().map(|change| Ok((change.compile()?, &change.filter))).transpose()?;
        while self.input.advance(context)? {
            tally.matched += 1;
            if let Some((update, filter)) = &update {
                let old = self.input.row().document;
                tally.modified += u64::from(update.apply(old, Some(filter), &mut new)?);
            }
        }
        tally.upserted = u64::from(tally.matched == 0 && self.change.as_ref().is_some_and(|change| change.upsert));
        Ok(false)
    }

    fn row(&self) -> Row<'_> {
        Doc::EMPTY.into()
    }

    fn release(&mut self) {
        self.input.release();
    }

    fn describe(&self) -> Description {
        let details = self.tally.map(|Tally { matched, modified, upserted }| match self.change {
            None => doc! { "nWouldDelete": counter(matched) },
            Some(_) => {
                doc! { "nMatched": counter(matched), "nWouldModify": counter(modified), "nWouldUpsert": counter(upserted) }
            }
        });
        let Tally { matched, upserted, .. } = self.tally.unwrap_or_default();
        let rows = self.returns.map_or(0, |returns| if returns.new { matched + upserted } else { matched });
        let over = |stage, input| Description { stage, rows, inputs: vec![input], ..Description::default() };
        let write = over(if self.change.is_some() { "UPDATE" } else { "DELETE" }, self.input.describe());
        let write = Description { details: details.unwrap_or_default(), ..write };
        if self.returns.is_some_and(|returns| returns.is_projected) { over("PROJECTION_DEFAULT", write) } else { write }
    }
}
