//! Ranges of keys, and the two ways through them.

use std::cmp::Ordering;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::codec::{Put, Reader};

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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn new(start: impl Into<Vec<u8>>, end: impl Into<Vec<u8>>) -> Self {
        Self { start: start.into(), end: Some(end.into()) }
    }

    pub fn only(key: &[u8]) -> Self {
        Self::new(key, [key, &[0]].concat())
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    #[inline]
    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| compare_keys(key, end).is_lt())
    }

    /// Whether a walk that began within the range is still there at `key`.
    #[inline]
    pub(crate) fn reaches(&self, key: &[u8], direction: Direction) -> bool {
        match direction {
            Direction::Forward => self.ends_after(key),
            Direction::Backward => *self.start <= *key,
        }
    }

    pub fn overlaps(&self, other: &KeyRange) -> bool {
        let start = std::cmp::max(&self.start, &other.start);
        self.ends_after(start) && other.ends_after(start)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_bytes(&self.start);
        out.put_optional(self.end.as_deref());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self { start: reader.bytes()?.into(), end: reader.optional()?.map(Vec::from) })
    }
}

/// A set of keys, as ranges that ascend, are not empty and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRanges(Vec<KeyRange>);

impl KeyRanges {
    pub fn all() -> Self {
        Self(vec![KeyRange::default()])
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        self.get(self.partition_point(|range| !range.ends_after(key))).is_some_and(|range| *range.start <= *key)
    }

    pub fn overlaps(&self, other: &KeyRange) -> bool {
        self.get(self.partition_point(|range| !range.ends_after(&other.start)))
            .is_some_and(|range| range.overlaps(other))
    }

    #[must_use]
    pub fn with(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).cloned().collect()
    }

    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        self.shared_with(&other.complement())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.len() as u64);
        self.iter().for_each(|range| range.encode(out));
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        (0..reader.varint()?).map(|_| KeyRange::decode(reader)).collect()
    }

    #[must_use]
    pub fn within(&self, bounds: &KeyRange) -> Self {
        let cut = |range: &KeyRange| KeyRange {
            start: std::cmp::max(&range.start, &bounds.start).clone(),
            end: range.end.iter().chain(&bounds.end).min().cloned(),
        };
        Self(self.iter().filter(|range| range.overlaps(bounds)).map(cut).collect())
    }

    #[must_use]
    pub fn shared_with(&self, other: &Self) -> Self {
        other.iter().flat_map(|range| self.within(range)).collect()
    }

    #[must_use]
    pub fn complement(&self) -> Self {
        let starts = std::iter::once(Vec::new()).chain(self.iter().filter_map(|range| range.end.clone()));
        let ends = self.iter().map(|range| Some(range.start.clone())).chain([None]);
        starts.zip(ends).map(|(start, end)| KeyRange { start, end }).collect()
    }
}

impl FromIterator<KeyRange> for KeyRanges {
    fn from_iter<I: IntoIterator<Item = KeyRange>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| range.ends_after(&range.start)).collect();
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, last| {
            let touches = last.end.as_ref().is_none_or(|end| *end >= next.start);
            if touches {
                last.end = last.end.take().zip(next.end.take()).map(|(a, b)| a.max(b));
            }
            touches
        });
        Self(ranges)
    }
}

impl From<KeyRange> for KeyRanges {
    fn from(range: KeyRange) -> Self {
        Self::from_iter([range])
    }
}

impl IntoIterator for KeyRanges {
    type Item = KeyRange;
    type IntoIter = std::vec::IntoIter<KeyRange>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Deref for KeyRanges {
    type Target = [KeyRange];

    #[inline]
    fn deref(&self) -> &[KeyRange] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_of_ranges_agree_with_sets_of_keys() {
        let random = &mut fastrand::Rng::with_seed(0);
        let keys: Vec<Vec<u8>> = std::iter::once(Vec::new()).chain((0..9).map(|byte| vec![byte])).collect();
        let mut ranges = || {
            let count = random.usize(..4);
            let mut key = || keys.get(random.usize(..=keys.len())).cloned();
            (0..count).map(|_| KeyRange { start: key().unwrap_or_default(), end: key() }).collect::<Vec<_>>()
        };
        for _ in 0..2000 {
            let given = ranges();
            let (a, b) = (KeyRanges::from_iter(given.clone()), KeyRanges::from_iter(ranges()));
            assert!(a.windows(2).all(|pair| pair[0].end.as_ref().is_some_and(|end| *end < pair[1].start)));
            for key in &keys {
                assert_eq!(a.contains(key), given.iter().any(|range| range.contains(key)));
                assert_eq!(a.complement().contains(key), !a.contains(key));
                assert_eq!(a.shared_with(&b).contains(key), a.contains(key) && b.contains(key));
            }
        }
    }
}
