//! Databases, collections and indexes, kept in a [`skink_store::Store`] and queried with [`skink_query`].
//!
//! This crate knows nothing of wire formats. It is internal to Skink, and its API may change in any release.

use std::path::Path;

pub use skink_query::Interrupt;
pub use skink_query::plan::{Count, Distinct, Find};
use skink_value::{Array, ArrayBuf, Doc, DocBuf, Error, Namespace, Result, Value, ValueBuf};

/// Parses from `none`, `snappy`, `zlib`, `zstd` and `lz4`, and prints as those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compressor {
    None,
    Snappy,
    Zlib,
    #[default]
    Zstd,
    Lz4,
}
impl std::str::FromStr for Compressor {
    type Err = String;
    fn from_str(_name: &str) -> Result<Self, String> {
        todo!()
    }
}
impl std::fmt::Display for Compressor {
    fn fmt(&self, _f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Bytes for pages, recent writes and sorts together. At least [`Options::MIN_CACHE_SIZE`].
    pub cache_size: u64,
    /// For new collections that do not choose their own.
    pub compressor: Compressor,
    /// For new indexes that do not choose for themselves.
    pub index_prefix_compression: bool,
    /// Open even if synced parts of the journal are damaged or missing, giving up the writes from there on.
    pub accept_journal_loss: bool,
}
impl Options {
    pub const MIN_CACHE_SIZE: u64 = 8 << 20;
}
impl Default for Options {
    fn default() -> Self {
        Self {
            cache_size: 1 << 30,
            compressor: Compressor::default(),
            index_prefix_compression: true,
            accept_journal_loss: false,
        }
    }
}

/// What most commands share.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub namespace: &'a Namespace,
    pub collation: Option<&'a Doc>,
    /// The command's `let`.
    pub variables: Option<&'a Doc>,
    pub interrupt: &'a Interrupt,
}
impl<'a> Operation<'a> {
    pub fn new(namespace: &'a Namespace, interrupt: &'a Interrupt) -> Self {
        Self { namespace, collation: None, variables: None, interrupt }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Insert<'a> {
    pub documents: &'a [&'a Doc],
    /// Carry on after a document fails.
    pub unordered: bool,
    /// Keep a top-level `Timestamp(0, 0)` instead of filling in the time.
    pub keep_empty_timestamps: bool,
}
#[derive(Debug, Default)]
pub struct Inserted {
    pub count: usize,
    /// By position in the batch, ascending.
    pub errors: Vec<(usize, Error)>,
}

/// One statement of an `update` command, or the updating form of `findAndModify`.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    pub filter: &'a Doc,
    /// Operators, a replacement or a pipeline.
    pub change: Value<'a>,
    pub array_filters: Option<&'a Array>,
    /// The statement's `c`.
    pub constants: Option<&'a Doc>,
    pub hint: Option<Value<'a>>,
    /// Which match to change when `multi` is off.
    pub sort: &'a Doc,
    pub multi: bool,
    pub upsert: bool,
    pub keep_empty_timestamps: bool,
}
#[derive(Debug, Default)]
pub struct Updated {
    pub matched: u64,
    pub modified: u64,
    pub upserted_id: Option<ValueBuf>,
}

/// One statement of a `delete` command, or the removing form of `findAndModify`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delete<'a> {
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
    /// Which match to remove when `multi` is off.
    pub sort: &'a Doc,
    pub multi: bool,
}

/// Which form of the document `findAndModify` returns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Returning<'a> {
    pub new: bool,
    pub projection: &'a Doc,
}

#[derive(Clone, Copy, Debug)]
pub struct Aggregate<'a> {
    pub pipeline: &'a Array,
    pub hint: Option<Value<'a>>,
    pub forbid_disk_use: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    QueryPlanner,
    ExecutionStats,
    AllPlansExecution,
}

/// The results of a query, read a batch at a time. `Send + 'static`; it holds no snapshot between batches.
pub struct Cursor {}
impl Cursor {
    /// Results that are already known, such as a listing, narrowed by a filter.
    pub fn over(_documents: Vec<DocBuf>, _filter: &Doc) -> Result<Self> {
        todo!()
    }
    /// Offers results to `accept` until `limit` are taken or it returns false, which keeps that document for the
    /// next batch. Returns whether more may follow. After an error, drop the cursor.
    pub fn next_batch(
        &mut self,
        _db: &Db,
        _interrupt: &Interrupt,
        _limit: usize,
        _accept: &mut dyn FnMut(&Doc) -> bool,
    ) -> Result<bool> {
        todo!()
    }
    /// The `queryPlanner` section of `explain` and, past that verbosity, runs the query for its `executionStats`.
    pub fn explain(self, _db: &Db, _interrupt: &Interrupt, _verbosity: Verbosity) -> Result<DocBuf> {
        todo!()
    }
}

