//! How a store becomes a member of a replica set: by founding one with what it holds, or by copying a member.
//!
//! A copy goes table by table in key order, in *parts*. A part is a batch that also says where the next one starts, so the
//! receiver lays out its own files, and goes on after a crash from the last part that it logged.

use super::{Commit, Origin, Store};
use crate::batch::{self, Batch, Entries};
use crate::{
    CopyPlace, Direction, EntryId, Error, KeyRange, Membership, Result, Role, Snapshot, Stamp, Standing, TableId,
    Totals,
};

const PART_SIZE: usize = 512 << 10;

/// The tables that every store has, and that cannot be dropped.
const PERMANENT: [TableId; 2] = [TableId::CATALOG, TableId::BOOKKEEPING];

/// A member's contents as of one entry. It pins them.
pub struct Original {
    snapshot: Snapshot,
    pub standing: Standing,
    /// In order.
    pub tables: Vec<(TableId, Totals)>,
    /// The first id that no table has had.
    pub next_table: TableId,
}

impl Original {
    /// Keeps it readable however long the copy takes.
    pub fn protect(&self) {
        self.snapshot.protect();
    }

    /// The part that starts at a place, and where the next does, or `None` at the end.
    pub fn part(&self, from: &CopyPlace) -> Result<Option<(Vec<u8>, CopyPlace)>> {
        let Some(&(table, totals)) = self.tables.iter().find(|(table, _)| *table >= from.table) else {
            return Ok(None);
        };
        let start = if table == from.table { from.key.clone() } else { Vec::new() };
        let mut batch = Batch::with_room_for(PART_SIZE, 1);
        if let Some(kind) = self.snapshot.kind(table).filter(|_| start.is_empty() && !PERMANENT.contains(&table)) {
            batch.create(table, kind);
        }
        let (mut entries, mut change) =
            (Entries::default(), Totals { watermark: totals.watermark, ..Totals::default() });
        let mut cursor = self.snapshot.scan(table, KeyRange { start, end: None }, Direction::Forward);
        let mut next = CopyPlace { table: TableId(table.0 + 1), key: Vec::new(), bytes: 0 };
        while cursor.advance()? {
            if entries.as_bytes().len() >= PART_SIZE {
                (next.table, next.key) = (table, cursor.key().to_vec());
                break;
            }
            entries.push(cursor.key(), Some(cursor.value()));
            change = change.plus(Totals { entries: 1, value_bytes: cursor.value().len() as i64, watermark: 0 });
        }
        next.bytes = from.bytes + change.value_bytes.unsigned_abs();
        batch.write(table, change, &entries);
        batch.standing(&Standing { last: self.standing.last, role: Role::Copying(Some(next.clone())) });
        Ok(Some((batch.as_bytes().to_vec(), next)))
    }
}

impl Store {
    /// `None` during a copy. Snapshots taken between two calls that give the same number were of whole contents.
    #[inline]
    pub fn copies_made(&self) -> Option<u64> {
        Some(self.engine.copy_epoch.load(std::sync::atomic::Ordering::SeqCst)).filter(|epoch| epoch.is_multiple_of(2))
    }

    pub fn original(&self) -> Original {
        let tail = self.engine.tail.lock();
        let (snapshot, standing) = (self.snapshot(), tail.committed.clone());
        drop(tail);
        let mut tables: Vec<_> = snapshot.version.trees.keys().map(|&table| (table, snapshot.totals(table))).collect();
        tables.sort_unstable_by_key(|(table, _)| *table);
        Original { snapshot, standing, tables, next_table: self.engine.next_table() }
    }

    /// Makes what the store holds the contents of a new set as of its first entry. `settings` is put in the bookkeeping table.
    pub fn found(&self, entry: EntryId, membership: &[u8], (key, value): (&[u8], &[u8])) -> Result<()> {
        let old = self.snapshot().get(TableId::BOOKKEEPING, key)?.map(|old| old.len() as i64);
        let change =
            Totals { entries: old.is_none().into(), value_bytes: value.len() as i64 - old.unwrap_or(0), watermark: 0 };
        let (mut batch, mut entries) = (Batch::with_room_for(0, 1), Entries::default());
        entries.push(key, Some(value));
        batch.write(TableId::BOOKKEEPING, change, &entries);
        let role = Role::Member(Membership { since: entry, bytes: membership.into() });
        batch.standing(&Standing { last: Stamp { timestamp: self.engine.tick(), entry }, role });
        self.take(batch, |standing| standing.role == Role::Alone).and_then(|()| self.sync())
    }

