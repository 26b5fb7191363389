//! What the store can say of its memory, its log and its checkpoints, without waiting for a checkpoint to end.

use std::time::Duration;

use super::Store;
use crate::block_cache::BlockCache;
use crate::{BlockCacheFigures, Position};

#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub page_bytes: u64,
    pub page_budget: u64,
    /// From the data file, because no cache had them.
    pub pages_read: u64,
    /// Asked of the system before they were needed.
    pub bytes_read_ahead: u64,
    pub block_cache: Option<BlockCacheFigures>,
    pub memtable_bytes: u64,
    /// What the tables' blocks took up at the last checkpoint.
    pub stored_bytes: u64,
    pub committed: Position,
    pub synced: Position,
    pub checkpoints: Checkpoints,
}

/// Since the store was opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoints {
    pub count: u64,
    pub bytes: u64,
    pub time: Duration,
    pub last_time: Duration,
}

impl Checkpoints {
    pub(super) fn add(&mut self, bytes: u64, time: Duration) {
        *self = Self { count: self.count + 1, bytes: self.bytes + bytes, time: self.time + time, last_time: time };
    }
}

impl Store {
    pub fn figures(&self) -> Figures {
        let (engine, version) = (&self.engine, self.engine.version.load());
        let (page_bytes, page_budget) = version.pager.usage();
        Figures {
            page_bytes,
            page_budget,
            pages_read: version.pager.pages_read(),
            bytes_read_ahead: version.pager.bytes_read_ahead(),
            block_cache: version.pager.block_cache().map(BlockCache::figures),
            memtable_bytes: version.memtables.iter().map(|memtable| memtable.bytes() as u64).sum(),
            stored_bytes: version.trees.values().map(|tree| tree.stored_bytes).sum(),
            synced: engine.log.synced(),
            committed: engine.committed(),
            checkpoints: *engine.progress.finished.lock(),
        }
    }
}
