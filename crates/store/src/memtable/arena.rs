//! Memory that is handed out piece by piece, never moves, and is freed all at once.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use parking_lot::Mutex;

use crate::prefetch::prefetch;

const WORD: usize = size_of::<u64>();
const FIRST_CHUNK: usize = 1024;
const LARGEST_CHUNK: usize = 512 * 1024;
/// A spare chunk is long out of the CPU's cache, so its lines are asked for this far ahead.
const PREFETCH_DISTANCE: usize = 1024;
const MOST_SPARE_CHUNKS: usize = 40;

/// Chunks of the largest size, passed from a memtable that ends to the next. They are allocated by whichever thread
/// commits and freed by another, which keeps an allocator from reusing them, and fresh memory costs page faults.
static SPARE_CHUNKS: Mutex<Vec<Box<[MaybeUninit<u64>]>>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct Arena {
    /// Leaked boxes. Keeping them as boxes would claim exclusive access while pieces are in use.
    chunks: Vec<NonNull<[MaybeUninit<u64>]>>,
    /// The chunk that small pieces come from, and how many of its words are taken.
    current: Option<(NonNull<[MaybeUninit<u64>]>, usize)>,
    bytes: usize,
}

impl Arena {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Uninitialised memory, aligned for a `u64` and valid until the arena is dropped.
    #[inline]
    pub fn allocate(&mut self, size: usize) -> NonNull<u8> {
        let words = size.div_ceil(WORD);
        match &mut self.current {
            Some((chunk, taken)) if *taken + words <= chunk.len() => {
                // SAFETY: the guard keeps the offset within the chunk.
                let piece = unsafe { chunk.cast::<u64>().add(*taken) };
                *taken += words;
                prefetch(piece.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE), size.min(PREFETCH_DISTANCE));
                piece.cast()
            }
            _ => self.allocate_in_new_chunk(words),
        }
    }

    fn allocate_in_new_chunk(&mut self, words: usize) -> NonNull<u8> {
        let usual = (self.bytes / 2).clamp(FIRST_CHUNK, LARGEST_CHUNK).next_power_of_two() / WORD;
        // A large piece gets a chunk of its own, so that the rest of the current one is not wasted.
        let is_large = words > usual / 4;
        let size = if is_large { words } else { usual };
        let spare = (size * WORD == LARGEST_CHUNK).then(|| SPARE_CHUNKS.lock().pop()).flatten();
        let chunk = NonNull::from(Box::leak(spare.unwrap_or_else(|| Box::new_uninit_slice(size))));
        self.chunks.push(chunk);
        self.bytes += chunk.len() * WORD;
        if !is_large {
            self.current = Some((chunk, words));
        }
        chunk.cast()
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for chunk in &self.chunks {
            // SAFETY: each chunk came from `Box::leak`, and is listed once.
            let chunk = unsafe { Box::from_raw(chunk.as_ptr()) };
            if chunk.len() * WORD == LARGEST_CHUNK {
                let mut spare = SPARE_CHUNKS.lock();
                spare.push(chunk);
                spare.truncate(MOST_SPARE_CHUNKS);
            }
        }
    }
}
