//! One client's requests: read a frame, run its command, write the reply.
//!
//! Invariants: a small request costs one read and one write. Every request that expects a reply gets one, however
//! malformed it is. The connection is closed only when the start of the next frame cannot be known, its client has
//! stalled, or it has not signed in and its place is needed.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skink_db::internal::Interrupt;
use skink_replica::PREAMBLE_SIZE;
use skink_value::{DocWriter, Error, Result, ensure, error};

use crate::commands::{self, Held, Sequel};
use crate::operations::Peer;
use crate::security::Access;
use crate::server::Shared;
use crate::sessions::Identity;
use crate::wire::{
    Codec, Compression, Envelope, FREE, Flags, HEADER_SIZE, Header, Inbox, MAX_MESSAGE_SIZE, MAX_STRANGER_MESSAGE_SIZE,
    Message, OP_COMPRESSED, OP_QUERY, Share, Transport, unwrap_query,
};
use crate::{log, reply, tls};

/// How long a connection whose framing is lost is drained.
const LINGER: Duration = Duration::from_secs(10);

/// A reply is copied to be postponed. Beside the cost of a larger one, waking its client is little.
const LARGEST_POSTPONED: usize = 8 << 10;

/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

/// What commands know of their connection.
pub struct Client {
    pub peer: Arc<Peer>,
    pub interrupt: Interrupt,
    pub identity: Identity,
    pub access: Access,
    /// Counts the connection's buffers.
    pub share: Share,
    /// Its driver uses transactions only with a replica set or a router, and so is told that this is one.
    pub sees_router: bool,
    /// While `hello` is streamed, the view of the set that it last gave.
    pub streamed_view: Option<i64>,
    /// Whether the message is small enough to be read a second time, as it is when a held reply is released.
    pub may_hold: bool,
    pub held: Option<Held>,
}

pub struct Connection {
    inbox: Inbox,
    inflated: Vec<u8>,
    responder: Responder,
    /// Nothing has been read yet.
    is_new: bool,
}

/// The half that writes, apart so that it can work while a request borrows the buffers that read.
struct Responder {
    server: Arc<Shared>,
    transport: Transport,
    client: Client,
    codec: Codec,
    output: Vec<u8>,
    /// Where in that the reply's document starts.
    reply_start: usize,
    deflated: Vec<u8>,
    /// The size of the buffers that read.
    input_capacity: usize,
    last_reply_id: i32,
    /// Only the first refusal is logged, so that a stream of bad messages cannot fill the log.
    has_refused: bool,
    postponement: Postponement,
}

/// Whether a reply waits for the connection's next turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Postponement {
    Forbidden,
    Allowed,
    Made,
}

impl Client {
    pub fn new(server: &Shared, peer: Arc<Peer>, interrupt: Interrupt) -> Self {
        let (identity, access, share) = (Identity::anonymous(), Access::default(), Share::of(&server.buffers));
        Self {
            peer,
            interrupt,
            identity,
            access,
            share,
            sees_router: false,
            streamed_view: None,
            may_hold: false,
            held: None,
        }
    }

    #[inline]
    fn check_size(&self, server: &Shared, length: usize) -> Result<()> {
        ensure!(
            length <= MAX_MESSAGE_SIZE,
            ProtocolError,
            "a message of {length} bytes is too large: the limit is {MAX_MESSAGE_SIZE}"
        );
        ensure!(
            length <= MAX_STRANGER_MESSAGE_SIZE || !self.access.is_stranger(server),
            Unauthorized,
            "a message of more than {MAX_STRANGER_MESSAGE_SIZE} bytes requires authentication"
        );
        Ok(())
    }
}

