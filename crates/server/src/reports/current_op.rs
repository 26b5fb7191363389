//! `$currentOp`.

use skink_db::Progress;
use skink_value::{DocBuf, Namespace, Result, Value, bail, doc, ensure};

use super::host;
use crate::operations::{Peer, Running};
use crate::request::{Arguments, Call, Switch, arguments};

arguments! {
    struct Options {
        b"idleConnections" => idle_connections: Optional<bool>,
        b"allUsers" => _all_users: Optional<bool>,
        b"idleSessions" => _idle_sessions: Optional<bool>,
        b"localOps" => _not_shards: Optional<bool>,
        b"truncateOps" => _truncate: Optional<bool>,
    }
}

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    let Value::Document(options) = argument else { bail!(FailedToParse, "$currentOp takes an object") };
    let options = Options::from_document("$currentOp", options)?;
    ensure!(
        namespace.as_str() == "admin.$cmd.aggregate",
        InvalidNamespace,
        "$currentOp needs {{aggregate: 1}} on admin"
    );
    Ok(list(call, options.idle_connections.is_on()))
}

pub fn list(call: &Call<'_>, with_idle: bool) -> Vec<DocBuf> {
    let (host, now) = (host(call), jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string());
    let describe = |peer: &Peer| {
        let running = peer.running();
        let mut entry = doc! {
            "type": "op",
            "host": host,
            "desc": format!("conn{}", peer.id),
            "connectionId": peer.id,
            "client": peer.address.to_string(),
            "active": running.is_some(),
            "currentOpTime": now,
        };
        running.as_ref().inspect(|running| describe_command(running, peer, &mut entry));
        (running.is_some() || with_idle).then_some(entry)
    };
    call.server.peers.all().iter().filter_map(|peer| describe(peer)).collect()
}

fn describe_command(Running { id, command, time, body, .. }: &Running, peer: &Peer, entry: &mut DocBuf) {
    let kind = match command.name {
        "find" => "query",
        "getMore" => "getmore",
        "delete" => "remove",
        name @ ("insert" | "update") => name,
        _ => "command",
    };
    let database = body.get("$db").and_then(Value::as_str).unwrap_or_default();
    let collection = if kind == "getmore" { body.get("collection") } else { body.first().map(|field| field.value()) };
    entry
        .push("opid", id)
        .push("secs_running", time.as_secs() as i64)
        .push("microsecs_running", time.as_micros() as i64)
        .push("op", kind)
        .push("ns", format!("{database}.{}", collection.and_then(Value::as_str).unwrap_or("$cmd")))
        .push("command", body);
    body.get("lsid").inspect(|session| _ = entry.push("lsid", session));
    if let Some(Progress { phase, done, total }) = peer.watch.progress() {
        entry.push("msg", format!("{phase}: {done}/{total} {}%", 100 * done / total.max(1)));
        entry.push("progress", doc! { "done": crate::reply::count(done), "total": crate::reply::count(total) });
    }
    if peer.watch.is_killed() {
        entry.push("killPending", true);
    }
}
