//! Reads the log after a crash, and tells a torn tail from corruption.
//!
//! Records are replayed until one is missing, which one flipped bit does not make it. What comes next decides the rest:
//!
//! | After the gap | Meaning | Outcome |
//! | --- | --- | --- |
//! | nothing like a record | the end of the log | open |
//! | records or parts of them, and none says the gap was synced | a torn tail: nobody was promised it | cut, kept aside, logged |
//! | a record says the gap was synced | corruption | refused |
//! | a segment that the log leads to is not there | it was deleted | refused |
//!
//! With `accept_loss`, what would be refused is cut like a torn tail.

use super::record::{ALIGNMENT, Kind, Record};
use super::segment::{FOLDER, SegmentName};
use super::{Log, LogStart, Position};
use crate::error::IoContext;
use crate::fs::FileSystem;
use crate::{Error, Result};

/// Far more records than any log holds between checkpoints.
pub(super) const PLAUSIBLE_RECORDS: u64 = 1 << 32;
/// Far larger than any segment that Skink writes.
pub(super) const LARGEST_SEGMENT: u64 = 1 << 30;

/// What the log says happened, in order.
pub enum Replayed<'a> {
    Batch(&'a [u8], Position),
    /// Readers could see this far.
    Committed(Position),
}

type Apply<'a> = &'a mut dyn FnMut(Replayed<'_>) -> Result<()>;

/// Passes on what follows `checkpointed`, adds it to the history, and returns the position of the last complete batch.
pub fn replay(
    log: &Log,
    start: LogStart,
    checkpointed: Position,
    accept_loss: bool,
    apply: Apply<'_>,
) -> Result<Position> {
    let fs = &*log.fs;
    let present = SegmentName::list(fs)?;
    let first = SegmentName { number: start.segment, salt: start.salt };
    let mut reading = Reading::after(checkpointed);
    let mut required = Some(first);
    let mut leftovers = Vec::new();
    let mut next = first;
    for name in present.into_iter().filter(|name| name.salt == first.salt && name.number >= first.number) {
        if name != next {
            required = required.or(Some(next));
            reading.broken = true;
        }
        let from = if name == first { start.offset as usize } else { 0 };
        let mut bytes = read(fs, name)?;
        let Scanned { used, has_more, continued } = reading.scan(log, &mut bytes, from, name, apply)?;
        if used > from {
            // The checkpoint that follows makes the data durable. This is for those who read the log.
            _ = fs.open(&name.path()).and_then(|file| file.sync());
        }
        if has_more {
            leftovers.push((name, used));
        }
        next = name.next();
        required = required.filter(|&required| required != name).or(continued.then_some(next));
    }

    let refusal = match required {
        Some(missing) => Some(Error::JournalMissing(missing.file_name())),
        None if reading.vouched.0 >= reading.expected => {
            Some(Error::JournalDamaged { damaged: Position(reading.expected), synced: reading.vouched })
        }
        None => None,
    };
    match refusal {
        Some(refusal) if !accept_loss => return Err(refusal),
        Some(refusal) => tracing::error!("{refusal}; giving up the writes after record {}, as asked", reading.applied),
        None => {}
    }
    for (name, from) in leftovers {
        match keep_aside(fs, name, from) {
            Ok(path) => tracing::warn!("cut the journal after record {}; the bytes cut are in {path}", reading.applied),
            Err(error) if !accept_loss => {
                tracing::warn!("cut the journal after record {}, and could not keep a copy: {error}", reading.applied);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(reading.applied)
}

struct Reading {
    applied: Position,
    /// The index of the next record.
    expected: u64,
    /// Whether a record was missing. Those after it are read only for what they say was synced.
    broken: bool,
    vouched: Position,
    /// The parts of a batch so far.
    chain: Vec<u8>,
}

#[derive(Default)]
struct Scanned {
    /// Where what was replayed ends.
    used: usize,
    /// Whether anything like a record follows that.
    has_more: bool,
    /// Whether the log goes on in another segment.
    continued: bool,
}

impl Reading {
    fn after(position: Position) -> Self {
        Self { applied: position, expected: position.0 + 1, broken: false, vouched: position, chain: Vec::new() }
    }

    fn scan(
        &mut self,
        log: &Log,
        bytes: &mut [u8],
        from: usize,
        name: SegmentName,
        apply: Apply<'_>,
    ) -> Result<Scanned> {
        let (mut at, mut scanned) = (from, Scanned { used: from, ..Scanned::default() });
        while at < bytes.len() {
            let plausible = self.expected..self.expected.saturating_add(PLAUSIBLE_RECORDS);
            let is_intact =
                |bytes: &[u8]| matches!(Record::decode(bytes, name.record_salt(), &plausible), Some((_, true)));
            // The disk keeps its flipped bit until a scrub comes by.
            if at == scanned.used
                && !self.broken
                && !is_intact(&bytes[at..])
                && Record::correct(&mut bytes[at..], name.record_salt())
            {
                tracing::warn!(file = name.path(), offset = at, "corrected a flipped bit in the journal");
            }
            let found = Record::decode(&bytes[at..], name.record_salt(), &plausible);
            scanned.has_more |= found.is_some();
            let Some((record, true)) = found else {
                // If what is unreadable here was only a seal, the record that follows has the index expected.
                at += ALIGNMENT;
                continue;
            };
            at += record.size();
            self.vouched = self.vouched.max(record.synced);
            self.broken |= record.index.0 != self.expected;
            scanned.continued |= record.kind == Kind::Continued;
            if !self.broken {
                (scanned.used, scanned.has_more) = (at, false);
                log.state.lock().history.extend(name, at as u64, record.stamp());
                self.take(&record, apply)?;
            }
        }
        Ok(scanned)
    }

    fn take(&mut self, record: &Record<'_>, apply: Apply<'_>) -> Result<()> {
        apply(Replayed::Committed(record.committed))?;
        let Kind::Batch { first, last } = record.kind else { return Ok(()) };
        self.expected += 1;
        if first {
            // A chain that never ended ran out of disk space, and its commit failed.
            self.chain.clear();
        }
        self.chain.extend_from_slice(record.payload);
        if last {
            apply(Replayed::Batch(&self.chain, record.index))?;
            self.applied = record.index;
        }
        Ok(())
    }
}

fn read(fs: &dyn FileSystem, name: SegmentName) -> Result<Vec<u8>> {
    let read_all = || {
        let file = fs.open(&name.path())?;
        let size = Some(file.size()?).filter(|&size| size <= LARGEST_SEGMENT);
        let mut bytes = vec![0; size.ok_or_else(|| std::io::Error::other("a segment is impossibly large"))? as usize];
        file.read_at(&mut bytes, 0).map(|()| bytes)
    };
    read_all().to("read the journal")
}

fn keep_aside(fs: &dyn FileSystem, name: SegmentName, from: usize) -> Result<String> {
    let bytes = read(fs, name)?;
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let path = format!("{}.cut-at-{from}", name.path());
    let save = || {
        let file = fs.create(&path)?;
        file.write_at(bytes.get(from..end).unwrap_or_default(), 0)?;
        file.sync().and_then(|()| fs.sync_folder(FOLDER))
    };
    save().to("keep a copy of what is cut from the journal").map(|()| path.clone())
}
