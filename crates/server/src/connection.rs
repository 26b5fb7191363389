//! One client's thread: read a frame, run its command, write the reply.
//!
//! Invariants: a small request costs one read and one write. Every request that expects a reply gets one, however
//! malformed it is. The connection is closed only when the start of the next frame cannot be known.

use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skink_db::Interrupt;
use skink_value::{DocWriter, Error, error};

use crate::commands::{self, Sequel};
use crate::operations::Peer;
use crate::reply;
use crate::server::Shared;
use crate::sessions::Identity;
use crate::wire::{
    Codec, Compression, Envelope, Flags, HEADER_SIZE, Header, Inbox, MAX_MESSAGE_SIZE, Message, OP_COMPRESSED, OP_MSG,
    OP_QUERY, unwrap_query,
};

/// Buffers that together outgrow this are given back once large messages stop coming.
const KEPT_CAPACITY: usize = 256 * 1024;

/// How long a connection keeps large buffers for its next message, and how long a lost one is drained.
const LINGER: Duration = Duration::from_secs(1);

/// What commands know of their connection.
pub struct Client {
    pub peer: Arc<Peer>,
    pub interrupt: Interrupt,
    pub identity: Identity,
    /// Its driver uses transactions only with a replica set or a router, and so is told that this is one.
    pub sees_router: bool,
}

pub struct Connection<'a> {
    inbox: Inbox,
    inflated: Vec<u8>,
    responder: Responder<'a>,
}

/// The half that writes, apart so that it can work while a request borrows the buffers that read.
struct Responder<'a> {
    server: &'a Shared,
    stream: &'a TcpStream,
    client: Client,
    codec: Codec,
    output: Vec<u8>,
    deflated: Vec<u8>,
    last_reply_id: i32,
}

impl<'a> Connection<'a> {
    pub fn new(server: &'a Shared, stream: &'a TcpStream, client: Client) -> Self {
        let (output, deflated) = Default::default();
        let responder =
            Responder { server, stream, client, codec: Codec::default(), output, deflated, last_reply_id: 0 };
        Self { inbox: Inbox::default(), inflated: Vec::new(), responder }
    }

    /// Serves until the client leaves, the framing is lost or the server stops.
    pub fn serve(mut self) -> io::Result<()> {
        let stream = self.responder.stream;
        while !self.responder.server.stopper.is_stopping() {
            self.inbox.fill(stream, HEADER_SIZE)?;
            let header = Header::of(self.inbox.unread());
            let length = usize::try_from(header.length).unwrap_or(0);
            if length < HEADER_SIZE || !matches!(header.opcode, OP_MSG | OP_QUERY | OP_COMPRESSED) {
                return self.hang_up(header);
            }
            if length > MAX_MESSAGE_SIZE {
                let error =
                    error!(ProtocolError, "a message of {length} bytes is too large: the limit is {MAX_MESSAGE_SIZE}");
                self.responder.refuse(self.inbox.unread(), &error)?;
            } else {
                self.inbox.fill(stream, length)?;
                self.dispatch(header, length)?;
            }
            self.inbox.skip(stream, length)?;
            self.release_large_buffers(length)?;
        }
        Ok(())
    }

    #[inline]
    fn dispatch(&mut self, header: Header, length: usize) -> io::Result<()> {
        let frame = &self.inbox.unread()[..length];
        self.inflated.clear();
        if header.opcode != OP_COMPRESSED {
            return self.responder.answer(frame, None);
        }
        match self.responder.codec.inflate(frame, &mut self.inflated) {
            Ok(compression) => self.responder.answer(&self.inflated, Some(compression)),
            Err(error) => self.responder.refuse(frame, &error),
        }
    }

