//! A committed transaction, as the log holds it.
//!
//! ```text
//! timestamp: u64 | sections
//! 1 (create) | table: varint | kind
//! 2 (write)  | table: varint | change in totals | size: varint | (key: bytes, value: optional bytes)...
//! 3 (drop)   | table: varint
//! ```
//!
//! Invariant: a batch is blind. Applying it reads no page, so recovery is fast and damage cannot stall it.

use std::sync::Arc;

use crate::buffer::Buffer;
use crate::codec::{Put, Reader};
use crate::tree::Tree;
use crate::version::Version;
use crate::{Position, TableId, TableKind, Totals};

const CREATE: u8 = 1;
const WRITE: u8 = 2;
const DROP: u8 = 3;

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
    while let Some(section) = reader.u8() {
        let table = TableId(reader.varint()?);
        match section {
            CREATE => {
                let tree = Arc::new(Tree::new(table, TableKind::decode(&mut reader)?));
                Arc::make_mut(&mut applied.version.get_or_insert_with(next_version).trees).insert(table, tree);
                applied.last_table_created = applied.last_table_created.max(Some(table));
            }
            DROP => drop(Arc::make_mut(&mut applied.version.get_or_insert_with(next_version).trees).remove(&table)),
            WRITE => {
                let change = Totals::decode(&mut reader)?;
                if change != Totals::default() {
                    totals_row.clear();
                    current.totals(table, position).plus(change).encode(&mut totals_row);
                    memtable.put(
                        TableId::TOTALS,
                        [(&table.0.to_be_bytes()[..], Some(&totals_row[..]))].into_iter(),
                        position.0,
                    );
                }
                let mut entries = Reader(reader.bytes()?);
                memtable.put(table, std::iter::from_fn(|| read_entry(&mut entries)), position.0);
                entries.0.is_empty().then_some(())?;
                if table == TableId::CATALOG {
                    applied.version.get_or_insert_with(next_version);
                }
            }
            _ => return None,
        }
    }
    Some(applied)
}
