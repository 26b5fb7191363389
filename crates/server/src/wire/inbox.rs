//! Buffers what a client sends.
//!
//! Invariant: the buffer grows only when received bytes have filled it, so a claimed length costs no memory.

use std::io;

use super::{Pace, Share, Transport};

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

    /// Returns whether a message has begun, after waiting for one for at most a tick.
    #[inline]
    pub fn has_news(&mut self, transport: &mut Transport) -> io::Result<bool> {
        if !self.unread().is_empty() {
            return Ok(true);
        }
        self.compact();
        self.buffer.reserve_exact(INITIAL_CAPACITY);
        Ok(transport.read(&mut self.buffer)? > 0)
    }

    /// Waits until `size` bytes are unread.
    #[inline]
    pub fn fill(&mut self, transport: &mut Transport, share: &Share, size: usize) -> io::Result<()> {
        let (mut pace, mut moved) = (Pace::default(), 0);
        while self.unread().len() < size {
            self.compact();
            let held = self.buffer.len();
            if held == self.buffer.capacity() {
                let added = (held * 4).min(size).max(INITIAL_CAPACITY) - held;
                share.grow(added);
                self.buffer.reserve_exact(added);
                // Time spent waiting for memory is not the client's fault.
                pace = Pace::default();
            }
            transport.keep_pace(&mut pace, moved, share)?;
            moved = transport.read(&mut self.buffer)?;
        }
        Ok(())
    }

    /// Drops the next `size` bytes, waiting for those that have not arrived.
    #[inline]
    pub fn skip(&mut self, transport: &mut Transport, share: &Share, mut size: usize) -> io::Result<()> {
        let mut pace = Pace::default();
        loop {
            let dropped = size.min(self.unread().len());
            self.start += dropped;
            size -= dropped;
            if size == 0 {
                return Ok(());
            }
            transport.keep_pace(&mut pace, dropped, share)?;
            self.has_news(transport)?;
        }
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    pub fn shrink(&mut self) {
        self.compact();
        self.buffer.shrink_to(INITIAL_CAPACITY);
    }

    #[inline]
    fn compact(&mut self) {
        self.buffer.drain(..self.start);
        self.start = 0;
    }
}
