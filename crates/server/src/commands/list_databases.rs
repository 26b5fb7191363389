//! `listDatabases`. A database exists while it has a collection.

use skink_db::internal::Cursor;
use skink_value::{Doc, DocWriter, Result, Value, doc};

use super::db_stats::Totals;
use crate::request::{Call, Switch, Truth, arguments};
use crate::security::{Check, Resource, actions};

arguments! {
    struct Request<'a> {
        b"filter" => filter: Optional<&'a Doc>,
        b"nameOnly" => name_only: Optional<Truth>,
        b"authorizedDatabases" => only_authorized: Optional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name_only = request.name_only.is_on();
    let mut check = Check::of(call);
    if request.only_authorized == Some(false) {
        check.require(actions!("listDatabases"), Resource::Cluster)?;
    }
    let mut collections = call.server.collections(None)?;
    if request.only_authorized.is_on() || !check.allows(actions!("listDatabases"), Resource::Cluster) {
        collections.retain(|collection| check.touches(Resource::database(collection.namespace.database())));
    }
    collections.sort_by(|a, b| a.namespace.database().cmp(b.namespace.database()));
    let entries = collections.chunk_by(|a, b| a.namespace.database() == b.namespace.database()).map(|database| {
        let mut entry = doc! { "name": database[0].namespace.database() };
        if !name_only {
            entry.push("sizeOnDisk", Totals::of(database).size_on_disk() as i64).push("empty", false);
        }
        entry
    });

    let (mut listing, mut total_size) = (reply.array("databases"), 0);
    let mut matching = Cursor::over(entries.collect(), request.filter.unwrap_or_default())?;
    matching.next_batch(call.db(), call.interrupt(), usize::MAX, &mut |entry| {
        if let Some(Value::Int64(size)) = entry.get("sizeOnDisk") {
            total_size += size;
        }
        listing.push(entry);
        true
    })?;
    drop(listing);
    if !name_only {
        reply.push("totalSize", total_size).push("totalSizeMb", total_size >> 20);
    }
    Ok(())
}
