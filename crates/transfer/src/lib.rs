//! Moves data in and out of servers: backups and restores, imports from files, and migrations.
//!
//! This crate reaches a server only as a client, through MongoDB's driver. It speaks to the user on standard error.
//! It is internal to Skink, and its API may change in any release.

mod backup;
mod client;
mod console;
mod error;
mod import;
mod migrate;
mod write;

pub use backup::{Time, backup, restore};
pub use client::is_set_ready;
pub use error::{Error, Result};
pub use import::{DecimalMark, Dialect, Encoding, Format, import};
pub use migrate::{Migration, migrate};
