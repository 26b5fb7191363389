//! Asks the CPU for memory that is about to be read, so that several cache misses overlap.

const CACHE_LINE: usize = 64;

/// Any address will do: nothing is read through it.
#[inline(always)]
pub fn prefetch<T>(address: *const T, bytes: usize) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        let _line = address.cast::<i8>().wrapping_add(line * CACHE_LINE);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch cannot fault.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
    }
}
