//! Reads pages through a cache, and beneath that through the block cache, if there is one.
//!
//! Pages never change, so eviction only drops them and nothing is ever invalidated. The policy is S3-FIFO's: a page
//! that is read once, as by a scan, does not push out those that are read often.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use super::Page;
use super::readahead::{Awaited, Streaks, bridged};
use crate::block_cache::BlockCache;
use crate::data::{Blemish, BlockRef, Extent, Extents, Fault};
use crate::fs::File;
use crate::integrity::Alarms;

/// Each shard has its own lock, and caches no page that is larger than itself.
const SMALLEST_SHARD: usize = 32 << 20;
const MOST_SHARDS: usize = 64;
const TYPICAL_PAGE: usize = 16 << 10;

/// With the hash in the key, a block is never mistaken for an earlier one at the same offset.
type Key = (u64, u64);

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Arc<Page>> for ByMemory {
    fn weight(&self, _: &Key, page: &Arc<Page>) -> u64 {
        page.memory() as u64
    }
}

pub struct Pager {
    file: Arc<dyn File>,
    cache: Cache<Key, Arc<Page>, ByMemory, foldhash::fast::FixedState>,
    block_cache: Option<BlockCache>,
    /// Every reader has the pager, so this is where they report damage.
    pub alarms: Alarms,
    streaks: Mutex<Streaks>,
    awaited: Awaited,
    pages_read: AtomicU64,
    bytes_read_ahead: AtomicU64,
}

/// What a page is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// The reader does not know what it will read next.
    Lookup,
    /// The reader sees to its own readahead.
    Scan,
    /// Likewise, and neither cache is to keep the page.
    Once,
}

fn key(block: BlockRef) -> Key {
    (block.offset, block.hash)
}

impl Pager {
    pub fn new(file: Arc<dyn File>, budget: usize) -> Self {
        let options = OptionsBuilder::new()
            .shards((budget / SMALLEST_SHARD).clamp(1, MOST_SHARDS))
            .weight_capacity(budget as u64)
            .estimated_items_capacity(budget / TYPICAL_PAGE + 1)
            .build()
            .expect("both capacities are set");
        Self {
            file,
            cache: Cache::with_options(options, ByMemory, Default::default(), DefaultLifecycle::default()),
            block_cache: None,
            alarms: Alarms::default(),
            streaks: Mutex::default(),
            awaited: Awaited::default(),
            pages_read: AtomicU64::new(0),
            bytes_read_ahead: AtomicU64::new(0),
        }
    }

    pub fn with_block_cache(self, block_cache: Option<BlockCache>) -> Self {
        Self { block_cache, ..self }
    }

    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    pub fn block_cache(&self) -> Option<&BlockCache> {
        self.block_cache.as_ref()
    }

    #[inline]
    pub fn page(&self, block: BlockRef, level: u8) -> Result<Arc<Page>, Fault> {
        self.cached(block).map_or_else(|| self.fetch(block, level, Need::Lookup), Ok)
    }

    /// Reads a page that will not be wanted again, without counting that as a use.
    pub fn page_once(&self, block: BlockRef, level: u8) -> Result<Arc<Page>, Fault> {
        self.peek(block).map_or_else(|| self.fetch(block, level, Need::Once), Ok)
    }

    #[inline]
    pub(super) fn cached(&self, block: BlockRef) -> Option<Arc<Page>> {
        self.cache.get(&key(block))
    }

    /// Reads a page that is not cached.
    pub(super) fn fetch(&self, block: BlockRef, level: u8, need: Need) -> Result<Arc<Page>, Fault> {
        let (stored, blemish) = match self.block_cache().and_then(|cache| cache.get(block)) {
            Some(stored) => (stored, None),
            None => self.read_from_file(block, level, need)?,
        };
        let page = Arc::new(Self::parse(block, level, stored)?);
        blemish.inspect(|&blemish| self.alarms.note_blemish(block, &page, blemish));
        if need != Need::Once {
            self.remember(block, Arc::clone(&page));
        }
        Ok(page)
    }

    /// From stored bytes that have been verified.
    pub fn parse(block: BlockRef, level: u8, stored: Vec<u8>) -> Result<Page, Fault> {
        let page =
            Page::parse(block.unpack(stored)?).filter(|page| (page.level(), page.entries()) == (level, block.entries));
        page.ok_or_else(|| block.fault("passes its checksum but is not the page it should be"))
    }

    /// The page if it is in memory. That does not count as a use.
    pub fn peek(&self, block: BlockRef) -> Option<Arc<Page>> {
        self.cache.peek(&key(block))
    }

    fn read_from_file(&self, block: BlockRef, level: u8, need: Need) -> Result<(Vec<u8>, Option<Blemish>), Fault> {
        self.pages_read.fetch_add(1, Ordering::Relaxed);
        let was_foreseen = self.awaited.remove(block);
        let (stored, blemish) = block.read_stored(self.file())?;
        if need == Need::Once {
            return Ok((stored, blemish));
        }
        // A streak survives a leaf that goes unnoted, so this is not worth waiting for.
        let request = self.streaks.try_lock().filter(|_| level == 0).and_then(|mut streaks| {
            streaks.note(block);
            if need == Need::Lookup && !was_foreseen { streaks.next_request() } else { None }
        });
        self.read_extents_ahead(request);
        if let Some(cache) = self.block_cache() {
            cache.offer(block, &stored);
        }
        Ok((stored, blemish))
    }

    /// Has the system start to fetch those of the blocks that are neither cached nor on their way, neighbours together.
    /// It does not wait.
    pub fn read_ahead(&self, blocks: impl IntoIterator<Item = BlockRef>) {
        let is_cached = |&block: &BlockRef| {
            self.cache.contains_key(&key(block)) || self.block_cache().is_some_and(|cache| cache.contains(block))
        };
        let missing = blocks.into_iter().filter(|block| !is_cached(block) && self.awaited.insert(*block));
        let mut wanted = Extents::default();
        wanted.extend(missing.filter_map(|block| block.extents().next()));
        self.read_extents_ahead(bridged(wanted.iter()));
    }

    fn read_extents_ahead(&self, extents: impl IntoIterator<Item = Extent>) {
        for Extent { start, end } in extents {
            self.bytes_read_ahead.fetch_add(end - start, Ordering::Relaxed);
            self.file.read_ahead(start, end - start);
        }
    }

    pub fn remember(&self, block: BlockRef, page: Arc<Page>) {
        self.cache.insert(key(block), page);
    }

    pub fn forget(&self, block: BlockRef) {
        self.cache.remove(&key(block));
        if let Some(cache) = self.block_cache() {
            cache.forget(block);
        }
    }

    /// The bytes in the cache, and the most that it may hold.
    pub fn usage(&self) -> (u64, u64) {
        (self.cache.weight(), self.cache.capacity())
    }

    pub fn pages_read(&self) -> u64 {
        self.pages_read.load(Ordering::Relaxed)
    }

    pub fn bytes_read_ahead(&self) -> u64 {
        self.bytes_read_ahead.load(Ordering::Relaxed)
    }

    pub fn set_budget(&self, bytes: usize) {
        if self.cache.capacity().abs_diff(bytes as u64) > MOST_SHARDS as u64 {
            self.cache.set_capacity(bytes as u64);
        }
    }
}
