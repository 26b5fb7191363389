//! Parquet's hybrid of run lengths and bit packing, for levels and for a dictionary's indexes.

/// Takes levels a run at a time, in time that does not depend on the run's length.
pub struct LevelEncoder {
    /// From 0, for a column that has no such levels, to 7.
    width: u32,
    /// A one at the place of each of eight levels.
    spreader: u64,
    bytes: Vec<u8>,
    /// The run that may still grow.
    level: u8,
    count: u32,
    /// Fewer than eight levels that await packing.
    group: u64,
    grouped: u32,
    /// Where the header of the open packed run is.
    header: Option<usize>,
}

/// The header of a packed run of 63 groups, which is the most that one byte counts.
const FULL_HEADER: u8 = 63 << 1 | 1;

impl LevelEncoder {
    pub fn new(highest: i16) -> Self {
        let width = i16::BITS - highest.leading_zeros();
        let spreader = (0..8).fold(0, |ones, place| ones | 1 << (place * width));
        Self { width, spreader, bytes: Vec::new(), level: 0, count: 0, group: 0, grouped: 0, header: None }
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
        self.end_run();
        if self.grouped > 0 {
            self.end_group();
        }
        if self.width > 0 {
            crate::shred::append_sized(page, &self.bytes);
        }
        self.bytes.clear();
        self.header = None;
    }

    #[inline(always)]
    fn end_run(&mut self) {
        let mut count = std::mem::take(&mut self.count);
        while count > 0 {
            if self.grouped == 0 && count >= 8 {
                append_varint(&mut self.bytes, u64::from(count) << 1);
                self.bytes.push(self.level);
                self.header = None;
                return;
            }
            let taken = count.min(8 - self.grouped);
            let levels = (self.spreader * u64::from(self.level)) & ((1 << (taken * self.width)) - 1);
            self.group |= levels << (self.grouped * self.width);
            self.grouped += taken;
            count -= taken;
            if self.grouped == 8 {
                self.end_group();
            }
        }
    }

    #[inline(always)]
    fn end_group(&mut self) {
        match self.header {
            Some(header) if self.bytes[header] < FULL_HEADER => self.bytes[header] += 2,
            _ => {
                self.header = Some(self.bytes.len());
                self.bytes.push(1 << 1 | 1);
            }
        }
        let end = self.bytes.len() + self.width as usize;
        self.bytes.extend_from_slice(&self.group.to_le_bytes());
        self.bytes.truncate(end);
        (self.group, self.grouped) = (0, 0);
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
