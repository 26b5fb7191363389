//! Reads pages through a cache.
//!
//! Pages never change, so eviction only drops them and nothing is ever invalidated. The policy is S3-FIFO's: a page
//! that is read once, as by a scan, does not push out those that are read often.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use super::Page;
use crate::data::{BlockRef, Fault};
use crate::fs::File;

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
    pages_read: AtomicU64,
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
            pages_read: AtomicU64::new(0),
        }
    }

    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    #[inline]
    pub fn page(&self, block: BlockRef, level: u8) -> Result<Arc<Page>, Fault> {
        if let Some(page) = self.cache.get(&key(block)) {
            return Ok(page);
        }
        let page = self.load(block, level)?;
        self.remember(block, Arc::clone(&page));
        Ok(page)
    }

    /// Reads a page that will not be wanted again, without counting that as a use.
    pub fn page_once(&self, block: BlockRef, level: u8) -> Result<Arc<Page>, Fault> {
        self.cache.peek(&key(block)).map_or_else(|| self.load(block, level), Ok)
    }

    fn load(&self, block: BlockRef, level: u8) -> Result<Arc<Page>, Fault> {
        self.pages_read.fetch_add(1, Ordering::Relaxed);
        let page = Page::parse(block.read(self.file())?).filter(|page| page.level() == level);
        page.map(Arc::new).ok_or_else(|| block.fault("passes its checksum but is not the page it should be"))
    }

    pub fn remember(&self, block: BlockRef, page: Arc<Page>) {
        self.cache.insert(key(block), page);
    }

    pub fn forget(&self, block: BlockRef) {
        self.cache.remove(&key(block));
    }

    /// The bytes in the cache, and the most that it may hold.
    pub fn usage(&self) -> (u64, u64) {
        (self.cache.weight(), self.cache.capacity())
    }

    pub fn pages_read(&self) -> u64 {
        self.pages_read.load(Ordering::Relaxed)
    }

    pub fn set_budget(&self, bytes: usize) {
        if self.cache.capacity().abs_diff(bytes as u64) > MOST_SHARDS as u64 {
            self.cache.set_capacity(bytes as u64);
        }
    }
}
