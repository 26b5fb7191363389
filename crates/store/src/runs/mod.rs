//! Sorted runs: writes that a checkpoint has stored beside a table's base tree, because they are too scattered to merge.
//!
//! Invariants:
//! - Of the layers that hold a key, the newest decides: memtables, then runs in their order, then the base.
//! - A run is never rewritten in part. What has been merged down leaves its `live` ranges, and its blocks are freed
//!   when none is left. So a damaged leaf keeps its bounds, and its place, until it is repaired.

mod apply;
mod bloom;
mod cursor;
mod plan;

use std::ops::Range;
use std::sync::Arc;

pub use bloom::{Bloom, Filter, Fingerprint};
pub use cursor::RunCursor;
pub use plan::{Effort, Plan};

use crate::codec::{Put, Reader};
use crate::data::BlockRef;
use crate::range::KeyRanges;
use crate::tree::{Node, Page, Pager};
use crate::{KeyRange, Result, TableId};

#[derive(Clone, Debug)]
pub struct Run {
    /// Of a tree that may hold tombstones.
    pub root: Node,
    pub filter: Arc<Filter>,
    /// The keys for which the run still counts.
    pub live: KeyRanges,
    /// The size of all its blocks in the file.
    pub stored_bytes: u64,
}

/// A leaf, and where in it a value is. A tombstone is nowhere.
pub type Found = (Arc<Page>, Option<Range<usize>>);

impl Run {
    #[inline]
    pub fn get(&self, table: TableId, key: &[u8], print: Fingerprint, pager: &Pager) -> Result<Option<Found>> {
        if !self.filter.may_hold(print, pager.file()) || !self.live.contains(key) {
            return Ok(None);
        }
        self.root.find(table, key, pager)
    }

    /// Tells it from the table's other runs.
    pub fn id(&self) -> u64 {
        self.filter.block.offset
    }

    /// Counts tombstones too.
    pub fn count(&self, table: TableId, range: &KeyRange, pager: &Pager) -> u64 {
        self.live.within(range).iter().map(|piece| self.root.count(table, piece, pager)).sum()
    }

    pub fn blocks(&self, pager: &Pager) -> Vec<BlockRef> {
        let mut blocks = vec![self.filter.block];
        self.root.list_blocks(pager, &mut blocks);
        blocks
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        self.root.encode(out);
        self.filter.block.encode(out);
        out.put_varint(self.stored_bytes);
        self.live.encode(out);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            root: Node::decode(reader)?,
            filter: Arc::new(Filter::stored_in(BlockRef::decode(reader)?)),
            stored_bytes: reader.varint()?,
            live: KeyRanges::decode(reader)?,
        })
    }
}
