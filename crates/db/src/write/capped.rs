//! Keeps a capped collection within its limits, by removing the oldest documents as new ones come.
//!
//! Invariant: its inserts commit one at a time, so record ids become visible in order and a tailing cursor skips none.

use std::sync::atomic::Ordering;

use skink_query::RecordId;
use skink_store::{Direction, KeyRange};
use skink_value::{Doc, Result};

use super::Writer;
use crate::catalog::Cap;
use crate::error::CodedIn;
use crate::layout::RecordKey;
use crate::read::record_id;

/// For one insert, which bounds its transaction. What is left over goes with the next.
const MOST_EVICTIONS: usize = 100_000;

impl Writer<'_> {
    pub(super) fn evict(&mut self, cap: Cap) -> Result<()> {
        let (collection, snapshot) = (self.collection.clone(), self.transaction.snapshot());
        let totals = snapshot.totals(collection.records);
        let (mut documents, mut bytes) = (totals.entries, totals.value_bytes);
        if !cap.is_exceeded_by(documents, bytes) {
            return Ok(());
        }
        // Starting past what is known to be gone spares a walk over its tombstones.
        let gone = self.evicted_through.max(collection.activity.evicted_through.load(Ordering::Relaxed));
        let range = KeyRange { start: RecordKey::new(RecordId(gone + 1)).to_vec(), end: None };
        let mut oldest = snapshot.scan(collection.records, range, Direction::Forward);
        for _ in 0..MOST_EVICTIONS {
            if !cap.is_exceeded_by(documents, bytes) || !oldest.advance().coded_in(Some(&collection))? {
                break;
            }
            let id = record_id(oldest.key())?;
            self.remove(id, Doc::from_trusted(oldest.value()))?;
            (documents, bytes, self.evicted_through) = (documents - 1, bytes - oldest.value().len() as i64, id.0);
        }
        Ok(())
    }
}
