//! Writes good records over damaged ones, in a part of the log that a checkpoint has made needless for recovery.
//!
//! Invariant: a reader of the log never misses a commit unawares. A gap is filled with exactly the batches that it held, or
//! else the history that leads through it has been given up first.

use std::ops::Range;

use super::history::Span;
use super::record::{HEADER_SIZE, Kind, Record};
use super::scan::{Contents, Outline, Piece};
use super::{Log, Position};
use crate::error::IoContext;
use crate::integrity::{Flaw, Spare};
use crate::{Entry, Result, Stamp};

/// Gives the committed entries that have these indexes, if it can.
pub type EntrySource<'a> = &'a mut dyn FnMut(Range<u64>) -> Option<Vec<Entry>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogCure {
    Spare(Spare),
    /// From the source of entries.
    Fetched,
    /// The data file has all that the records said. Any commit among them can no longer be read from the log.
    Checkpointed,
    /// The flaw, or its whole segment, is there no more.
    Gone,
}

pub struct Mending {
    span: Span,
    offset: usize,
    bytes: Vec<u8>,
    pub cure: LogCure,
    /// The last commit that must be given up first.
    pub forgets: Option<Stamp>,
}

/// What the records on either side of a gap say of it.
#[derive(Default)]
struct Surroundings {
    /// The index of the first record of a batch that it could hold, and that of the first after it.
    first_index: Option<Position>,
    end_index: Option<Position>,
    /// The last batch to start before it, and how much of that lies before it, unless all does.
    before: Option<(Stamp, Option<usize>)>,
    /// The first batch to start after it, and how much of the batch before that lies after it.
    after: Option<(Stamp, usize)>,
}

impl Surroundings {
    /// Each side is nearest first, and ends at another gap.
    fn of(before: &[Outline], after: &[Outline]) -> Self {
        let is_part = |record: &&Outline| matches!(record.kind, Kind::Batch { .. });
        let (mut head, mut tail) = (0, 0);
        let is_whole =
            before.iter().find(is_part).is_some_and(|part| matches!(part.kind, Kind::Batch { last: true, .. }));
        Self {
            first_index: before.first().map(|record| Position(record.index.0 + u64::from(is_part(&record)))),
            end_index: after.first().map(|record| record.index),
            before: before.iter().filter(is_part).find_map(|part| {
                head += part.payload_size;
                Some((part.stamp?, (!is_whole).then_some(head)))
            }),
            after: after.iter().filter(is_part).find_map(|part| {
                let found = part.stamp.map(|stamp| (stamp, tail));
                tail += part.payload_size;
                found
            }),
        }
    }
}

fn records<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Vec<Outline> {
    pieces.map_while(|piece| if let Contents::Record(record) = piece.contents { Some(record) } else { None }).collect()
}

impl Log {
    /// `None` if the flaw is gone.
    pub fn plan_mending(&self, flaw: &Flaw, source: EntrySource<'_>) -> Option<Mending> {
        let span = self.span_in(&flaw.block.file)?;
        let scanned = self.scan_device(span);
        let place = scanned.pieces.iter().position(|piece| piece.bytes.contains(&(flaw.block.offset as usize)))?;
        let Piece { bytes: gap, contents } = &scanned.pieces[place];
        let mending = |bytes: Vec<u8>, cure| Mending { span, offset: gap.start, bytes, cure, forgets: None };
        if let Contents::Record(record) = contents {
            return record.is_corrected.then(|| mending(scanned.bytes[gap.clone()].into(), LogCure::Spare(Spare::Bit)));
        }
        let cached = self.scan_cached(span);
        if cached.covers(gap) {
            return Some(mending(cached.bytes[gap.clone()].into(), LogCure::Spare(Spare::Memory)));
        }

        // A batch can reach into the segments on either side, but not from an earlier run's. The log may also have grown.
        let (base, spans): (_, Vec<Span>) = self.history(|history| (history.base(), history.spans().collect()));
        let own = spans.iter().position(|other| other.name == span.name)?;
        let previous = spans[..own].last();
        let pieces_of = |other: Option<&Span>| other.map(|&other| self.scan_cached(other).pieces).unwrap_or_default();
        let earlier = pieces_of(previous.filter(|previous| previous.name.salt == span.name.salt));
        let (grown, later) = (pieces_of(spans.get(own)), pieces_of(spans.get(own + 1)));
        let before = records(earlier.iter().chain(&scanned.pieces[..place]).rev());
        let after = records(grown.iter().filter(|piece| piece.bytes.start >= gap.end).chain(&later));
        let mut around = Surroundings::of(&before, &after);
        if around.before.is_none() && earlier.is_empty() {
            // Any records before the first batch are the end of one that is forgotten.
            around.before = Some((previous.map_or(base, |previous| previous.last), None));
            around.first_index = around.first_index.filter(|_| around.first_index == around.end_index);
        }

        let filler = filler(span, gap.len(), around.end_index.or(around.first_index).unwrap_or(Position(1)));
        if around.first_index.is_some() && around.first_index == around.end_index {
            return Some(mending(filler, LogCure::Checkpointed));
        }
        let last = spans[own].last;
        Some(match self.rebuild(span, gap.len(), &around, last, source) {
            Some(bytes) => mending(bytes, LogCure::Fetched),
            None => Mending {
                forgets: Some(around.after.map_or(last, |(stamp, _)| stamp)),
                ..mending(filler, LogCure::Checkpointed)
            },
        })
    }

