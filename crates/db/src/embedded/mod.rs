//! The interface for Rust programs that open a data folder themselves. It is kept small, because it is a promise.

mod collection;
mod error;

use std::path::Path;

pub use collection::{Changed, Collection, Documents};
pub use error::{Error, Result};
use skink_query::Interrupt;
use skink_value::{Doc, Namespace};

use crate::database::{Db, Options};

/// An open data folder, which many threads may share. Only one process can have a folder open.
///
/// A write survives a crash of the program once its method has returned, and a loss of power about 50 ms later or after
/// [`Skink::sync`]. Dropping this without [`Skink::close`] loses nothing: the next open replays the journal.
pub struct Skink {
    db: Db,
}

/// How to open a folder.
#[derive(Clone, Debug, Default)]
pub struct Settings(Options);

impl Settings {
    /// Bytes for cached pages, recent writes and sorts together: at least 8 MiB, and by default 1 GiB.
    #[must_use]
    pub fn cache_size(self, bytes: u64) -> Self {
        Self(Options { cache_size: bytes, ..self.0 })
    }
}

impl Skink {
    /// Creates the folder if need be, and recovers from a crash.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, Settings::default())
    }

    pub fn open_with(folder: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        Ok(Self { db: Db::open(folder.as_ref(), settings.0)? })
    }

    /// A collection comes into being with its first document or index.
    pub fn collection(&self, database: &str, name: &str) -> Result<Collection<'_>> {
        Ok(Collection::new(&self.db, None, Namespace::new(database, name)?))
    }

    /// Runs `body` on one snapshot, and commits its writes together if it succeeds. After a conflict it is run again.
    ///
    /// Within `body`, write only through the transaction: a write beside it would wait for ever for any document that
    /// the transaction has changed.
    pub fn transaction<T>(&self, mut body: impl FnMut(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let attempt = || {
            let transaction = Transaction { db: &self.db, open: self.db.begin(), failure: Default::default() };
            let value = body(&transaction).map_err(|error| error.0)?;
            transaction.failure.into_inner().map_or(Ok(()), Err)?;
            transaction.open.commit(Doc::EMPTY).map(|()| value)
        };
        Ok(crate::write::despite_conflicts(&Interrupt::default(), attempt)?)
    }

    /// Returns when every write so far will survive a loss of power.
    pub fn sync(&self) -> Result<()> {
        Ok(self.db.sync()?)
    }

    /// Shuts down cleanly, after which `data.skink` alone holds everything.
    pub fn close(self) -> Result<()> {
        Ok(self.db.close()?)
    }
}

/// See [`Skink::transaction`]. Once a write in it has failed, it cannot commit.
pub struct Transaction<'a> {
    db: &'a Db,
    open: crate::transaction::Transaction,
    failure: std::cell::OnceCell<skink_value::Error>,
}

impl Transaction<'_> {
    /// The collection as the transaction sees it.
    pub fn collection(&self, database: &str, name: &str) -> Result<Collection<'_>> {
        Ok(Collection::new(self.db, Some(self), Namespace::new(database, name)?))
    }
}
