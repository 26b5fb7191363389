//! mimalloc, with a few recently freed small blocks kept on each thread.
//!
//! mimalloc goes through all the blocks of a 64 KiB page before it reuses one. With many threads, nearly every small
//! allocation would then miss the CPU's cache. A block that the last request freed is likely to be in it.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use mimalloc::MiMalloc;

/// Small blocks come in multiples of this, and are aligned to it.
const STEP: usize = 16;
const CLASSES: usize = 32;
/// For each size, so that a thread keeps at most 66 KiB.
const MOST_KEPT: u8 = 8;

pub struct Allocator;

/// Invariant: each list is of free blocks that mimalloc gave out for [`layout_of`] its class, linked through their starts.
struct Kept {
    first: [Cell<*mut u8>; CLASSES],
    counts: [Cell<u8>; CLASSES],
}

thread_local! {
    static KEPT: Kept = const {
        Kept { first: [const { Cell::new(ptr::null_mut()) }; CLASSES], counts: [const { Cell::new(0) }; CLASSES] }
    };
}

#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().wrapping_sub(1) / STEP).filter(|&class| class < CLASSES && layout.align() <= STEP)
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    // SAFETY: `STEP` is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((class + 1) * STEP, STEP) }
}

impl Kept {
    #[inline(always)]
    fn take(&self, class: usize) -> Option<*mut u8> {
        self.counts[class].set(self.counts[class].get().checked_sub(1)?);
        let block = self.first[class].get();
        // SAFETY: the list was not empty, and `keep` wrote a link into each of its blocks.
        self.first[class].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// # Safety
    /// The block must be free, and of that class.
    #[inline(always)]
    unsafe fn keep(&self, class: usize, block: *mut u8) -> bool {
        let has_room = self.counts[class].get() < MOST_KEPT;
        if has_room {
            // SAFETY: the block is ours, and is large and aligned enough for a pointer.
            unsafe { block.cast::<*mut u8>().write(self.first[class].replace(block)) };
            self.counts[class].update(|count| count + 1);
        }
        has_room
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        for class in 0..CLASSES {
            // SAFETY: see the invariant.
            std::iter::from_fn(|| self.take(class))
                .for_each(|block| unsafe { MiMalloc.dealloc(block, layout_of(class)) });
        }
    }
}

// SAFETY: every block is mimalloc's, and mimalloc is always told the layout that it gave the block out for. That is at
// least as large and as aligned as the caller's. A kept block is in one list, until it is taken. Nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout);
        let kept = class.and_then(|class| KEPT.try_with(|kept| kept.take(class)).ok()?);
        // SAFETY: the size is not zero.
        kept.unwrap_or_else(|| unsafe { MiMalloc.alloc(class.map_or(layout, layout_of)) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not zero.
        unsafe { MiMalloc.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = class_of(layout);
        // SAFETY: the caller gives up a block that was allocated with this layout, and so in this class.
        unsafe {
            if !class.is_some_and(|class| KEPT.try_with(|kept| kept.keep(class, block)) == Ok(true)) {
                MiMalloc.dealloc(block, class.map_or(layout, layout_of));
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size is valid at this alignment, and that the block has the old layout.
        // A moved block is distinct from the old one, and both hold the bytes that are copied.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class_of(layout), class_of(wanted)) {
                (None, None) => MiMalloc.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

/// mimalloc turns huge pages off for the whole process, or each thread would touch megabytes that it does not need.
/// Where the system gives them only on request, they can be on: only memtables ask.
pub fn allow_huge_pages_on_request() {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    if setting.is_ok_and(|setting| setting.contains("[madvise]")) {
        // A failure costs only speed.
        _ = rustix::thread::disable_transparent_huge_pages(false);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_keep_their_contents_through_growth_reuse_and_other_threads() {
        let filled = |size: usize| (0..size).map(|place| (place + size) as u8).collect::<Vec<u8>>();
        let resized = move || {
            let resize = |size: usize| {
                let mut bytes = filled(size);
                bytes.reserve_exact(size % 37);
                bytes.shrink_to_fit();
                bytes
            };
            (0..3).flat_map(|_| (0..600).map(resize)).collect::<Vec<_>>()
        };
        for blocks in [resized(), std::thread::spawn(resized).join().unwrap(), resized()] {
            assert!(blocks.into_iter().all(|bytes| bytes == filled(bytes.len())));
        }
        assert_eq!(std::hint::black_box(vec![0_u8; 100]), [0; 100]);
    }
}
