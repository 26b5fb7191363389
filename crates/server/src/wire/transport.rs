//! Moves bytes between a socket and a connection, through TLS or not, and gives up on a client that has stalled.
//!
//! Invariants: without TLS, a read or a write that completes at once is one system call. No wait within a message
//! outlasts a [`TICK`] without asking whether it has gone on too long. Between messages, a client may rest for ever.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::net::RecvFlags;
use rustls::{ServerConfig, ServerConnection};

use super::Share;

/// The socket's own time limit.
const TICK: Duration = Duration::from_secs(1);

/// A client has stalled unless it moves this much, or the rest of its message, within the time limit.
const PROGRESS: usize = 256 * 1024;

/// The time limit for a handshake, and for a client that holds memory which is running short.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Transport {
    stream: Arc<TcpStream>,
    tls: Option<Box<ServerConnection>>,
    patience: Duration,
    /// What [`Self::write_at_once`] has left over, or [`Self::write_later`] was given.
    unsent: Vec<u8>,
    is_drained: bool,
}

/// Times one message on its way. The clock is read only once it has taken more than one system call.
#[derive(Default)]
pub struct Pace {
    since: Option<Instant>,
    moved: usize,
}

impl Pace {
    fn check(&mut self, moved: usize, patience: Duration, share: &Share) -> io::Result<()> {
        self.moved += moved;
        if self.moved >= PROGRESS {
            *self = Self::default();
        }
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited >= patience || (waited >= SHORT_PATIENCE && share.is_wanted()) {
            return Err(io::Error::new(ErrorKind::TimedOut, "the client stalled"));
        }
        Ok(())
    }
}

impl Transport {
    pub fn new(stream: Arc<TcpStream>, patience: Duration) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK.min(patience)))?;
        stream.set_write_timeout(Some(TICK.min(patience)))?;
        Ok(Self { stream, tls: None, patience, unsent: Vec::new(), is_drained: false })
    }

    /// `received` is what has been read of the handshake already.
    pub fn start_tls(&mut self, config: &Arc<ServerConfig>, mut received: &[u8]) -> io::Result<()> {
        let deadline = Instant::now() + self.patience.min(SHORT_PATIENCE);
        let mut tls = Box::new(ServerConnection::new(Arc::clone(config)).map_err(io::Error::other)?);
        while tls.is_handshaking() || tls.wants_write() {
            if Instant::now() >= deadline {
                return Err(io::Error::new(ErrorKind::TimedOut, "the client stalled"));
            } else if tls.wants_write() {
                moved(tls.write_tls(&mut &*self.stream))?;
            } else if received.is_empty() {
                moved(tls.read_tls(&mut &*self.stream))?;
                decrypt(&mut tls, &self.stream)?;
            } else {
                moved(tls.read_tls(&mut received))?;
                decrypt(&mut tls, &self.stream)?;
            }
        }
        (self.tls, self.is_drained) = (Some(tls), false);
        Ok(())
    }

    /// Adds what arrives within a tick to the spare capacity of `buffer`, and returns how much that was.
    #[inline]
    pub fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let _tag = skink_tags::stage(&"receive");
        let Some(tls) = &mut self.tls else {
            let received = rustix::net::recv(&self.stream, spare_capacity(buffer), RecvFlags::empty());
            self.is_drained = received.is_ok() && buffer.len() < buffer.capacity();
            return moved(received.map(|(size, _)| size).map_err(io::Error::from));
        };
        loop {
            let mut reader = tls.reader();
            match reader.fill_buf() {
                Ok(plain) => {
                    let size = moved(Ok(plain.len().min(buffer.capacity() - buffer.len())))?;
                    buffer.extend_from_slice(&plain[..size]);
                    reader.consume(size);
                    return Ok(size);
                }
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) => {}
            }
            let mut socket = Draining { stream: &self.stream, is_drained: &mut self.is_drained };
            if moved(tls.read_tls(&mut socket))? == 0 || decrypt(tls, &self.stream)? == 0 {
                return Ok(0);
            }
        }
    }

    /// Whether the last read from the socket took all that had arrived, as it had room for more.
    #[inline]
    pub fn is_drained(&self) -> bool {
        self.is_drained
    }

    /// Whether a read would give something, or fail, even if the socket has nothing more.
    #[inline]
    pub fn holds_input(&mut self) -> bool {
        let is_drained = |tls: &mut ServerConnection| {
            tls.reader().fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        };
        self.tls.as_mut().is_some_and(|tls| !is_drained(tls))
    }

    /// Fails if a message that is not yet whole has taken too long.
    pub fn keep_pace(&self, pace: &mut Pace, moved: usize, share: &Share) -> io::Result<()> {
        pace.check(moved, self.patience, share)
    }

    #[inline]
    pub fn write_all(&mut self, mut bytes: &[u8], share: &Share) -> io::Result<()> {
        let _tag = skink_tags::stage(&"send");
        let mut pace = Pace::default();
        loop {
            let (taken, sent) = match &mut self.tls {
                None => moved((&*self.stream).write(bytes)).map(|sent| (sent, sent))?,
                Some(tls) => (tls.writer().write(bytes)?, moved(tls.write_tls(&mut &*self.stream))?),
            };
            bytes = &bytes[taken..];
            if bytes.is_empty() && self.tls.as_ref().is_none_or(|tls| !tls.wants_write()) {
                return Ok(());
            }
            self.keep_pace(&mut pace, sent, share)?;
        }
    }

    /// Writes what the socket takes without waiting, and keeps the rest for [`Self::send_rest`].
    pub fn write_at_once(&mut self, bytes: &[u8]) -> io::Result<()> {
        let _tag = skink_tags::stage(&"send");
        let mut socket = WithoutWaiting(&self.stream);
        let taken = match &mut self.tls {
            None => moved(socket.write(bytes))?,
            Some(tls) => {
                tls.writer().write(bytes).and_then(|taken| moved(tls.write_tls(&mut socket)).map(|_| taken))?
            }
        };
        self.write_later(&bytes[taken..]);
        Ok(())
    }

    /// Keeps the bytes for [`Self::send_rest`].
    #[inline]
    pub fn write_later(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
    }

    #[inline]
    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty() || self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    pub fn send_rest(&mut self, share: &Share) -> io::Result<()> {
        let rest = std::mem::take(&mut self.unsent);
        self.write_all(&rest, share)
    }

    pub fn end_writing(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            tls.write_tls(&mut &*self.stream)?;
        }
        self.stream.shutdown(Shutdown::Write)
    }
}

struct Draining<'a> {
    stream: &'a TcpStream,
    is_drained: &'a mut bool,
}

impl Read for Draining<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let received = self.stream.read(room);
        *self.is_drained = received.as_ref().is_ok_and(|&size| size < room.len());
        received
    }
}

struct WithoutWaiting<'a>(&'a TcpStream);

impl Write for WithoutWaiting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        socket2::SockRef::from(self.0).send_with_flags(bytes, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns how many bytes are ready to be read.
fn decrypt(tls: &mut ServerConnection, mut stream: &TcpStream) -> io::Result<usize> {
    tls.process_new_packets().map(|state| state.plaintext_bytes_to_read()).map_err(|error| {
        // The alert tells the client why.
        _ = tls.write_tls(&mut stream);
        io::Error::new(ErrorKind::InvalidData, error)
    })
}

/// A tick that passed is no bytes, and the end of the stream is an error.
#[inline]
fn moved(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        outcome => outcome,
    }
}
