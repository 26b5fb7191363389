//! Reads from one snapshot, and writes that take effect together or not at all.
//!
//! Writes are blind. What keeps two transactions from losing each other's updates is that each first *claims* any key
//! that the other might write, and the first to claim wins. A key that is new (a fresh record id), or that another
//! claim stands for (an index entry of a claimed record), needs none. Nor does one that is *appended*, as the
//! keys of a bulk load mostly are: those are checked together at the commit, which then loses to any claim.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::batch::{Batch, Entries};
use crate::buffer::Buffer;
use crate::engine::{Claimant, Commit, Origin, Touch};
use crate::memtable::{KeyHash, Memtable};
use crate::range::compare_keys;
use crate::snapshot::OwnWrites;
use crate::tree::Tree;
use crate::{Bytes, Error, Lead, Position, Result, Snapshot, TableId, TableKind, Totals};

/// Dropping it without a commit abandons its writes and releases its claims.
pub struct Transaction {
    snapshot: Snapshot,
    lead: Lead,
    claims: Claimant,
    guards: SmallVec<[(TableId, SmallVec<[u8; 64]>); 1]>,
    created: Vec<(TableId, TableKind)>,
    dropped: Vec<TableId>,
    tables: SmallVec<[TableWrites; 2]>,
    note: Buffer,
    appends: Option<Appends>,
}

/// A table of which the transaction has claimed no key, and every key that it has written lay beyond all others.
struct Appends {
    table: TableId,
    first: Vec<u8>,
    last: Vec<u8>,
}

struct TableWrites {
    table: TableId,
    tree: Option<Arc<Tree>>,
    change: Totals,
    entries: Entries,
    /// How many bytes of `entries` the snapshot has been given.
    readable: usize,
    /// How many of the entries are not appends.
    scattered: u64,
}

impl Transaction {
    /// The longest key or value. Its users set far lower limits; a longer one is a bug, and panics.
    pub const LARGEST_ENTRY: usize = 256 << 20;

    pub(crate) fn new(claims: Claimant) -> Self {
        let (guards, created, dropped, tables, note) = Default::default();
        let lead = claims.engine.lead();
        Self { snapshot: claims.engine.latest(), lead, claims, guards, created, dropped, tables, note, appends: None }
    }

    /// For a member of a replica set: it reads only what is committed, and can never commit.
    pub(crate) fn only_reading(claims: Claimant) -> Self {
        Self { snapshot: claims.engine.snapshot(), lead: Lead::NONE, ..Self::new(claims) }
    }

    /// It can commit only while this lasts.
    pub fn lead(&self) -> Lead {
        self.lead
    }

    pub fn is_expired(&self) -> bool {
        self.snapshot.is_expired()
    }

    /// The transaction's snapshot, with its own writes so far.
    ///
    /// Most transactions never read what they wrote, so writes are put in key order only when this is called.
    #[inline]
    pub fn snapshot(&mut self) -> &Snapshot {
        if !self.tables.is_empty() {
            let size = self.size();
            // A memtable's hash table cannot grow, so writes that have outgrown it go to a new one.
            if self.snapshot.own.take_if(|own| own.memtable.is_outgrown_by(size)).is_some() {
                self.tables.iter_mut().for_each(|writes| writes.readable = 0);
            }
            let own = self.snapshot.own.get_or_insert_with(|| OwnWrites::with_room_for(size));
            own.step += 1;
            own.changes = self.tables.iter().map(|writes| (writes.table, writes.change)).collect();
            for writes in &mut self.tables {
                let from = std::mem::replace(&mut writes.readable, writes.entries.as_bytes().len());
                own.memtable.writer().put(writes.table, writes.entries.read_from(from), own.step);
            }
        }
        &self.snapshot
    }

    /// Fails with `Conflict` if another transaction holds the key, or has written it since this one began.
    pub fn claim(&mut self, table: TableId, key: &[u8]) -> Result<()> {
        self.take_claim(table, key, KeyHash::new(table, key)).map(drop)
    }

    /// Claims a key that holds no value, and marks it as written. Of the transactions that do so for one key, each
    /// commits only if its snapshot has all the earlier ones.
    pub fn take_turn(&mut self, table: TableId, key: &[u8]) -> Result<()> {
        self.claims.take(KeyHash::new(table, key))?;
        self.check_unwritten(table, key).map(|()| self.write(table, key, None, None))
    }

