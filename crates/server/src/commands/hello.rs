//! `hello` and `isMaster`.
//!
//! The reply has no `topologyVersion`, which tells drivers to poll instead of waiting for changes.

use skink_value::{Doc, DocWriter, MAX_DOCUMENT_SIZE, Result, Value, ensure};

use crate::cursors::SESSION_TIMEOUT_MINUTES;
use crate::request::{Call, List, MAX_WRITE_BATCH, Switch, Truth, arguments};
use crate::wire::{Compression, MAX_MESSAGE_SIZE};

/// MongoDB 8.0's.
const MAX_WIRE_VERSION: i32 = 25;

arguments! {
    struct Request<'a> {
        b"helloOk" => hello_ok: Optional<Truth>,
        b"compression" => compression: Optional<List<'a, &'a str>>,
        b"client" => client: Optional<&'a Doc>,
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
    }

    if request.hello_ok.is_on() {
        reply.push("helloOk", true);
    }
    reply
        .push(if call.command.name == "hello" { "isWritablePrimary" } else { "ismaster" }, true)
        .push("maxBsonObjectSize", MAX_DOCUMENT_SIZE as i32)
        .push("maxMessageSizeBytes", MAX_MESSAGE_SIZE as i32)
        .push("maxWriteBatchSize", MAX_WRITE_BATCH as i32)
        .push("localTime", Value::Date(jiff::Timestamp::now().as_millisecond()))
        .push("logicalSessionTimeoutMinutes", SESSION_TIMEOUT_MINUTES)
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
    Ok(())
}
