//! The part of the log that is kept for readers, across checkpoints and restarts.
//!
//! Invariant: every commit later than the floor lies whole in the spans, in order, and nothing else there is a whole
//! batch. Each checkpoint stores the list, so a reader never has to guess where a segment's valid records end.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::segment::SegmentName;
use super::{LogStart, Salt};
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
    spans: VecDeque<Span>,
}

/// The records at the start of one segment.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: SegmentName,
    pub end: u64,
    /// Of the last batch that starts here or earlier.
    pub last_timestamp: u64,
}

impl History {
    pub fn floor(&self) -> u64 {
        self.floor
    }

    pub fn bytes(&self) -> u64 {
        self.spans.iter().map(|span| span.end).sum()
    }

    pub fn has(&self, name: SegmentName) -> bool {
        self.spans.binary_search_by_key(&name, |span| span.name).is_ok()
    }

    pub fn last(&self) -> Option<Span> {
        self.spans.back().copied()
    }

    /// The first span that is `wanted`, which must hold for all that follow one.
    pub fn first(&self, wanted: impl Fn(&Span) -> bool) -> Option<Span> {
        self.spans.get(self.spans.partition_point(|span| !wanted(span))).copied()
    }

    /// Says that a segment's records now go up to `end`, and gives the timestamp if the last one starts a batch.
    #[inline]
    pub fn extend(&mut self, name: SegmentName, end: u64, timestamp: Option<u64>) {
        let before = self.last().map_or(self.floor, |last| last.last_timestamp);
        let span = Span { name, end, last_timestamp: before.max(timestamp.unwrap_or(0)) };
        match self.spans.back_mut() {
            Some(last) if last.name == name => *last = span,
            _ => self.spans.push_back(span),
        }
    }

    /// Forgets what `retention` lets go, short of what recovery from `start` would read, and returns it.
    pub fn trim(&mut self, retention: Retention, start: Option<LogStart>) -> Vec<SegmentName> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (mut bytes, mut forgotten) = (self.bytes(), Vec::new());
        while let Some(&Span { name, end, last_timestamp }) = self.spans.front() {
            let age = now.saturating_sub(Duration::from_secs(last_timestamp >> 32));
            if bytes - end < retention.bytes || age < retention.age || start.is_some_and(|start| start.needs(name)) {
                break;
            }
            bytes -= end;
            forgotten.push(name);
            self.forget_oldest();
        }
        forgotten
    }

    /// Forgets everything up to the last segment that is not in the folder.
    pub fn keep_present(&mut self, present: &[SegmentName]) {
        let missing = self.spans.iter().rposition(|span| present.binary_search(&span.name).is_err());
        (0..missing.map_or(0, |last| last + 1)).for_each(|_| self.forget_oldest());
    }

    fn forget_oldest(&mut self) {
        self.floor = self.spans.pop_front().map_or(self.floor, |oldest| oldest.last_timestamp);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.floor);
        out.put_varint(self.spans.len() as u64);
        for span in &self.spans {
            out.put_varint(span.name.number);
            out.put_u32(span.name.salt.0);
            out.put_varint(span.end);
            out.put_u64(span.last_timestamp);
        }
    }

    pub fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        let floor = reader.u64()?;
        let spans = (0..reader.varint()?).map(|_| {
            let name = SegmentName { number: reader.varint()?, salt: Salt(reader.u32()?) };
            Some(Span { name, end: reader.varint()?, last_timestamp: reader.u64()? })
        });
        Some(Self { floor, spans: spans.collect::<Option<_>>()? })
    }
}
