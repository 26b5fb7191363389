//! Everything that can go wrong in storage. Damage is one of these values, never a panic.

use std::io;

use crate::{FORMAT_VERSION, KeyRange, Position, TableId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another transaction got there first. Trying again on a new snapshot may succeed.
    #[error("the write conflicts with another")]
    Conflict,
    #[error("the operation's snapshot is too old: keeping it would exceed the memory budget")]
    SnapshotTooOld,
    #[error("{}", .0.cause)]
    Damaged(Box<Damage>),
    #[error("the disk is full: reads, deletes and drops go on, and other writes resume when there is room")]
    DiskFull,
    #[error("cannot {action}: {source}")]
    Io { action: &'static str, source: io::Error },
    /// A write or sync failed in a way that leaves the disk's contents unknown. Only recovery can tell them.
    #[error("writes are refused until the server is restarted, because of an earlier failure: {0}")]
    Halted(String),
    #[error("the database is shutting down")]
    Closed,
    #[error("the journal no longer goes back that far")]
    HistoryLost,
    #[error("the part of the journal that holds those changes is damaged")]
    HistoryDamaged,
    /// Nothing was written.
    #[error("this member is not the primary")]
    NotLeading,
    /// What was written may yet be committed, or never.
    #[error("a majority of the set has not confirmed the latest writes")]
    Unconfirmed,
    #[error("what another member sent does not fit this one's data: {0}")]
    Misfit(&'static str),

    #[error("another process is using the folder{}", .process.map(|id| format!(" (process {id})")).unwrap_or_default())]
    Locked { process: Option<u32> },
    #[error(
        "data.skink has format version {0}, and this release of Skink reads versions up to {FORMAT_VERSION}: \
         use a newer release"
    )]
    NewerFormat(u32),
    #[error("it holds the data of a replica set's member")]
    IsMember,
    #[error("data.skink cannot be opened: {0}")]
    Unreadable(String),
    #[error("data.skink is missing, but journal/ shows that the folder held a database: put the file back")]
    DataFileMissing,
    #[error("the last shutdown was not clean, and journal/{0} is missing: it holds writes that data.skink lacks")]
    JournalMissing(String),
    #[error("the journal is damaged at record {damaged}, although it had been synced through record {synced}")]
    JournalDamaged { damaged: Position, synced: Position },
}

/// A part of a table that cannot be read.
#[derive(Clone, Debug)]
pub struct Damage {
    pub table: TableId,
    pub keys: KeyRange,
    /// Which block failed which check. It holds no keys or values.
    pub cause: String,
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Error::Damaged(Box::new(damage))
    }
}

pub(crate) trait IoContext<T> {
    /// Completes the sentence "cannot ...". Running out of room becomes [`Error::DiskFull`].
    fn to(self, action: &'static str) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn to(self, action: &'static str) -> Result<T> {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        self.map_err(|source| match source.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Error::DiskFull,
            _ => Error::Io { action, source },
        })
    }
}

/// Remembers the first failure after which no write can be trusted.
#[derive(Default)]
pub(crate) struct Fuse(std::sync::OnceLock<String>);

impl Fuse {
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |cause| Err(Error::Halted(cause.clone())))
    }

    pub fn blow(&self, action: &str, failure: impl std::fmt::Display) -> Error {
        let cause = self.0.get_or_init(|| {
            tracing::error!(%failure, "cannot {action}; refusing writes until restarted");
            format!("cannot {action}: {failure}")
        });
        Error::Halted(cause.clone())
    }
}