impl Connection {
    /// From here on, dropping it or failing to make it takes the peer off the server's list.
    pub fn new(server: Arc<Shared>, peer: Arc<Peer>, interrupt: Interrupt) -> io::Result<Self> {
        let transport = Transport::new(Arc::clone(&peer.stream), server.config.stall_timeout)
            .inspect_err(|_| server.peers.remove(peer.id))?;
        let client = Client::new(&server, peer, interrupt);
        let (codec, output, deflated, input_capacity, last_reply_id, has_refused) = Default::default();
        let responder = Responder {
            server,
            transport,
            client,
            codec,
            output,
            reply_start: 0,
            deflated,
            input_capacity,
            last_reply_id,
            has_refused,
            postponement: Postponement::Forbidden,
        };
        Ok(Self { inbox: Inbox::default(), inflated: Vec::new(), responder, is_new: true })
    }

    pub fn peer(&self) -> &Arc<Peer> {
        &self.responder.client.peer
    }

    /// Whether it is to be served even if nothing more arrives. A client that never begins its handshake must be timed.
    #[inline]
    pub fn has_work(&mut self) -> bool {
        let Responder { server, transport, .. } = &mut self.responder;
        let awaits_handshake = self.is_new && server.config.tls_handshake.is_some();
        // With large buffers it keeps a thread, to free them after a pause.
        awaits_handshake
            || transport.has_unsent()
            || transport.holds_input()
            || !self.inbox.unread().is_empty()
            || self.capacity() > FREE
    }

    #[inline]
    pub fn has_drained_socket(&self) -> bool {
        self.responder.transport.is_drained()
    }

    #[inline]
    pub fn has_postponed_reply(&self) -> bool {
        self.responder.postponement == Postponement::Made
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.responder.client.held.is_some()
    }

    /// Waits for what its reply is held for, and sends that. It never waits for the client.
    pub fn release(&mut self) -> io::Result<()> {
        let (_context, _tag) = (log::Serving::connection(self.peer().id), skink_tags::task(&"group commit"));
        self.serve_message()
    }

    /// Returns whether a request has begun to arrive, after waiting for at most a second.
    pub fn await_request(&mut self) -> io::Result<bool> {
        self.inbox.has_news(&mut self.responder.transport)
    }

    /// For when the socket is readable. Returns once only more from the socket can give it anything to do, or its reply is
    /// held or postponed. The next call sends a postponed one.
    ///
    /// An error is the connection's end: the client has left or stalled, the framing is lost or the server is stopping.
    pub fn serve_until_idle(&mut self, may_postpone: bool) -> io::Result<()> {
        let _context = log::Serving::connection(self.peer().id);
        self.responder.client.interrupt.attach_to_thread();
        self.responder.postponement = if may_postpone { Postponement::Allowed } else { Postponement::Forbidden };
        if std::mem::take(&mut self.is_new) {
            self.pass_on_if_member()?;
            if self.negotiate_tls()? && !self.responder.transport.holds_input() {
                return Ok(());
            }
        }
        if self.responder.transport.has_unsent() {
            self.responder.transport.send_rest(&self.responder.client.share)?;
            return Ok(());
        }
        while !self.responder.server.stopper.is_stopping() {
            if self.inbox.has_news(&mut self.responder.transport)? {
                self.serve_message()?;
            } else {
                self.release_large_buffers();
            }
            if self.is_held() || self.has_postponed_reply() || !self.has_work() {
                return Ok(());
            }
        }
        Err(ErrorKind::ConnectionAborted.into())
    }

    /// Another member's connection ends here as a client's, and goes on as the replica set's.
    fn pass_on_if_member(&mut self) -> io::Result<()> {
        self.fill(PREAMBLE_SIZE)?;
        let Some(&preamble) = self.inbox.unread().first_chunk().filter(|first| skink_replica::is_from_member(*first))
        else {
            return Ok(());
        };
        let Responder { server, client, transport, .. } = &mut self.responder;
        match &server.replica_set {
            Some(set) => set.replica.accept(client.peer.stream.try_clone()?, preamble),
            None => transport.write_all(&skink_replica::refusal_without_set(), &client.share)?,
        }
        Err(ErrorKind::ConnectionAborted.into())
    }

