//! One checkpoint as a data file of its own: reading it out of a running store, and checking a copy of it.
//!
//! Invariant: an image holds its checkpoint's epoch, so none of its blocks is reused however long it is read. It holds
//! no memtable and no lock, so it costs disk space and nothing else.

use std::sync::Arc;

use super::{Purpose, Store};
use crate::data::{BlockRef, Extents, Manifest, Superblock};
use crate::error::IoContext;
use crate::fs::File;
use crate::integrity::{Block, visit_all};
use crate::memtable::Memtable;
use crate::tree::Pager;
use crate::version::{Epoch, Version};
use crate::{Options, Result, Snapshot, TableId};

const CHECKING_CACHE: usize = 32 << 20;

pub struct Image {
    _epoch: Arc<Epoch>,
    file: Arc<dyn File>,
    /// The checkpoint's, but needing no log.
    superblock: Superblock,
    extents: Extents,
}

impl Store {
    /// Makes a checkpoint, and keeps it.
    pub fn image(&self) -> Result<Image> {
        let mut last = self.engine.checkpointer.lock();
        self.engine.checkpoint(&mut last, Purpose::Routine)?;
        let version = self.engine.version.load();
        Ok(Image {
            _epoch: Arc::clone(&version.epoch),
            file: Arc::clone(&self.engine.streamed_file),
            superblock: Superblock { log: None, ..last.superblock },
            extents: last.manifest.used(&last.superblock),
        })
    }
}

impl Image {
    /// It holds every commit up to this timestamp, and no later one.
    pub fn timestamp(&self) -> u64 {
        self.superblock.timestamp
    }

    /// The size of the file, gaps included.
    pub fn size(&self) -> u64 {
        self.extents.end()
    }

    /// The first stretch of the file from `offset` on that is not a gap, cut to `most` bytes, with its offset.
    pub fn read(&self, offset: u64, most: u64) -> Result<Option<(u64, Vec<u8>)>> {
        let around = self.extents.before(offset).filter(|extent| offset < extent.end).map(|extent| offset..extent.end);
        let Some(extent) = around.or_else(|| self.extents.starting_from(offset).next()) else { return Ok(None) };
        let (start, end) = (extent.start, extent.end.min(extent.start + most));
        // The superblocks on disk are those of a later checkpoint by now.
        let (end, bytes) = match Superblock::extents().find(|copy| start < copy.end) {
            Some(copy) if copy.start <= start => {
                (end.min(copy.end), Some(self.superblock.encode().split_off((start - copy.start) as usize)))
            }
            Some(copy) => (end.min(copy.start), None),
            None => (end, None),
        };
        let is_on_disk = bytes.is_none();
        let mut bytes = bytes.unwrap_or_default();
        bytes.resize((end - start) as usize, 0);
        if is_on_disk {
            self.file.read_at(&mut bytes, start).to("read data.skink")?;
        }
        Ok(Some((start, bytes)))
    }
}

/// The last checkpoint of a data file, open only to be read.
pub struct ImageFile {
    pub snapshot: Snapshot,
    pub timestamp: u64,
    /// Whether there may be later commits, in a journal.
    pub needs_log: bool,
    manifest: Option<BlockRef>,
    log: Vec<Block>,
}

impl ImageFile {
    pub fn open(file: Arc<dyn File>) -> Result<Self> {
        let superblock = Superblock::recover(&*file)?;
        let Manifest { trees, history, .. } = Manifest::read(superblock.manifest, &*file)?;
        let version = Version {
            trees: Arc::new(trees),
            pager: Arc::new(Pager::new(file, CHECKING_CACHE)),
            memtables: vec![Arc::new(Memtable::new(0, Options::default().largest_memtable()))],
            since: superblock.position,
            catalog_position: superblock.position,
            epoch: Arc::default(),
        };
        let snapshot = Snapshot { position: superblock.position, version: Arc::new(version), own: None };
        let Superblock { timestamp, manifest, log, .. } = superblock;
        Ok(Self { snapshot, timestamp, needs_log: log.is_some(), manifest, log: history.blocks() })
    }

    /// The superblock, the manifest, each table's blocks in order of key, and the segments of the log that it keeps.
    pub fn visit_blocks(&self, visit: &mut dyn FnMut(Block)) {
        visit_all(self.manifest, &self.snapshot, self.log.clone(), visit);
    }

    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        self.snapshot.version.trees.keys().copied()
    }

    /// Describes each damaged copy of a table's twinned blocks. A scan reads past those without a word.
    pub fn damaged_twins(&self, table: TableId) -> Vec<String> {
        let Version { trees, pager, .. } = &*self.snapshot.version;
        let blocks = trees.get(&table).map(|tree| tree.blocks(pager)).unwrap_or_default();
        let copies = blocks
            .into_iter()
            .filter(|block| block.twin.is_some())
            .flat_map(|block| block.extents().map(move |copy| BlockRef { offset: copy.start, twin: None, ..block }));
        copies.filter_map(|copy| Some(copy.read(pager.file()).err()?.to_string())).collect()
    }
}
