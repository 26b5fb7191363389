//! Finds the documents of a collection whose field equals one of some values, again and again.
//!
//! Each search is an ordinary query, so an index serves it if one can. If the first two had to scan, the collection is
//! hashed. A hash only proposes candidates, and the query's own filter has the last word.

use std::hash::BuildHasher;

use skink_value::key::{self, Direction};
use skink_value::{ArrayBuf, Doc, DocBuf, FieldPath, Result, Value, array, array_index, doc};

use super::table::{Builder, Table};
use super::{add_work, plan_on, values_at};
use crate::filter::Filter;
use crate::plan::Selection;
use crate::{Context, Description, Scope};

const SCANS_BEFORE_HASHING: u32 = 2;

pub struct Equality {
    path: FieldPath,
    scope: Scope,
    scans: u32,
    hasher: foldhash::fast::RandomState,
    hashed: Option<Table>,
    pub work: Description,
}

/// The filter for documents whose `path` equals one of `values`. Unlike `$in`, it takes no value for a pattern.
pub fn filter_spec(path: &FieldPath, values: &[Value<'_>]) -> DocBuf {
    let path = path.dotted();
    let equal_to = |value: &Value<'_>| doc! { path: doc! { "$eq": value } };
    match values {
        [only] => equal_to(only),
        _ => doc! { "$or": values.iter().map(equal_to).collect::<ArrayBuf>() },
    }
}

pub fn both(a: &Doc, b: &Doc) -> DocBuf {
    doc! { "$and": array![a, b] }
}

fn scans_collection(plan: &Description) -> bool {
    plan.stage == "COLLSCAN" || plan.inputs.first().is_some_and(scans_collection)
}

impl Equality {
    pub fn new(path: FieldPath, scope: Scope) -> Self {
        Self { path, scope, scans: 0, hasher: Default::default(), hashed: None, work: Description::default() }
    }

    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// `context` is on the collection to search, and `values` is not empty. A match must pass `restriction` too.
    pub fn find(
        &mut self,
        values: &[Value<'_>],
        restriction: Option<&Doc>,
        context: &Context<'_>,
        found: &mut dyn FnMut(&Doc) -> Result<()>,
    ) -> Result<()> {
        let spec = filter_spec(&self.path, values);
        let spec = restriction.map(|more| both(&spec, more)).unwrap_or(spec);
        let filter = Filter::parse(&spec, &self.scope)?;
        if self.hash_serves(values) {
            let hashes: Vec<u64> = values.iter().map(|&value| self.hash_of(value)).collect();
            let mut check = |candidate: &Doc| {
                context.interrupt.tick()?;
                if filter.matches(candidate)? { found(candidate) } else { Ok(()) }
            };
            return self.hashed.iter_mut().try_for_each(|table| table.find(hashes.iter().copied(), &mut check));
        }

        let mut plan = match context.source.view() {
            None => Selection::new(filter).plan(context)?,
            Some(_) => plan_on(context, [Value::Document(&doc! { "$match": spec })], &self.scope, true)?,
        };
        while plan.advance(context)? {
            found(plan.row().document)?;
        }
        let description = plan.describe();
        add_work(&mut self.work, &description);
        self.observe(&description, context)
    }

    /// An array matches whole, and is not among the keys.
    pub fn hash_serves(&self, values: &[Value<'_>]) -> bool {
        self.hashed.is_some() && values.iter().all(|value| value.as_array().is_none())
    }

    /// Takes note of how a search was done, and hashes the collection if it is scanned too often.
    pub fn observe(&mut self, search: &Description, context: &Context<'_>) -> Result<()> {
        // To a filter, a number in a path is both a position and a name.
        let has_keys = || self.path.parts().iter().all(|part| array_index(part).is_none());
        if scans_collection(search) && self.hashed.is_none() && has_keys() {
            self.scans = self.scans.saturating_add(1);
            if self.scans == SCANS_BEFORE_HASHING {
                self.hashed = Some(self.hash(context)?);
            }
        }
        Ok(())
    }

    pub fn release(&mut self) {
        if self.hashed.take_if(|table| matches!(table, Table::Memory { .. })).is_some() {
            self.scans = 0;
        }
    }

    fn hash_of(&self, value: Value<'_>) -> u64 {
        let mut key = Vec::new();
        key::encode(value, Direction::Ascending, self.scope.collation(), &mut key);
        self.hasher.hash_one(key)
    }

    fn hash(&mut self, context: &Context<'_>) -> Result<Table> {
        // Null also matches what is missing, by rules that only the filter knows.
        let matches_null = Filter::parse(&filter_spec(&self.path, &[Value::Null]), &self.scope)?;
        let (mut table, mut rows) = (Builder::new(context), plan_on(context, [], &self.scope, true)?);
        while rows.advance(context)? {
            let document = rows.row().document;
            self.work.documents_examined += 1;
            let mut values = Vec::new();
            values_at(Value::Document(document), self.path.parts(), &mut values);
            values.extend(matches_null.matches(document)?.then_some(Value::Null));
            table.add(document, values.into_iter().map(|value| self.hash_of(value)), context)?;
        }
        table.finish(context)
    }
}
