//! Makes part of an index again from the documents.

use std::collections::BTreeMap;

use skink_query::index::IndexKeys;
use skink_store::integrity::Patch;
use skink_store::{Direction, KeyRange, KeyRanges, TableId};
use skink_value::{Doc, Result, ensure};

use super::{Anatomy, Pacer};
use crate::error::{CodedIn, malformed};
use crate::layout::IndexTable;
use crate::read::record_id;

/// What an entry takes in the map, beyond its own bytes.
const OVERHEAD: usize = 96;

impl Anatomy {
    /// What an index should hold in `keys`, or in as much of their start as takes about `most_bytes` of memory. It reads every
    /// document, in the order of the file.
    pub fn index_entries(&self, table: TableId, keys: &KeyRanges, most_bytes: usize, pace: Pacer<'_>) -> Result<Patch> {
        let (index, mut wanted) = (self.index_or_error(table)?, keys.clone());
        let (mut entries, mut bytes) = (BTreeMap::<Vec<u8>, Vec<u8>>::new(), 0);
        let (mut made, mut buffer) = (IndexKeys::default(), Vec::new());
        for range in self.snapshot.ranges_in_file_order(self.records()) {
            let mut records = self.snapshot.scan(self.records(), range, Direction::Forward);
            while records.advance().coded_in(Some(&self.collection))? {
                pace(records.value().len())?;
                let id = record_id(records.key())?;
                // Why a document cannot be indexed could only be said by quoting it.
                let document = Doc::validate(records.value()).map_err(|_| malformed("a document"))?;
                index.spec.keys(document, &mut made).map_err(|_| malformed("a document"))?;
                for key in made.iter() {
                    let (key, value) = IndexTable::of(index).encode(key, id, &mut buffer);
                    if wanted.contains(key) {
                        let is_new = entries.insert(key.into(), value.into()).is_none();
                        ensure!(
                            is_new,
                            DataCorruptionDetected,
                            "two documents have the same key in a unique index: change or delete the one that validate lists as missing from it"
                        );
                        bytes += key.len() + value.len() + OVERHEAD;
                    }
                }
                let mut end = None;
                while bytes > most_bytes
                    && entries.len() > 1
                    && let Some((key, value)) = entries.pop_last()
                {
                    bytes -= key.len() + value.len() + OVERHEAD;
                    end = Some(key);
                }
                if end.is_some() {
                    wanted = wanted.within(&KeyRange { start: Vec::new(), end });
                }
            }
        }
        Ok(Patch { keys: wanted, entries: entries.into_iter().collect() })
    }
}
