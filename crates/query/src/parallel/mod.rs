//! Spreads large work over every core, a *morsel* at a time, without changing any answer.
//!
//! Workers only run ahead. The request's own thread takes their results in order, and itself does each morsel that no
//! worker has started, that a worker is slow with, or that failed there. So it never depends on a worker, and the
//! errors that it meets are those of a serial run, met by the same code.
//!
//! `workers` has the threads and `relay` the hand-over. `morsels` cuts a collection up, `scan` joins those two, and
//! `drain` runs whole plans that way for the stages that read all of their input.

mod drain;
mod morsels;
mod relay;
mod scan;
mod workers;

pub use drain::Division;
pub(crate) use drain::{Digest, Gather, drain};
pub use morsels::Morsels;
pub use relay::{Errand, Relay, Turn};
pub(crate) use scan::SpreadScan;
pub use workers::{Tuning, Workers};
