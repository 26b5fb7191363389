//! Integers and byte strings as the stored formats write them: little-endian, or as LEB128 varints.

pub trait Put {
    fn put_u32(&mut self, number: u32);
    fn put_u64(&mut self, number: u64);
    fn put_varint(&mut self, number: u64);
    fn put_signed(&mut self, number: i64);
    /// A varint length and then the bytes.
    fn put_bytes(&mut self, bytes: &[u8]);
    /// A varint that is zero for `None` and otherwise the length plus one, and then the bytes.
    fn put_optional(&mut self, bytes: Option<&[u8]>);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_u32(&mut self, number: u32) {
        self.extend_from_slice(&number.to_le_bytes());
    }

    fn put_u64(&mut self, number: u64) {
        self.extend_from_slice(&number.to_le_bytes());
    }

    #[inline]
    fn put_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    fn put_signed(&mut self, number: i64) {
        self.put_varint((number << 1 ^ number >> 63) as u64);
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn put_optional(&mut self, bytes: Option<&[u8]>) {
        self.put_varint(bytes.map_or(0, |bytes| bytes.len() as u64 + 1));
        self.extend_from_slice(bytes.unwrap_or_default());
    }
}

/// Reads what [`Put`] wrote. Every method returns `None` if the bytes run out.
#[derive(Clone)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.take(4)?.try_into().ok().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.take(8)?.try_into().ok().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let number;
        (number, self.0) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7F) | u64::from(*high) << 7, rest),
            bytes => split_long_varint(bytes)?,
        };
        Some(number)
    }

    #[inline]
    pub fn length(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    pub fn signed(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    #[inline]
    pub fn optional(&mut self) -> Option<Option<&'a [u8]>> {
        match self.length()?.checked_sub(1) {
            Some(length) => self.take(length).map(Some),
            None => Some(None),
        }
    }
}

/// Out of line, so that the loops which read short ones stay small.
#[inline(never)]
fn split_long_varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let size = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    let (digits, rest) = bytes.split_at(size);
    Some((digits.iter().rfold(0, |number, &byte| number << 7 | u64::from(byte & 0x7F)), rest))
}

/// CRC32C, by the CPU's instructions where it has them.
#[inline]
pub fn crc32c(bytes: &[u8]) -> u32 {
    #[cfg(all(fuzzing, feature = "simulation"))]
    if crate::CHECKSUMS_PASS.load(std::sync::atomic::Ordering::Relaxed) {
        return 0;
    }
    let _tag = skink_tags::step(&"checksum");
    crc_fast::crc32_iscsi(bytes)
}
