//! The part of the log that is kept for readers, across checkpoints and restarts.
//!
//! Invariant: every commit later than the floor lies whole in the spans, in order, and any other whole batch there is
//! void. Each checkpoint stores the list, so a reader never has to guess where a segment's valid records end.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::segment::SegmentName;
use super::{LogStart, Position, Salt};
use crate::Stamp;
use crate::codec::{Put, Reader};

/// A segment goes once the later ones hold `bytes` and its last commit is older than `age`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub bytes: u64,
    pub age: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// The timestamp of the last commit that is gone.
    floor: u64,
    /// The entries of a replica set follow this one.
    base: Stamp,
    spans: VecDeque<Span>,
    voids: Vec<Void>,
}

/// The records at the start of one segment.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: SegmentName,
    pub end: u64,
    /// Of the last batch that starts here or earlier.
    pub last: Stamp,
}

/// Batches that were logged and will never be committed.
#[derive(Clone, Debug)]
struct Void {
    positions: RangeInclusive<Position>,
    /// The number of the last segment that has any.
    segment: u64,
}

impl History {
    pub fn floor(&self) -> u64 {
        self.floor
    }

    pub fn base(&self) -> Stamp {
        self.base
    }

    pub fn bytes(&self) -> u64 {
        self.spans.iter().map(|span| span.end).sum()
    }

    pub fn has(&self, name: SegmentName) -> bool {
        self.spans.binary_search_by_key(&name, |span| span.name).is_ok()
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.spans.iter().copied()
    }

    pub fn last(&self) -> Option<Span> {
        self.spans.back().copied()
    }

    /// The first span that is `wanted`, which must hold for all that follow one.
    pub fn first(&self, wanted: impl Fn(&Span) -> bool) -> Option<Span> {
        self.spans.get(self.spans.partition_point(|span| !wanted(span))).copied()
    }

    /// The latest timestamp that is known to come before an entry's, if the entry is kept.
    pub fn timestamp_before(&self, index: u64) -> Option<u64> {
        let earlier = self.spans.iter().rfind(|span| span.last.entry.index < index);
        (index > self.base.entry.index).then(|| earlier.map_or(0, |span| span.last.timestamp).max(self.base.timestamp))
    }

    pub fn boundary_before(&self, timestamp: u64) -> Option<u64> {
        let ends = self.spans.iter().rev().map(|span| span.last.timestamp);
        ends.chain([self.floor]).find(|&end| end < timestamp)
    }

    /// Says that a segment's records now go up to `end`, and gives the stamp if the last one starts a batch.
    #[inline]
    pub fn extend(&mut self, name: SegmentName, end: u64, stamp: Option<Stamp>) {
        let before = self.last().map_or(Stamp { timestamp: self.floor, ..self.base }, |span| span.last);
        let last = stamp.filter(|stamp| stamp.timestamp > before.timestamp).unwrap_or(before);
        match self.spans.back_mut() {
            Some(span) if span.name == name => (span.end, span.last) = (end, last),
            _ => self.spans.push_back(Span { name, end, last }),
        }
    }

    /// Takes back the stamps of batches that follow `last`: they were left unfinished, or are void.
    pub fn rewind(&mut self, last: Stamp) {
        let later = self.spans.iter_mut().rev().take_while(|span| span.last.timestamp > last.timestamp);
        later.for_each(|span| span.last = last);
    }

    pub fn make_void(&mut self, positions: RangeInclusive<Position>) {
        self.voids.extend(self.last().map(|span| Void { positions, segment: span.name.number }));
    }

    pub fn is_void(&self, position: Position) -> bool {
        self.voids.iter().any(|void| void.positions.contains(&position))
    }

    pub fn has_void_within(&self, positions: std::ops::Range<Position>) -> bool {
        self.voids
            .iter()
            .any(|void| *void.positions.start() < positions.end && positions.start <= *void.positions.end())
    }

    pub fn last_void(&self) -> Position {
        self.voids.last().map_or(Position::default(), |void| *void.positions.end())
    }

