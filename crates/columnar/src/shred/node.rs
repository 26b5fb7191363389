//! The values of one type at one path, and where they were, since the last spill.

use super::SlotId;

/// What every value touches, in one line of the CPU's cache, which counts when there are thousands.
#[derive(Default)]
#[repr(align(64))]
pub struct Node {
    /// Of an array, its lengths.
    pub values: Vec<u8>,
    /// Pairs of `u32`: the start and the end of each span before the open one.
    pub spans: Vec<u8>,
    open_start: u32,
    open_end: u32,
    /// How many places it has given to its slots.
    pub places: u32,
    pub first_slot: SlotId,
}

impl Node {
    /// Notes a value at a place after the last one.
    #[inline(always)]
    pub fn mark(&mut self, place: u32) {
        if self.open_end != place {
            self.close_span();
            self.open_start = place;
        }
        self.open_end = place + 1;
    }

    /// Keeps only the memory that the last segment used well, or columns that come and go would add up.
    pub fn empty(&mut self) {
        for buffer in [&mut self.values, &mut self.spans] {
            if buffer.capacity() > 4 * buffer.len() {
                buffer.shrink_to(2 * buffer.len());
            }
            buffer.clear();
        }
        (self.open_start, self.open_end, self.places) = (0, 0, 0);
    }

    #[inline(always)]
    pub fn close_span(&mut self) {
        if self.open_start < self.open_end {
            let span = u64::from(self.open_start) | u64::from(self.open_end) << 32;
            self.spans.extend_from_slice(&span.to_le_bytes());
        }
    }
}
