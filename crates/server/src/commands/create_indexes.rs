//! `createIndexes`.

use skink_value::{Doc, DocWriter, Result, Value, ensure};

use crate::reply;
use crate::request::{Call, List, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"indexes" => indexes: Required<List<'a, &'a Doc>>,
        b"ignoreUnknownIndexOptions" => ignore_unknown_options: Optional<Truth>,
        b"commitQuorum" => commit_quorum: Optional<Value<'a>>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let specs: Vec<_> = request.indexes.iter().collect();
    ensure!(!specs.is_empty(), BadValue, "createIndexes needs at least one index");
    ensure!(
        request.commit_quorum.is_none(),
        BadValue,
        "commitQuorum needs a replica set, and this server stands alone"
    );
    let operation = call.operation(&namespace, None, None);
    let created = call.db().create_indexes(operation, &specs, request.ignore_unknown_options.is_on())?;

    reply.push("numIndexesBefore", reply::count(created.before)).push("numIndexesAfter", reply::count(created.after));
    if created.created_collection || created.after > created.before {
        reply.push("createdCollectionAutomatically", created.created_collection);
    }
    if created.after == created.before {
        reply.push("note", "all indexes already exist");
    } else if created.after - created.before < specs.len() {
        reply.push("note", "index already exists");
    }
    Ok(())
}
