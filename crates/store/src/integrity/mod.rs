//! The means to find damage and to mend it. When to use them, and where good data comes from, is for a healer to decide.
//!
//! Readers and checkpoints raise `alarms`, and a `scrub` looks for what they have not met. Either leads to a `survey` of a
//! range, which gives `flaw`s. What can still be read there is `salvage`. A repair is a checkpoint that rewrites blocks or
//! takes a `patch`, after which the readers that waited are `rescue`d.

mod alarms;
mod flaw;
mod patch;
mod rescue;
mod salvage;
mod scrub;
mod survey;

pub(crate) use alarms::Alarms;
pub use alarms::{Alarm, Attendant, Ticket, impatiently};
pub use flaw::{Block, BlockKind, Flaw, Spare, Symptom};
pub use patch::{Pair, Patch, Watch};
pub(crate) use patch::{Watched, Watches};
pub use salvage::Salvage;
pub use scrub::{Depth, Scrub, Scrubbed};
pub(crate) use survey::{Examiner, visit_all};

pub use crate::engine::Landmark;
pub use crate::log::{EntrySource, LogCure};
