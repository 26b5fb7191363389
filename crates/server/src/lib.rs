//! The MongoDB wire protocol and commands over a [`skink_db::internal::Db`], with the server's settings and its log.
//!
//! A message passes through `crew` (the threads), `connection`, `wire` (frames to a validated request) and
//! `commands` (one table, one file per command). This crate knows nothing of file formats. It is internal to
//! Skink, and its API may change in any release.

mod commands;
pub mod config;
mod connection;
mod crew;
mod cursors;
mod excerpt;
mod health;
mod listen;
pub mod log;
mod machine;
mod metrics;
mod operations;
mod outlet;
mod parameters;
mod profiler;
mod queue;
mod replica_set;
mod reply;
mod reports;
mod request;
mod security;
mod server;
mod sessions;
mod sql;
mod tls;
pub mod visitor;
pub mod wire;

pub use reports::report_names;
pub use server::{Server, StartError, Stopper};
pub use tls::provider as tls_provider;

/// Skink's own version. Clients are told that they speak to MongoDB 8.0.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
