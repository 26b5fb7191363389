//! Reads from one snapshot, and writes that take effect together or not at all.
//!
//! Writes are blind. What keeps two transactions from losing each other's updates is that each first *claims* any key
//! that the other might write, and the first to claim wins. A key that is new (a fresh record id), or that another
//! claim stands for (an index entry of a claimed record), needs none.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::batch::Batch;
use crate::engine::{Claimant, Commit, Engine, Touch};
use crate::memtable::{KeyHash, Memtable};
use crate::snapshot::OwnWrites;
use crate::{Position, Result, Snapshot, TableId, TableKind, Totals};

/// Dropping it without a commit abandons its writes and releases its claims.
pub struct Transaction<'a> {
    engine: &'a Engine,
    snapshot: Snapshot,
    claims: Claimant<'a>,
    guards: SmallVec<[(TableId, SmallVec<[u8; 64]>); 1]>,
    created: Vec<(TableId, TableKind)>,
    dropped: Vec<TableId>,
}

impl<'a> Transaction<'a> {
    /// The longest key or value. Its users set far lower limits; a longer one is a bug, and panics.
    pub const LARGEST_ENTRY: usize = 256 << 20;

    pub(crate) fn new(engine: &'a Engine) -> Self {
        let (guards, created, dropped) = Default::default();
        Self { engine, snapshot: engine.snapshot(), claims: engine.claims.claimant(), guards, created, dropped }
    }

    /// The transaction's snapshot, with its own writes so far.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Fails with `Conflict` if another transaction holds the key, or has written it since this one began.
    pub fn claim(&mut self, table: TableId, key: &[u8]) -> Result<()> {
        self.claims.take(KeyHash::new(table, key))?;
        let Snapshot { version, position, .. } = &self.snapshot;
        self.engine.check_unchanged(version.active(), *position, table, key)
    }

    /// Makes the commit fail with `Conflict` if the key has been written since this transaction began.
    /// Unlike a claim, a guard keeps nobody else out.
    pub fn guard(&mut self, table: TableId, key: &[u8]) {
        self.guards.push((table, SmallVec::from_slice(key)));
    }

    /// Writes a key that the snapshot does not have.
    pub fn insert(&mut self, table: TableId, key: &[u8], value: &[u8]) {
        self.write(table, key, None, Some(value));
    }

    /// Writes a key whose value in the snapshot has `old_size` bytes.
    pub fn replace(&mut self, table: TableId, key: &[u8], old_size: usize, value: &[u8]) {
        self.write(table, key, Some(old_size), Some(value));
    }

    /// Deletes a key whose value in the snapshot has `old_size` bytes.
    pub fn remove(&mut self, table: TableId, key: &[u8], old_size: usize) {
        self.write(table, key, Some(old_size), None);
    }

    /// Raises the table's [`Totals::watermark`] to at least this.
    pub fn raise_watermark(&mut self, table: TableId, watermark: u64) {
        self.own_writes(table, Totals { watermark, ..Totals::default() });
    }

    pub fn create_table(&mut self, kind: TableKind) -> TableId {
        let table = self.engine.new_table_id();
        self.created.push((table, kind));
        table
    }

    /// Takes effect at the commit. Until then the table can still be read.
    pub fn drop_table(&mut self, table: TableId) {
        assert_ne!(table, TableId::CATALOG, "the catalog cannot be dropped");
        self.dropped.push(table);
    }

    /// About how much memory the writes take.
    pub fn size(&self) -> usize {
        self.snapshot.own.as_ref().map_or(0, |own| own.memtable.bytes())
    }

    /// Makes the writes visible, and hands them to the operating system. They survive power loss once the store has
    /// synced the position that this returns. After an error nothing has changed, unless it is `Halted`: then
    /// recovery may yet find the commit.
    pub fn commit(self) -> Result<Position> {
        if self.snapshot.own.is_none() && self.created.is_empty() && self.dropped.is_empty() {
            return Ok(self.snapshot.position);
        }
        let mut batch = Batch::with_capacity(self.size() / 2);
        self.created.iter().for_each(|&(table, kind)| batch.create(table, kind));
        let (mut touches, mut growth) = (SmallVec::<[Touch<'_>; 4]>::new(), 0);
        if let Some(own) = &self.snapshot.own {
            let mut entries = own.memtable.newest().peekable();
            for &(table, change) in &own.changes {
                let first_key = entries.peek().map(|&(_, key, _)| key).unwrap_or_default();
                let in_table = std::iter::from_fn(|| entries.next_if(|entry| entry.0 == table));
                let count = batch.write(table, change, in_table.map(|(_, key, value)| (key, value)));
                if !self.created.iter().any(|&(created, _)| created == table) {
                    touches.push(Touch { table, first_key, count });
                }
                growth += change.value_bytes;
            }
        }
        self.dropped.iter().for_each(|&table| batch.drop_table(table));
        let frees_space = self.created.is_empty() && (growth < 0 || !self.dropped.is_empty());

        // The commit may need a checkpoint to free the very blocks that this snapshot pins.
        let (active, position) = (Arc::clone(self.snapshot.version.active()), self.snapshot.position);
        drop(self.snapshot.version);
        self.engine.commit(Commit { batch, touches: &touches, frees_space }, || {
            self.guards.iter().try_for_each(|(table, key)| self.engine.check_unchanged(&active, position, *table, key))
        })
    }

    #[inline]
    fn write(&mut self, table: TableId, key: &[u8], old_size: Option<usize>, value: Option<&[u8]>) {
        let size = value.map(<[u8]>::len);
        assert!(key.len().max(size.unwrap_or(0)) <= Self::LARGEST_ENTRY, "an entry is too large to store");
        let change = Totals {
            entries: i64::from(size.is_some()) - i64::from(old_size.is_some()),
            value_bytes: size.unwrap_or(0) as i64 - old_size.unwrap_or(0) as i64,
            watermark: 0,
        };
        let own = self.own_writes(table, change);
        own.count += 1;
        own.memtable.writer().put(table, key, own.count, value);
    }

    /// Notes a change to a table's totals. They are kept in order of table, as the memtable keeps the writes.
    #[inline]
    fn own_writes(&mut self, table: TableId, change: Totals) -> &mut OwnWrites {
        let own = self.snapshot.own.get_or_insert_with(|| OwnWrites {
            memtable: Arc::new(Memtable::for_transaction()),
            count: 0,
            changes: SmallVec::new(),
        });
        match own.changes.binary_search_by_key(&table, |&(table, _)| table) {
            Ok(index) => own.changes[index].1 = own.changes[index].1.plus(change),
            Err(index) => own.changes.insert(index, (table, change)),
        }
        own
    }
}
