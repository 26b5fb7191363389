//! SQL clients: those of the PostgreSQL protocol, and those of the `sql` command.
//!
//! Invariant: whichever way a statement arrives, it reaches the engine only through a [`Runner`].

mod coded;
mod gate;
mod kept;
pub mod postgres;
mod runner;

pub use coded::coded;
pub use kept::KeptSessions;
pub use runner::Runner;
