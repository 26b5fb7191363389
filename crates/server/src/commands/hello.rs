//! `hello` and `isMaster`.
//!
//! The reply has no `topologyVersion`, which tells drivers to poll instead of waiting for changes.

use skink_value::{Doc, DocWriter, MAX_DOCUMENT_SIZE, ObjectId, Result, Value, array, doc, ensure};

use super::sign_in;
use crate::replica_set::ReplicaSet;
use crate::request::{Call, List, MAX_WRITE_BATCH, Switch, Truth, arguments};
use crate::sessions::TIMEOUT_MINUTES;
use crate::wire::{Compression, MAX_MESSAGE_SIZE};

/// MongoDB 8.0's.
const MAX_WIRE_VERSION: i32 = 25;

/// These refuse to start a transaction on a server that says it stands alone.
const DRIVERS_THAT_CHECK: [&str; 1] = ["mongo-csharp-driver"];

arguments! {
    struct Request<'a> {
        b"helloOk" => hello_ok: Optional<Truth>,
        b"compression" => compression: Optional<List<'a, &'a str>>,
        b"client" => client: Optional<&'a Doc>,
        b"saslSupportedMechs" => user: Optional<Value<'a>>,
        b"speculativeAuthenticate" => attempt: Optional<&'a Doc>,
        b"maxAwaitTimeMS" => max_await: Optional<u64>,
        b"topologyVersion" => topology_version: Optional<&'a Doc>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let is_paired = request.max_await.is_some() == request.topology_version.is_some();
    ensure!(is_paired, 31368, "maxAwaitTimeMS and topologyVersion go together");
    if let Some(client) = request.client {
        tracing::debug!(remote = %call.client.peer.address, ?client, "Client metadata");
        let driver = client.get("driver").and_then(|driver| driver.as_doc()?.get("name")?.as_str());
        call.client.sees_router =
            driver.is_some_and(|name| DRIVERS_THAT_CHECK.iter().any(|known| name.contains(known)));
    }

    if request.hello_ok.is_on() {
        reply.push("helloOk", true);
    }
    let set = call.server.replica_set.as_ref();
    reply.push(
        if call.command.name == "hello" { "isWritablePrimary" } else { "ismaster" },
        set.is_none_or(ReplicaSet::is_initiated),
    );
    match set {
        Some(set) => describe_set(set, call, reply),
        None if call.client.sees_router => _ = reply.push("msg", "isdbgrid"),
        None => {}
    }
    reply
        .push("maxBsonObjectSize", MAX_DOCUMENT_SIZE as i32)
        .push("maxMessageSizeBytes", MAX_MESSAGE_SIZE as i32)
        .push("maxWriteBatchSize", MAX_WRITE_BATCH as i32)
        .push("localTime", Value::Date(jiff::Timestamp::now().as_millisecond()))
        .push("logicalSessionTimeoutMinutes", TIMEOUT_MINUTES)
        .push("connectionId", call.client.peer.id)
        .push("minWireVersion", 0)
        .push("maxWireVersion", MAX_WIRE_VERSION)
        .push("readOnly", false);

    let offered = request.compression.iter().flat_map(List::iter).filter_map(Compression::named);
    let mut agreed = offered.filter(|offer| call.server.config.wire_compressors.contains(offer)).peekable();
    if agreed.peek().is_some() {
        let mut names = reply.array("compression");
        agreed.for_each(|compression| _ = names.push(compression.name()));
    }
    request.user.map(|user| sign_in::list_mechanisms(call, user, reply)).transpose()?;
    if let Some(attempt) = request.attempt {
        sign_in::speculate(call, attempt, reply);
    }
    Ok(())
}

fn describe_set(set: &ReplicaSet, call: &Call<'_>, reply: &mut DocWriter<'_>) {
    /// That of the first term, as MongoDB spells it.
    const ELECTION: ObjectId = ObjectId([0x7F, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0, 1]);
    reply.push("secondary", false);
    let Some(config) = set.config() else {
        reply.push("isreplicaset", true).push("info", "Does not have a valid replica set config");
        return;
    };
    let time = call.db().cluster_time();
    let last_write = doc! { "opTime": doc! { "ts": time, "t": 1_i64 }, "lastWriteDate": Value::Date(i64::from(time.seconds) * 1000) };
    reply.push("setName", &set.name).push("setVersion", config.version).push("hosts", array![&config.host]);
    reply
        .push("primary", &config.host)
        .push("me", &config.host)
        .push("electionId", ELECTION)
        .push("lastWrite", last_write);
    if !config.tags.is_empty() {
        reply.push("tags", config.tags);
    }
}
