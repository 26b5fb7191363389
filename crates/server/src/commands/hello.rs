//! `hello` and `isMaster`.
//!
//! A server that stands alone never has news. It gives no `topologyVersion`, which tells drivers to poll instead of waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skink_db::internal::Interrupt;
use skink_replica::{State, View};
use skink_value::{Doc, DocWriter, MAX_DOCUMENT_SIZE, Result, Value, ensure};

use super::{Sequel, sign_in};
use crate::replica_set::ReplicaSet;
use crate::request::{Call, List, MAX_WRITE_BATCH, Switch, Truth, arguments};
use crate::sessions::TIMEOUT_MINUTES;
use crate::wire::{Compression, MAX_MESSAGE_SIZE};

/// MongoDB 8.0's.
const MAX_WIRE_VERSION: i32 = 25;

/// However long a client would wait, so that one that has gone is found out.
const LONGEST_SILENCE: Duration = Duration::from_mins(1);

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
    let view = match (set, request.topology_version.zip(request.max_await)) {
        (Some(set), Some((known, millis))) => Some(await_news(call, set, known, Duration::from_millis(millis))?),
        _ => set.map(|set| Arc::clone(&set.replica.view())),
    };
    reply.push(
        if call.command.name == "hello" { "isWritablePrimary" } else { "ismaster" },
        view.as_ref().is_none_or(|view| view.state == State::Primary),
    );
    match set.zip(view) {
        Some((set, view)) => set.describe(&view, reply),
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

/// Holds a driver's monitor until there is news, and for one that streams, asks to be run again.
fn await_news(call: &mut Call<'_>, set: &ReplicaSet, known: &Doc, longest: Duration) -> Result<Arc<View>> {
    let (known, began) = (call.client.streamed_view.or_else(|| set.view_known_by(known)), Instant::now());
    let deadline = began + longest.min(LONGEST_SILENCE);
    while known == Some(set.replica.view().number) && Instant::now() < deadline {
        call.interrupt().check()?;
        set.replica.await_view_after(known.unwrap_or(0), deadline.min(Instant::now() + 5 * Interrupt::LONGEST_WAIT));
    }
    call.client.peer.note_wait(began.elapsed());
    let view = Arc::clone(&set.replica.view());
    call.sequel = Sequel::NextView(view.number);
    Ok(view)
}
