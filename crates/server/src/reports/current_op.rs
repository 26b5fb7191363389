//! `$currentOp`.

use std::time::{Instant, SystemTime};

use skink_db::internal::Progress;
use skink_value::{Doc, DocBuf, Namespace, Result, Value, bail, doc, ensure};

use super::{date, host, namespace_of, users};
use crate::cursors::Owner;
use crate::metrics::Kind;
use crate::operations::{Peer, Running};
use crate::request::{Arguments, Call, Switch, arguments};
use crate::security;
use crate::sessions::{Identity, IdleTransaction, SessionId};

arguments! {
    struct Options {
        b"allUsers" => all_users: Optional<bool>,
        b"idleConnections" => idle_connections: Optional<bool>,
        b"idleCursors" => idle_cursors: Optional<bool>,
        b"idleSessions" => idle_sessions: Optional<bool>,
        b"localOps" => _not_those_of_shards: Optional<bool>,
        b"truncateOps" => _commands_are_always_cut: Optional<bool>,
    }
}

/// What is listed, beside the running commands of the caller's user.
pub struct Scope {
    pub all_users: bool,
    pub idle_connections: bool,
    pub idle_cursors: bool,
    pub idle_sessions: bool,
}

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    let Value::Document(options) = argument else { bail!(FailedToParse, "$currentOp takes an object") };
    let options = Options::from_document("$currentOp", options)?;
    ensure!(
        namespace.as_str() == "admin.$cmd.aggregate",
        InvalidNamespace,
        "$currentOp needs {{aggregate: 1}} on admin"
    );
    let scope = Scope {
        all_users: options.all_users.is_on(),
        idle_connections: options.idle_connections.is_on(),
        idle_cursors: options.idle_cursors.is_on(),
        idle_sessions: options.idle_sessions != Some(false),
    };
    list(call, &scope)
}

pub fn list(call: &Call<'_>, scope: &Scope) -> Result<Vec<DocBuf>> {
    let is_allowed = !scope.all_users || security::may_see_all_operations(call);
    ensure!(is_allowed, Unauthorized, "seeing other users' operations needs the inprog privilege: ask for your own");
    let (server, host) = (call.server, host(call));
    let is_visible = |user: Option<Identity>| scope.all_users || user == Some(call.client.identity);
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string();
    let start = |kind: &str| doc! { "type": kind, "host": &host, "currentOpTime": &now };

    let mut entries = Vec::new();
    for peer in server.peers.all() {
        let running = peer.running();
        let user = running.as_ref().map_or_else(|| peer.user(), |running| running.user);
        if is_visible(user) && (running.is_some() || scope.idle_connections) {
            let mut entry = start("op");
            describe_connection(&peer, entry.push("active", running.is_some()));
            running.inspect(|running| describe_command(running, &peer, &mut entry));
            entries.push(entry);
        }
    }
    if scope.idle_sessions {
        let idle = server.sessions.survey_transactions().into_iter().flatten();
        let idle = idle.filter(|transaction| is_visible(Some(transaction.session.user)));
        entries.extend(idle.map(|transaction| with_transaction(start("idleSession"), &transaction)));
    }
    if scope.idle_cursors {
        entries.extend(server.cursors.survey(|id, owner, idle_since| {
            let since = idle_since.filter(|_| is_visible(Some(owner.user)))?;
            Some(with_cursor(start("idleCursor"), id, owner, since))
        }));
    }
    Ok(entries)
}

fn describe_connection(peer: &Peer, entry: &mut DocBuf) {
    entry.push("desc", format!("conn{}", peer.id)).push("connectionId", peer.id);
    entry.push("client", peer.address.to_string());
    peer.user_name().inspect(|name| _ = entry.push("effectiveUsers", users(name)));
    let (metadata, application) = peer.metadata();
    application.inspect(|name| _ = entry.push("appName", name));
    metadata.inspect(|metadata| _ = entry.push("clientMetadata", metadata));
}

fn describe_command(
    Running { id, command, time, body, session, origin, .. }: &Running,
    peer: &Peer,
    entry: &mut DocBuf,
) {
    let kind = Kind::of(command);
    entry
        .push("opid", id)
        .push("secs_running", time.as_secs() as i64)
        .push("microsecs_running", time.as_micros() as i64)
        .push("op", kind.name())
        .push("ns", namespace_of(kind.target(command, body)))
        .push("command", body);
    session.inspect(|session| _ = entry.push("lsid", session_id(session)));
    if let Some(number) = body.get("txnNumber").filter(|_| body.contains("autocommit")) {
        entry.push("transaction", doc! { "parameters": parameters(number) });
    }
    if let Some(origin) = origin {
        entry.push("cursor", doc! { "createdDate": date(origin.created), "originatingCommand": &origin.command });
        origin.plan.as_ref().inspect(|plan| _ = entry.push("planSummary", plan));
    }
    if let Some(Progress { phase, done, total }) = peer.watch.progress() {
        entry.push("msg", format!("{phase}: {done}/{total} {}%", 100 * done / total.max(1)));
        entry.push("progress", doc! { "done": crate::reply::count(done), "total": crate::reply::count(total) });
    }
    if peer.watch.is_killed() {
        entry.push("killPending", true);
    }
}

fn with_transaction(mut entry: DocBuf, IdleTransaction { session, number, time_left }: &IdleTransaction) -> DocBuf {
    let expiry = (jiff::Timestamp::now() + *time_left).strftime("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string();
    entry.push("desc", "inactive transaction").push("active", false).push("lsid", session_id(session));
    entry.push("transaction", doc! { "parameters": parameters(Value::Int64(*number)), "expiryTime": expiry });
    entry
}

fn with_cursor(mut entry: DocBuf, id: i64, owner: &Owner, idle_since: Instant) -> DocBuf {
    let command: &Doc = &owner.origin.command;
    entry.push("ns", owner.namespace.as_str());
    owner.session.inspect(|session| _ = entry.push("lsid", session_id(session)));
    owner.origin.plan.as_ref().inspect(|plan| _ = entry.push("planSummary", plan));
    let cursor = doc! {
        "cursorId": id,
        "createdDate": date(owner.origin.created),
        "lastAccessDate": date(SystemTime::now() - idle_since.elapsed()),
        "noCursorTimeout": !owner.times_out,
        "tailable": owner.awaits_data || command.get("tailable").is_some_and(Value::is_truthy),
        "awaitData": owner.awaits_data,
        "originatingCommand": command,
    };
    entry.push("cursor", cursor);
    entry
}

fn parameters(number: Value<'_>) -> DocBuf {
    doc! { "txnNumber": number, "autocommit": false }
}

pub(super) fn session_id(SessionId { id, user }: &SessionId) -> DocBuf {
    doc! { "id": id.value(), "uid": Value::Binary { subtype: 0, bytes: &user.0 } }
}
