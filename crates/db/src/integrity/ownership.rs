//! Which tables a damaged catalog still accounts for, and which of a backup's entries can account for the rest.
//!
//! Invariant: no table gets a second entry, as dropping either collection would destroy the other.

use std::collections::BTreeSet;

use skink_store::{Direction, KeyRange, Snapshot, TableId, TableKind};
use skink_value::{ArrayBuf, Doc, DocBuf, Result};

use crate::catalog::Entry;
use crate::error::Coded;

pub struct Ownership {
    snapshot: Snapshot,
    named: BTreeSet<TableId>,
}

impl Ownership {
    /// By the entries that can be read, and by `others` that are about to join them.
    pub fn of<'a>(snapshot: &Snapshot, others: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let readable = snapshot.salvage(TableId::CATALOG, &KeyRange::default(), usize::MAX).coded()?.entries;
        let tables = readable.iter().map(|(_, entry)| Entry::tables_of(entry)).chain(others.map(Entry::tables_of));
        Ok(Self { snapshot: snapshot.clone(), named: tables.flatten().flatten().collect() })
    }

    /// Takes in a backup's entry, unless its collection is gone or has another name now. Returns its table of documents, and the
    /// entry as it is to be stored: without the indexes that have been dropped since, and not as temporary, for `$out` may have
    /// finished since, and the next start would drop it.
    pub fn adopt(&mut self, stored: &[u8]) -> Option<(TableId, DocBuf)> {
        let tables = Entry::tables_of(stored)?;
        let is_index = |table: TableId| matches!(self.snapshot.kind(table), Some(TableKind::Index { .. }));
        if !self.holds_records(tables[0])
            || !is_index(tables[1])
            || tables.iter().any(|table| self.named.contains(table))
        {
            return None;
        }
        let entry = Doc::from_trusted(stored);
        let indexes = entry.get("indexes")?.as_array()?.iter().zip(&tables[1..]);
        let indexes: ArrayBuf = indexes.filter(|&(_, &table)| is_index(table)).map(|(index, _)| index).collect();
        let mut adopted: DocBuf =
            entry.iter().filter(|field| !["indexes", "temporary"].contains(&field.keyword())).collect();
        adopted.push("indexes", indexes);
        self.named.extend(&tables);
        Some((tables[0], adopted))
    }

    /// Whether every collection has an entry.
    pub fn is_complete(&self) -> bool {
        self.nameless().next().is_none()
    }

    /// How many collections have no entry and are not empty, and how many documents those have. Once the catalog could be read
    /// without them, the next start would take their tables for leftovers and drop them.
    pub fn stranded(&self) -> (usize, u64) {
        let is_empty =
            |table| matches!(self.snapshot.scan(table, KeyRange::default(), Direction::Forward).advance(), Ok(false));
        let tables: Vec<_> = self.nameless().filter(|&table| !is_empty(table)).collect();
        (tables.len(), tables.iter().map(|&table| self.snapshot.totals(table).entries.unsigned_abs()).sum())
    }

    fn nameless(&self) -> impl Iterator<Item = TableId> {
        self.snapshot.tables().filter(|table| self.holds_records(*table) && !self.named.contains(table))
    }

    fn holds_records(&self, table: TableId) -> bool {
        self.snapshot.kind(table).is_some_and(|kind| kind.compressor().is_some())
    }
}
