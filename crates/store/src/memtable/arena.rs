//! Memory that is handed out piece by piece, never moves, and is freed all at once.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use memmap2::{Advice, MmapMut, MmapRaw};
use parking_lot::Mutex;

use crate::prefetch::prefetch;

const WORD: usize = size_of::<u64>();
const FIRST_CHUNK: usize = 1024;
/// A huge page, where the system has them. That saves a large memtable its page faults and most misses in the TLB.
const LARGEST_CHUNK: usize = 2 << 20;
/// A spare chunk is long out of the CPU's cache, so its lines are asked for this far ahead.
const PREFETCH_DISTANCE: usize = 1024;
const MOST_SPARE_CHUNKS: usize = 8;

/// Chunks of the largest size, passed from a memtable that ends to the next, as fresh memory has to be cleared.
static SPARE_CHUNKS: Mutex<Vec<MmapRaw>> = Mutex::new(Vec::new());

type Words = NonNull<[MaybeUninit<u64>]>;

#[derive(Default)]
pub struct Arena {
    /// Leaked boxes. Keeping them as boxes would claim exclusive access while pieces are in use.
    boxed: Vec<Words>,
    mapped: Vec<MmapRaw>,
    /// The chunk that small pieces come from, and how many of its words are taken.
    current: Option<(Words, usize)>,
    bytes: usize,
    expects_much: bool,
}

fn largest_chunk() -> Option<MmapRaw> {
    { SPARE_CHUNKS.lock().pop() }.or_else(|| {
        let chunk = MmapMut::map_anon(LARGEST_CHUNK).ok()?;
        // Small pages will do.
        _ = chunk.advise(Advice::HugePage);
        Some(chunk.into())
    })
}

impl Arena {
    /// Without the rest of the current chunk, so that it grows smoothly.
    pub fn bytes(&self) -> usize {
        self.bytes - self.current.map_or(0, |(chunk, taken)| (chunk.len() - taken) * WORD)
    }

    /// Skips the smaller chunks, whose memory is not passed on and so has to be faulted in anew.
    pub fn expect_much(&mut self) {
        self.expects_much = true;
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
        let least = if self.expects_much { LARGEST_CHUNK } else { FIRST_CHUNK };
        let usual = (self.bytes / 2).clamp(least, LARGEST_CHUNK).next_power_of_two() / WORD;
        // A large piece gets a chunk of its own, so that the rest of the current one is not wasted.
        let is_large = words > usual / 4;
        let size = if is_large { words } else { usual };
        let mapped = (size * WORD == LARGEST_CHUNK).then(largest_chunk).flatten();
        let chunk = match mapped.and_then(|mapped| Some((NonNull::new(mapped.as_mut_ptr())?, mapped))) {
            Some((start, mapped)) => {
                self.mapped.push(mapped);
                NonNull::slice_from_raw_parts(start.cast(), size)
            }
            None => *self.boxed.push_mut(NonNull::from(Box::leak(Box::new_uninit_slice(size)))),
        };
        self.bytes += chunk.len() * WORD;
        if !is_large {
            self.current = Some((chunk, words));
        }
        chunk.cast()
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: each came from `Box::leak`, and is listed once.
        self.boxed.iter().for_each(|chunk| drop(unsafe { Box::from_raw(chunk.as_ptr()) }));
        if !self.mapped.is_empty() {
            let mut spare = SPARE_CHUNKS.lock();
            let room = MOST_SPARE_CHUNKS - spare.len();
            spare.extend(self.mapped.drain(..room.min(self.mapped.len())));
        }
    }
}
