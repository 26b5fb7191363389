//! `dbHash` and `filemd5`. Their digests are MongoDB's, so they can show that a migration has copied everything.

use std::time::Instant;

use md5::{Digest, Md5};
use skink_db::internal::{Find, Operation, Within};
use skink_value::{ArrayBuf, DocWriter, Namespace, Number, Result, Value, doc, ensure};

use crate::reply::count;
use crate::reports::host;
use crate::request::{Call, List, Uuid, arguments};

arguments! {
    struct Request<'a> {
        b"collections" => collections: Optional<List<'a, &'a str>>,
    }
}

fn hexadecimal(digest: Md5) -> String {
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// All collections are read at one moment, each in order of `_id`.
pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let (request, began): (Request<'_>, _) = (call.parse()?, Instant::now());
    let named: Vec<&str> = request.collections.iter().flat_map(List::iter).collect();
    let (db, by_id) = (call.db(), doc! { "_id": 1 });
    let (moment, collections) = (db.moment(None)?, db.collections(Some(call.database))?);
    let (mut hashes, mut capped, mut uuids, mut whole) = (doc! {}, ArrayBuf::new(), doc! {}, Md5::new());
    for collection in &collections {
        let name = collection.namespace.collection();
        if name == skink_db::internal::SYSTEM_PROFILE || !(named.is_empty() || named.contains(&name)) {
            continue;
        }
        let operation =
            Operation { within: Within::Moment(&moment), ..call.operation(&collection.namespace, None, None) };
        let mut digest = Md5::new();
        let mut cursor = db.find(operation, Find { hint: Some(Value::Document(&by_id)), ..Find::default() })?;
        cursor.next_batch(db, call.interrupt(), usize::MAX, &mut |document| {
            digest.update(document.as_bytes());
            true
        })?;
        let hash = hexadecimal(digest);
        whole.update(&hash);
        hashes.push(name, hash);
        uuids.push(name, Uuid(collection.uuid).value());
        collection.cap.inspect(|_| _ = capped.push(name));
    }
    reply.push("host", host(call)).push("collections", hashes).push("capped", capped).push("uuids", uuids);
    reply.push("md5", hexadecimal(whole)).push("timeMillis", count(began.elapsed().as_millis()));
    Ok(())
}

arguments! {
    struct File<'a> {
        b"root" => bucket: Optional<&'a str>,
    }
}

/// Of one GridFS file.
pub fn file_md5(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let File { bucket } = call.parse()?;
    let bucket = bucket.filter(|bucket| !bucket.is_empty()).unwrap_or("fs");
    let namespace = Namespace::new(call.database, &format!("{bucket}.chunks"))?;
    let (filter, sort) = (doc! { "files_id": doc! { "$eq": call.subject::<Value<'_>>()? } }, doc! { "n": 1 });
    let find = Find { filter: &filter, sort: &sort, ..Find::default() };
    let (mut digest, mut chunks) = (Md5::new(), 0);
    let mut cursor = call.db().find(call.operation(&namespace, None, None), find)?;
    let is_cut_short = cursor.next_batch(call.db(), call.interrupt(), usize::MAX, &mut |chunk| {
        let is_next = chunk.get("n").and_then(Value::as_number).and_then(Number::to_exact_i64) == Some(chunks);
        let Some(Value::Binary { bytes, .. }) = chunk.get("data").filter(|_| is_next) else { return false };
        digest.update(bytes);
        chunks += 1;
        true
    })?;
    ensure!(!is_cut_short, 10040, "chunk {chunks} of the file is missing, or holds no binary data");
    reply.push("numChunks", count(chunks)).push("md5", hexadecimal(digest));
    Ok(())
}
