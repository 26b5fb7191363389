//! Transactions that span operations, and the steps by which any write reaches the store.
//!
//! Invariant: every write goes through a [`Step`]. Outside a transaction a step is a commit of its own, tried again
//! after a conflict. Inside one it only adds to what will be committed, and a conflict is the caller's to deal with.

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skink_query::RecordId;
use skink_store::Snapshot;
use skink_value::{Code, Doc, Error, Result, Timestamp, ensure};
use smallvec::SmallVec;

use crate::catalog::Collection;
use crate::changes::note;
use crate::error::Coded;
use crate::{Db, Operation, Receipt};

/// One transaction's writes, with their index entries. While open it takes about twice that in memory.
pub const LARGEST_TRANSACTION: usize = 256 << 20;

/// What the open transactions may hold between them is a quarter of the cache, and at least this.
const SMALLEST_ALLOWANCE: usize = 64 << 20;

/// What an operation is part of.
#[derive(Clone, Copy, Default)]
pub enum Within<'a> {
    #[default]
    Nothing,
    Transaction(&'a Transaction),
    /// For reads.
    Moment(&'a Moment),
    /// For writes of one document each, which take effect once however often they are sent.
    Retry(Receipt),
}

/// Reads one snapshot, with its own writes. Dropping it aborts it.
///
/// After an operation within it has failed, it may hold part of that operation's work.
pub struct Transaction(RefCell<Open>);

pub(crate) struct Open {
    store: skink_store::Transaction,
    written: Vec<Written>,
    /// `None` for the short transaction that a retryable write makes for itself.
    charge: Option<Charge>,
}

/// The database as it was at one time.
#[derive(Clone)]
pub struct Moment {
    snapshot: Snapshot,
    pub time: Timestamp,
}

impl Moment {
    pub fn is_expired(&self) -> bool {
        self.snapshot.is_expired()
    }
}

/// What a commit must tell one collection's index build and tailing cursors.
pub(crate) struct Written {
    pub collection: Arc<Collection>,
    pub records: SmallVec<[RecordId; 4]>,
    pub evicted_through: u64,
}

/// A transaction's part of the memory that all of them may hold.
struct Charge {
    total: Arc<AtomicUsize>,
    allowance: usize,
    own: usize,
}

impl Charge {
    fn raise_to(&mut self, size: usize) -> Result<()> {
        let added = size.saturating_sub(self.own);
        self.own += added;
        let total = self.total.fetch_add(added, Ordering::Relaxed) + added;
        let largest = self.allowance.min(LARGEST_TRANSACTION);
        ensure!(size <= largest, TransactionTooLargeForCache, "a transaction can write at most {} MiB", largest >> 20);
        ensure!(
            total <= self.allowance,
            WriteConflict,
            "the open transactions together would hold more than their {} MiB",
            self.allowance >> 20
        );
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own, Ordering::Relaxed);
    }
}

impl Transaction {
    pub(crate) fn around(store: skink_store::Transaction) -> Self {
        Self(RefCell::new(Open { store, written: Vec::new(), charge: None }))
    }

    pub(crate) fn step(&self) -> Step<'_> {
        let open = self.0.borrow_mut();
        Step::Part { size_before: open.store.size(), open }
    }

    pub fn has_written(&self) -> bool {
        self.0.borrow().store.size() > 0
    }

    /// Whether its snapshot has been given up, so that it can only be aborted.
    pub fn is_expired(&self) -> bool {
        self.0.borrow().store.is_expired()
    }

    /// `session` holds the fields by which change streams show whose transaction it was.
    pub fn commit(self, session: &Doc) -> Result<()> {
        let Open { store, mut written, charge: _held } = self.0.into_inner();
        // One order for all, so that two commits and two index builds cannot wait for one another in a circle.
        written.sort_unstable_by_key(|written| written.collection.records);
        commit(store, &written, session)
    }
}

#[inline]
fn commit(transaction: skink_store::Transaction, written: &[Written], session: &Doc) -> Result<()> {
    let builds: SmallVec<[_; 1]> =
        written.iter().map(|written| written.collection.activity.written_during_build.read()).collect();
    note::commit(transaction, session)?;
    for (Written { collection, records, evicted_through }, build) in written.iter().zip(builds) {
        build.iter().for_each(|noted| noted.lock().extend_from_slice(records));
        if collection.cap.is_some() {
            collection.activity.evicted_through.fetch_max(*evicted_through, Ordering::Relaxed);
            collection.activity.written.raise();
        }
    }
    Ok(())
}

