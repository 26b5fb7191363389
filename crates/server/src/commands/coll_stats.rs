//! `collStats`. Compression is shown in `creationString`, which is where users of MongoDB look for it.

use skink_db::internal::CollectionInfo;
use skink_value::{DocWriter, Result, doc};

use super::db_stats::Totals;
use crate::reply::count;
use crate::request::{Call, Scale, arguments};

arguments! {
    struct Request {
        b"scale" => scale: Optional<Scale>,
        b"verbose" => _list_shards: StrictOptional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let Request { scale, .. } = call.parse()?;
    let namespace = call.namespace()?;
    let collection = call.db().collection(&namespace)?;
    write_storage_stats(collection.as_ref(), scale, reply.push("ns", namespace.as_str()));
    Ok(())
}

/// The fields that this command shares with `storageStats` of `$collStats`.
pub fn write_storage_stats(collection: Option<&CollectionInfo>, scale: Option<Scale>, reply: &mut DocWriter<'_>) {
    let Scale(scale) = scale.unwrap_or(Scale(1));
    let scaled = |bytes: u64| count(bytes / scale);
    let totals = Totals::of(collection.map_or(&[], std::slice::from_ref));

    reply.push("size", scaled(totals.data_size)).push("count", count(totals.documents));
    if let Some(average) = totals.data_size.checked_div(totals.documents) {
        reply.push("avgObjSize", count(average));
    }
    reply.push("numOrphanDocs", 0).push("storageSize", scaled(totals.storage_size));
    if let Some(collection) = &collection {
        let settings = doc! { "creationString": format!("block_compressor={}", collection.compressor) };
        reply.push("freeStorageSize", 0).push("capped", collection.cap.is_some());
        if let Some(cap) = collection.cap {
            reply.push("max", count(cap.documents.unwrap_or(0))).push("maxSize", scaled(cap.bytes.unsigned_abs()));
        }
        reply.push("wiredTiger", settings);
    }

    let (mut details, mut sizes) = (doc! {}, doc! {});
    for index in collection.iter().flat_map(|collection| &collection.indexes) {
        details
            .push(&index.name, doc! { "creationString": format!("prefix_compression={}", index.prefix_compression) });
        sizes.push(&index.name, scaled(index.storage_size));
    }
    reply
        .push("nindexes", count(totals.indexes))
        .push("indexDetails", details)
        .push("totalIndexSize", scaled(totals.index_size))
        .push("indexSizes", sizes)
        .push("totalSize", scaled(totals.size_on_disk()))
        .push("scaleFactor", count(scale));
}
