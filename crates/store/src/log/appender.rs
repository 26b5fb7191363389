//! Writes records into segments that were allocated beforehand, so that a full disk is found out before a commit.

use std::collections::VecDeque;
use std::sync::Arc;

use super::record::{ALIGNMENT, HEADER_SIZE, Kind, Record};
use super::segment::{FOLDER, Segment, SegmentName, sync_folder};
use super::{History, LogStart, Position, Salt};
use crate::batch::STAMP_SIZE;
use crate::error::{Fuse, IoContext};
use crate::fs::{File, FileSystem};
use crate::{Error, Geometry, Result};

/// The end of a segment is kept for a seal and the record that leads to the next segment.
const TRAILER: usize = 2 * HEADER_SIZE;

/// No part of a chain but the last is smaller, so the first holds the batch's stamp.
const SMALLEST_PART: usize = STAMP_SIZE.next_multiple_of(ALIGNMENT);

const MOST_REUSABLE: usize = 2;

/// What a record says of those before it.
#[derive(Clone, Copy)]
pub struct Known {
    pub synced: Position,
    pub committed: Position,
}

pub struct Appender {
    fs: Arc<dyn FileSystem>,
    fuse: Arc<Fuse>,
    geometry: Geometry,
    /// The first is being written, and the others are ready. Never empty.
    segments: VecDeque<Segment>,
    /// Old segments that recovery no longer needs.
    reusable: Vec<SegmentName>,
    offset: usize,
    last: Position,
    /// What the last record said.
    vouched: Known,
    /// Finished segments that have not been synced since.
    unsynced: Vec<Arc<dyn File>>,
    /// Segments are sized to this, so that a quiet log is small and a busy one seldom needs a new file.
    bytes_since_mark: usize,
    bytes_since_sync: usize,
    buffer: Vec<u8>,
}

impl Appender {
    /// Starts a log whose first record will follow `last`. It takes no space until something is written.
    pub fn start(fs: Arc<dyn FileSystem>, fuse: Arc<Fuse>, geometry: Geometry, last: Position) -> Result<Self> {
        fs.create_folder(FOLDER).to("create journal/")?;
        sync_folder(&*fs, &fuse, "")?;
        let number = SegmentName::list(&*fs)?.last().map_or(1, |last| last.number + 1);
        let salt = Salt(getrandom::u32().unwrap_or_else(|_| fastrand::u32(..)));
        let segments = VecDeque::from([Segment::create(&*fs, &fuse, SegmentName { number, salt })?]);
        let (reusable, unsynced, buffer) = Default::default();
        Ok(Self {
            fs,
            fuse,
            geometry,
            segments,
            reusable,
            offset: 0,
            last,
            vouched: Known { synced: last, committed: last },
            unsynced,
            bytes_since_mark: 0,
            bytes_since_sync: 0,
            buffer,
        })
    }

    pub fn mark(&mut self) -> (LogStart, Position) {
        self.bytes_since_mark /= 2;
        let SegmentName { number, salt } = self.segments[0].name;
        (LogStart { salt, segment: number, offset: self.offset as u64 }, self.last)
    }

    /// Allocates room for a batch and, unless it frees space, for deletes and drops to follow it.
    ///
    /// That headroom is a segment of its own. Deletes that move into it leave one behind, which the next checkpoint
    /// turns into new headroom, so they can go on however full the disk is.
    pub fn make_room(&mut self, batch_size: usize, frees_space: bool) -> Result<()> {
        loop {
            let records = batch_size / self.geometry.largest_record + self.segments.len();
            let allocated = self.segments.iter().rev().filter(|segment| segment.size > 0);
            let usable = allocated.skip(usize::from(!frees_space));
            let room: usize = usable.map(|segment| segment.size.saturating_sub(TRAILER)).sum();
            if room >= self.offset + batch_size + records * (HEADER_SIZE + SMALLEST_PART) {
                return Ok(());
            }
            self.add_segment()?;
        }
    }

    /// Takes the segments that are worth reusing out of `old`.
    pub fn keep_for_reuse(&mut self, old: &mut Vec<SegmentName>, is_idle: bool) {
        let wanted =
            if !is_idle && self.bytes_since_mark >= self.geometry.largest_segment / 4 { MOST_REUSABLE } else { 0 };
        let wanted = wanted.max(usize::from(!self.has_headroom()));
        let salt = self.segments[0].name.salt;
        self.reusable = old.extract_if(.., |name| name.salt == salt).take(wanted).collect();
    }

