//! Tells whether documents from a backup can join a collection without breaking a unique index.
//!
//! The index alone cannot tell: it may be damaged too, and it lacks the keys of documents that have only just come back.

use std::collections::{BTreeMap, BTreeSet};

use skink_query::index::{Index, IndexKeys};
use skink_store::KeyRange;
use skink_store::integrity::{Pair, impatiently};
use skink_value::{Doc, Result};

use super::{Anatomy, Pacer};
use crate::error::Coded;
use crate::layout::IndexTable;
use crate::read::record_id;

impl Anatomy {
    /// Of entries for the documents' table, the keys of those that have a unique key of another document, or of an earlier one
    /// among them. It reads the whole collection unless the indexes account for every such key.
    pub fn duplicates_among(&self, newcomers: &[Pair], pace: Pacer<'_>) -> Result<BTreeSet<Vec<u8>>> {
        let (mut duplicates, mut unindexed) = (BTreeSet::new(), BTreeMap::new());
        for (record, value) in newcomers {
            let (id, mut is_duplicate, mut claims) = (record_id(record)?, false, Vec::new());
            for (index, key) in self.unique_keys(value) {
                match impatiently(|| IndexTable::of(index).holder(&self.snapshot, &key, None)) {
                    Ok(Some(holder)) => is_duplicate |= holder != id,
                    Ok(None) | Err(_) => claims.push((index.id, key)),
                }
            }
            if is_duplicate || claims.iter().any(|claim| unindexed.contains_key(claim)) {
                duplicates.insert(record.clone());
            } else {
                unindexed.extend(claims.into_iter().map(|claim| (claim, record)));
            }
        }
        if unindexed.is_empty() {
            return Ok(duplicates);
        }
        let mut check = |record: &[u8], value: &[u8]| {
            let rivals = self.unique_keys(value).into_iter().filter_map(|(index, key)| unindexed.get(&(index.id, key)));
            duplicates.extend(rivals.filter(|rival| rival[..] != *record).map(|&rival| rival.clone()));
            pace(value.len())
        };
        for damage in self.snapshot.visit_sound(self.records(), KeyRange::default(), &mut check).coded()?? {
            let written_since = self.snapshot.salvage(self.records(), &damage.keys, usize::MAX).coded()?.entries;
            written_since.iter().try_for_each(|(record, value)| check(record, value))?;
        }
        Ok(duplicates)
    }

    /// A malformed document has none.
    fn unique_keys(&self, value: &[u8]) -> Vec<(&Index, Vec<u8>)> {
        let (mut all, mut keys) = (Vec::new(), IndexKeys::default());
        let Ok(document) = Doc::validate(value) else { return all };
        for index in self.collection.indexes.iter().filter(|index| index.spec.is_unique()) {
            if index.spec.keys(document, &mut keys).is_ok() {
                all.extend(keys.iter().map(|key| (index, key.bytes.to_vec())));
            }
        }
        all
    }
}