    /// Returns whether there was a handshake.
    fn negotiate_tls(&mut self) -> io::Result<bool> {
        let server = Arc::clone(&self.responder.server);
        let Some(config) = &server.config.tls_handshake else { return Ok(false) };
        let received = self.inbox.unread();
        if received[0] == TLS_HANDSHAKE && !Header::of(received).has_known_opcode() {
            let remote = self.responder.client.peer.address;
            let handshake = self.responder.transport.start_tls(config, received);
            handshake.inspect_err(|error| tracing::warn!(%remote, %error, "The TLS handshake failed"))?;
            return self.skip(self.inbox.unread().len()).map(|()| true);
        } else if server.config.tls.mode == tls::Mode::Required {
            self.hang_up(&error!(ProtocolError, "this server accepts only TLS: connect with tls=true"))?;
        }
        Ok(false)
    }

    #[inline]
    fn serve_message(&mut self) -> io::Result<()> {
        self.fill(HEADER_SIZE)?;
        let header = Header::of(self.inbox.unread());
        let length = usize::try_from(header.length).unwrap_or(0);
        if length < HEADER_SIZE || !header.has_known_opcode() {
            return self.hang_up(&lost_framing(header));
        }
        match self.responder.client.check_size(&self.responder.server, length) {
            Ok(()) => self.fill(length).and_then(|()| self.dispatch(header, length))?,
            Err(error) => self.responder.refuse(self.inbox.unread(), &error)?,
        }
        if self.is_held() {
            return Ok(());
        }
        self.skip(length)?;
        // A bulk load or a long scan keeps its buffers from one batch to the next; a pause or a small message ends that.
        let Responder { client, output, .. } = &self.responder;
        if self.capacity() > FREE && (length + self.inflated.len() + output.len() <= FREE / 8 || client.share.is_owed())
        {
            self.release_large_buffers();
        }
        self.responder.client.share.settle(self.capacity());
        Ok(())
    }

    #[inline]
    fn fill(&mut self, size: usize) -> io::Result<()> {
        self.inbox.fill(&mut self.responder.transport, &self.responder.client.share, size)
    }

    #[inline]
    fn skip(&mut self, size: usize) -> io::Result<()> {
        self.inbox.skip(&mut self.responder.transport, &self.responder.client.share, size)
    }

    #[inline]
    fn dispatch(&mut self, header: Header, length: usize) -> io::Result<()> {
        let (frame, pipelined) = self.inbox.unread().split_at(length);
        if !pipelined.is_empty() {
            self.responder.postponement = Postponement::Forbidden;
        }
        self.inflated.clear();
        let Responder { server, client, codec, .. } = &mut self.responder;
        let held = self.inflated.capacity();
        let admit =
            |length: usize| client.check_size(server, length).map(|()| client.share.grow(length.saturating_sub(held)));
        let compression = (header.opcode == OP_COMPRESSED).then(|| codec.inflate(frame, &mut self.inflated, admit));
        self.responder.input_capacity = self.inbox.capacity() + self.inflated.capacity();
        match compression {
            None => self.responder.answer(frame, None),
            Some(Ok(compression)) => self.responder.answer(&self.inflated, Some(compression)),
            Some(Err(error)) => self.responder.refuse(frame, &error),
        }
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.inbox.capacity() + self.inflated.capacity() + self.responder.output_capacity()
    }

    fn release_large_buffers(&mut self) {
        if self.capacity() > FREE {
            self.inbox.shrink();
            (self.inflated, self.responder.output, self.responder.deflated) = Default::default();
            self.responder.input_capacity = self.inbox.capacity();
            self.responder.client.share.settle(self.capacity());
        }
    }