    pub fn restore_headroom(&mut self) -> Result<()> {
        if self.segments[0].size == 0 || self.has_headroom() { Ok(()) } else { self.add_segment() }
    }

    fn has_headroom(&self) -> bool {
        self.segments.get(1).is_some_and(|spare| spare.size > 0)
    }

    fn add_segment(&mut self) -> Result<()> {
        // A segment whose allocation failed stays, empty, to be tried again or replaced.
        let last = self.segments.len() - 1;
        let is_allocated = self.segments[last].size > 0;
        let name = if is_allocated { self.segments[last].name.next() } else { self.segments[last].name };
        if let Some(old) = self.reusable.pop() {
            let segment = Segment::reuse(&*self.fs, &self.fuse, old, name)?;
            self.segments.retain(|other| other.name != name);
            self.segments.push_back(segment);
            return Ok(());
        }
        if is_allocated {
            self.segments.push_back(Segment::create(&*self.fs, &self.fuse, name)?);
        }
        let Geometry { smallest_segment, largest_segment, .. } = self.geometry;
        let size = self.bytes_since_mark.next_power_of_two().clamp(smallest_segment, largest_segment);
        let segment = &mut self.segments[last + usize::from(is_allocated)];
        match segment.allocate(size) {
            Err(Error::DiskFull) if size > smallest_segment => segment.allocate(smallest_segment),
            result => result,
        }
    }

    /// Writes a batch that room has been made for, as a chain if it is large or crosses into the next segment.
    pub fn append(&mut self, batch: &[u8], known: Known, history: &mut History) -> Result<Position> {
        let mut rest = batch;
        while !rest.is_empty() {
            let room = self.segments[0].size.saturating_sub(self.offset + HEADER_SIZE + TRAILER);
            if room < rest.len().min(SMALLEST_PART) {
                self.write(Kind::Continued, &[], known, history)?;
                self.unsynced.extend(self.segments.pop_front().map(|segment| segment.file));
                self.offset = 0;
                continue;
            }
            let first = rest.len() == batch.len();
            let part;
            (part, rest) = rest.split_at(rest.len().min(room).min(self.geometry.largest_record));
            self.write(Kind::Batch { first, last: rest.is_empty() }, part, known, history)?;
            self.last.0 += 1;
        }
        Ok(self.last)
    }

    pub fn seal(&mut self, known: Known, history: &mut History) -> Result<()> {
        let fits = self.offset + TRAILER <= self.segments[0].size;
        let is_news = known.synced > self.vouched.synced || known.committed > self.vouched.committed;
        if is_news && fits { self.write(Kind::Seal, &[], known, history) } else { Ok(()) }
    }

    /// The files to sync, and the position that is durable once they are.
    pub fn take_unsynced(&mut self) -> (Vec<Arc<dyn File>>, Position) {
        let stretch = self.geometry.smallest_segment / 4;
        if std::mem::take(&mut self.bytes_since_sync) <= stretch / 8 {
            self.segments[0].write_ahead(self.offset, stretch);
        }
        let mut files = std::mem::take(&mut self.unsynced);
        files.push(Arc::clone(&self.segments[0].file));
        (files, self.last)
    }

    fn write(&mut self, kind: Kind, payload: &[u8], known: Known, history: &mut History) -> Result<()> {
        let Segment { name, file, .. } = &self.segments[0];
        let record = Record {
            kind,
            index: Position(self.last.0 + 1),
            synced: known.synced,
            committed: known.committed,
            payload,
        };
        record.encode(name.record_salt(), &mut self.buffer);
        match file.write_at(&self.buffer, self.offset as u64).to("write to the journal") {
            Ok(()) => {}
            // A copy-on-write file system can run out of room even here. The log stays usable if the record is
            // certainly incomplete. After any other failure it may be on disk whole, and only recovery can tell.
            Err(Error::DiskFull) if differs(&**file, self.offset, &self.buffer) => return Err(Error::DiskFull),
            Err(Error::Io { action, source }) => return Err(self.fuse.blow(action, source)),
            Err(_) => return Err(self.fuse.blow("write to the journal", "the disk is full")),
        }
        self.offset += self.buffer.len();
        self.bytes_since_mark += self.buffer.len();
        self.bytes_since_sync += self.buffer.len();
        self.vouched = known;
        history.extend(*name, self.offset as u64, record.stamp());
        Ok(())
    }
}

fn differs(file: &dyn File, offset: usize, bytes: &[u8]) -> bool {
    let mut stored = vec![0; bytes.len()];
    file.read_at(&mut stored, offset as u64).is_ok() && stored != bytes
}
