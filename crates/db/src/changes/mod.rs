//! Change streams, which are read from the log.
//!
//! Each commit carries a [`note`] of what its writes mean. A `follower` turns those into events, the client's stages
//! reshape them, and `delivery` hands them over. A stream holds a place in the log and pins nothing.
//!
//! Invariants: a stream shows only what is durable, each change once and in the order of commit. What it cannot show
//! is an error, never a gap.

mod delivery;
mod description;
mod event;
mod follower;
pub(crate) mod note;
mod oplog;
mod token;

use std::sync::Arc;
use std::time::{Duration, Instant};

use delivery::Delivery;
pub(crate) use event::namespace_to_doc;
use follower::{Follower, Progress};
pub use oplog::OPLOG;
use parking_lot::Mutex;
use skink_query::Interrupt;
use skink_query::pipeline::Pipeline;
use skink_store::{Retention, Store, TableId};
use skink_value::{Array, ArrayBuf, Collation, Doc, DocBuf, Namespace, Result, Timestamp, bail, doc, ensure};
use token::Token;

use crate::error::Coded;
use crate::{Cursor, Db, Operation};

/// What is kept of the log, unless it is set, until the first stream is opened and from then on. A short log's files
/// are reused while they are still in memory, which makes writes cheaper for those who never read it.
const UNWATCHED_HISTORY: u64 = 32 << 20;
pub(crate) const WATCHED_HISTORY: u64 = 1 << 30;

/// In the bookkeeping table, once a stream has been opened.
const WATCHED_KEY: &[u8] = b"watched";

/// So that a stream on a quiet collection is not woken for each write to a busy one.
const SHORTEST_SLEEP: Duration = Duration::from_millis(2);

const STAGES: [&str; 8] =
    ["$match", "$project", "$addFields", "$set", "$unset", "$replaceRoot", "$replaceWith", "$redact"];
const SPLIT_STAGE: &str = "$changeStreamSplitLargeEvent";

#[derive(Clone, Debug)]
pub struct Subscription {
    pub watched: Watched,
    /// `fullDocument`, for updates.
    pub after: Images,
    /// `fullDocumentBeforeChange`.
    pub before: Images,
    pub shows_expanded_events: bool,
}

