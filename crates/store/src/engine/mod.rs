//! The store as a whole: what its threads share, and the handle that users hold.
//!
//! Locks are taken in this order: `checkpointer`, `sequencer`, the log's, `space`; and `tail`, under which
//! nothing else is taken and no I/O is done. Readers take none of the others.

mod background;
mod blocks;
mod checkpoint;
mod claims;
mod commit;
mod compaction;
mod copy;
mod entries;
mod figures;
mod image;
mod landmarks;
mod lead;
mod open;
mod reclaim;
mod repair;
mod tail;
mod time;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwap;
use background::Bell;
use checkpoint::{Checkpointer, Progress, Purpose};
pub(crate) use claims::Claimant;
use claims::Claims;
use commit::Sequencer;
pub(crate) use commit::{Commit, Origin, Touch};
pub use copy::Original;
pub use entries::EntryReader;
pub use figures::{Checkpoints, Figures};
pub use image::{Image, ImageFile};
pub use landmarks::Landmark;
pub use lead::Lead;
use parking_lot::{Condvar, Mutex};
use tail::Tail;

use crate::data::Space;
use crate::error::Fuse;
use crate::fs::{File, FileSystem};
use crate::integrity::Watches;
use crate::log::Log;
use crate::version::Version;
use crate::{Options, Position, Result, Snapshot, TableId, Transaction};

pub(crate) struct Engine {
    options: Options,
    /// The writers'. Replaced under the sequencer's lock, and before `sequenced` moves past its `since`.
    version: ArcSwap<Version>,
    sequenced: AtomicU64,
    /// The readers'. Replaced under the tail's lock, and before `committed` moves past its `since`.
    visible: ArcSwap<Version>,
    committed: AtomicU64,
    /// Moves after `committed` does.
    committed_timestamp: AtomicU64,
    /// Goes with the tail's lock.
    has_committed: Condvar,
    /// Likewise.
    has_landmark: Condvar,
    tail: Mutex<Tail>,
    lead: AtomicU64,
    /// Odd during a copy.
    copy_epoch: AtomicU64,
    last_timestamp: AtomicU64,
    next_table: AtomicU64,
    claims: Claims,
    sequencer: Mutex<Sequencer>,
    pub log: Log,
    space: Mutex<Space>,
    checkpointer: Mutex<Checkpointer>,
    progress: Progress,
    checkpoint_bell: Bell,
    sync_bell: Bell,
    fuse: Arc<Fuse>,
    /// The data file again, unmapped and with the system's readahead, which is fastest for reading all of it in order.
    streamed_file: Arc<dyn File>,
    /// And again, read past the system's cache.
    pub device: Arc<dyn File>,
    pub watches: Watches,
}

impl Engine {
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        snapshot_of(self.committed(), &self.visible)
    }

    #[inline]
    pub fn latest(&self) -> Snapshot {
        snapshot_of(self.sequenced(), &self.version)
    }

    fn sequenced(&self) -> Position {
        Position(self.sequenced.load(Ordering::Acquire))
    }

    fn committed(&self) -> Position {
        Position(self.committed.load(Ordering::Acquire))
    }

    pub fn new_table_id(&self) -> TableId {
        TableId(self.next_table.fetch_add(1, Ordering::Relaxed))
    }

    fn next_table(&self) -> TableId {
        TableId(self.next_table.load(Ordering::Relaxed))
    }

    fn reserve_table_ids(&self, next: TableId) {
        self.next_table.fetch_max(next.0, Ordering::Relaxed);
    }

    fn tick(&self) -> u64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs()) << 32;
        self.last_timestamp.fetch_max(now, Ordering::Relaxed);
        self.last_timestamp.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// Read after the position, the version holds everything up to the later of that and its own.
#[inline]
fn snapshot_of(position: Position, version: &ArcSwap<Version>) -> Snapshot {
    let version = version.load_full();
    Snapshot { position: position.max(version.since), version, own: None }
}

/// An open data folder. Dropping it without [`Store::close`] leaves the folder as `kill -9` would.
pub struct Store {
    pub(crate) engine: Arc<Engine>,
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

    /// Of what is committed.
    pub fn snapshot(&self) -> Snapshot {
        self.engine.snapshot()
    }

    /// What a transaction would read. In a replica set that may yet be undone: see [`Self::confirm`].
    pub fn latest(&self) -> Snapshot {
        self.engine.latest()
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(Claimant::new(Arc::clone(&self.engine)))
    }

    /// For a member of a replica set: it reads only what is committed, and can never commit.
    pub fn begin_reading(&self) -> Transaction {
        Transaction::only_reading(Claimant::new(Arc::clone(&self.engine)))
    }

    /// A BSON timestamp, seconds and then a counter, that is later than any given out before or to any commit.
    pub fn next_timestamp(&self) -> u64 {
        self.engine.tick()
    }

    /// Returns when all that has been sequenced will survive power loss.
    pub fn sync(&self) -> Result<()> {
        self.sync_through(self.sequenced())
    }

    pub fn sync_through(&self, position: Position) -> Result<()> {
        self.engine.log.sync(position)
    }

    /// No snapshot has seen further.
    #[inline]
    pub fn sequenced(&self) -> Position {
        self.engine.sequenced().max(self.engine.version.load().since)
    }

    /// Fails once writes are refused until a restart.
    pub fn check(&self) -> Result<()> {
        self.engine.fuse.check()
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
    /// After an error, or while entries are pending, nothing is lost, but the journal is still needed.
    pub fn close(&self) -> Result<()> {
        let mut folder_lock = self.folder_lock.lock();
        let Some(_held) = folder_lock.take() else { return Ok(()) };
        self.stop_threads();
        self.engine.version.load().pager.block_cache().inspect(|cache| cache.close());
        self.engine.urgently(|| self.engine.close())
    }

    fn stop_threads(&self) {
        self.engine.checkpoint_bell.stop();
        self.engine.sync_bell.stop();
        self.engine.urgently(|| self.threads.lock().drain(..).for_each(|thread| _ = thread.join()));
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
