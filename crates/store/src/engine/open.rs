//! Opens a folder: the last checkpoint, then the log, then a checkpoint that starts a new log.
//!
//! That checkpoint also makes what was recovered durable. It may have been read from the operating system's cache
//! after a sync that failed, in which case no later sync of the log would write it.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::time::RecentCommits;
use super::{Checkpointer, Engine, Purpose};
use crate::block_cache::BlockCache;
use crate::data::{DATA_FILE, Manifest, Space, Superblock};
use crate::error::{Fuse, IoContext};
use crate::fs::{File, FileSystem};
use crate::log::{self, Log};
use crate::memtable::Memtable;
use crate::tree::Pager;
use crate::version::Version;
use crate::{Error, Io, Options, Result};

impl Engine {
    pub(super) fn open(fs: Arc<dyn FileSystem>, options: Options) -> Result<Self> {
        let file = match fs.open(DATA_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => create_data_file(&*fs)?,
            opened => opened.to("open data.skink")?,
        };
        let superblock = Superblock::recover(&*file)?;
        let manifest = Manifest::read(superblock.manifest, &*file)?;
        let file = if options.io == Io::Mmap { file.mapped().to("map data.skink")? } else { file };
        // The pager knows better than the system what will be read next.
        file.expect_random_reads();
        let open_cache = |cache| BlockCache::open(cache, options.block_index_budget(), options.background);
        let block_cache = options.block_cache.as_ref().map(open_cache);
        let version = Version {
            pager: Arc::new(Pager::new(Arc::clone(&file), options.page_budget()).with_block_cache(block_cache)),
            trees: Arc::new(manifest.trees.clone()),
            memtables: vec![Arc::new(Memtable::new(0, options.largest_memtable()))],
            since: superblock.position,
            catalog_position: superblock.position,
            epoch: Arc::default(),
        };
        let (next_table, fuse) = (manifest.next_table, Arc::<Fuse>::default());
        let mut history = manifest.history.clone();
        let checkpointer = Checkpointer::new(superblock, manifest);
        let engine = Self {
            version: ArcSwap::from_pointee(version),
            committed: AtomicU64::new(superblock.position.0),
            committed_timestamp: AtomicU64::new(superblock.timestamp),
            has_committed: Default::default(),
            last_timestamp: AtomicU64::new(superblock.timestamp),
            next_table: AtomicU64::new(next_table.0),
            claims: Default::default(),
            sequencer: Default::default(),
            log: Log::new(Arc::clone(&fs), Arc::clone(&fuse), options.geometry, options.retention),
            space: Mutex::new(Space::new(file, checkpointer.retention.used(), options.geometry.headroom as u64)?),
            checkpointer: Mutex::new(checkpointer),
            progress: Default::default(),
            checkpoint_alarm: Default::default(),
            sync_alarm: Default::default(),
            fuse,
            streamed_file: fs.open(DATA_FILE).to("open data.skink")?,
            options,
        };

        if let Some(start) = superblock.log {
            let began = Instant::now();
            let (checkpointed, accept_loss) = (superblock.position, engine.options.accept_journal_loss);
            let last = log::replay(&*fs, start, checkpointed, accept_loss, &mut history, &mut |batch, at| {
                engine.apply(batch, at)
            })?;
            let (records, millis) = (last.0 - checkpointed.0, began.elapsed().as_millis());
            tracing::info!(records, millis, "the last shutdown was not clean; replayed the journal");
        }
        engine.log.adopt(history)?;
        engine.sequencer.lock().recent = RecentCommits::after(engine.committed_timestamp.load(Ordering::Relaxed));
        let started = engine.checkpoint(&mut engine.checkpointer.lock(), Purpose::Routine);
        match started {
            Err(Error::DiskFull) => tracing::warn!("the disk is full; serving reads until there is room for writes"),
            other => other?,
        }
        Ok(engine)
    }
}

/// The file appears under its name only when it is complete.
fn create_data_file(fs: &dyn FileSystem) -> Result<Arc<dyn File>> {
    if log::exists(fs)? {
        return Err(Error::DataFileMissing);
    }
    let unfinished = format!("{DATA_FILE}.new");
    let create = || {
        let file = fs.create(&unfinished)?;
        Superblock::initialise(&*file)?;
        fs.rename(&unfinished, DATA_FILE)?;
        fs.sync_folder("").map(|()| file)
    };
    create().to("create data.skink")
}
