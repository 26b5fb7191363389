//! Finds the documents that an update or a delete applies to, and runs it on each.

use std::cell::OnceCell;
use std::collections::VecDeque;

use skink_query::filter::Filter;
use skink_query::plan::Selection;
use skink_query::sort::{Sorted, Sorter};
use skink_query::{Context, Plan, RecordId, Scope, Source};
use skink_value::{Collation, Doc, Result, Value, error};

use super::insert::spoils_transaction;
use super::writer::Writer;
use crate::layout::RecordKey;
use crate::read::{IdKey, View, record_id};
use crate::{Db, Operation};

const DOCUMENTS_PER_TRANSACTION: usize = 512;

/// Which documents a statement wants.
#[derive(Clone, Copy)]
pub struct Criteria<'a> {
    pub filter: &'a Doc,
    pub sort: &'a Doc,
    pub hint: Option<Value<'a>>,
    /// An upsert builds its document from the filter, so the filter may not hold `$expr`.
    pub upsert: bool,
}

pub struct Matcher<'a> {
    criteria: Criteria<'a>,
    scope: &'a Scope,
    /// When this is set, the selection is compiled only if something asks for it.
    by_id: Option<IdKey>,
    selection: OnceCell<Selection<'a>>,
    /// What the last attempt found. After a conflict, it spares a second scan.
    last_found: Option<RecordId>,
}

impl<'a> Matcher<'a> {
    /// `collation` is the collection's.
    #[inline]
    pub fn new(criteria: Criteria<'a>, scope: &'a Scope, collation: &Collation) -> Result<Self> {
        let is_bare = criteria.hint.is_none() && criteria.sort.is_empty();
        let by_id = is_bare.then(|| IdKey::of(criteria.filter, scope, collation)).flatten();
        let matcher = Self { criteria, scope, by_id, selection: OnceCell::new(), last_found: None };
        if !matcher.is_by_id() {
            matcher.selection()?;
        }
        Ok(matcher)
    }

    /// Whether at most one document can match.
    pub fn is_by_id(&self) -> bool {
        self.by_id.is_some()
    }

    pub fn filter(&self) -> Result<&Filter> {
        Ok(&self.selection()?.filter)
    }

    /// The filter, unless it names only the `_id`.
    pub fn filter_beyond_id(&self) -> Option<&Filter> {
        self.selection.get().filter(|_| !self.is_by_id()).map(|selection| &selection.filter)
    }

    /// Replaces the contents of `document` with the first match.
    #[inline]
    pub fn first(&mut self, context: &Context<'_>, document: &mut Vec<u8>) -> Result<Option<RecordId>> {
        if let Some(key) = &self.by_id {
            return key.fetch(context.source, document);
        }
        if let Some(id) = self.last_found.filter(|_| self.criteria.sort.is_empty())
            && self.still_matches(context.source, id, document)?
        {
            return Ok(Some(id));
        }
        let mut plan = Selection { limit: Some(1), ..self.selection()?.clone() }.plan(context)?;
        self.last_found = next_id(&mut plan, context)?;
        if self.last_found.is_some() {
            plan.row().document.as_bytes().clone_into(document);
        }
        Ok(self.last_found)
    }

    fn selection(&self) -> Result<&Selection<'a>> {
        if let Some(selection) = self.selection.get() {
            return Ok(selection);
        }
        let Criteria { filter, sort, hint, upsert } = self.criteria;
        let filter = if upsert { Filter::parse_for_upsert } else { Filter::parse }(filter, self.scope)?;
        let selection = Selection { hint, ..Selection::new(filter) }.sorted_by(sort, self.scope)?;
        Ok(self.selection.get_or_init(|| selection))
    }

    fn still_matches(&self, source: &dyn Source, id: RecordId, document: &mut Vec<u8>) -> Result<bool> {
        Ok(source.fetch(id, document)? && self.filter()?.matches(Doc::from_trusted(document))?)
    }
}

