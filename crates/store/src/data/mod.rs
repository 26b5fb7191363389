//! `data.skink`: superblocks at fixed places, and everywhere else blocks that are written once.

mod block;
mod compress;
mod extents;
mod manifest;
mod space;
mod superblock;
mod writer;

pub use block::{Blemish, BlockRef, Fault};
pub use compress::{Compressor, Packing};
pub use extents::{Extent, Extents};
pub use manifest::Manifest;
pub use space::Space;
pub use superblock::{FORMAT_VERSION, Superblock};
pub use writer::BlockWriter;

pub const DATA_FILE: &str = "data.skink";

/// The unit of reuse. No write touches a page that holds a live byte, so a torn write cannot harm one.
pub const PAGE: u64 = 4096;
