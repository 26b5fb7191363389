//! Databases, collections and indexes, kept in a [`skink_store::Store`] and queried with [`skink_query`].
//!
//! A collection is a table from record id to BSON, an index is a table of keys, and the catalog is a table that says
//! which is which. Every write changes all three in one transaction.
//!
//! This crate knows nothing of wire formats. It is internal to Skink, and its API may change in any release.

mod backup;
mod catalog;
mod changes;
mod collections;
mod database;
mod effort;
mod embedded;
mod error;
mod expiry;
mod index_build;
mod indexes;
mod layout;
mod maintenance;
mod modify;
mod output;
mod plan_cache;
mod read;
mod receipts;
mod signal;
mod statistics;
mod storage;
mod transaction;
mod validate;
mod views;
mod write;

pub use backup::{Backup, Commits, Restoration, Verified, verify_image};
pub use bson;
pub use catalog::{Cap, ViewDefinition};
pub use changes::{Images, Start, Subscription, Watched};
pub use collections::{CollectionInfo, IndexInfo};
pub use database::{Db, Operation, Options};
pub use effort::Effort;
pub use embedded::{Changed, Collection, Documents, Error, Result, Settings, Skink};
pub use expiry::Expiry;
pub use indexes::IndexesCreated;
pub use plan_cache::ShapeReport;
pub use read::{Aggregate, Cursor, Explain, Verbosity};
pub use receipts::Receipt;
pub use skink_query::plan::{Count, Distinct, Find, PlanNotes};
pub use skink_query::{Interrupt, Progress, Watch};
pub use skink_store::{Compressor, Logged};
pub use statistics::IndexReport;
pub use storage::StorageReport;
pub use transaction::{Moment, Transaction, Within};
pub use validate::Validation;
pub use write::{Delete, Insert, Inserted, Returning, SYSTEM_PROFILE, Update, Updated};