    /// Says why the stream cannot be followed, and always fails.
    #[cold]
    fn hang_up(&mut self, error: &Error) -> io::Result<()> {
        if self.inbox.unread().starts_with(b"GET ") {
            self.responder.transport.write_all(
                b"HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n\
                  This is Skink's port for MongoDB drivers. It does not speak HTTP.\n",
                &self.responder.client.share,
            )?;
        } else {
            self.responder.refuse(&self.inbox.unread()[..HEADER_SIZE], error)?;
        }
        // Closing with bytes unread would reset the connection, and the client would lose the reply.
        self.responder.transport.end_writing()?;
        let start = Instant::now();
        while start.elapsed() < LINGER && self.inbox.has_news(&mut self.responder.transport)? {
            self.skip(self.inbox.unread().len())?;
        }
        Err(ErrorKind::ConnectionAborted.into())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.responder.server.peers.remove(self.peer().id);
    }
}

#[cold]
fn lost_framing(header @ Header { length, opcode, .. }: Header) -> Error {
    if header.has_known_opcode() {
        error!(ProtocolError, "a message claims a length of {length} bytes, less than its own header")
    } else {
        error!(ProtocolError, "unknown opcode {opcode}: send OP_MSG, and use TLS only if the server has a --tlsMode")
    }
}

impl Responder {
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
        if let Some(held) = self.client.held.take() {
            held.release(&self.server, &self.client, &message, &mut self.output, self.reply_start);
            if flags.has(Flags::MORE_TO_COME) {
                return Ok(());
            }
            self.finish_reply(envelope, compression, false)?;
            return self.transport.write_at_once(if compression.is_some() { &self.deflated } else { &self.output });
        }
        self.client.may_hold = frame.len() <= Held::LARGEST_MESSAGE;
        loop {
            envelope.begin(&mut self.output);
            self.reply_start = self.output.len();
            let sequel = commands::run(&self.server, &mut self.client, &message, &mut self.output);
            self.client.streamed_view = None;
            match sequel {
                Sequel::HangUp => return Err(ErrorKind::ConnectionAborted.into()),
                _ if flags.has(Flags::MORE_TO_COME) || self.client.held.is_some() => return Ok(()),
                Sequel::NextBatch(cursor) if flags.has(Flags::EXHAUST_ALLOWED) => {
                    self.send(envelope, compression, true).inspect_err(|_| _ = self.server.cursors.kill(cursor))?;
                }
                Sequel::NextView(number) if flags.has(Flags::EXHAUST_ALLOWED) => {
                    self.client.streamed_view = Some(number);
                    self.send(envelope, compression, true)?;
                }
                _ => return self.send_or_postpone(envelope, compression),
            }
            envelope.response_to = self.last_reply_id;
        }
    }

    /// Answers a frame, or the start of one, that holds no command to run.
    #[cold]
    fn refuse(&mut self, frame: &[u8], error: &Error) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_refused, true) {
            tracing::warn!(remote = %self.client.peer.address, %error, "Refused a message");
        }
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
        self.finish_reply(envelope, compression, more_to_come)?;
        self.transport.write_all(if compression.is_some() { &self.deflated } else { &self.output }, &self.client.share)
    }

    #[inline]
    fn send_or_postpone(&mut self, envelope: Envelope, compression: Option<Compression>) -> io::Result<()> {
        if self.postponement != Postponement::Allowed || self.output.len() > LARGEST_POSTPONED {
            return self.send(envelope, compression, false);
        }
        self.finish_reply(envelope, compression, false)?;
        self.transport.write_later(if compression.is_some() { &self.deflated } else { &self.output });
        self.postponement = Postponement::Made;
        Ok(())
    }

    #[inline]
    fn finish_reply(
        &mut self,
        envelope: Envelope,
        compression: Option<Compression>,
        more_to_come: bool,
    ) -> io::Result<()> {
        self.last_reply_id = self.last_reply_id.wrapping_add(1);
        envelope.finish(&mut self.output, self.last_reply_id, more_to_come);
        if let Some(compression) = compression {
            self.codec.deflate(compression, &self.output, &mut self.deflated)?;
        }
        self.client.share.settle(self.input_capacity + self.output_capacity());
        Ok(())
    }

    #[inline]
    fn output_capacity(&self) -> usize {
        self.output.capacity() + self.deflated.capacity()
    }
}
