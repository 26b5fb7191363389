//! Buffers what a client sends.
//!
//! Invariant: the buffer grows only when received bytes have filled it, so a claimed length costs no memory.

use std::io::{self, ErrorKind};
use std::net::TcpStream;

use rustix::buffer::spare_capacity;
use rustix::io::retry_on_intr;

const INITIAL_CAPACITY: usize = 16 * 1024;

#[derive(Default)]
pub struct Inbox {
    buffer: Vec<u8>,
    /// Where the bytes that have not been consumed begin.
    start: usize,
}

impl Inbox {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Waits until `size` bytes are unread. A message that arrived whole takes one system call.
    #[inline]
    pub fn fill(&mut self, stream: &TcpStream, size: usize) -> io::Result<()> {
        while self.unread().len() < size {
            self.compact();
            let held = self.buffer.len();
            if held == self.buffer.capacity() {
                self.buffer.reserve_exact((held * 4).min(size).max(INITIAL_CAPACITY) - held);
            }
            if retry_on_intr(|| rustix::io::read(stream, spare_capacity(&mut self.buffer)))? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    /// Drops the next `size` bytes, waiting for those that have not arrived.
    #[inline]
    pub fn skip(&mut self, stream: &TcpStream, mut size: usize) -> io::Result<()> {
        while size > 0 {
            self.fill(stream, 1)?;
            let dropped = size.min(self.unread().len());
            self.start += dropped;
            size -= dropped;
        }
        Ok(())
    }

    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    pub fn shrink(&mut self) {
        self.compact();
        self.buffer.shrink_to(INITIAL_CAPACITY);
    }

    fn compact(&mut self) {
        self.buffer.drain(..self.start);
        self.start = 0;
    }
}
