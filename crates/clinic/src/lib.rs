//! The commands by which an operator examines and repairs data: in a stopped server's folder, in a backup, or on a server.
//!
//! Each prints its result on standard output, and returns whether it found all well. This crate is internal to Skink, and its API
//! may change in any release.

mod check;
mod drill;
mod folder;
mod health;
mod inspect;
mod member;
mod repair;
mod words;

pub use check::check;
pub use drill::drill;
pub use health::health;
pub use inspect::inspect;
pub use member::{LocalMember, SET_NAME};
pub use repair::{Patient, Prescription, repair};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The message alone, without the code that a client would get.
fn plain(error: skink_value::Error) -> Box<dyn std::error::Error + Send + Sync> {
    error.message().into()
}
