//! Documents of any shape into Parquet, looking at each once, and Parquet back into documents.
//!
//! A [`Writer`] has two phases. While documents come, `shred` grows a schema and files each value under its node, on
//! disk. At the end `plan` settles the columns, and `write` makes their pages. `docs/parquet.md` has the mapping.
//!
//! This crate knows nothing of servers. It is internal to Skink, and its API may change in any release.

mod error;
mod metadata;
mod options;
mod plan;
mod read;
mod shred;
mod staging;
mod types;
mod words;
mod write;

pub use options::{Compression, Options, parse_size};
pub use read::Reader;
pub use shred::MAX_COLUMNS;
pub use staging::Staging;
pub use write::{Destination, Writer};
