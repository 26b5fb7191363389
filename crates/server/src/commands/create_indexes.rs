//! `createIndexes`.

use skink_value::{Doc, DocWriter, Result, Value, ensure};

use crate::reply;
use crate::request::{Call, List, Switch, Truth, arguments, whole};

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
        request.commit_quorum.is_none() || call.server.replica_set.is_some(),
        BadValue,
        "commitQuorum needs a replica set, and this server stands alone"
    );
    let is_within_reach = |quorum: Value<'_>| {
        matches!(quorum.as_str(), Some("majority" | "votingMembers"))
            || matches!(quorum.as_number().map(whole), Some(0 | 1))
    };
    ensure!(
        request.commit_quorum.is_none_or(is_within_reach),
        278,
        "a set of one member cannot reach that commitQuorum"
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
