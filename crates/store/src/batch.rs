//! A committed transaction, as the log holds it.
//!
//! ```text
//! timestamp: u64 | sections
//! 1 (create) | table: varint | kind
//! 2 (write)  | table: varint | change in totals | size: varint | (key: bytes, value: optional bytes)...
//! 3 (drop)   | table: varint
//! 4 (note)   | bytes
//! ```
//!
//! Invariant: a batch is blind. Applying it reads no page, so recovery is fast and damage cannot stall it.

use std::ops::Range;
use std::sync::Arc;

use crate::buffer::Buffer;
use crate::codec::{Put, Reader};
use crate::tree::Tree;
use crate::version::Version;
use crate::{Position, TableId, TableKind, Totals};

const CREATE: u8 = 1;
const WRITE: u8 = 2;
const DROP: u8 = 3;
const NOTE: u8 = 4;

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
fn read_entry<'a>(reader: &mut Reader<'a>) -> Option<(&'a [u8], Option<&'a [u8]>)> {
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

    pub fn copy_of(logged: &Logged) -> Self {
        let mut encoded = Buffer::default();
        encoded.extend_from_slice(&logged.bytes);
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
pub fn timestamp_of(batch: &[u8]) -> Option<u64> {
    Reader(batch).u64()
}

enum Section<'a> {
    Create(TableId, TableKind),
    Write(TableId, Totals, &'a [u8]),
    Drop(TableId),
    Note(&'a [u8]),
}

impl<'a> Section<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        Some(match reader.u8()? {
            CREATE => Section::Create(TableId(reader.varint()?), TableKind::decode(reader)?),
            WRITE => Section::Write(TableId(reader.varint()?), Totals::decode(reader)?, reader.bytes()?),
            DROP => Section::Drop(TableId(reader.varint()?)),
            NOTE => Section::Note(reader.bytes()?),
            _ => return None,
        })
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
                Section::Create(..) | Section::Drop(_) => {}
            }
        }
        Some(Self { bytes, note, writes })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn timestamp(&self) -> u64 {
        timestamp_of(&self.bytes).unwrap_or(0)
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
    pub timestamp: u64,
    pub last_table_created: Option<TableId>,
    /// Replaces the current version, if the batch changed the tables or the catalog.
    pub version: Option<Version>,
}

/// Adds a batch to the active memtable, where no snapshot sees it until `position` is published.
/// Returns `None` if the batch is malformed.
pub fn apply(batch: &[u8], position: Position, current: &Version) -> Option<Applied> {
    let mut reader = Reader(batch);
    let mut applied = Applied { timestamp: reader.u64()?, last_table_created: None, version: None };
    let mut memtable = current.active().writer();
    let next_version = || Version { since: position, catalog_position: position, ..current.clone() };
    let mut totals_row = Vec::new();
    while !reader.0.is_empty() {
        match Section::read(&mut reader)? {
            Section::Create(table, kind) => {
                let tree = Arc::new(Tree::new(table, kind));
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
                let mut entries = Reader(entries);
                memtable.put(table, std::iter::from_fn(|| read_entry(&mut entries)), position.0);
                entries.0.is_empty().then_some(())?;
                if table == TableId::CATALOG {
                    applied.version.get_or_insert_with(next_version);
                }
            }
            Section::Note(_) => {}
        }
    }
    Some(applied)
}