#[derive(Clone, Debug)]
pub struct CollectionInfo {
    pub namespace: Namespace,
    pub uuid: [u8; 16],
    /// As `listCollections` shows them.
    pub options: DocBuf,
    pub compressor: Compressor,
    pub count: u64,
    /// The documents' total size as BSON.
    pub data_size: u64,
    /// What the documents take up on disk.
    pub storage_size: u64,
    /// `_id_` first.
    pub indexes: Vec<IndexInfo>,
}
#[derive(Clone, Debug)]
pub struct IndexInfo {
    pub name: String,
    /// As `listIndexes` shows it.
    pub spec: DocBuf,
    pub prefix_compression: bool,
    pub storage_size: u64,
}
#[derive(Debug)]
pub struct IndexesCreated {
    pub before: usize,
    pub after: usize,
    pub created_collection: bool,
}

/// An open data folder. `Send + Sync`. Every write has reached the operating system when its method returns.
pub struct Db {}
impl Db {
    /// Creates the folder if need be, and recovers from a crash. The error's message is meant for the operator.
    pub fn open(_folder: &Path, _options: Options) -> Result<Self> {
        todo!()
    }
    /// Returns when every write so far will survive power loss. Concurrent callers share one sync.
    pub fn sync(&self) -> Result<()> {
        todo!()
    }
    /// Returns when the data file holds every write so far.
    pub fn checkpoint(&self) -> Result<()> {
        todo!()
    }
    /// Shuts down cleanly. Later writes fail with `ShutdownInProgress`.
    pub fn close(&self) -> Result<()> {
        todo!()
    }

    pub fn insert(&self, _operation: Operation<'_>, _insert: Insert<'_>) -> Inserted {
        todo!()
    }
    pub fn update(&self, _operation: Operation<'_>, _update: Update<'_>) -> Result<Updated> {
        todo!()
    }
    /// Returns how many documents were removed.
    pub fn delete(&self, _operation: Operation<'_>, _delete: Delete<'_>) -> Result<u64> {
        todo!()
    }
    pub fn find_and_update(
        &self,
        _operation: Operation<'_>,
        _update: Update<'_>,
        _returning: Returning<'_>,
    ) -> Result<(Updated, Option<DocBuf>)> {
        todo!()
    }
    pub fn find_and_delete(
        &self,
        _operation: Operation<'_>,
        _delete: Delete<'_>,
        _projection: &Doc,
    ) -> Result<Option<DocBuf>> {
        todo!()
    }

    pub fn find(&self, _operation: Operation<'_>, _find: Find<'_>) -> Result<Cursor> {
        todo!()
    }
    pub fn aggregate(&self, _operation: Operation<'_>, _aggregate: Aggregate<'_>) -> Result<Cursor> {
        todo!()
    }
    pub fn count(&self, _operation: Operation<'_>, _count: Count<'_>) -> Result<u64> {
        todo!()
    }
    pub fn distinct(&self, _operation: Operation<'_>, _distinct: Distinct<'_>) -> Result<ArrayBuf> {
        todo!()
    }

    /// `options` holds the `create` command's own fields (`storageEngine`, `capped`, `idIndex`...), checked here.
    pub fn create_collection(&self, _namespace: &Namespace, _options: &Doc) -> Result<()> {
        todo!()
    }
    /// Returns how many indexes the collection had, if it existed.
    pub fn drop_collection(&self, _namespace: &Namespace) -> Result<Option<usize>> {
        todo!()
    }
    pub fn rename_collection(&self, _from: &Namespace, _to: &Namespace, _drop_target: bool) -> Result<()> {
        todo!()
    }
    pub fn drop_database(&self, _database: &str) -> Result<()> {
        todo!()
    }
    pub fn collection(&self, _namespace: &Namespace) -> Result<Option<CollectionInfo>> {
        todo!()
    }
    /// The collections of one database or of all, in order of namespace.
    pub fn collections(&self, _database: Option<&str>) -> Result<Vec<CollectionInfo>> {
        todo!()
    }
    pub fn create_indexes(
        &self,
        _operation: Operation<'_>,
        _specs: &[&Doc],
        _ignore_unknown_options: bool,
    ) -> Result<IndexesCreated> {
        todo!()
    }
    /// `which` is the command's `index`: a name, `"*"`, an array of names or a key pattern. Returns how many there were.
    pub fn drop_indexes(&self, _namespace: &Namespace, _which: Value<'_>) -> Result<usize> {
        todo!()
    }
}
