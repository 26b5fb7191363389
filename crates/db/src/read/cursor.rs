//! Results that are read a batch at a time.
//!
//! Invariant: between batches a cursor holds keys to resume from and no snapshot, so an idle client pins nothing.
//! The exception is one within a transaction or a snapshot read, which keeps the snapshot that it began with.

use std::sync::Arc;
use std::time::Instant;

use skink_query::filter::Filter;
use skink_query::{Interrupt, Plan, Scope};
use skink_store::Snapshot;
use skink_value::{Collation, Doc, DocBuf, Namespace, Result, ensure, error};

use super::View;
use super::source::Counted;
use crate::Db;
use crate::catalog::Collection;
use crate::changes::Stream;
use crate::output::Output;

pub struct Cursor {
    /// Results that are at hand, last first. They come before any more of the query's.
    ready: Vec<DocBuf>,
    /// `None` once it has no more results.
    pub(super) query: Option<Query>,
    /// So that a cursor is one use of an index, however many batches it takes.
    counted: Counted,
    /// Where the results go instead of to the client. Asking for the first batch writes them, and `explain` does not.
    pub(super) output: Option<Box<Output>>,
    stream: Option<Box<Stream>>,
    /// Results that are made elsewhere, in place of a query's.
    feed: Option<Box<dyn Iterator<Item = Result<DocBuf>> + Send>>,
}

pub(super) struct Query {
    pub plan: Plan,
    pub target: Target,
    /// The snapshot that the query was planned on, which serves its first batch too.
    pub first_snapshot: Option<Snapshot>,
    /// Whether that serves all its batches.
    pub is_pinned: bool,
    /// The most results that can still come, so that reaching a limit closes the cursor without another round trip.
    pub remaining: u64,
    pub ending: Ending,
}

/// How a query meets the end of its results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// When a batch comes up short, as MongoDB's `find` does.
    Met,
    /// By looking past each full batch, as MongoDB's pipelines do.
    Foreseen,
    /// It waits there for more. This holds the count of the collection's writes before the last batch, or on a replica
    /// set's member, where no writer says when its writes can be read, the time of the last commit.
    Tailed(u64),
    /// Only when its change stream is invalidated.
    Followed,
}

pub(super) enum Target {
    Collection(Arc<Collection>),
    Missing(Namespace),
}

impl Target {
    #[inline]
    pub fn find(db: &Db, snapshot: &Snapshot, namespace: &Namespace) -> Result<Self> {
        Ok(db.catalog.get(snapshot, namespace)?.map_or_else(|| Self::Missing(namespace.clone()), Self::Collection))
    }

    #[inline]
    pub fn collation(&self) -> &Collation {
        match self {
            Target::Collection(found) => found.collation(),
            Target::Missing(_) => Collation::simple(),
        }
    }

    pub fn view<'a>(&'a self, db: &'a Db, snapshot: &'a Snapshot) -> View<'a> {
        let catalog = &db.catalog;
        match self {
            Target::Collection(found) => View::new(&found.namespace, snapshot, catalog, Some(found)),
            Target::Missing(namespace) => View::new(namespace, snapshot, catalog, None),
        }
    }
}

impl Query {
    pub fn next_snapshot(&mut self, db: &Db) -> Result<Snapshot> {
        if let Some(snapshot) = if self.is_pinned { self.first_snapshot.clone() } else { self.first_snapshot.take() } {
            return Ok(snapshot);
        }
        ensure!(!self.is_pinned, SnapshotTooOld, "the cursor's snapshot held too much memory, and was given up");
        match (&mut self.ending, &self.target) {
            (Ending::Tailed(seen), _) if db.options.is_member => *seen = db.store.timestamp(),
            (Ending::Tailed(seen), Target::Collection(collection)) => *seen = collection.activity.written.count(),
            _ => {}
        }
        let snapshot = db.snapshot();
        if let Target::Collection(collection) = &mut self.target {
            let namespace = &collection.namespace;
            let now = db.catalog.get(&snapshot, namespace)?.filter(|now| now.records == collection.records);
            *collection = now.ok_or_else(|| error!(QueryPlanKilled, "collection dropped or renamed: {namespace}"))?;
        }
        Ok(snapshot)
    }
}

impl Cursor {
    pub(super) fn new(query: Query) -> Self {
        Self {
            ready: Vec::new(),
            query: Some(query),
            counted: Counted::default(),
            output: None,
            stream: None,
            feed: None,
        }
    }

    pub(crate) fn following(plan: Plan, namespace: &Namespace, stream: Stream) -> Self {
        let (target, ending) = (Target::Missing(namespace.clone()), Ending::Followed);
        let query = Query { plan, target, first_snapshot: None, is_pinned: false, remaining: u64::MAX, ending };
        Self { stream: Some(Box::new(stream)), ..Self::new(query) }
    }

    /// Frees the memory of a snapshot that can no longer be read, without waiting for the client to find that out.
    pub fn release_expired_snapshot(&mut self) {
        if let Some(query) = &mut self.query {
            query.first_snapshot.take_if(|snapshot| snapshot.is_expired());
        }
    }