    /// Lays the missing entries out as they were. They must fit in the gap, and use up its indexes.
    fn rebuild(
        &self,
        span: Span,
        size: usize,
        around: &Surroundings,
        last: Stamp,
        source: EntrySource<'_>,
    ) -> Option<Vec<u8>> {
        let (before, head) = around.before?;
        let (end, tail) = around.after.map_or((last.entry.index + 1, 0), |(stamp, tail)| (stamp.entry.index, tail));
        let wanted = before.entry.index + u64::from(head.is_none())..end;
        let indexes = around.first_index.unwrap_or_default()..around.end_index.unwrap_or(Position(u64::MAX));
        if before.entry.index == 0 || wanted.is_empty() || self.history(|history| history.has_void_within(indexes)) {
            return None;
        }
        let entries =
            source(wanted.clone()).filter(|entries| entries.iter().map(|entry| entry.id().index).eq(wanted))?;
        let mut parts = Vec::new();
        for (place, entry) in entries.iter().enumerate() {
            let whole = entry.as_bytes();
            let start = head.filter(|_| place == 0).unwrap_or(0);
            let end = whole.len().checked_sub(if place + 1 == entries.len() { tail } else { 0 })?;
            for at in (start..end).step_by(self.geometry.largest_record) {
                let payload = &whole[at..end.min(at + self.geometry.largest_record)];
                parts.push((Kind::Batch { first: at == 0, last: at + payload.len() == whole.len() }, payload));
            }
        }
        let counted_back = around.end_index.and_then(|end| end.0.checked_sub(parts.len() as u64)).map(Position);
        let mut index = around.first_index.or(counted_back)?;
        (around.end_index.is_none() || counted_back == Some(index)).then_some(())?;
        let (mut rebuilt, mut record) = (Vec::new(), Vec::new());
        for (kind, payload) in parts {
            Record { kind, index, synced: Position(0), committed: Position(0), payload }
                .encode(span.name.record_salt(), &mut record);
            rebuilt.extend_from_slice(&record);
            index.0 += 1;
        }
        let rest = size.checked_sub(rebuilt.len()).filter(|&rest| rest == 0 || rest >= HEADER_SIZE)?;
        rebuilt.extend(filler(span, rest, index));
        Some(rebuilt)
    }

    pub fn mend(&self, Mending { span, offset, bytes, .. }: &Mending) -> Result<()> {
        if !self.history(|history| history.has(span.name)) {
            return Ok(());
        }
        let path = span.name.path();
        let file = self.fs.open(&path).or_else(|error| match error.kind() {
            std::io::ErrorKind::NotFound => self.fs.create(&path),
            _ => Err(error),
        });
        let file = file.to("open a journal segment")?;
        file.write_at(bytes, *offset as u64).to("mend the journal")?;
        file.sync().map_err(|error| self.fuse.blow("sync the journal", error))
    }
}

/// Seals that vouch for nothing, and take up `size` bytes.
fn filler(span: Span, mut size: usize, index: Position) -> Vec<u8> {
    const LARGEST: usize = 1 << 20;
    let (mut bytes, mut record) = (Vec::with_capacity(size), Vec::new());
    while size >= HEADER_SIZE {
        let payload = &vec![0; if size > 2 * LARGEST { LARGEST } else { size - HEADER_SIZE }];
        Record { kind: Kind::Seal, index, synced: Position(0), committed: Position(0), payload }
            .encode(span.name.record_salt(), &mut record);
        bytes.extend_from_slice(&record);
        size = size.saturating_sub(record.len());
    }
    bytes
}
