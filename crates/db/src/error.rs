//! Gives the store's errors their MongoDB codes.

use skink_store::Error as StoreError;
use skink_value::{Code, Error, Result};

use crate::catalog::Collection;

fn from_store(error: StoreError) -> Error {
    let code = match error {
        StoreError::Conflict => Code::WriteConflict,
        StoreError::SnapshotTooOld => Code::SnapshotTooOld,
        StoreError::HistoryLost | StoreError::HistoryDamaged => Code::ChangeStreamHistoryLost,
        StoreError::DiskFull => Code::OutOfDiskSpace,
        StoreError::NotLeading => Code::NotWritablePrimary,
        StoreError::Unconfirmed => Code::InterruptedDueToReplStateChange,
        StoreError::IsMember => {
            let advice = "Start it with --replSet, or with --leave-set to take it out of the set for good";
            return Error::new(Code::InvalidOptions, format!("{error}. {advice}"));
        }
        StoreError::Closed => Code::ShutdownInProgress,
        StoreError::Damaged(_) => return Error::new(Code::DataCorruptionDetected, format!("data is damaged: {error}")),
        StoreError::Unreadable(_) => Code::DataCorruptionDetected,
        StoreError::JournalMissing(_) | StoreError::JournalDamaged { .. } => {
            let advice = "Restore it, or pass --accept-journal-loss to give up the writes from there on";
            return Error::new(Code::DataCorruptionDetected, format!("{error}. {advice}"));
        }
        StoreError::Io { .. }
        | StoreError::Misfit(_)
        | StoreError::Halted(_)
        | StoreError::Locked { .. }
        | StoreError::NewerFormat(_)
        | StoreError::DataFileMissing => Code::OperationFailed,
    };
    Error::new(code, error.to_string())
}

pub trait Coded<T> {
    fn coded(self) -> Result<T>;
}

impl<T> Coded<T> for skink_store::Result<T> {
    #[inline]
    fn coded(self) -> Result<T> {
        self.map_err(from_store)
    }
}

/// Like [`Coded`], for a read of one collection's tables: damage is reported with the name of what it is in.
pub trait CodedIn<T> {
    fn coded_in(self, collection: Option<&Collection>) -> Result<T>;
}

impl<T> CodedIn<T> for skink_store::Result<T> {
    #[inline]
    fn coded_in(self, collection: Option<&Collection>) -> Result<T> {
        self.map_err(|error| match (error, collection) {
            (StoreError::Damaged(damage), Some(collection)) => {
                let index = collection.indexes.iter().find(|index| index.id == damage.table.0);
                let part = index.map_or("the documents".into(), |index| format!("the index {}", index.spec.name()));
                let message = format!("found damage in {part} of {}: {}", collection.namespace, damage.cause);
                Error::new(Code::DataCorruptionDetected, message)
            }
            (error, _) => from_store(error),
        })
    }
}

/// For stored bytes that pass their checksum and yet make no sense.
#[cold]
pub fn malformed(what: &str) -> Error {
    Error::new(Code::DataCorruptionDetected, format!("data is damaged: {what} is malformed"))
}