    pub fn is_change_stream(&self) -> bool {
        self.stream.is_some()
    }

    /// To be called before a change stream's batch is passed on. It makes those events durable, and returns the token
    /// from which to go on after them.
    #[inline]
    pub fn seal_batch(&self) -> Result<Option<DocBuf>> {
        self.stream.as_ref().map(|stream| stream.seal_batch(!self.ready.is_empty())).transpose()
    }

    /// Results that are already known, such as a listing, narrowed by a filter.
    pub fn over(documents: Vec<DocBuf>, filter: &Doc) -> Result<Self> {
        let (filter, mut ready) = (Filter::parse(filter, &Scope::default())?, Vec::new());
        for document in documents.into_iter().rev() {
            ready.extend(filter.matches(&document)?.then_some(document));
        }
        Ok(Self { ready, query: None, counted: Counted::default(), output: None, stream: None, feed: None })
    }

    /// Results that are asked of `feed` only as batches need them.
    pub fn fed_by(feed: impl Iterator<Item = Result<DocBuf>> + Send + 'static) -> Self {
        let feed: Option<Box<dyn Iterator<Item = _> + Send>> = Some(Box::new(feed.fuse()));
        Self { ready: Vec::new(), query: None, counted: Counted::default(), output: None, stream: None, feed }
    }

    /// If the pipeline ends with an `$out` to files, its argument. The cursor then gives what is to be written.
    pub fn take_out_to_files(&mut self) -> Option<DocBuf> {
        match *self.output.take_if(|output| matches!(**output, Output::Files(_)))? {
            Output::Files(spec) => Some(spec),
            _ => None,
        }
    }

    /// Offers results to `accept` until `limit` are taken or it returns false, which keeps that document for the
    /// next batch. Returns whether more may follow. After an error, drop the cursor.
    pub fn next_batch(
        &mut self,
        db: &Db,
        interrupt: &Interrupt,
        mut limit: usize,
        accept: &mut dyn FnMut(&Doc) -> bool,
    ) -> Result<bool> {
        if let Some(output) = self.output.take() {
            return output.write(self, db, interrupt).map(|()| false);
        }
        while limit > 0 && self.ready.pop_if(|document| accept(document)).is_some() {
            limit -= 1;
        }
        while self.ready.is_empty()
            && let Some(document) = self.feed.as_mut().and_then(Iterator::next).transpose()?
        {
            if limit > 0 && accept(&document) {
                limit -= 1;
            } else {
                self.ready.push(document);
            }
        }
        let Some(query) = self.query.as_mut().filter(|_| self.ready.is_empty()) else {
            return Ok(self.query.is_some() || !self.ready.is_empty());
        };
        let snapshot = query.next_snapshot(db)?;
        let view = query.target.view(db, &snapshot);
        view.counted.set(self.counted);
        let context = db.context(&view, interrupt);
        let looks_ahead = query.ending == Ending::Foreseen && limit > 0;
        while query.remaining > 0 && self.ready.is_empty() && (limit > 0 || looks_ahead) {
            if !query.plan.advance(&context)? {
                if matches!(query.ending, Ending::Met | Ending::Foreseen) {
                    query.remaining = 0;
                }
                break;
            }
            query.remaining -= 1;
            let document = query.plan.row().document;
            if limit > 0 && accept(document) {
                limit -= 1;
            } else {
                self.ready.push(document.to_owned());
            }
        }
        self.counted = view.counted.get();
        query.plan.release();
        let is_invalidated = self.stream.as_ref().is_some_and(|stream| stream.is_invalidated());
        self.query.take_if(|query| query.remaining == 0 || is_invalidated);
        Ok(self.query.is_some() || !self.ready.is_empty())
    }

    /// Visits the documents of a query that has not been read from, on one snapshot, until `visit` returns false.
    pub fn visit(&mut self, db: &Db, interrupt: &Interrupt, visit: &mut dyn FnMut(&Doc) -> bool) -> Result<()> {
        let Some(mut query) = self.query.take() else { return Ok(()) };
        let snapshot = query.next_snapshot(db)?;
        let view = query.target.view(db, &snapshot);
        let context = db.context(&view, interrupt);
        while query.remaining > 0 && query.plan.advance(&context)? && visit(query.plan.row().document) {
            query.remaining -= 1;
        }
        Ok(())
    }

    pub fn describe(&self) -> Option<skink_query::Description> {
        self.query.as_ref().map(|query| query.plan.describe())
    }

    /// After an empty batch, waits until there may be more. Returns at once unless the cursor tails or follows.
    pub fn wait_for_more(&mut self, db: &Db, deadline: Instant) {
        self.stream.iter_mut().for_each(|stream| stream.wait(deadline));
        match self.query.as_ref().map(|query| (query.ending, &query.target)) {
            Some((Ending::Tailed(seen), _)) if db.options.is_member => db.store.wait_for_commit(seen, deadline),
            Some((Ending::Tailed(seen), Target::Collection(collection))) => {
                collection.activity.written.wait_past(seen, deadline)
            }
            _ => {}
        }
    }
}
