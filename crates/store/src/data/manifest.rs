//! What a checkpoint consists of: the directory of tables, which bytes of the file their trees use, and which
//! parts of the log are kept.

use std::sync::Arc;

use super::{BlockRef, Extents, Superblock};
use crate::codec::{Put, Reader};
use crate::fs::File;
use crate::log::History;
use crate::tree::Tree;
use crate::version::Trees;
use crate::{Error, Result, Standing, TableId, TableKind};

pub struct Manifest {
    pub trees: Trees,
    pub next_table: TableId,
    /// Every block of every tree. All else is free, but for the superblocks and the manifest itself.
    pub live: Extents,
    pub history: History,
    pub standing: Standing,
}

impl Manifest {
    /// Reads a manifest, or makes that of a new store.
    pub fn read(block: Option<BlockRef>, file: &dyn File) -> Result<Self> {
        let Some(block) = block else {
            let tables = [(TableId::CATALOG, TableKind::Catalog), (TableId::BOOKKEEPING, TableKind::Catalog)];
            let trees = tables.into_iter().map(|(table, kind)| (table, Arc::new(Tree::new(table, kind)))).collect();
            return Ok(Self {
                trees,
                next_table: TableId::FIRST_FREE,
                live: Extents::default(),
                history: History::default(),
                standing: Standing::default(),
            });
        };
        block
            .read(file)
            .and_then(|body| Self::decode(&mut Reader(&body)).ok_or_else(|| block.fault("is malformed")))
            .map_err(|fault| Error::Unreadable(format!("both copies of its table directory are damaged: {fault}")))
    }

    /// Every byte that the checkpoint needs.
    pub fn used(&self, superblock: &Superblock) -> Extents {
        let mut used = self.live.clone();
        used.extend(Superblock::extents().chain(superblock.manifest.into_iter().flat_map(BlockRef::extents)));
        used
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut trees: Vec<&Arc<Tree>> = self.trees.values().collect();
        trees.sort_unstable_by_key(|tree| tree.table);
        let mut out = Vec::new();
        out.put_varint(self.next_table.0);
        out.put_varint(trees.len() as u64);
        trees.iter().for_each(|tree| tree.encode(&mut out));
        self.live.encode(&mut out);
        self.history.encode(&mut out);
        self.standing.encode(&mut out);
        out
    }

    fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        let next_table = TableId(reader.varint()?);
        let trees = (0..reader.varint()?).map(|_| Tree::decode(reader).map(|tree| (tree.table, Arc::new(tree))));
        Some(Self {
            next_table,
            trees: trees.collect::<Option<_>>()?,
            live: Extents::decode(reader)?,
            history: History::decode(reader)?,
            standing: Standing::decode(reader)?,
        })
    }
}