    /// Tries to stand in for [`Self::claim_and_get`], for a key that is about to be inserted. Returns true if the key lies
    /// beyond every other, and so is free; if not, it must be claimed. The table's keys must be inserted in no other way.
    #[inline]
    pub fn try_append(&mut self, table: TableId, key: &[u8]) -> bool {
        if let Some(Appends { table: appended, last, .. }) = &mut self.appends {
            let ascends = *appended == table && compare_keys(last, key).is_lt();
            if ascends {
                key.clone_into(last);
            }
            return ascends;
        }
        let is_beyond = self.tables.iter().all(|writes| writes.table != table)
            && self.snapshot.tree(table).is_some_and(|tree| tree.ends_before(key))
            && self.snapshot.version.memtables.iter().all(|memtable| !memtable.reaches(table, key));
        self.appends = is_beyond.then(|| Appends { table, first: key.into(), last: key.into() });
        is_beyond
    }

    #[cold]
    fn claim_appended(&mut self, table: TableId) -> Result<()> {
        let keys: Vec<Vec<u8>> = written_keys(&self.tables, table).map(Vec::from).collect();
        keys.iter().try_for_each(|key| self.claim(table, key))?;
        self.appends = None;
        Ok(())
    }

    /// Starts to load what a claim or a read of the key will need.
    #[inline]
    pub fn prefetch(&self, table: TableId, key: &[u8]) {
        let hash = KeyHash::new(table, key);
        self.snapshot.version.memtables.iter().for_each(|memtable| memtable.prefetch(hash));
    }

