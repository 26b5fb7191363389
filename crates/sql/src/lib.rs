//! SQL over collections: PostgreSQL's dialect in, a tree of operators out, whose leaves are the query planner's plans.
//!
//! A statement is parsed (`parse`), its names are bound and its joins ordered (`bind`), and the result is run (`plan`).
//! Every column of a statement has one *slot* in a single array. An operator fills its slots and calls its consumer, so
//! a correlated subquery is one that reads slots which it does not fill, and reordering joins renumbers nothing.
//!
//! This crate knows nothing of sockets. It is internal to Skink, and its API may change in any release.

#[macro_use]
mod error;

mod bind;
mod catalog;
mod datum;
mod expr;
mod functions;
mod parse;
mod plan;
mod rows;
mod savepoints;
mod session;
mod settings;
mod statements;
mod store;
mod table;

pub use datum::{Datum, Interval, Type};
pub use error::{Error, Result, State};
pub use parse::{Statement, parse};
pub use rows::{Column, Rows};
pub use session::{Described, Outcome, Session, Status};
pub use settings::Settings;
pub use store::{Action, Call, Gate};
