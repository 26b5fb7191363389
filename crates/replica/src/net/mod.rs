//! How members talk: on the port that clients use, in a protocol of their own.
//!
//! A connection opens with a `handshake`, and then carries `message`s in checksummed `frame`s. The member that dialled asks,
//! and the other answers in order.

mod frame;
mod handshake;
mod link;
mod message;

use std::io;

pub use frame::{Inbound, Outbound};
pub use handshake::{Caller, PREAMBLE_SIZE, Security, accept, is_from_member, refusal_without_set};
pub use link::{Dialer, Link};
pub use message::{Canvass, CopyEnd, Reply, Report, Request, WireEntry};

pub fn unexpected() -> io::Error {
    io::Error::other("it gave an answer that does not fit the request")
}

/// Whether the cause is how the two members are set up, and not that one is down.
pub fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidData)
}