#[derive(Clone, Debug)]
pub enum Watched {
    Collection(Namespace),
    Database(String),
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Images {
    None,
    /// The document as it is when the event is read.
    Current,
    WhenAvailable,
    Required,
}

#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    Now,
    At(Timestamp),
    ResumeAfter(&'a Doc),
    /// Unlike resuming, this can go on past the event that ended a stream.
    After(&'a Doc),
}

/// A cursor's hold on its stream.
pub(crate) struct Stream {
    store: Arc<Store>,
    progress: Arc<Mutex<Progress>>,
    start: Token,
    last_woken: Instant,
}

impl Stream {
    /// `holds_row` says that the last row has not reached the client.
    pub fn seal_batch(&self, holds_row: bool) -> Result<DocBuf> {
        self.store.sync().coded()?;
        let progress = self.progress.lock();
        Ok(if holds_row { progress.before_row } else { progress.reached }.to_doc())
    }

    pub fn is_invalidated(&self) -> bool {
        let reached = self.progress.lock().reached;
        reached.part == Token::INVALIDATE && reached != self.start
    }

    pub fn wait(&mut self, deadline: Instant) {
        std::thread::sleep((self.last_woken + SHORTEST_SLEEP).min(deadline).saturating_duration_since(Instant::now()));
        let read_through = self.progress.lock().read_through;
        self.store.wait_for_commit(read_through, deadline);
        self.last_woken = Instant::now();
    }
}

impl Db {
    /// `stages` are those that follow `$changeStream`.
    pub fn watch(
        &self,
        operation: Operation<'_>,
        watch: Subscription,
        start: Start<'_>,
        stages: &Array,
    ) -> Result<Cursor> {
        if let Watched::Collection(namespace) = &watch.watched {
            self.find_collection(&self.snapshot(), namespace)?;
        }
        let name_of = |stage| skink_value::Value::as_doc(stage).and_then(Doc::first).map(|stage| stage.keyword());
        let splits = stages.iter().last().and_then(name_of) == Some(SPLIT_STAGE);
        let takes_nothing = |stage: skink_value::Value<'_>| stage.as_doc() == Some(&doc! { SPLIT_STAGE: doc! {} });
        ensure!(
            !splits || stages.iter().last().is_some_and(takes_nothing),
            7182800,
            "{SPLIT_STAGE} takes an empty object"
        );
        let stages: ArrayBuf = stages.iter().take(stages.len() - usize::from(splits)).collect();
        for name in stages.iter().filter_map(name_of).filter(|name| !STAGES.contains(name)) {
            ensure!(name != SPLIT_STAGE, 7182802, "{SPLIT_STAGE} must be the last stage");
            let is_stage = skink_query::pipeline::stage_names().chain(["$out", "$merge"]).any(|known| known == name);
            ensure!(!is_stage, IllegalOperation, "{name} is not permitted in a $changeStream pipeline");
        }
        let pipeline = Pipeline::parse(&stages, &operation.scope(Collation::simple())?)?;
        let start = self.locate(start)?;
        self.keep_history();

        let follower = Follower::new(Arc::clone(&self.store), Arc::clone(&self.catalog), watch, start);
        let progress = follower.progress();
        let plan = Delivery::new(pipeline.plan_over(Box::new(follower), false)?, Arc::clone(&progress), splits);
        Ok(Cursor::following(
            Box::new(plan),
            operation.namespace,
            Stream { store: Arc::clone(&self.store), progress, start, last_woken: Instant::now() },
        ))
    }

    fn locate(&self, start: Start<'_>) -> Result<Token> {
        let token = match start {
            Start::Now => return Ok(Token::past(self.store.timestamp())),
            Start::At(time) => Token::past(time.to_bits().saturating_sub(1)),
            Start::ResumeAfter(token) | Start::After(token) => Token::parse(token)?,
        };
        if token.part == Token::INVALIDATE && matches!(start, Start::ResumeAfter(_)) {
            bail!(InvalidResumeToken, "a stream cannot be resumed after the event that ended it: use startAfter");
        }
        // A secondary may only be behind.
        let is_to_come = self.takes_writes() && token.is_of_event() && token.timestamp > self.store.timestamp();
        ensure!(!is_to_come, ChangeStreamFatalError, "the resume token is of no change that took place here");
        let (floor, _) = self.store.history();
        ensure!(
            token.timestamp.saturating_sub(token.is_of_event().into()) >= floor,
            ChangeStreamHistoryLost,
            "the stream cannot start there, because the log goes back only to {}: see --oplogSize",
            skink_value::Value::Timestamp(Timestamp::from_bits(floor))
        );
        Ok(token)
    }

    /// From now on, and after restarts, keeps enough of the log to resume from.
    pub fn keep_history(&self) {
        if self.options.is_member {
            return;
        }
        let noted = self.transact(&Interrupt::default(), |mut transaction| {
            if transaction.snapshot().get(TableId::BOOKKEEPING, WATCHED_KEY).coded()?.is_none() {
                transaction.claim(TableId::BOOKKEEPING, WATCHED_KEY).coded()?;
                transaction.insert(TableId::BOOKKEEPING, WATCHED_KEY, &[]);
            }
            transaction.commit().coded()
        });
        if let Err(error) = noted {
            tracing::warn!(%error, "a long log will be kept only until the next restart");
        }
        self.store.retain_log(self.options.retention(WATCHED_HISTORY));
    }

    /// The store is opened with a long log, so that its first checkpoint gives up nothing before this has looked. A member's
    /// stays long, for those that have been away.
    pub(crate) fn shorten_unwatched_history(&self) {
        if !self.options.is_member && matches!(self.snapshot().get(TableId::BOOKKEEPING, WATCHED_KEY), Ok(None)) {
            self.store.retain_log(self.options.retention(UNWATCHED_HISTORY));
        }
    }

    /// The time after which the log has every commit, and the size of those.
    pub fn history(&self) -> (Timestamp, u64) {
        let (floor, bytes) = self.store.history();
        (Timestamp::from_bits(floor), bytes)
    }
}

impl crate::Options {
    pub(crate) fn retention(&self, default_size: u64) -> Retention {
        Retention { bytes: self.history_size.unwrap_or(default_size), age: self.history_age }
    }
}