#[expect(clippy::large_enum_variant, reason = "the large one is the common one, and lives on the stack")]
pub(crate) enum Step<'a> {
    Whole(skink_store::Transaction),
    Part { open: RefMut<'a, Open>, size_before: usize },
}

impl Step<'_> {
    /// The size of this step's own writes.
    #[inline]
    pub fn added(&self) -> usize {
        match self {
            Step::Whole(store) => store.size(),
            Step::Part { open, size_before } => open.store.size() - size_before,
        }
    }

    /// Whether it belongs to a transaction that a client may keep open.
    pub fn may_linger(&self) -> bool {
        matches!(self, Step::Part { open, .. } if open.charge.is_some())
    }

    #[inline]
    pub fn finish(self, written: Option<Written>) -> Result<()> {
        let mut open = match self {
            Step::Whole(store) => return commit(store, written.as_slice(), Doc::EMPTY),
            Step::Part { open, .. } => open,
        };
        if let Some(new) = written {
            match open.written.iter_mut().find(|known| known.collection.records == new.collection.records) {
                Some(known) => {
                    known.records.extend(new.records);
                    known.evicted_through = known.evicted_through.max(new.evicted_through);
                }
                None => open.written.push(new),
            }
        }
        let size = open.store.size();
        open.charge.as_mut().map_or(Ok(()), |charge| charge.raise_to(size))
    }
}

impl Deref for Step<'_> {
    type Target = skink_store::Transaction;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Step::Whole(store) => store,
            Step::Part { open, .. } => &open.store,
        }
    }
}

impl DerefMut for Step<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Step::Whole(store) => store,
            Step::Part { open, .. } => &mut open.store,
        }
    }
}

impl Db {
    pub fn begin(&self) -> Transaction {
        self.charged(self.store.begin())
    }

    /// One that sees no further than this handle's other reads. So on a member it can write only if the handle is
    /// [for writers](Self::for_writers).
    pub fn begin_as_handle_reads(&self) -> Transaction {
        if self.options.is_member && !self.reads_ahead {
            self.charged(self.store.begin_reading())
        } else {
            self.begin()
        }
    }

    fn charged(&self, store: skink_store::Transaction) -> Transaction {
        let allowance = (self.options.cache_size as usize / 4).max(SMALLEST_ALLOWANCE);
        let charge = Some(Charge { total: Arc::clone(&self.transaction_bytes), allowance, own: 0 });
        Transaction(RefCell::new(Open { store, written: Vec::new(), charge }))
    }

    /// The time of the last commit.
    pub fn cluster_time(&self) -> Timestamp {
        Timestamp::from_bits(self.store.timestamp())
    }

    /// Now, or an earlier time since the last checkpoint and the last change to any collection's definition.
    pub fn moment(&self, time: Option<Timestamp>) -> Result<Moment> {
        let (snapshot, time) = self.store.snapshot_at(time.map(|time| time.to_bits())).coded()?;
        Ok(Moment { snapshot, time: Timestamp::from_bits(time) })
    }

    #[inline]
    pub(crate) fn snapshot_for(&self, operation: Operation<'_>) -> Snapshot {
        match operation.within {
            Within::Nothing | Within::Retry(_) => self.snapshot(),
            Within::Transaction(transaction) => transaction.0.borrow_mut().store.snapshot().clone(),
            Within::Moment(moment) => moment.snapshot.clone(),
        }
    }

    /// Runs `attempt`, which finishes the step that it is given.
    #[inline]
    pub(crate) fn in_step<T>(
        &self,
        operation: Operation<'_>,
        mut attempt: impl FnMut(Step<'_>) -> Result<T>,
    ) -> Result<T> {
        match operation.within {
            Within::Transaction(transaction) => attempt(transaction.step()).map_err(|error| match error.code() {
                Code::SnapshotTooOld => Error::new(Code::WriteConflict, error.message()),
                _ => error,
            }),
            _ => self.transact(operation.interrupt, |store| attempt(Step::Whole(store))),
        }
    }
}
