//! A connection's bytes, as messages.
//!
//! Invariants: a message's length is checked before any memory is given to it, and its buffers count against the budget of
//! all connections. Replies wait in a buffer until the client must have them, so a batch costs one write.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::ServerConfig;
use skink_sql::Error;

use super::fields::Fields;
use super::replies::{Replies, Severity};
use super::{Failure, LIMIT_EXCEEDED, violation};
use crate::operations::Peer;
use crate::server::Shared;
use crate::wire::{FREE, Inbox, Share, Transport};

/// The kind of a message, and its length.
const HEADER_SIZE: usize = 5;

/// Replies are sent once there is this much of them.
const FLUSH_SIZE: usize = 64 * 1024;

/// How long a connection that has been told why it is closing is drained.
const LINGER: Duration = Duration::from_secs(1);

pub struct Link {
    transport: Transport,
    inbox: Inbox,
    share: Share,
    pub replies: Replies,
}

impl Link {
    pub fn new(server: &Shared, peer: &Peer) -> io::Result<Self> {
        let transport = Transport::new(Arc::clone(&peer.stream), server.config.stall_timeout)?;
        Ok(Self { transport, inbox: Inbox::default(), share: Share::of(&server.buffers), replies: Replies::default() })
    }

    /// Waits about a second for a message to begin.
    pub fn has_news(&mut self) -> io::Result<bool> {
        if self.inbox.unread().is_empty() {
            self.flush()?;
            if self.inbox.capacity() > FREE / 2 {
                self.inbox.shrink();
            }
            self.share.settle(self.inbox.capacity());
        }
        self.inbox.has_news(&mut self.transport)
    }

    /// The first message, which has no kind.
    pub fn opening(&mut self, limit: usize) -> Result<Vec<u8>, Failure> {
        self.inbox.fill(&mut self.transport, &self.share, 4)?;
        let length = Fields(self.inbox.unread()).i32()?;
        let length = usize::try_from(length).ok().filter(|length| (8..=limit).contains(length));
        let length =
            length.ok_or_else(|| violation("this port speaks the PostgreSQL protocol, and that is not its start"))?;
        Ok(self.take(4, length)?)
    }

    /// The inner error is for a message that is too large, which is then skipped by [`Self::skip_message`].
    pub fn message(&mut self, limit: usize) -> Result<(u8, Result<Vec<u8>, Error>), Failure> {
        let (kind, length) = self.header()?;
        if length > limit {
            let problem = format!("a message of {length} bytes is too large: the limit is {limit}");
            return Ok((kind, Err(Error::new(LIMIT_EXCEEDED, problem))));
        }
        Ok((kind, Ok(self.take(HEADER_SIZE, 1 + length)?)))
    }

    pub fn skip_message(&mut self) -> Result<(), Failure> {
        let (_, length) = self.header()?;
        Ok(self.inbox.skip(&mut self.transport, &self.share, 1 + length)?)
    }

    fn header(&mut self) -> Result<(u8, usize), Failure> {
        self.inbox.fill(&mut self.transport, &self.share, HEADER_SIZE)?;
        let mut header = Fields(self.inbox.unread());
        match (header.array()?, header.i32()?) {
            ([kind], length @ 4..) => Ok((kind, length as usize)),
            (_, length) => Err(violation(format!("a message claims a length of {length} bytes")).into()),
        }
    }

    fn take(&mut self, start: usize, end: usize) -> io::Result<Vec<u8>> {
        self.inbox.fill(&mut self.transport, &self.share, end)?;
        let body = self.inbox.unread()[start..end].to_vec();
        self.inbox.skip(&mut self.transport, &self.share, end).map(|()| body)
    }

    /// The whole messages that have arrived and are yet to be read, each with its kind.
    pub fn ahead(&self) -> impl Iterator<Item = (u8, &[u8])> {
        let mut rest = Fields(self.inbox.unread());
        std::iter::from_fn(move || {
            let ([kind], length) = (rest.array().ok()?, rest.i32().ok()?);
            Some((kind, rest.bytes(usize::try_from(length).ok()?.checked_sub(4)?).ok()?))
        })
    }

    /// Answers a request for TLS, and shakes hands.
    pub fn start_tls(&mut self, config: &Arc<ServerConfig>) -> Result<(), Failure> {
        // Whoever is between the two could have put them there, to pass as part of what is encrypted.
        if !self.inbox.unread().is_empty() {
            return Err(violation("bytes that are not encrypted follow the request for TLS").into());
        }
        self.answer(b'S')?;
        Ok(self.transport.start_tls(config, &[])?)
    }

    pub fn answer(&mut self, byte: u8) -> io::Result<()> {
        self.transport.write_all(&[byte], &self.share)
    }

    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.replies.pending().len() >= FLUSH_SIZE { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.replies.pending().is_empty() {
            self.share.settle(self.inbox.capacity() + self.replies.pending().len());
            self.transport.write_all(self.replies.pending(), &self.share)?;
            self.replies.clear(2 * FLUSH_SIZE);
        }
        Ok(())
    }

    /// Says why the connection ends, and always fails.
    pub fn hang_up(&mut self, error: &Error) -> io::Result<()> {
        self.replies.error(Severity::Fatal, error);
        self.flush()?;
        // Closing with bytes unread would reset the connection, and the client would lose the reply.
        self.transport.end_writing()?;
        let start = Instant::now();
        while start.elapsed() < LINGER && self.inbox.has_news(&mut self.transport)? {
            let unread = self.inbox.unread().len();
            self.inbox.skip(&mut self.transport, &self.share, unread)?;
        }
        Err(io::Error::new(ErrorKind::ConnectionAborted, error.message.clone()))
    }
}
