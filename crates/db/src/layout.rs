//! How records and index entries are laid out in tables. This is a stored format: see `docs/file-format.md`.
//!
//! | Table | Key | Value |
//! | --- | --- | --- |
//! | collection | record id | document |
//! | unique index | index key | record id, type bits |
//! | other index | index key, record id | type bits |
//!
//! With the record id out of a unique index's key, claiming the key is all it takes to enforce uniqueness.

use std::ops::Deref;

use skink_query::RecordId;
use skink_query::index::{Index, IndexKey};
use skink_store::{Direction, KeyRange, Snapshot, TableId, Transaction};
use skink_value::Result;

use crate::catalog::Collection;
use crate::error::{CodedIn, malformed};

const WIDTH_BITS: u32 = 3;

/// A record id in bytes that order as ids do: a width, and then the id × 8 + width - 1 in that many bytes.
/// With the width at both ends, it can be split off either end of a longer string.
pub struct RecordKey {
    bytes: [u8; 16],
    size: usize,
}

impl RecordKey {
    #[inline]
    pub fn new(id: RecordId) -> Self {
        let shifted = id.0 << WIDTH_BITS;
        let width = 8 - (shifted | 1).leading_zeros() as usize / 8;
        let digits = u128::from(shifted | (width as u64 - 1)) << (8 * (15 - width));
        Self { bytes: ((width as u128) << 120 | digits).to_be_bytes(), size: width + 1 }
    }

    /// The id that `bytes` starts with, and the bytes after it.
    #[inline]
    pub fn split_first(bytes: &[u8]) -> Option<(RecordId, &[u8])> {
        let (&width, rest) = bytes.split_first()?;
        let (digits, rest) = rest.split_at_checked(width.into())?;
        Some((RecordId(digits.iter().fold(0, |id, &byte| id << 8 | u64::from(byte)) >> WIDTH_BITS), rest))
    }

    /// The id that `bytes` ends with, and the bytes before it.
    #[inline]
    fn split_last(bytes: &[u8]) -> Option<(RecordId, &[u8])> {
        let width = usize::from(bytes.last()? & ((1 << WIDTH_BITS) - 1)) + 1;
        let (rest, key) = bytes.split_at(bytes.len().checked_sub(width + 1)?);
        Some((Self::split_first(key)?.0, rest))
    }
}

impl Deref for RecordKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.size]
    }
}

/// The table of an index, which need not be in the catalog yet.
#[derive(Clone, Copy)]
pub struct IndexTable {
    pub table: TableId,
    pub unique: bool,
}

impl IndexTable {
    #[inline]
    pub fn of(index: &Index) -> Self {
        Self { table: TableId(index.id), unique: index.spec.is_unique() }
    }

    /// The stored key and value of an entry. One of them is put together in `buffer`.
    #[inline]
    pub fn encode<'a>(self, key: IndexKey<'a>, id: RecordId, buffer: &'a mut Vec<u8>) -> (&'a [u8], &'a [u8]) {
        buffer.clear();
        if self.unique {
            buffer.extend_from_slice(&RecordKey::new(id));
            buffer.extend_from_slice(key.type_bits);
            (key.bytes, buffer)
        } else {
            buffer.extend_from_slice(key.bytes);
            buffer.extend_from_slice(&RecordKey::new(id));
            (buffer, key.type_bits)
        }
    }

    #[inline]
    pub fn decode<'a>(self, key: &'a [u8], value: &'a [u8]) -> Result<(IndexKey<'a>, RecordId)> {
        let entry = if self.unique {
            RecordKey::split_first(value).map(|(id, type_bits)| (IndexKey { bytes: key, type_bits }, id))
        } else {
            RecordKey::split_last(key).map(|(id, bytes)| (IndexKey { bytes, type_bits: value }, id))
        };
        entry.ok_or_else(|| malformed("an index entry"))
    }

    /// The record that has `key` in a unique index.
    #[inline]
    pub fn holder(self, snapshot: &Snapshot, key: &[u8], collection: Option<&Collection>) -> Result<Option<RecordId>> {
        snapshot.get(self.table, key).coded_in(collection)?.map(|value| Ok(self.decode(key, &value)?.1)).transpose()
    }

    /// Whether a record besides `id` has `key` in an index that is not unique.
    pub fn has_other_holder(self, snapshot: &Snapshot, key: &[u8], id: RecordId) -> Result<bool> {
        let mut entries = snapshot.scan(self.table, KeyRange::new(key, [key, &[0xFF]].concat()), Direction::Forward);
        while entries.advance().coded_in(None)? {
            if self.decode(entries.key(), entries.value())?.1 != id {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    pub fn add(self, transaction: &mut Transaction, key: IndexKey<'_>, id: RecordId, buffer: &mut Vec<u8>) {
        let (key, value) = self.encode(key, id, buffer);
        transaction.insert(self.table, key, value);
    }

    pub fn remove(self, transaction: &mut Transaction, key: IndexKey<'_>, id: RecordId, buffer: &mut Vec<u8>) {
        let (key, value) = self.encode(key, id, buffer);
        transaction.remove(self.table, key, value.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_keys_ascend_and_split_off_either_end() {
        let ids = (0..60).flat_map(|bit| [(2 << bit) - 1, 2 << bit]).map(RecordId);
        ids.fold(Vec::new(), |previous, id| {
            let key = RecordKey::new(id).to_vec();
            assert!(previous < key && key[0] < 0xFF);
            assert_eq!(RecordKey::split_first(&[&key[..], b"after"].concat()), Some((id, &b"after"[..])));
            assert_eq!(RecordKey::split_last(&[b"before", &key[..]].concat()), Some((id, &b"before"[..])));
            key
        });
        assert_eq!(*RecordKey::new(RecordId(300)), [2, 0x09, 0x61]);
    }
}
