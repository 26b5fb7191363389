//! The store as a whole: what its threads share, and the handle that users hold.
//!
//! Locks are taken in this order: `checkpointer`, `sequencer`, the log's, `space`. Readers take none of these.

mod background;
mod checkpoint;
mod claims;
mod commit;
mod compaction;
mod figures;
mod image;
mod open;
mod reclaim;
mod time;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwap;
use background::Alarm;
use checkpoint::{Checkpointer, Progress, Purpose};
pub(crate) use claims::Claimant;
use claims::Claims;
use commit::Sequencer;
pub(crate) use commit::{Commit, Touch};
pub use figures::{Checkpoints, Figures};
pub use image::{Image, ImageFile};
use parking_lot::{Condvar, Mutex};

use crate::data::Space;
use crate::error::Fuse;
use crate::fs::{File, FileSystem};
use crate::log::Log;
use crate::version::Version;
use crate::{Options, Position, Result, Snapshot, TableId, Transaction};

pub(crate) struct Engine {
    options: Options,
    /// Replaced under the sequencer's lock, and before `committed` moves past its `since`.
    version: ArcSwap<Version>,
    committed: AtomicU64,
    /// Moves after `committed` does.
    committed_timestamp: AtomicU64,
    /// Goes with the sequencer's lock.
    has_committed: Condvar,
    last_timestamp: AtomicU64,
    next_table: AtomicU64,
    claims: Claims,
    sequencer: Mutex<Sequencer>,
    log: Log,
    space: Mutex<Space>,
    checkpointer: Mutex<Checkpointer>,
    progress: Progress,
    checkpoint_alarm: Alarm,
    sync_alarm: Alarm,
    fuse: Arc<Fuse>,
    /// The data file again, unmapped and with the system's readahead, which is fastest for reading all of it in order.
    streamed_file: Arc<dyn File>,
}

impl Engine {
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        // Read in this order, the version holds everything up to the later of the two positions.
        let committed = self.committed();
        let version = self.version.load_full();
        Snapshot { position: committed.max(version.since), version, own: None }
    }

    fn committed(&self) -> Position {
        Position(self.committed.load(Ordering::Acquire))
    }

    pub fn new_table_id(&self) -> TableId {
        TableId(self.next_table.fetch_add(1, Ordering::Relaxed))
    }

    fn tick(&self) -> u64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs()) << 32;
        self.last_timestamp.fetch_max(now, Ordering::Relaxed);
        self.last_timestamp.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// An open data folder. Dropping it without [`Store::close`] leaves the folder as `kill -9` would.
pub struct Store {
    engine: Arc<Engine>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    folder_lock: Mutex<Option<Box<dyn Send + Sync>>>,
}

impl Store {
    /// Creates a store in an empty folder, or opens the one there and recovers from its log.
    pub fn open(fs: Arc<dyn FileSystem>, options: Options) -> Result<Self> {
        let folder_lock = Mutex::new(Some(fs.lock()?));
        let store = Self { engine: Arc::new(Engine::open(fs, options)?), threads: Mutex::default(), folder_lock };
        if store.engine.options.background {
            background::start(&store.engine, &mut store.threads.lock())?;
        }
        Ok(store)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.engine.snapshot()
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(Claimant::new(Arc::clone(&self.engine)))
    }

    /// A BSON timestamp, seconds and then a counter, that is later than any given out before or to any commit.
    pub fn next_timestamp(&self) -> u64 {
        self.engine.tick()
    }

    /// Returns when every commit so far will survive power loss.
    pub fn sync(&self) -> Result<()> {
        self.engine.log.sync(self.engine.snapshot().position)
    }

    /// What the background does every 50 ms: syncs the log, and records in it that it did.
    pub fn sync_and_seal(&self) -> Result<()> {
        self.engine.sync_and_seal()
    }

    /// Returns when the data file holds every commit so far.
    pub fn checkpoint(&self) -> Result<()> {
        self.engine.checkpoint(&mut self.engine.checkpointer.lock(), Purpose::Routine)
    }

    /// Shuts down cleanly, after which the data file alone holds everything. Later commits fail with `Closed`.
    /// After an error nothing is lost, but the journal is still needed.
    pub fn close(&self) -> Result<()> {
        let mut folder_lock = self.folder_lock.lock();
        let Some(_held) = folder_lock.take() else { return Ok(()) };
        self.stop_threads();
        self.engine.version.load().pager.block_cache().inspect(|cache| cache.close());
        self.engine.close()
    }

    fn stop_threads(&self) {
        self.engine.checkpoint_alarm.stop();
        self.engine.sync_alarm.stop();
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
