//! A committed transaction, as the log holds it.
//!
//! ```text
//! timestamp: u64 | sections
//! 1 (create) | table: varint | kind
//! 2 (write)  | table: varint | change in totals | size: varint | (key: bytes, value: optional bytes)...
//! 3 (drop)   | table: varint
//! 4 (note)   | bytes
//! 5 (entry)      | term: u64 | index: u64     first, in an entry of a replica set's log
//! 6 (membership) | bytes                      right after that
//! 7 (standing)   | standing                   in a batch by which a store joins a set, or copies a member
//! 8 (cut)        | index: varint              alone: the entries after that one never happened
//! 9 (landmark)   | bytes                      right after an entry's id
//! ```
//!
//! Invariant: a batch is blind. Applying it reads no page, so recovery is fast and damage cannot stall it.

use std::ops::Range;
use std::sync::Arc;

use crate::buffer::Buffer;
use crate::codec::{Put, Reader};
use crate::tree::Tree;
use crate::version::Version;
use crate::{Compressor, EntryId, Position, Stamp, Standing, TableId, TableKind, Totals};

const CREATE: u8 = 1;
const WRITE: u8 = 2;
const DROP: u8 = 3;
const NOTE: u8 = 4;
const ENTRY: u8 = 5;
const MEMBERSHIP: u8 = 6;
const STANDING: u8 = 7;
const CUT: u8 = 8;
const LANDMARK: u8 = 9;

/// This much of a batch gives its [`Stamp`].
pub const STAMP_SIZE: usize = 25;

/// One table's writes, in the order in which they were made. No value is a delete.
#[derive(Default)]
pub struct Entries(Buffer);

impl Entries {
    #[inline]
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.0.reserve(key.len() + value.map_or(0, <[u8]>::len) + 10);
        self.0.put_bytes(key);
        self.0.put_optional(value);
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The entries pushed since there were `offset` bytes.
    pub fn read_from(&self, offset: usize) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut reader = Reader(&self.0[offset..]);
        std::iter::from_fn(move || read_entry(&mut reader))
    }
}

/// Leaves the reader where it was unless there is a whole entry.
#[inline]
pub fn read_entry<'a>(reader: &mut Reader<'a>) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let mut ahead = reader.clone();
    let entry = (ahead.bytes()?, ahead.optional()?);
    *reader = ahead;
    Some(entry)
}

pub struct Batch(Buffer);

impl Batch {
    pub fn with_room_for(entry_bytes: usize, tables: usize) -> Self {
        let mut encoded = Buffer::default();
        encoded.reserve(entry_bytes + 32 * (tables + 1));
        encoded.put_u64(0);
        Self(encoded)
    }

    /// Leaves room for an id. It must come before any other section.
    pub fn make_entry(&mut self) {
        self.0.push(ENTRY);
        EntryId::default().encode(&mut self.0);
    }

    pub fn set_entry(&mut self, EntryId { term, index }: EntryId) {
        self.0[9..17].copy_from_slice(&term.to_le_bytes());
        self.0[17..STAMP_SIZE].copy_from_slice(&index.to_le_bytes());
    }

    pub fn membership(&mut self, bytes: &[u8]) {
        self.0.push(MEMBERSHIP);
        self.0.put_bytes(bytes);
    }

    pub fn landmark(&mut self, note: &[u8]) {
        self.0.push(LANDMARK);
        self.0.put_bytes(note);
    }

    pub fn standing(&mut self, standing: &Standing) {
        self.set_timestamp(standing.last.timestamp);
        self.0.push(STANDING);
        standing.encode(&mut self.0);
    }

    pub fn cut_after(&mut self, index: u64) {
        self.0.push(CUT);
        self.0.put_varint(index);
    }

    pub fn create(&mut self, table: TableId, kind: TableKind) {
        self.begin(CREATE, table);
        kind.encode(&mut self.0);
    }

    pub fn write(&mut self, table: TableId, change: Totals, entries: &Entries) {
        self.begin(WRITE, table);
        change.encode(&mut self.0);
        self.0.put_bytes(&entries.0);
    }

