//! Ranges of keys, and the two ways through them.

use std::cmp::Ordering;

/// `a.cmp(b)`. Keys are short, so comparing eight bytes at a time in line beats a call to `memcmp`.
#[inline(always)]
pub(crate) fn compare_keys(mut a: &[u8], mut b: &[u8]) -> Ordering {
    while let (Some((a_word, a_rest)), Some((b_word, b_rest))) = (a.split_first_chunk(), b.split_first_chunk()) {
        if a_word != b_word {
            return u64::from_be_bytes(*a_word).cmp(&u64::from_be_bytes(*b_word));
        }
        (a, b) = (a_rest, b_rest);
    }
    a.iter().zip(b).find(|(a, b)| a != b).map_or(a.len().cmp(&b.len()), |(a, b)| a.cmp(b))
}

/// The first eight bytes, padded with zeros, as a number that orders as they do.
#[inline]
pub(crate) fn head(bytes: &[u8]) -> u64 {
    let padded =
        || bytes.iter().zip((0..8).rev()).fold(0, |head, (&byte, place)| head | u64::from(byte) << (8 * place));
    bytes.first_chunk().map_or_else(padded, |word| u64::from_be_bytes(*word))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// `Less` if a walk in this direction meets `a` before `b`.
    #[inline]
    pub(crate) fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Direction::Forward => compare_keys(a, b),
            Direction::Backward => compare_keys(b, a),
        }
    }
}

/// The keys from `start` up to, and not including, `end`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn new(start: impl Into<Vec<u8>>, end: impl Into<Vec<u8>>) -> Self {
        Self { start: start.into(), end: Some(end.into()) }
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    #[inline]
    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| compare_keys(key, end).is_lt())
    }

    pub(crate) fn overlaps(&self, other: &KeyRange) -> bool {
        let start = std::cmp::max(&self.start, &other.start);
        self.ends_after(start) && other.ends_after(start)
    }
}
