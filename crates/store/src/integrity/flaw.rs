//! What can be wrong with the files, and where.

use serde::{Deserialize, Serialize};

use crate::data::{BlockRef, DATA_FILE};
use crate::{KeyRange, TableId, TableKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Symptom {
    BitFlip,
    BadChecksum,
    ReadError,
    /// It passes its checksum, and is not what it should be.
    Malformed,
    /// A checkpoint has had to go on without it.
    Lost,
    /// The disk is right, and the page in memory is not.
    BadCachedPage,
}

/// How the store can have the right bytes without help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spare {
    Bit,
    Twin,
    /// A cache still has them.
    Memory,
    /// Reading again gave them.
    Reread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BlockKind {
    Leaf,
    Inner,
    /// A leaf of the catalog or of the bookkeeping table.
    Catalog,
    Filter,
    Manifest,
    Superblock,
    Log,
}

impl BlockKind {
    pub(crate) fn of_page(level: u8, table: TableKind) -> Self {
        match (level, table) {
            (1.., _) => Self::Inner,
            (0, TableKind::Catalog) => Self::Catalog,
            (0, _) => Self::Leaf,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Leaf => "leaf",
            Self::Inner => "inner",
            Self::Catalog => "catalog",
            Self::Filter => "filter",
            Self::Manifest => "manifest",
            Self::Superblock => "superblock",
            Self::Log => "log",
        }
    }
}

/// Bytes that are in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub kind: BlockKind,
    /// Relative to the folder.
    pub file: String,
    pub offset: u64,
    pub length: u64,
    /// The offsets of its other copies.
    pub twins: Vec<u64>,
    pub table: Option<TableId>,
    /// What it is responsible for in that table.
    pub keys: KeyRange,
    /// The id of the run that it is part of.
    pub(crate) run: Option<u64>,
}

impl Block {
    /// One that is of no table.
    pub(crate) fn new(kind: BlockKind, file: String, offset: u64, length: u64) -> Self {
        Self { kind, file, offset, length, twins: Vec::new(), table: None, keys: KeyRange::default(), run: None }
    }

    pub(crate) fn pointed_to(kind: BlockKind, pointer: BlockRef) -> Self {
        let twins = pointer.twin.into_iter().collect();
        Self { twins, ..Self::new(kind, DATA_FILE.into(), pointer.offset, pointer.length.into()) }
    }

    #[must_use]
    pub fn in_file(self, file: String) -> Self {
        Self { file, ..self }
    }

    /// The same block, with the copy at `offset` first.
    #[must_use]
    pub(crate) fn copy_at(mut self, offset: u64) -> Self {
        self.twins.iter_mut().filter(|twin| **twin == offset).for_each(|twin| *twin = self.offset);
        Self { offset, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flaw {
    pub block: Block,
    pub symptom: Symptom,
    pub spare: Option<Spare>,
}