    pub fn drop_table(&mut self, table: TableId) {
        self.begin(DROP, table);
    }

    pub fn note(&mut self, note: &[u8]) {
        self.0.push(NOTE);
        self.0.put_bytes(note);
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut encoded = Buffer::default();
        encoded.extend_from_slice(bytes);
        Self(encoded)
    }

    fn begin(&mut self, section: u8, table: TableId) {
        self.0.push(section);
        self.0.put_varint(table.0);
    }

    pub fn set_timestamp(&mut self, timestamp: u64) {
        self.0[..8].copy_from_slice(&timestamp.to_le_bytes());
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

#[inline]
pub fn stamp_of(batch: &[u8]) -> Option<Stamp> {
    let mut reader = Reader(batch);
    let timestamp = reader.u64()?;
    let entry = if reader.u8() == Some(ENTRY) { EntryId::decode(&mut reader)? } else { EntryId::default() };
    Some(Stamp { timestamp, entry })
}

/// The index of the last entry that stays, if the batch is a cut.
pub fn cut_of(batch: &[u8]) -> Option<u64> {
    if let Section::Cut(index) = Section::read(&mut Reader(batch.get(8..)?))? { Some(index) } else { None }
}

/// Whether the batch may use the room that is kept back on a full disk, or `None` if it is malformed.
pub fn frees_space(batch: &[u8]) -> Option<bool> {
    let mut reader = Reader(batch.get(8..)?);
    let (mut drops, mut gains, mut loses, mut writes) = (false, false, false, false);
    while !reader.0.is_empty() {
        match Section::read(&mut reader)? {
            Section::Create(..) => return Some(false),
            Section::Drop(_) => drops = true,
            Section::Write(table, change, _) if table != TableId::BOOKKEEPING => {
                (gains, loses, writes) = (gains || change.entries > 0, loses || change.entries < 0, true);
            }
            _ => {}
        }
    }
    Some(drops || !writes || (loses && !gains))
}

enum Section<'a> {
    Create(TableId, TableKind),
    Write(TableId, Totals, &'a [u8]),
    Drop(TableId),
    Note(&'a [u8]),
    /// Of an entry: its id, a membership or a landmark.
    Entry,
    Standing(Box<Standing>),
    Cut(u64),
}

impl<'a> Section<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        Some(match reader.u8()? {
            CREATE => Section::Create(TableId(reader.varint()?), TableKind::decode(reader)?),
            WRITE => Section::Write(TableId(reader.varint()?), Totals::decode(reader)?, reader.bytes()?),
            DROP => Section::Drop(TableId(reader.varint()?)),
            NOTE => Section::Note(reader.bytes()?),
            ENTRY => EntryId::decode(reader).map(|_| Section::Entry)?,
            MEMBERSHIP | LANDMARK => reader.bytes().map(|_| Section::Entry)?,
            STANDING => Section::Standing(Box::new(Standing::decode(reader)?)),
            CUT => Section::Cut(reader.varint()?),
            _ => return None,
        })
    }
}

/// A batch that is an entry of a replica set's log, and is the same bytes on every member.
#[derive(Clone)]
pub struct Entry {
    stamp: Stamp,
    bytes: Arc<[u8]>,
}

impl Entry {
    /// Takes what [`Self::as_bytes`] gave, or returns `None` if it is not that.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        stamp_of(bytes).filter(|stamp| stamp.entry.index > 0).map(|stamp| Self { stamp, bytes: bytes.into() })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn id(&self) -> EntryId {
        self.stamp.entry
    }

    pub fn membership(&self) -> Option<&[u8]> {
        self.after_id(MEMBERSHIP)
    }

    #[inline]
    pub(crate) fn landmark(&self) -> Option<&[u8]> {
        self.after_id(LANDMARK)
    }

    #[inline]
    fn after_id(&self, section: u8) -> Option<&[u8]> {
        let mut reader = Reader(&self.bytes[STAMP_SIZE..]);
        (reader.u8()? == section).then(|| reader.bytes())?
    }
}