    /// A bulk load or a long scan keeps its buffers from one batch to the next; a pause or a small message ends that.
    #[inline]
    fn release_large_buffers(&mut self, request_size: usize) -> io::Result<()> {
        let Responder { stream, output, deflated, .. } = &mut self.responder;
        if self.inbox.capacity() + self.inflated.capacity() + output.capacity() + deflated.capacity() <= KEPT_CAPACITY {
            return Ok(());
        }
        if request_size + self.inflated.len() + output.len() > KEPT_CAPACITY / 8 {
            stream.set_read_timeout(Some(LINGER))?;
            let is_busy = !self.inbox.unread().is_empty() || stream.peek(&mut [0]).is_ok();
            stream.set_read_timeout(None)?;
            if is_busy {
                return Ok(());
            }
        }
        self.inbox.shrink();
        (self.inflated, *output, *deflated) = Default::default();
        Ok(())
    }

    /// Says why the stream cannot be followed, and closes it.
    #[cold]
    fn hang_up(mut self, header: Header) -> io::Result<()> {
        let mut stream = self.responder.stream;
        let Header { length, opcode, .. } = header;
        if self.inbox.unread().starts_with(b"GET ") {
            stream.write_all(
                b"HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n\
                  This is Skink's port for MongoDB drivers. It does not speak HTTP.\n",
            )?;
        } else {
            let error = match opcode {
                OP_MSG | OP_QUERY | OP_COMPRESSED => {
                    error!(ProtocolError, "a message claims a length of {length} bytes, less than its own header")
                }
                _ => error!(ProtocolError, "unknown opcode {opcode}: send OP_MSG, and without TLS"),
            };
            self.responder.refuse(&self.inbox.unread()[..HEADER_SIZE], &error)?;
        }
        // Closing with bytes unread would reset the connection, and the client would lose the reply.
        stream.shutdown(Shutdown::Write)?;
        stream.set_read_timeout(Some(LINGER))?;
        let start = Instant::now();
        while start.elapsed() < 10 * LINGER {
            self.inbox.skip(stream, self.inbox.unread().len() + 1)?;
        }
        Ok(())
    }
}

impl Responder<'_> {
    #[inline]
    fn answer(&mut self, frame: &[u8], compression: Option<Compression>) -> io::Result<()> {
        let query;
        let message = if Header::of(frame).opcode == OP_QUERY {
            query = unwrap_query(frame);
            query.as_deref().map(Message::new).map_err(Error::clone)
        } else {
            Message::parse(frame)
        };
        let message = match message {
            Ok(message) => message,
            Err(error) => return self.refuse(frame, &error),
        };

        let (flags, mut envelope) = (Flags::of(frame), Envelope::answering(frame));
        loop {
            envelope.begin(&mut self.output);
            let streamed = match commands::run(self.server, &mut self.client, &message, &mut self.output) {
                Sequel::HangUp => return Err(ErrorKind::ConnectionAborted.into()),
                _ if flags.has(Flags::MORE_TO_COME) => return Ok(()),
                Sequel::NextBatch(cursor) if flags.has(Flags::EXHAUST_ALLOWED) => Some(cursor),
                _ => None,
            };
            let sent = self.send(envelope, compression, streamed.is_some());
            let Some(cursor) = streamed else { return sent };
            sent.inspect_err(|_| _ = self.server.cursors.kill(cursor))?;
            envelope.response_to = self.last_reply_id;
        }
    }

    /// Answers a frame, or the start of one, that holds no command to run.
    #[cold]
    fn refuse(&mut self, frame: &[u8], error: &Error) -> io::Result<()> {
        tracing::warn!(remote = %self.client.peer.address, %error, "Refused a message");
        if Flags::of(frame).has(Flags::MORE_TO_COME) {
            return Ok(());
        }
        let envelope = Envelope::answering(frame);
        envelope.begin(&mut self.output);
        reply::failure(&mut DocWriter::new(&mut self.output), error);
        self.send(envelope, None, false)
    }

    #[inline]
    fn send(&mut self, envelope: Envelope, compression: Option<Compression>, more_to_come: bool) -> io::Result<()> {
        self.last_reply_id = self.last_reply_id.wrapping_add(1);
        envelope.finish(&mut self.output, self.last_reply_id, more_to_come);
        let Some(compression) = compression else { return self.stream.write_all(&self.output) };
        self.codec.deflate(compression, &self.output, &mut self.deflated)?;
        self.stream.write_all(&self.deflated)
    }
}
