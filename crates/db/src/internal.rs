//! What Skink's own server and tools use. Anything here may change in any release.
//!
//! A collection is a table from record id to BSON, an index is a table of keys, and the catalog is a table that says
//! which is which. Every write changes all three in one transaction. Nothing here knows of wire formats.

pub use crate::backup::{Backup, Commits, Restoration, Verified, verify_image};
pub use crate::catalog::{Cap, ViewDefinition};
pub use crate::changes::{Images, OPLOG, Start, Subscription, Watched};
pub use crate::collections::{CollectionInfo, IndexInfo};
pub use crate::database::{Db, Operation, Options};
pub use crate::effort::{Effort, SavedEffort};
pub use crate::error::Coded;
pub use crate::expiry::Expiry;
pub use crate::indexes::IndexesCreated;
pub use crate::integrity::{
    Anatomy, BlockVisitor, Discrepancy, HEALTH_LOG, IndexValidation, Ownership, Pacer, Validation, Whereabouts,
    visit_layout,
};
pub use crate::output::out_to_files;
pub use crate::plan_cache::ShapeReport;
pub use crate::read::{Aggregate, Cursor, Explain, Outline, Verbosity, shared_workers};
pub use crate::receipts::Receipt;
pub use crate::statistics::IndexReport;
pub use crate::storage::StorageReport;
pub use crate::transaction::{Moment, Transaction, Within};
pub use crate::write::{Delete, Insert, Inserted, Returning, SYSTEM_PROFILE, Update, Updated};
pub use skink_query::plan::{Count, Distinct, Find, PlanNotes};
pub use skink_query::{Interrupt, Progress, Watch};
pub use skink_store::fs::{FileSystem, OsFolder, Scratch};
pub use skink_store::{
    BlockCacheFigures, BlockCacheOptions, CacheDevice, Compressor, Io, Lead, Logged, Position, TableId,
};
