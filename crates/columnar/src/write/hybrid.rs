//! Parquet's hybrid of run lengths and bit packing, for levels and for a dictionary's indexes.

/// The most bits that are packed in one step. A longer run is counted instead.
const MOST_PACKED_BITS: u32 = 56;

/// Takes levels a run at a time, in time that does not depend on the run's length.
pub struct LevelEncoder {
    /// From 0, for a column that has no such levels, to 7.
    width: u32,
    /// A one at the place of each level that a step can pack.
    spreader: u64,
    bytes: Vec<u8>,
    /// The run that may still grow.
    level: u8,
    count: u32,
    /// The whole bytes of the open packed run, the bits after them, and how many levels it has.
    packed: Vec<u8>,
    bits: u64,
    held: u32,
    packed_count: u32,
    is_after_long_run: bool,
}

impl LevelEncoder {
    pub fn new(highest: i16) -> Self {
        let width = i16::BITS - highest.leading_zeros();
        let spreader = (0..MOST_PACKED_BITS / width.max(1)).fold(0, |ones, place| ones | 1 << (place * width));
        let (bytes, level, count, packed, bits, held, packed_count, is_after_long_run) = Default::default();
        Self { width, spreader, bytes, level, count, packed, bits, held, packed_count, is_after_long_run }
    }

    #[inline(always)]
    pub fn put(&mut self, level: u8, count: u32) {
        if level != self.level {
            self.end_run();
            self.level = level;
        }
        self.count += count;
    }

    /// Appends them as a page has them, and starts again.
    pub fn drain_into(&mut self, page: &mut Vec<u8>) {
        if self.width == 0 {
            self.count = 0;
            return;
        }
        self.end_run();
        self.end_packed_run();
        crate::shred::append_sized(page, &self.bytes);
        self.bytes.clear();
    }

    #[inline(always)]
    fn end_run(&mut self) {
        let mut count = std::mem::take(&mut self.count);
        let is_long = count * self.width > MOST_PACKED_BITS;
        // A lone value between two gaps is counted too, which takes no more bytes than packing eight.
        let follows_long = std::mem::replace(&mut self.is_after_long_run, is_long);
        if !is_long && (!follows_long || count == 0) {
            return self.pack(count);
        }
        if self.packed_count > 0 {
            count -= self.end_packed_run();
        }
        append_varint(&mut self.bytes, u64::from(count) << 1);
        self.bytes.push(self.level);
    }

    /// Has no branch that depends on the levels, which no CPU could predict.
    #[inline(always)]
    fn pack(&mut self, count: u32) {
        let size = count * self.width;
        self.bits |= ((self.spreader * u64::from(self.level)) & ((1 << size) - 1)) << self.held;
        self.held += size;
        self.packed_count += count;
        let end = self.packed.len() + self.held as usize / 8;
        self.packed.extend_from_slice(&self.bits.to_le_bytes());
        self.packed.truncate(end);
        (self.bits, self.held) = (self.bits >> (self.held & !7), self.held & 7);
    }

    /// Fills it to a multiple of eight with the level in hand, and returns how many that took.
    fn end_packed_run(&mut self) -> u32 {
        let filling = self.packed_count.wrapping_neg() % 8;
        if self.packed_count > 0 {
            self.pack(filling);
            append_varint(&mut self.bytes, u64::from(std::mem::take(&mut self.packed_count) / 8) << 1 | 1);
            self.bytes.append(&mut self.packed);
        }
        filling
    }
}

/// Appends their width, and then indexes of `width` bits each.
pub fn append_indexes(page: &mut Vec<u8>, mut indexes: &[u32], width: u32) {
    const BLOCK: usize = 64;
    page.push(width as u8);
    while let [first, ..] = indexes {
        let repeats = indexes.iter().take_while(|&index| index == first).count();
        let taken = if repeats >= BLOCK / 2 {
            append_varint(page, (repeats as u64) << 1);
            page.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
            repeats
        } else {
            let block = &indexes[..indexes.len().min(BLOCK)];
            append_varint(page, (block.len().div_ceil(8) as u64) << 1 | 1);
            append_packed(page, block, width);
            block.len()
        };
        indexes = &indexes[taken..];
    }
}

/// Pads them to a multiple of eight.
fn append_packed(page: &mut Vec<u8>, numbers: &[u32], width: u32) {
    let end = page.len() + numbers.len().div_ceil(8) * width as usize;
    let (mut bits, mut held) = (0_u64, 0);
    for &number in numbers {
        bits |= u64::from(number) << held;
        held += width;
        if held >= 32 {
            page.extend_from_slice(&(bits as u32).to_le_bytes());
            (bits, held) = (bits >> 32, held - 32);
        }
    }
    page.extend_from_slice(&(bits as u32).to_le_bytes());
    page.resize(end, 0);
}

#[inline]
fn append_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
