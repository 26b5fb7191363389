//! What a table is, apart from its contents.

use serde::{Deserialize, Serialize};

use crate::Compressor;
use crate::codec::{Put, Reader};

/// Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u64);

impl TableId {
    /// In a memtable, each table's [`Totals`] are a row of this table, so that they have versions like any value.
    pub(crate) const TOTALS: TableId = TableId(0);
    /// Says what the tables that transactions create are for.
    pub const CATALOG: TableId = TableId(1);
    /// The other table that every store has, for what its user keeps beside any data.
    pub const BOOKKEEPING: TableId = TableId(2);
    pub(crate) const FIRST_FREE: TableId = TableId(3);
}

/// Decides how a table's leaves are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// Small, and not to be made again from anything else, so every page is written twice.
    Catalog,
    /// Large leaves, compressed whole.
    Records(Compressor),
    /// The same, but nobody asked for that compressor, so each member of a replica set puts its own in its place.
    DefaultRecords(Compressor),
    /// Small leaves, searched as they are stored.
    Index { prefix_compression: bool },
}

impl TableKind {
    pub fn compressor(self) -> Option<Compressor> {
        if let TableKind::Records(compressor) | TableKind::DefaultRecords(compressor) = self {
            Some(compressor)
        } else {
            None
        }
    }

    pub(crate) fn may_have_runs(self) -> bool {
        self != TableKind::Catalog
    }

    pub(crate) fn shares_prefixes(self) -> bool {
        self != TableKind::Index { prefix_compression: false }
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.extend(match self {
            TableKind::Catalog => [0, 0],
            TableKind::Records(compressor) => [1, compressor as u8],
            TableKind::Index { prefix_compression } => [2, prefix_compression.into()],
            TableKind::DefaultRecords(compressor) => [3, compressor as u8],
        });
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        match [reader.u8()?, reader.u8()?] {
            [0, 0] => Some(TableKind::Catalog),
            [1, compressor] => Compressor::from_tag(compressor).map(TableKind::Records),
            [2, flag @ (0 | 1)] => Some(TableKind::Index { prefix_compression: flag == 1 }),
            [3, compressor] => Compressor::from_tag(compressor).map(TableKind::DefaultRecords),
            _ => None,
        }
    }
}

/// A table's size at a snapshot, or the change that a transaction makes to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub entries: i64,
    pub value_bytes: i64,
    /// A number that only grows, from which the table's user can draw keys that were never used.
    pub watermark: u64,
}

impl Totals {
    #[must_use]
    pub(crate) fn plus(self, change: Totals) -> Self {
        Self {
            entries: self.entries.wrapping_add(change.entries),
            value_bytes: self.value_bytes.wrapping_add(change.value_bytes),
            watermark: self.watermark.max(change.watermark),
        }
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_signed(self.entries);
        out.put_signed(self.value_bytes);
        out.put_varint(self.watermark);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self { entries: reader.signed()?, value_bytes: reader.signed()?, watermark: reader.varint()? })
    }
}
