//! Replica sets: `openraft` decides which of the store's entries are committed.
//!
//! A primary's writers sequence their batches in the store, where each becomes an entry of the one log. `raft` hands those
//! to consensus and tells the store the outcome, and `net` carries them to the other members. The `supervisor` does what
//! an operator otherwise would: it forms the set, takes and gives up the `lead`, and makes Raft's membership match the
//! configuration.
//!
//! Raft knows a member by the random *node id* of its data folder, and users know it by its host. So a member that has lost
//! its data is a new node, which has no vote until it has caught up and the others have agreed to give it one.
//!
//! This crate knows nothing of queries. It is internal to Skink, and its API may change in any release.

mod config;
mod consult;
mod contacts;
mod copy;
mod forming;
mod handle;
mod identity;
mod lead;
mod net;
mod node;
mod raft;
mod reconcile;
mod serve;
mod supervisor;
mod view;

pub use config::{Member, SetConfig, Tags};
pub use handle::{MemberStatus, Replica, StepDown};
pub use identity::give_up_vote;
pub use net::{PREAMBLE_SIZE, Security, is_from_member, refusal_without_set};
pub use node::{Host, Settings, Spare};
pub use view::{State, View};
