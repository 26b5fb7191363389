//! MongoDB's query language: filters, updates, expressions and pipelines, parsed once, planned and executed.
//!
//! Data arrives through [`Source`], so this crate knows nothing of files, sockets or the storage engine. It is
//! internal to Skink, and its API may change in any release.

mod accumulator;
mod band;
mod context;
pub mod expression;
pub mod filter;
mod geo;
pub mod index;
mod interrupt;
mod operator;
pub mod parallel;
pub mod pipeline;
pub mod plan;
pub mod projection;
mod regex;
mod scope;
pub mod sort;
mod source;
pub mod statistics;
mod text;
pub mod update;
mod workspace;

pub use accumulator::accumulator_names;
pub use band::Band;
pub use context::Context;
pub use interrupt::{Interrupt, Phase, Progress, Watch};
pub use operator::{Description, Metadata, Operator, Plan, Row};
pub use regex::Regex;
pub use scope::Scope;
pub use source::{Extent, IndexCursor, KeyRange, RecordCursor, RecordId, SharedSource, Source, ViewStages};
pub use workspace::{Reservation, SpillFile, Workspace};
