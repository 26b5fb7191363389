//! The records that a scan has returned, for one that can meet a record twice.

use foldhash::HashMap;

use crate::RecordId;

/// A sparse bitmap. Record ids are dense, so a scan of a whole collection costs a few bits for each document.
#[derive(Default)]
pub(in crate::plan) struct Seen(HashMap<u64, u64>);

impl Seen {
    /// Returns whether the record is new.
    #[inline]
    pub fn insert(&mut self, RecordId(id): RecordId) -> bool {
        let (word, bit) = (self.0.entry(id / 64).or_default(), 1 << (id % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}