    /// Claims a key and reads it, in a table where this transaction claims every key that it inserts.
    #[inline]
    pub fn claim_and_get(&mut self, table: TableId, key: &[u8]) -> Result<Option<Bytes<'_>>> {
        if self.appends.as_ref().is_some_and(|appends| appends.table == table) {
            self.claim_appended(table)?;
        }
        let hash = KeyHash::new(table, key);
        self.snapshot.version.memtables.iter().for_each(|memtable| memtable.prefetch(hash));
        // A key that was not claimed before cannot be among the transaction's own inserts.
        if self.take_claim(table, key, hash)? && self.snapshot.get_hashed(table, key, hash)?.is_none() {
            return Ok(None);
        }
        self.snapshot().get(table, key)
    }

    /// Returns whether the claim is new.
    #[inline]
    fn take_claim(&mut self, table: TableId, key: &[u8], hash: KeyHash) -> Result<bool> {
        let is_new = self.claims.take(hash)?;
        match self.check_unwritten(table, key) {
            Err(Error::SnapshotTooOld) if is_new => self.check_same_in(&self.claims.engine.latest(), table, key)?,
            Err(Error::SnapshotTooOld) => {}
            checked => checked?,
        }
        Ok(is_new)
    }

    #[inline]
    fn check_unwritten(&self, table: TableId, key: &[u8]) -> Result<()> {
        let Snapshot { version, position, .. } = &self.snapshot;
        self.claims.engine.check_unchanged(version.active(), *position, table, key)
    }

    /// For a transaction so old that memory no longer tells what has been written since. Writes that left a value as it
    /// was need not conflict with it.
    #[cold]
    fn check_same_in(&self, now: &Snapshot, table: TableId, key: &[u8]) -> Result<()> {
        let then = Snapshot { own: None, ..self.snapshot.clone() };
        let is_same = then.get(table, key)?.as_deref() == now.get(table, key)?.as_deref();
        if is_same { Ok(()) } else { Err(Error::Conflict) }
    }

    /// The snapshot from which on the commit must look for writes to guarded keys.
    #[inline]
    fn guarded_since(&self) -> Result<(Arc<Memtable>, Position)> {
        let since = |snapshot: &Snapshot| (Arc::clone(snapshot.version.active()), snapshot.position);
        let is_unknown =
            |(table, key): &(_, SmallVec<_>)| matches!(self.check_unwritten(*table, key), Err(Error::SnapshotTooOld));
        if !self.guards.iter().any(is_unknown) {
            return Ok(since(&self.snapshot));
        }
        let now = self.claims.engine.latest();
        self.guards.iter().try_for_each(|(table, key)| self.check_same_in(&now, *table, key)).map(|()| since(&now))
    }

    /// Makes the commit fail with `Conflict` if the key has been written since this transaction began.
    /// Unlike a claim, a guard keeps nobody else out.
    pub fn guard(&mut self, table: TableId, key: &[u8]) {
        if !self.guards.iter().any(|(guarded, known)| *guarded == table && **known == *key) {
            self.guards.push((table, SmallVec::from_slice(key)));
        }
    }

    /// Goes into the log with the writes, for those who read it. The store gives it no meaning.
    #[inline]
    pub fn note(&mut self) -> &mut Vec<u8> {
        &mut self.note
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
        let change = &mut self.writes_to(table).change;
        change.watermark = change.watermark.max(watermark);
    }

    pub fn create_table(&mut self, kind: TableKind) -> TableId {
        let table = self.claims.engine.new_table_id();
        self.created.push((table, kind));
        table
    }

    /// Takes effect at the commit. Until then the table can still be read.
    pub fn drop_table(&mut self, table: TableId) {
        assert_ne!(table, TableId::CATALOG, "the catalog cannot be dropped");
        self.dropped.push(table);
    }

    /// The size of the writes as the log will hold them.
    pub fn size(&self) -> usize {
        self.tables.iter().map(|writes| writes.entries.as_bytes().len()).sum::<usize>() + self.note.len()
    }

    /// Makes the writes visible, and hands them to the operating system. They survive power loss once the store has
    /// synced the position that this returns. After an error nothing has changed, unless it is `Halted`: then
    /// recovery may yet find the commit. In a replica set the writes are only sequenced: see [`crate::Store::confirm`].
    pub fn commit(self) -> Result<Position> {
        if self.tables.is_empty() && self.created.is_empty() && self.dropped.is_empty() && self.note.is_empty() {
            return Ok(self.snapshot.position);
        }
        let mut batch = Batch::with_room_for(self.size(), self.tables.len());
        if self.claims.engine.is_member() {
            batch.make_entry();
        }
        self.created.iter().for_each(|&(table, kind)| batch.create(table, kind));
        self.tables.iter().for_each(|writes| batch.write(writes.table, writes.change, &writes.entries));
        self.dropped.iter().for_each(|&table| batch.drop_table(table));
        if !self.note.is_empty() {
            batch.note(&self.note);
        }

        let existing = self.tables.iter().filter(|writes| self.created.iter().all(|&(new, _)| new != writes.table));
        let touches: SmallVec<[Touch; 4]> =
            existing.map(|writes| Touch { table: writes.table, scattered: writes.scattered }).collect();
        let gains = || {
            self.tables.iter().filter(|writes| writes.table != TableId::BOOKKEEPING).map(|writes| writes.change.entries)
        };
        let only_deletes = gains().all(|gain| gain <= 0) && gains().any(|gain| gain < 0);
        let frees_space = self.created.is_empty() && (only_deletes || !self.dropped.is_empty());

        // The commit may need a checkpoint to free the very blocks that this snapshot pins.
        let (active, position) = self.guarded_since()?;
        let appends =
            self.appends.map(|appends| (appends, Arc::clone(self.snapshot.version.active()), self.snapshot.position));
        drop(self.snapshot);
        let (engine, commit) =
            (&self.claims.engine, Commit { batch, touches: &touches, frees_space, origin: Origin::Writer(self.lead) });
        let check_guards =
            || self.guards.iter().try_for_each(|(table, key)| engine.check_unchanged(&active, position, *table, key));
        let Some((Appends { table, first, .. }, then, began)) = appends else {
            return engine.commit(commit, check_guards);
        };
        let check_appends = || {
            self.claims.check_unclaimed(written_keys(&self.tables, table).map(|key| KeyHash::new(table, key)))?;
            if engine.is_unwritten_from(&then, table, &first) {
                return Ok(());
            }
            written_keys(&self.tables, table).try_for_each(|key| engine.check_unchanged(&then, began, table, key))
        };
        self.claims.appending(|| engine.commit(commit, || check_guards().and_then(|()| check_appends())))
    }

    #[inline]
    fn write(&mut self, table: TableId, key: &[u8], old_size: Option<usize>, value: Option<&[u8]>) {
        let size = value.map(<[u8]>::len);
        assert!(key.len().max(size.unwrap_or(0)) <= Self::LARGEST_ENTRY, "an entry is too large to store");
        let writes = self.writes_to(table);
        writes.change.entries += i64::from(size.is_some()) - i64::from(old_size.is_some());
        writes.change.value_bytes += size.unwrap_or(0) as i64 - old_size.unwrap_or(0) as i64;
        writes.scattered += u64::from(writes.tree.as_ref().is_some_and(|tree| !tree.is_append(key)));
        writes.entries.push(key, value);
    }

    #[inline]
    fn writes_to(&mut self, table: TableId) -> &mut TableWrites {
        let place = self.tables.iter().position(|writes| writes.table == table).unwrap_or_else(|| {
            let (tree, (change, entries)) = (self.snapshot.version.trees.get(&table).cloned(), Default::default());
            self.tables.push(TableWrites { table, tree, change, entries, readable: 0, scattered: 0 });
            self.tables.len() - 1
        });
        &mut self.tables[place]
    }
}

fn written_keys(tables: &[TableWrites], table: TableId) -> impl Iterator<Item = &[u8]> {
    let writes = tables.iter().filter(move |writes| writes.table == table);
    writes.flat_map(|writes| writes.entries.read_from(0)).map(|(key, _)| key)
}
