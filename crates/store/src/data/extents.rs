//! A set of byte ranges of the data file.

use std::collections::BTreeMap;

use crate::codec::{Put, Reader};

pub type Extent = std::ops::Range<u64>;

/// Blocks are never split, so about this much of each free extent goes unused.
pub const SLACK: u64 = 16 * 1024;

/// Invariant: no two extents overlap or touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extents {
    ends_by_start: BTreeMap<u64, u64>,
    usable: u64,
}

impl Extents {
    /// About how many bytes of blocks would fit.
    pub fn usable(&self) -> u64 {
        self.usable
    }

    pub fn is_empty(&self) -> bool {
        self.ends_by_start.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Extent> {
        self.starting_from(0)
    }

    pub fn starting_from(&self, offset: u64) -> impl DoubleEndedIterator<Item = Extent> {
        self.ends_by_start.range(offset..).map(|(&start, &end)| start..end)
    }

    /// The last extent that starts before `offset`.
    pub fn before(&self, offset: u64) -> Option<Extent> {
        self.ends_by_start.range(..offset).next_back().map(|(&start, &end)| start..end)
    }

    pub fn contains(&self, offset: u64) -> bool {
        self.before(offset + 1).is_some_and(|extent| offset < extent.end)
    }

    pub fn end(&self) -> u64 {
        self.iter().next_back().map_or(0, |last| last.end)
    }

    pub fn add(&mut self, mut extent: Extent) {
        if extent.is_empty() {
            return;
        }
        while let Some(other) = self.before(extent.end.saturating_add(1)).filter(|other| other.end >= extent.start) {
            extent = extent.start.min(other.start)..extent.end.max(other.end);
            self.take(&other);
        }
        self.put(extent);
    }

    pub fn remove(&mut self, extent: Extent) {
        while let Some(other) = self.before(extent.end).filter(|other| other.end > extent.start && !extent.is_empty()) {
            self.take(&other);
            self.put(other.start..extent.start);
            self.put(extent.end..other.end);
        }
    }

    fn put(&mut self, extent: Extent) {
        if !extent.is_empty() {
            self.usable += (extent.end - extent.start).saturating_sub(SLACK);
            self.ends_by_start.insert(extent.start, extent.end);
        }
    }

    fn take(&mut self, extent: &Extent) {
        self.usable -= (extent.end - extent.start).saturating_sub(SLACK);
        self.ends_by_start.remove(&extent.start);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.ends_by_start.len() as u64);
        self.iter().fold(0, |previous_end, extent| {
            out.put_varint(extent.start - previous_end);
            out.put_varint(extent.end - extent.start);
            extent.end
        });
    }

    pub fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        let mut extents = Self::default();
        for _ in 0..reader.varint()? {
            let start = extents.end().checked_add(reader.varint()?)?;
            extents.add(start..start.checked_add(reader.varint()?)?);
        }
        Some(extents)
    }
}

impl Extend<Extent> for Extents {
    fn extend<I: IntoIterator<Item = Extent>>(&mut self, extents: I) {
        extents.into_iter().for_each(|extent| self.add(extent));
    }
}
