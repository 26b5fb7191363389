//! Reads commits back from the log, in order, for as long as it keeps them.
//!
//! Invariants: a commit is given out only once it is durable, so no power cut takes it back, unless the reader has
//! taken that on itself. None is ever skipped: one that is gone or damaged is an error.

use std::io::ErrorKind;

use super::history::Span;
use super::record::{HEADER_SIZE, Kind, Record};
use super::segment::SegmentName;
use super::{Log, Position};
use crate::batch::{self, Logged};
use crate::error::IoContext;
use crate::{Error, Result};

const READ_AHEAD: u64 = 256 << 10;

/// A place among the commits. It pins nothing.
pub struct LogReader {
    after: u64,
    syncs: bool,
    /// Where the next batch starts, once that has been found.
    place: Option<Place>,
    /// Bytes of a segment from `buffered` on.
    buffer: Vec<u8>,
    buffered: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    segment: SegmentName,
    offset: u64,
}

impl LogReader {
    /// Starts with the first commit whose timestamp is later.
    pub fn after(timestamp: u64) -> Self {
        Self { after: timestamp, syncs: true, place: None, buffer: Vec::new(), buffered: None }
    }

    /// For a reader that passes over most commits, and syncs the store itself before it tells anyone of one.
    #[must_use]
    pub fn without_syncing(self) -> Self {
        Self { syncs: false, ..self }
    }

    /// Every commit up to this timestamp has been read, or was not asked for.
    pub fn timestamp(&self) -> u64 {
        self.after
    }

    /// After an error it is where it was, and will read the disk again.
    pub(crate) fn next(&mut self, log: &Log, committed: Position) -> Result<Option<Logged>> {
        self.read(log, committed).inspect_err(|_| self.buffered = None)
    }

    fn read(&mut self, log: &Log, committed: Position) -> Result<Option<Logged>> {
        let mut chain: Option<Vec<u8>> = None;
        let mut place = self.place;
        while let Some((span, at)) = self.locate(log, place)? {
            let record = self.record(log, span, at)?;
            place = Some(Place { offset: at.offset + record.size() as u64, ..at });
            let (kind, index) = (record.kind, record.index);
            let Kind::Batch { first, last } = kind else { continue };
            if first {
                chain = Some(Vec::new());
            }
            chain.iter_mut().for_each(|chain| chain.extend_from_slice(record.payload));
            let Some(batch) = chain.take_if(|_| last) else { continue };
            if index > committed {
                return Ok(None);
            }
            if batch::stamp_of(&batch).is_some_and(|stamp| stamp.timestamp <= self.after) || log.is_void(index) {
                self.place = place;
                continue;
            }
            if self.syncs && log.synced() < index {
                log.sync(committed)?;
            }
            let batch = Logged::new(batch).ok_or(Error::HistoryDamaged)?;
            (self.after, self.place) = (batch.timestamp(), place);
            return Ok(Some(batch));
        }
        self.place = place.or(self.place);
        (self.buffer, self.buffered) = Default::default();
        Ok(None)
    }

    /// The first place from `place` on that has a record.
    fn locate(&mut self, log: &Log, place: Option<Place>) -> Result<Option<(Span, Place)>> {
        // What is in the buffer was valid when it was read, and spares the writers' lock.
        if let Some((place, start)) = place.zip(self.buffered).filter(|(place, start)| place.segment == start.segment) {
            let end = start.offset + self.buffer.len() as u64;
            if self.buffered_record(place).is_some() {
                return Ok(Some((Span { name: place.segment, end, last: Default::default() }, place)));
            }
        }
        let history = &log.state.lock().history;
        if self.after < history.floor() {
            return Err(Error::HistoryLost);
        }
        let span = match place.filter(|place| history.has(place.segment)) {
            Some(Place { segment, offset }) => history.first(|span| (span.name, span.end) > (segment, offset)),
            None => history.first(|span| span.last.timestamp > self.after),
        };
        if span.is_none() && place.is_none() {
            self.place = history.last().map(|last| Place { segment: last.name, offset: last.end });
        }
        let start = |span: Span| {
            place.filter(|place| place.segment == span.name).unwrap_or(Place { segment: span.name, offset: 0 })
        };
        Ok(span.map(|span| (span, start(span))))
    }

    /// All the bytes of the record at a place, if the buffer has them.
    fn buffered_record(&self, place: Place) -> Option<&[u8]> {
        let start = self.buffered.filter(|start| start.segment == place.segment)?;
        let bytes = self.buffer.get(usize::try_from(place.offset.checked_sub(start.offset)?).ok()?..)?;
        bytes.get(..Record::claimed_size(bytes)?)
    }

    fn record(&mut self, log: &Log, span: Span, place: Place) -> Result<Record<'_>> {
        if self.buffered_record(place).is_none() {
            self.fill(log, span, place, READ_AHEAD)?;
        }
        if self.buffered_record(place).is_none() {
            self.fill(log, span, place, Record::claimed_size(&self.buffer).unwrap_or(HEADER_SIZE) as u64)?;
        }
        let bytes = self.buffered_record(place).unwrap_or_default();
        match Record::decode(bytes, span.name.record_salt(), &(0..u64::MAX)) {
            Some((record, true)) => Ok(record),
            // The segment may have been trimmed and written over while it was being read.
            _ if !log.state.lock().history.has(span.name) => Err(Error::HistoryLost),
            _ => Err(Error::HistoryDamaged),
        }
    }

    fn fill(&mut self, log: &Log, span: Span, place: Place, size: u64) -> Result<()> {
        self.buffered = None;
        self.buffer.resize(size.min(span.end - place.offset) as usize, 0);
        match log.fs.open(&span.name.path()).and_then(|file| file.read_at(&mut self.buffer, place.offset)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::HistoryLost),
            read => read.to("read the journal").map(|()| self.buffered = Some(place)),
        }
    }
}
