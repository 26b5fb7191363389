//! `ORDER BY … LIMIT` on an indexed path: reads in the index's order, and stops when no later row can be wanted.
//!
//! It only leaves rows out. Those that it gives are still sorted, for an index has NULLs first and knows no second key.

use skink_db::internal::{Cursor, Find};
use skink_query::index::Index;
use skink_value::{ArrayBuf, Doc, DocBuf, Value, doc};

use super::{Field, Limit, Run, Scan, Step};
use crate::datum::compare::{Sorting, order};
use crate::expr::Slot;
use crate::{Datum, Result, Type};

#[derive(Clone)]
pub struct Top {
    /// Of the first key.
    pub slot: Slot,
    pub sorting: Sorting,
    pub is_only_key: bool,
    pub limit: Limit,
}

/// Is given a document, and returns whether it is a row of the scan and whether more are wanted.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&Doc, &mut Run<'_>) -> Result<(bool, bool)>;

impl Scan {
    /// The documents in the order of the first key, unless no index has that order or another one narrows the scan.
    pub(super) fn in_order(&self, filter: &Doc, run: &Run<'_>) -> Result<Option<(&Top, &Field, Cursor)>> {
        let Some((top, field)) = self.top.as_ref().and_then(|top| Some((top, self.field(top.slot)?))) else {
            return Ok(None);
        };
        let is_by_names = field.path.iter().all(|step| matches!(step, Step::Name(_)));
        let is_ordered_alike =
            self.table.outline.compares_bytes && !matches!(field.declared, Type::Time | Type::Interval);
        let Some(path) = field.dotted().filter(|_| is_by_names && is_ordered_alike) else { return Ok(None) };
        let has_that_order = |Index { spec, multikey, .. }: &&Index| {
            let has_every_document = !spec.is_sparse() && spec.partial_filter().is_none() && !spec.is_hidden();
            let is_plain = spec.key_pattern().iter().all(|key| key.kind().is_number() && !key.name().ends_with(b"$**"));
            let leads = spec.key_pattern().first().is_some_and(|first| first.is_named(path.as_bytes()));
            has_every_document && is_plain && leads && multikey.is_empty() && spec.collation().is_simple()
        };
        let Some(index) = self.table.outline.indexes.iter().find(has_that_order) else { return Ok(None) };
        let (store, name) = (run.store, index.spec.name());
        let mut unordered = store.find(&self.table.namespace, filter)?.describe();
        while let Some(stage) = unordered {
            if stage.inputs.len() > 1
                || stage.details.get("indexName").is_some_and(|other| other.as_str() != Some(name))
            {
                return Ok(None);
            }
            unordered = stage.inputs.into_iter().next();
        }
        let sort = DocBuf::build(|sort| _ = sort.push(&path, if top.sorting.descending { -1 } else { 1 }));
        let find = Find { filter, sort: &sort, hint: Some(Value::string(name)), ..Find::default() };
        Ok(Some((top, field, store.call.db.find(store.operation(&self.table.namespace), find)?)))
    }

    /// Returns false if `visit` has wanted no more.
    pub(super) fn read_top(
        &self,
        (top, field, mut ordered): (&Top, &Field, Cursor),
        filter: &Doc,
        run: &mut Run<'_>,
        visit: Visit<'_>,
    ) -> Result<bool> {
        let (store, wanted) = (run.store, top.limit.range(run)?.end);
        let is_null = DocBuf::build(|test| _ = test.push(field.dotted().unwrap_or_default(), Value::Null));
        let nulls = doc! { "$and": [filter, &is_null].iter().collect::<ArrayBuf>() };
        let (mut given, mut wants_more) = (0, true);
        for reads_nulls in [top.sorting.nulls_first, !top.sorting.nulls_first] {
            if given >= wanted || !wants_more {
                break;
            }
            let (cursor, mut last) =
                (if reads_nulls { &mut store.find(&self.table.namespace, &nulls)? } else { &mut ordered }, Datum::Null);
            store.read(cursor, &mut |document| {
                let key = field.convert(field.find(document));
                if key.is_null() != reads_nulls {
                    return Ok(true);
                } else if given >= wanted && (top.is_only_key || order(&key, &last).is_ne()) {
                    return Ok(false);
                }
                let is_row;
                (is_row, wants_more) = visit(document, run)?;
                (given, last) = (given + u64::from(is_row), key);
                Ok(wants_more)
            })?;
        }
        Ok(wants_more)
    }
}
