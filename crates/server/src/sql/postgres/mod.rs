//! The PostgreSQL protocol, version 3.0, with a thread for each connection.
//!
//! The messages are read here rather than by the `pgwire` crate, whose server needs an asynchronous runtime and whose
//! decoder replaces text that is not UTF-8 instead of refusing it.
//!
//! Invariant: a connection is closed only when its client leaves, stalls, fails to sign in or sends what cannot be framed,
//! or when the server stops. Its transaction is rolled back before it leaves the server's list.

mod binary;
mod cancel;
mod conversation;
mod extended;
mod fields;
mod link;
mod parameters;
mod replies;
mod results;
mod startup;

use std::io;
use std::sync::Arc;

pub use cancel::CancelKeys;
use conversation::Conversation;
use link::Link;
use skink_db::internal::Interrupt;
use skink_sql::{Error, State};

use crate::connection::Client;
use crate::operations::Peer;
use crate::server::Shared;
use crate::{crew, log};

const PROTOCOL_VIOLATION: State = State("08P01");
const UNSUPPORTED: State = State::UNSUPPORTED;
const LIMIT_EXCEEDED: State = State::LIMIT_EXCEEDED;

/// Why a message was not carried out.
enum Failure {
    /// The client is told.
    Refused(Error),
    /// The connection is of no more use.
    Lost(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<skink_value::Error> for Failure {
    fn from(error: skink_value::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

fn violation(message: impl Into<String>) -> Error {
    Error::new(PROTOCOL_VIOLATION, message.into())
}

/// A connection's place on the server's lists, which it leaves however its thread ends.
struct Listed {
    server: Arc<Shared>,
    peer: Arc<Peer>,
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.server.cancel_keys.forget(self.peer.id);
        self.server.peers.remove(self.peer.id);
    }
}

pub fn serve(server: Arc<Shared>, peer: Arc<Peer>, interrupt: Interrupt) -> io::Result<()> {
    let listed = Listed { server, peer };
    let thread = std::thread::Builder::new().name("sql".into()).stack_size(crew::STACK_SIZE);
    let work = move || {
        let _context = log::Serving::connection(listed.peer.id);
        crew::note_ending(listed.peer.address, converse(&listed, interrupt));
    };
    thread.spawn(work).map(drop)
}

fn converse(Listed { server, peer }: &Listed, mut interrupt: Interrupt) -> io::Result<()> {
    interrupt.attach_to_thread();
    let mut link = Link::new(server, peer)?;
    let mut client = Client::new(server, Arc::clone(peer), interrupt);
    let ended = startup::greet(server, &mut client, &mut link).and_then(|greeted| match greeted {
        Some(greeted) => Conversation::new(server, client, &mut link, greeted).run(),
        None => Ok(()),
    });
    match ended {
        Ok(()) => Ok(()),
        Err(Failure::Refused(error)) => link.hang_up(&error),
        Err(Failure::Lost(_)) if server.stopper.is_stopping() => {
            link.hang_up(&Error::new(State::SHUTDOWN, "the server is shutting down"))
        }
        Err(Failure::Lost(error)) => Err(error),
    }
}