    /// Where to go on from with a copy of an original as of `last`. Unless that copy has begun, it first throws away all that
    /// the store holds.
    pub fn begin_copy(&self, last: Stamp) -> Result<CopyPlace> {
        let standing = self.standing();
        if let Role::Copying(Some(place)) = standing.role
            && standing.last == last
        {
            return Ok(place);
        }
        self.cut_after(standing.last.entry.index)?;
        let clearing = Standing { last, role: Role::Copying(None) };
        while let Some(mut batch) = self.next_clearing()? {
            batch.standing(&clearing);
            self.take(batch, |_| true)?;
        }
        // The original's tables may have the ids of those just dropped, whose writes linger in the memtable.
        self.checkpoint()?;
        let (mut batch, start) =
            (Batch::with_room_for(0, 0), CopyPlace { table: TableId::CATALOG, key: Vec::new(), bytes: 0 });
        batch.standing(&Standing { last, role: Role::Copying(Some(start.clone())) });
        self.take(batch, |_| true).map(|()| start)
    }

    fn next_clearing(&self) -> Result<Option<Batch>> {
        let (snapshot, mut batch) = (self.snapshot(), Batch::with_room_for(0, 0));
        let mut is_clear = true;
        for &table in snapshot.version.trees.keys() {
            if !PERMANENT.contains(&table) {
                batch.drop_table(table);
                is_clear = false;
                continue;
            }
            let (mut entries, mut change) = (Entries::default(), Totals::default());
            let mut cursor = snapshot.scan(table, KeyRange::default(), Direction::Forward);
            while entries.as_bytes().len() < PART_SIZE && cursor.advance()? {
                entries.push(cursor.key(), None);
                change = change.plus(Totals { entries: -1, value_bytes: -(cursor.value().len() as i64), watermark: 0 });
                is_clear = false;
            }
            batch.write(table, change, &entries);
        }
        Ok((!is_clear).then_some(batch))
    }

    /// Takes what [`Original::part`] gave for `place`.
    pub fn take_part(&self, last: Stamp, place: &CopyPlace, part: &[u8]) -> Result<()> {
        batch::frees_space(part).ok_or(Error::Misfit("a part of the copy is malformed"))?;
        let expected = Standing { last, role: Role::Copying(Some(place.clone())) };
        self.take(Batch::copy_of(part), |standing| *standing == expected)
    }

    /// Fails unless the store has exactly these tables, of these sizes. The copy must then be made again.
    pub fn check_copy(&self, tables: &[(TableId, Totals)]) -> Result<()> {
        if self.original().tables == tables {
            return Ok(());
        }
        let mut batch = Batch::with_room_for(0, 0);
        batch.standing(&Standing { role: Role::Copying(None), ..self.standing() });
        self.take(batch, |standing| matches!(standing.role, Role::Copying(_)))?;
        Err(Error::Misfit("the copy does not have the original's counts and sizes"))
    }

    /// Makes the store a member, with the original's standing.
    pub fn finish_copy(&self, standing: &Standing, next_table: TableId) -> Result<()> {
        let mut batch = Batch::with_room_for(0, 0);
        batch.standing(standing);
        self.take(batch, |now| now.last == standing.last && matches!(now.role, Role::Copying(Some(_))))?;
        self.engine.reserve_table_ids(next_table);
        self.checkpoint()
    }

    fn take(&self, batch: Batch, fits: impl Fn(&Standing) -> bool) -> Result<()> {
        let frees_space = batch::frees_space(batch.as_bytes()).unwrap_or(false);
        let commit = Commit { batch, touches: &[], frees_space, origin: Origin::Elsewhere };
        let validate = || if fits(&self.standing()) { Ok(()) } else { Err(Error::Misfit("it is out of order")) };
        self.engine.commit(commit, validate).map(drop)
    }
}
