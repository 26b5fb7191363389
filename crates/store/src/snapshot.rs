//! Every table as it was at one position.

use std::ops::{Deref, Range};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::memtable::{KeyHash, Memtable};
use crate::tree::{Page, Tree};
use crate::version::Version;
use crate::{Cursor, Damage, Direction, Error, KeyRange, Position, Result, TableId, TableKind, Totals};

/// A table that does not exist reads as empty.
///
/// A read that meets damage waits briefly for a repair, if anything [attends](crate::Store::attend) to the store.
///
/// A snapshot pins memory and disk space. If too much memory is pinned, the oldest fail with `SnapshotTooOld`.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) version: Arc<Version>,
    pub(crate) position: Position,
    /// In a transaction that has written.
    pub(crate) own: Option<OwnWrites>,
}

#[derive(Clone)]
pub(crate) struct OwnWrites {
    pub memtable: Arc<Memtable>,
    /// Stands in for a commit's position, so that a cursor does not meet writes made after it was opened.
    pub step: u64,
    pub changes: SmallVec<[(TableId, Totals); 2]>,
}

impl OwnWrites {
    pub fn with_room_for(bytes: usize) -> Self {
        Self { memtable: Arc::new(Memtable::new(0, (16 * bytes).max(64 << 10))), step: 0, changes: SmallVec::new() }
    }
}

/// A value, where it lies in a memtable or a page.
pub struct Bytes<'a>(Place<'a>);

enum Place<'a> {
    Memtable(&'a [u8]),
    Page(Arc<Page>, Range<usize>),
    Rescued(Box<[u8]>),
}

impl Bytes<'_> {
    pub(crate) fn in_page(page: Arc<Page>, span: Range<usize>) -> Self {
        Self(Place::Page(page, span))
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Place::Memtable(bytes) => bytes,
            Place::Page(page, span) => page.value(span.clone()),
            Place::Rescued(bytes) => bytes,
        }
    }
}

impl Snapshot {
    /// The last commit that the snapshot includes.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Two snapshots of a store with the same catalog position have the same catalog. One that has written to the
    /// catalog has none.
    #[inline]
    pub fn catalog_position(&self) -> Option<Position> {
        let has_written = self.own.iter().flat_map(|own| &own.changes).any(|(table, _)| *table == TableId::CATALOG);
        (!has_written).then_some(self.version.catalog_position)
    }

    /// Whether its reads fail with `SnapshotTooOld`. Its memory is freed only once it is dropped.
    pub fn is_expired(&self) -> bool {
        self.version.epoch.check().is_err()
    }

    /// Exempts a new snapshot from `SnapshotTooOld`, for work that is too costly to start over.
    /// It can then pin two memtables beyond the memory budget.
    pub fn protect(&self) {
        self.version.epoch.protect();
    }

    pub fn get(&self, table: TableId, key: &[u8]) -> Result<Option<Bytes<'_>>> {
        self.get_hashed(table, key, KeyHash::new(table, key))
    }

    #[inline]
    pub(crate) fn get_hashed(&self, table: TableId, key: &[u8], hash: KeyHash) -> Result<Option<Bytes<'_>>> {
        match self.get_as_stored(table, key, hash) {
            Err(Error::Damaged(damage)) => self.get_rescued(key, hash, damage),
            outcome => outcome,
        }
    }

    #[cold]
    fn get_rescued(&self, key: &[u8], hash: KeyHash, damage: Box<Damage>) -> Result<Option<Bytes<'_>>> {
        let (table, rescued) = (damage.table, self.rescue(&KeyRange::only(key), damage)?);
        Ok(rescued.get_as_stored(table, key, hash)?.map(|value| Bytes(Place::Rescued((*value).into()))))
    }

    /// Damage is an error at once, and nobody is told of it.
    #[inline]
    pub(crate) fn get_as_stored(&self, table: TableId, key: &[u8], hash: KeyHash) -> Result<Option<Bytes<'_>>> {
        self.version.epoch.check()?;
        let own = self.own.as_ref().and_then(|own| own.memtable.get(table, key, hash, own.step));
        let Some(tree) = self.tree(table) else { return Ok(own.flatten().map(|bytes| Bytes(Place::Memtable(bytes)))) };
        Ok(match own.or_else(|| self.version.recent(table, key, hash, self.position)) {
            Some(recent) => recent.map(|bytes| Bytes(Place::Memtable(bytes))),
            None => tree.get(key, &self.version.pager)?.map(|(page, span)| Bytes(Place::Page(page, span))),
        })
    }

    pub fn scan(&self, table: TableId, range: KeyRange, direction: Direction) -> Cursor {
        Cursor::new(self, table, range, direction)
    }

    /// Exact, and kept without reading the table.
    pub fn totals(&self, table: TableId) -> Totals {
        let own = self.own.iter().flat_map(|own| &own.changes).filter(|(changed, _)| *changed == table);
        own.fold(self.version.totals(table, self.position), |totals, &(_, change)| totals.plus(change))
    }

    /// About how many entries a range holds, for the price of two lookups. It errs high after many overwrites.
    pub fn estimate(&self, table: TableId, range: &KeyRange) -> u64 {
        let recent: u64 = self.memtables(table).map(|(memtable, _)| memtable.estimate(table, range)).sum();
        let checkpointed = self.tree(table).map_or(0, |tree| tree.count(range, &self.version.pager));
        (recent + checkpointed).min(self.totals(table).entries.max(0) as u64)
    }

    /// The bounds of the leaf that would hold a key. It reads no leaf.
    pub fn leaf_around(&self, table: TableId, key: &[u8]) -> KeyRange {
        self.tree(table).map(|tree| tree.leaf_for(Some(key), &self.version.pager).1).unwrap_or_default()
    }

    /// Ranges that cover every key once, in the order that reads the file from front to back.
    pub fn ranges_in_file_order(&self, table: TableId) -> Vec<KeyRange> {
        let tree = self.tree(table);
        tree.map_or_else(|| vec![KeyRange::default()], |tree| tree.ranges_in_file_order(&self.version.pager))
    }

    /// The catalog, and the tables that transactions have created.
    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        self.version.trees.keys().copied().filter(|&table| table != TableId::BOOKKEEPING)
    }

    pub fn kind(&self, table: TableId) -> Option<TableKind> {
        self.tree(table).map(|tree| tree.kind)
    }

    /// What the table's blocks took up in the data file at the last checkpoint.
    pub fn stored_bytes(&self, table: TableId) -> u64 {
        self.tree(table).map_or(0, |tree| tree.stored_bytes)
    }

    /// How many sorted runs lie above the table's base tree.
    pub fn runs(&self, table: TableId) -> usize {
        self.tree(table).map_or(0, |tree| tree.runs.len())
    }

    #[inline]
    pub(crate) fn tree(&self, table: TableId) -> Option<&Tree> {
        self.version.trees.get(&table).map(Arc::as_ref)
    }

    /// Newest first, each with the position to read it at. A dropped table's writes linger in them, unread.
    pub(crate) fn memtables(&self, table: TableId) -> impl Iterator<Item = (&Arc<Memtable>, u64)> {
        let shared = if self.tree(table).is_some() { &self.version.memtables[..] } else { &[] };
        let own = self.own.iter().map(|own| (&own.memtable, own.step));
        own.chain(shared.iter().map(|memtable| (memtable, self.position.0)))
    }
}