fn next_id(plan: &mut Plan, context: &Context<'_>) -> Result<Option<RecordId>> {
    let id = |plan: &Plan| plan.row().metadata.record_id.ok_or_else(|| error!(InternalError, "a row has no record id"));
    plan.advance(context)?.then(|| id(plan)).transpose()
}

/// In which order the matches are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// An update may rely on a hinted index's order to keep a unique key from meeting its neighbour's.
    AsFound,
    /// Each leaf is rewritten once and beside its neighbours, which is what frees whole pages on a full disk.
    AsStored,
}

/// What a write did to the documents that it matched.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub matched: u64,
    pub changed: u64,
}

impl Db {
    /// Calls `write`, which returns whether it changed anything, on every match. If it fails on a document, those
    /// before it stay written.
    ///
    /// The matches are listed first, so that a document which the write moves along an index is not met twice, and so
    /// that no snapshot stays pinned under a long run of writes. Each is tested again when its turn comes.
    pub(super) fn write_matches(
        &self,
        operation: Operation<'_>,
        matcher: &Matcher<'_>,
        order: Order,
        limit: Option<u64>,
        mut write: impl FnMut(&mut Writer<'_>, RecordId, &Doc) -> Result<bool>,
    ) -> Result<Tally> {
        let Operation { namespace, interrupt, .. } = operation;
        let mut total = Tally::default();
        let Some((records, mut listed)) = self.list_matches(operation, matcher, order, limit)? else {
            return Ok(total);
        };
        let (mut queue, mut document) = (VecDeque::new(), Vec::new());
        loop {
            while queue.len() < DOCUMENTS_PER_TRANSACTION && listed.advance()? {
                queue.push_back(record_id(listed.payload())?);
            }
            if queue.is_empty() {
                return Ok(total);
            }
            let (handled, tally) = self.in_step_some(operation, queue.len(), |mut transaction, most| {
                let collection =
                    self.catalog.get(transaction.snapshot(), namespace)?.filter(|now| now.records == records);
                let collection =
                    collection.ok_or_else(|| error!(QueryPlanKilled, "collection dropped or renamed: {namespace}"))?;
                let (mut writer, mut handled, mut tally) = (Writer::new(transaction, collection)?, 0, Tally::default());
                while handled < most && !writer.is_full() {
                    interrupt.tick()?;
                    let id = queue[handled];
                    let changed = matcher.still_matches(&writer.view(self), id, &mut document).and_then(|matches| {
                        matches.then(|| write(&mut writer, id, Doc::from_trusted(&document))).transpose()
                    });
                    match changed {
                        Ok(None) => {}
                        Ok(Some(changed)) => {
                            tally = Tally { matched: tally.matched + 1, changed: tally.changed + u64::from(changed) }
                        }
                        Err(error) if spoils_transaction(&error) => return Err(error),
                        Err(error) => return writer.commit().and(Err(error)),
                    }
                    handled += 1;
                }
                writer.commit().map(|()| (handled, tally))
            })?;
            queue.drain(..handled);
            total = Tally { matched: total.matched + tally.matched, changed: total.changed + tally.changed };
        }
    }

    /// The collection's table and the ids of the matches. Even unsorted they go through a sorter, which can spill.
    fn list_matches(
        &self,
        operation: Operation<'_>,
        matcher: &Matcher<'_>,
        order: Order,
        limit: Option<u64>,
    ) -> Result<Option<(skink_store::TableId, Sorted)>> {
        let snapshot = self.snapshot_for(operation);
        let Some(collection) = self.catalog.get(&snapshot, operation.namespace)? else { return Ok(None) };
        let view = View::of(&collection, &snapshot, &self.catalog);
        let context = self.context(&view, operation.interrupt);
        let mut plan =
            Selection { paths_read: Some(Vec::new()), limit, ..matcher.selection()?.clone() }.plan(&context)?;
        let mut ids = Sorter::new(&self.workspace, true);
        while let Some(id) = next_id(&mut plan, &context)? {
            let key = RecordKey::new(id);
            ids.push(if order == Order::AsStored { &key } else { &[] }, &key)?;
        }
        Ok(Some((collection.records, ids.finish(operation.interrupt)?)))
    }
}
