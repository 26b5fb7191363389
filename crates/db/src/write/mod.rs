//! Inserts, updates and deletes.
//!
//! As in MongoDB, each document is written atomically with its index entries, and a write of many documents is not
//! atomic as a whole, outside a transaction. A write that meets a conflict tries again by itself.

mod capped;
mod delete;
mod insert;
mod key_change;
mod matches;
mod profile;
mod storable;
mod update;
mod writer;

use std::time::Duration;

pub use delete::Delete;
pub use insert::{Insert, Inserted};
pub(crate) use key_change::KeyChange;
pub use profile::SYSTEM_PROFILE;
use skink_query::Interrupt;
use skink_store::Transaction;
use skink_value::{Code, Collation, Namespace, Result, ensure};
pub(crate) use storable::check_limits;
pub use update::{Returning, Update, Updated};
pub(crate) use writer::{Writer, duplicate_key};

use crate::catalog::SYSTEM_VIEWS;
use crate::transaction::Step;
use crate::{Db, Operation};

/// A write of many documents commits whenever it holds this many bytes, which bounds its memory and what a conflict
/// makes it do again.
pub(crate) const TRANSACTION_SIZE: usize = 512 << 10;

/// A snapshot gets too old only under a slow attempt, and the next will be as slow.
const MOST_OUTDATED_ATTEMPTS: u32 = 3;

fn check_writable(namespace: &Namespace) -> Result<()> {
    ensure!(
        namespace.collection() != SYSTEM_VIEWS,
        InvalidNamespace,
        "only create, collMod and drop write to {namespace}"
    );
    ensure!(namespace.collection() != SYSTEM_PROFILE, InvalidNamespace, "only the profiler writes to {namespace}");
    Ok(())
}

impl Db {
    /// The default collation of a collection that is about to be written.
    #[inline]
    pub(crate) fn collation_for_writing(&self, operation: Operation<'_>) -> Result<Collation> {
        check_writable(operation.namespace)?;
        let collection = self.find_collection(&self.snapshot_for(operation), operation.namespace)?;
        Ok(collection.map(|collection| collection.collation().clone()).unwrap_or_default())
    }

    /// Runs `attempt`, which commits the transaction it is given, until it ends in anything but a conflict.
    #[inline]
    pub(crate) fn transact<T>(
        &self,
        interrupt: &Interrupt,
        mut attempt: impl FnMut(Transaction) -> Result<T>,
    ) -> Result<T> {
        despite_conflicts(interrupt, || attempt(self.store.begin()))
    }

    /// Like [`Self::in_step`], for an attempt that writes as many documents as it is told, up to `most`.
    ///
    /// Each failure halves that, so that a hot document or a nearly full disk cannot hold up a whole batch.
    fn in_step_some<T>(
        &self,
        operation: Operation<'_>,
        mut most: usize,
        mut attempt: impl FnMut(Step<'_>, usize) -> Result<T>,
    ) -> Result<T> {
        loop {
            let mut tried = most;
            let result = self.in_step(operation, |step| {
                (tried, most) = (most, most.div_ceil(2));
                attempt(step, tried)
            });
            if tried <= 1 || !result.as_ref().is_err_and(|error| error.code() == Code::OutOfDiskSpace) {
                return result;
            }
        }
    }
}

#[inline]
pub(crate) fn despite_conflicts<T>(interrupt: &Interrupt, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (mut conflicts, mut outdated) = (0, 0);
    loop {
        match attempt() {
            Err(error) if error.code() == Code::WriteConflict => conflicts += 1,
            Err(error) if error.code() == Code::SnapshotTooOld && outdated < MOST_OUTDATED_ATTEMPTS => outdated += 1,
            result => return result,
        }
        interrupt.check()?;
        back_off(conflicts);
    }
}

/// The other transaction is usually about to end, and may only need this thread's core to do so.
fn back_off(conflicts: u32) {
    match conflicts {
        0..4 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(fastrand::u64(..=25 << conflicts.min(8)))),
    }
}
