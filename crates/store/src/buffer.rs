//! Byte buffers that pass from one commit to the next, whichever thread it is on.
//!
//! A buffer that was just used is still in the CPU's cache and already large enough. Left to the allocator, each of
//! many connections would grow its own through a dozen sizes, and keep memory for each size.

use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

const MOST_SPARE: usize = 16;
const LARGEST_SPARE: usize = 1 << 20;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Starts empty.
pub struct Buffer(Vec<u8>);

impl Default for Buffer {
    fn default() -> Self {
        Self(SPARE.lock().pop().unwrap_or_default())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut spare = SPARE.lock();
        if spare.len() < MOST_SPARE && self.0.capacity() <= LARGEST_SPARE {
            self.0.clear();
            spare.push(std::mem::take(&mut self.0));
        }
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
