//! `createIndexes`.

use skink_value::{Doc, DocWriter, Result, Value, ensure};

use crate::reply;
use crate::request::{Call, List, Members, Switch, Truth, arguments, whole};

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
    request.commit_quorum.map(|quorum| ask_for_quorum(call, quorum)).transpose()?;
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

/// Only the primary builds an index, and the others get it by the log. So a quorum is how many must have it before the reply.
fn ask_for_quorum(call: &mut Call<'_>, quorum: Value<'_>) -> Result<()> {
    let Some(config) = call.server.replica_set.as_ref().and_then(|set| set.replica.view().config.clone()) else {
        return Ok(());
    };
    let members = match (quorum.as_str(), quorum.as_number().map(whole)) {
        (Some("majority"), _) => Members::Count(1),
        (Some("votingMembers"), _) => Members::Count(config.voters().count()),
        (Some(mode), _) => Members::Mode(mode.to_owned()),
        (_, count) => Members::Count(count.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)),
    };
    ensure!(members.check(&config).is_ok(), 278, "the set cannot reach that commitQuorum");
    call.durability.members.push(members);
    Ok(())
}
