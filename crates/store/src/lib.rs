//! Skink's storage engine: tables of ordered bytes, with snapshots and transactions.
//!
//! Recent writes live in one `log` and in a multi-version `memtable`. Checkpoints merge them into a copy-on-write
//! `tree` per table, whose pages are immutable, checksummed blocks of one `data` file, or set them beside it as sorted
//! `runs`. `engine` ties these together, and `integrity` has the means to find damage and to mend it.
//!
//! This crate knows nothing of BSON or queries. It is internal to Skink, and its API may change in any release.

mod batch;
mod bit_flip;
mod block_cache;
mod buffer;
mod codec;
mod cursor;
mod data;
mod engine;
mod error;
pub mod fs;
pub mod integrity;
mod log;
mod memtable;
mod options;
mod overlay;
mod prefetch;
mod range;
mod runs;
mod snapshot;
mod standing;
mod table;
mod transaction;
mod tree;
mod version;
mod walk;

pub use batch::{EntriesLeft, Entry, Logged};
pub use block_cache::{BlockCacheFigures, BlockCacheOptions, CacheDevice};
pub use cursor::Cursor;
pub use data::{Compressor, DATA_FILE, FORMAT_VERSION};
pub use engine::{Checkpoints, EntryReader, Figures, Image, ImageFile, Lead, Original, Store};
pub use error::{Damage, Error, Result};
pub use log::{LogReader, Position, Retention};
pub use options::{Geometry, Io, Options};
pub use range::{Direction, KeyRange, KeyRanges};
pub use snapshot::{Bytes, Snapshot};
pub use standing::{CopyPlace, EntryId, Membership, Role, Stamp, Standing};
pub use table::{TableId, TableKind, Totals};
pub use transaction::Transaction;
pub use tree::Sieve;

/// While this is set, a fuzzer's changes reach the decoders behind the checksums. It has no effect in any other build.
#[cfg(feature = "simulation")]
pub static CHECKSUMS_PASS: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