/// A commit that has been read back.
pub struct Logged {
    bytes: Vec<u8>,
    note: Range<usize>,
    writes: Vec<(TableId, Range<usize>)>,
}

/// A place among one table's writes in a [`Logged`].
#[derive(Clone, Debug, Default)]
pub struct EntriesLeft(Range<usize>);

impl Logged {
    /// Takes what [`Self::as_bytes`] gave, or returns `None` if it is malformed.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let (mut reader, mut note, mut writes) = (Reader(bytes.get(8..)?), 0..0, Vec::new());
        while !reader.0.is_empty() {
            let (section, end) = (Section::read(&mut reader)?, bytes.len() - reader.0.len());
            match section {
                Section::Write(table, _, entries) => writes.push((table, end - entries.len()..end)),
                Section::Note(text) => note = end - text.len()..end,
                _ => {}
            }
        }
        Some(Self { bytes, note, writes })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn timestamp(&self) -> u64 {
        self.stamp().timestamp
    }

    pub fn stamp(&self) -> Stamp {
        stamp_of(&self.bytes).unwrap_or_default()
    }

    /// What the transaction put in [`crate::Transaction::note`].
    pub fn note(&self) -> &[u8] {
        &self.bytes[self.note.clone()]
    }

    pub fn entries(&self, table: TableId) -> EntriesLeft {
        let found = self.writes.iter().find(|(written, _)| *written == table);
        found.map(|(_, entries)| EntriesLeft(entries.clone())).unwrap_or_default()
    }

    /// A key and its value, if it was not deleted, in the order in which they were written.
    pub fn next_entry(&self, EntriesLeft(left): &mut EntriesLeft) -> Option<(&[u8], Option<&[u8]>)> {
        let mut reader = Reader(self.bytes.get(left.clone())?);
        read_entry(&mut reader).inspect(|_| left.start = left.end - reader.0.len())
    }
}

/// What a batch changes besides the active memtable.
pub struct Applied {
    pub stamp: Stamp,
    pub standing: Option<Box<Standing>>,
    pub last_table_created: Option<TableId>,
    /// Replaces the current version, if the batch changed the tables or the catalog.
    pub version: Option<Version>,
}

/// Adds a batch to the active memtable, where no snapshot sees it until `position` is published.
/// Returns `None` if the batch is malformed.
pub fn apply(batch: &[u8], position: Position, current: &Version, own: Option<Compressor>) -> Option<Applied> {
    let mut reader = Reader(batch.get(8..)?);
    let mut applied = Applied { stamp: stamp_of(batch)?, standing: None, last_table_created: None, version: None };
    let mut memtable = current.active().writer();
    let next_version = || Version { since: position, catalog_position: position, ..current.clone() };
    let mut totals_row = Vec::new();
    while !reader.0.is_empty() {
        match Section::read(&mut reader)? {
            Section::Create(table, kind) => {
                let own = own.filter(|_| matches!(kind, TableKind::DefaultRecords(_)));
                let tree = Arc::new(Tree::new(table, own.map_or(kind, TableKind::DefaultRecords)));
                Arc::make_mut(&mut applied.version.get_or_insert_with(next_version).trees).insert(table, tree);
                applied.last_table_created = applied.last_table_created.max(Some(table));
            }
            Section::Drop(table) => {
                drop(Arc::make_mut(&mut applied.version.get_or_insert_with(next_version).trees).remove(&table))
            }
            Section::Write(table, change, entries) => {
                if change != Totals::default() {
                    totals_row.clear();
                    current.totals(table, position).plus(change).encode(&mut totals_row);
                    memtable.put(
                        TableId::TOTALS,
                        [(&table.0.to_be_bytes()[..], Some(&totals_row[..]))].into_iter(),
                        position.0,
                    );
                }
                memtable.put_encoded(table, entries, position.0)?;
                if table == TableId::CATALOG {
                    applied.version.get_or_insert_with(next_version);
                }
            }
            Section::Standing(standing) => applied.standing = Some(standing),
            Section::Note(_) | Section::Entry => {}
            Section::Cut(_) => return None,
        }
    }
    Some(applied)
}