    /// Says that the entries to come will follow `base`, whatever entries have come before.
    pub fn rebase(&mut self, base: Stamp) {
        self.base = base;
        self.spans.iter_mut().for_each(|span| span.last.entry = base.entry);
    }

    /// Says that nothing up to `position` led to what the store holds, which is as of `base`.
    pub fn start_over(&mut self, base: Stamp, position: Position) {
        (self.floor, self.base) = (base.timestamp, base);
        self.spans.iter_mut().for_each(|span| span.last = base);
        self.voids.clear();
        self.make_void(Position::default()..=position);
    }

    /// Gives up the entries as far as the end of the segment in which the one with this index starts.
    pub fn give_up_entry(&mut self, index: u64, committed: Stamp) {
        let last = self.first(|span| span.last.entry.index >= index).map_or(committed, |span| span.last);
        self.base = if last.entry.index < committed.entry.index { last } else { committed };
    }

    /// Gives up a commit and all before it, though their segments stay.
    pub fn give_up_through(&mut self, last: Stamp) {
        self.floor = self.floor.max(last.timestamp);
        if last.entry.index > self.base.entry.index {
            self.base = last;
        }
    }

    fn unwanted(&self, retention: Retention) -> impl Iterator<Item = &Span> {
        let (now, mut bytes) = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(), self.bytes());
        self.spans.iter().take_while(move |span| {
            bytes -= span.end;
            bytes >= retention.bytes
                && now.saturating_sub(Duration::from_secs(span.last.timestamp >> 32)) >= retention.age
        })
    }

    pub fn expendable(&self, retention: Retention) -> u64 {
        self.unwanted(retention).last().map_or(0, |span| span.last.entry.index).max(self.base.entry.index)
    }

    /// Forgets what `retention` lets go, short of pinned entries and what recovery from `start` would read, and returns it.
    pub fn trim(&mut self, retention: Retention, pinned_after: u64, start: Option<LogStart>) -> Vec<SegmentName> {
        let is_needed = |span: &Span| {
            span.last.entry.index > pinned_after.max(self.base.entry.index)
                || start.is_some_and(|start| start.needs(span.name))
        };
        let forgotten: Vec<_> =
            self.unwanted(retention).take_while(|span| !is_needed(span)).map(|span| span.name).collect();
        forgotten.iter().for_each(|_| self.forget_oldest());
        forgotten
    }

    /// Forgets everything up to the last segment that is not in the folder.
    pub fn keep_present(&mut self, present: &[SegmentName]) {
        let missing = self.spans.iter().rposition(|span| present.binary_search(&span.name).is_err());
        (0..missing.map_or(0, |last| last + 1)).for_each(|_| self.forget_oldest());
    }

    fn forget_oldest(&mut self) {
        let Some(Span { name, last, .. }) = self.spans.pop_front() else { return };
        self.give_up_through(last);
        self.voids.retain(|void| void.segment > name.number);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.floor);
        self.base.encode(out);
        out.put_varint(self.spans.len() as u64);
        for span in &self.spans {
            out.put_varint(span.name.number);
            out.put_u32(span.name.salt.0);
            out.put_varint(span.end);
            span.last.encode(out);
        }
        out.put_varint(self.voids.len() as u64);
        for Void { positions, segment } in &self.voids {
            [positions.start().0, positions.end().0, *segment].into_iter().for_each(|number| out.put_varint(number));
        }
    }

    pub fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        let (floor, base) = (reader.u64()?, Stamp::decode(reader)?);
        let spans = (0..reader.varint()?).map(|_| {
            let name = SegmentName { number: reader.varint()?, salt: Salt(reader.u32()?) };
            Some(Span { name, end: reader.varint()?, last: Stamp::decode(reader)? })
        });
        let spans = spans.collect::<Option<_>>()?;
        let voids = (0..reader.varint()?).map(|_| {
            Some(Void { positions: Position(reader.varint()?)..=Position(reader.varint()?), segment: reader.varint()? })
        });
        Some(Self { floor, base, spans, voids: voids.collect::<Option<_>>()? })
    }
}
