//! A run's Bloom filter, which spares most lookups a visit to its leaves.
//!
//! It is an array of 64-byte lines. A key sets one bit in each of the eight words of one line, so a test costs one cache
//! miss. The layout is part of the file format, which is why no library decides it.

use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_128;

use crate::data::BlockRef;
use crate::fs::File;

/// Lets about one absent key in 250 through.
const BITS_PER_KEY: u64 = 12;
/// Past 45 million keys a filter lets more through instead of growing.
const LARGEST: usize = 64 << 20;
const LINE: usize = 64;

/// A hash of a key, made once for all of a table's runs.
#[derive(Clone, Copy)]
pub struct Fingerprint(u128);

impl Fingerprint {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_128(key))
    }

    /// The byte and the mask of each of its bits, in a filter of `size` bytes.
    #[inline]
    fn bits(self, size: usize) -> impl Iterator<Item = (usize, u8)> {
        let line = (((self.0 >> 64) * (size / LINE) as u128) >> 64) as usize;
        (0..8).map(move |word| {
            let bit = (self.0 >> (6 * word)) as usize & 63;
            (line * LINE + word * 8 + bit / 8, 1 << (bit % 8))
        })
    }
}

/// One or more whole lines.
#[derive(Debug)]
pub struct Bloom(Vec<u8>);

impl Bloom {
    pub fn with_room_for(keys: u64) -> Self {
        let size = (keys.saturating_mul(BITS_PER_KEY) / 8).clamp(1, LARGEST as u64) as usize;
        Self(vec![0; size.next_multiple_of(LINE)])
    }

    #[inline]
    pub fn add(&mut self, print: Fingerprint) {
        print.bits(self.0.len()).for_each(|(byte, mask)| self.0[byte] |= mask);
    }

    #[inline]
    fn may_hold(&self, print: Fingerprint) -> bool {
        print.bits(self.0.len()).fold(0, |missing, (byte, mask)| missing | (mask & !self.0[byte])) == 0
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A stored filter, read when it is first needed. One that cannot be read lets every key through, and costs only speed.
#[derive(Debug)]
pub struct Filter {
    pub block: BlockRef,
    bloom: OnceLock<Option<Bloom>>,
}

impl Filter {
    pub fn new(block: BlockRef, bloom: Bloom) -> Self {
        Self { block, bloom: OnceLock::from(Some(bloom)) }
    }

    pub fn stored_in(block: BlockRef) -> Self {
        Self { block, bloom: OnceLock::new() }
    }

    #[inline]
    pub fn may_hold(&self, print: Fingerprint, file: &dyn File) -> bool {
        self.bloom.get_or_init(|| self.read(file)).as_ref().is_none_or(|bloom| bloom.may_hold(print))
    }

    pub fn memory(&self) -> usize {
        self.bloom.get().and_then(Option::as_ref).map_or(0, |bloom| bloom.0.len())
    }

    #[cold]
    fn read(&self, file: &dyn File) -> Option<Bloom> {
        let bloom = self.block.read(file).and_then(|bytes| match bytes.len() {
            size @ LINE..=LARGEST if size.is_multiple_of(LINE) => Ok(Bloom(bytes)),
            _ => Err(self.block.fault("passes its checksum but is not a Bloom filter")),
        });
        bloom.inspect_err(|fault| tracing::warn!("{fault}; its run is searched without a filter")).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(number: u32) -> Fingerprint {
        Fingerprint::of(&number.to_be_bytes())
    }

    #[test]
    fn it_holds_every_key_added_and_few_others() {
        let mut bloom = Bloom::with_room_for(20_000);
        (0..20_000).for_each(|number| bloom.add(print(number)));
        assert!((0..20_000).all(|number| bloom.may_hold(print(number))));
        let let_through = (20_000..120_000).filter(|&number| bloom.may_hold(print(number))).count();
        assert!((200..600).contains(&let_through), "{let_through}");
    }

    #[test]
    fn a_key_sets_the_bits_that_the_format_names() {
        let print = Fingerprint(u128::from(u64::MAX / 2 + 1) << 64 | 0o77_00_00_00_00_00_11_01);
        let bits: Vec<_> = print.bits(4 * LINE).collect();
        assert_eq!(bits, [(128, 2), (137, 2), (144, 1), (152, 1), (160, 1), (168, 1), (176, 1), (191, 128)]);
    }
}
