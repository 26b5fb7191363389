//! The store's contents between one change of shape and the next: which trees, under which memtables.
//!
//! Ordinary commits only add to the active memtable. A new version is made when a table is created or dropped, when
//! the catalog changes, and at both ends of a checkpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::codec::Reader;
use crate::memtable::{KeyHash, Memtable};
use crate::tree::{Pager, Tree};
use crate::{Error, Position, Result, TableId, Totals};

pub type Trees = foldhash::HashMap<TableId, Arc<Tree>>;

#[derive(Clone)]
pub struct Version {
    pub pager: Arc<Pager>,
    pub trees: Arc<Trees>,
    /// Newest first. The first is active, and the others wait for a checkpoint.
    pub memtables: Vec<Arc<Memtable>>,
    /// The store's position when the version was made. It cannot be read at an earlier one.
    pub since: Position,
    /// Changes whenever the catalog table does.
    pub catalog_position: Position,
    pub epoch: Arc<Epoch>,
}

/// Shared by all versions that read one checkpoint's trees. While it lives, none of their blocks is reused.
#[derive(Default)]
pub struct Epoch {
    expired: AtomicBool,
    protected: AtomicBool,
}

impl Epoch {
    /// Makes every read in this epoch fail, so that its holders let go of it. Returns whether that is news.
    pub fn expire(&self) -> bool {
        !self.protected.load(Ordering::Relaxed) && !self.expired.swap(true, Ordering::Relaxed)
    }

    pub fn protect(&self) {
        self.protected.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.expired.load(Ordering::Relaxed) { Err(Error::SnapshotTooOld) } else { Ok(()) }
    }
}

impl Version {
    pub fn active(&self) -> &Arc<Memtable> {
        &self.memtables[0]
    }

    pub fn frozen(&self) -> &[Arc<Memtable>] {
        &self.memtables[1..]
    }

    /// What the memtables say of a key, as [`Memtable::get`] puts it.
    #[inline]
    pub fn recent(&self, table: TableId, key: &[u8], hash: KeyHash, position: Position) -> Option<Option<&[u8]>> {
        self.memtables.iter().find_map(|memtable| memtable.get(table, key, hash, position.0))
    }

    pub fn totals(&self, table: TableId, position: Position) -> Totals {
        let Some(tree) = self.trees.get(&table) else { return Totals::default() };
        let key = table.0.to_be_bytes();
        let row = self.recent(TableId::TOTALS, &key, KeyHash::new(TableId::TOTALS, &key), position).flatten();
        row.and_then(|row| Totals::decode(&mut Reader(row))).unwrap_or(tree.totals)
    }
}
