//! `dbStats`.

use skink_db::internal::CollectionInfo;
use skink_value::{DocWriter, Result};

use crate::request::{Call, Scale, Switch, Truth, arguments};

arguments! {
    struct Request {
        b"scale" => scale: Optional<Scale>,
        b"freeStorage" => free_storage: Optional<Truth>,
    }
}

#[derive(Default)]
pub struct Totals {
    pub documents: u64,
    pub data_size: u64,
    pub storage_size: u64,
    pub indexes: usize,
    pub index_size: u64,
}

impl Totals {
    pub fn of(collections: &[CollectionInfo]) -> Self {
        let indexes = || collections.iter().flat_map(|collection| &collection.indexes);
        Self {
            documents: collections.iter().map(|collection| collection.count).sum(),
            data_size: collections.iter().map(|collection| collection.data_size).sum(),
            storage_size: collections.iter().map(|collection| collection.storage_size).sum(),
            indexes: indexes().count(),
            index_size: indexes().map(|index| index.storage_size).sum(),
        }
    }

    pub fn size_on_disk(&self) -> u64 {
        self.storage_size + self.index_size
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    let Scale(scale) = request.scale.unwrap_or(Scale(1));
    let scaled = |bytes: u64| bytes as f64 / scale as f64;
    let collections = call.db().collections(Some(call.database))?;
    let totals = Totals::of(&collections);
    reply
        .push("db", call.database)
        .push("collections", collections.len() as i64)
        .push("views", call.db().views(call.database)?.len() as i64)
        .push("objects", totals.documents as i64)
        .push("avgObjSize", totals.data_size as f64 / totals.documents.max(1) as f64)
        .push("dataSize", scaled(totals.data_size))
        .push("storageSize", scaled(totals.storage_size))
        .push("indexes", totals.indexes as i64)
        .push("indexSize", scaled(totals.index_size))
        .push("totalSize", scaled(totals.size_on_disk()))
        .push("scaleFactor", scale as i64);
    if request.free_storage.is_on() {
        // Free space belongs to the one data file, never to a collection or an index.
        reply.push("freeStorageSize", 0.0).push("indexFreeStorageSize", 0.0).push("totalFreeStorageSize", 0.0);
    }
    if let Ok(disk) = rustix::fs::statvfs(&call.server.config.dbpath) {
        let in_bytes = |blocks: u64| scaled(blocks.saturating_mul(disk.f_frsize));
        reply.push("fsUsedSize", in_bytes(disk.f_blocks.saturating_sub(disk.f_bavail)));
        reply.push("fsTotalSize", in_bytes(disk.f_blocks));
    }
    Ok(())
}
