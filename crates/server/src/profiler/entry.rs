//! A finished command as a document of `system.profile`, from which its line in the log is made too.

use std::time::SystemTime;

use skink_db::internal::{Cursor, Effort};
use skink_value::{Doc, DocBuf, Result, Value, doc, ensure};

use crate::connection::Client;
use crate::excerpt;
use crate::metrics::{Finished, Kind, Written};
use crate::reply::count;
use crate::reports::{date, namespace_of, users};
use crate::security::User;
use crate::server::Shared;

const LARGEST_COMMAND: usize = 4096;

/// Every field that an entry may have.
const FIELDS: &str = "op ns command originatingCommand statements cursorid cursorExhausted keysExamined docsExamined \
    nreturned ninserted nMatched nModified nUpserted ndeleted ok errMsg errName errCode responseLength millis \
    planSummary ts client appName allUsers user";

pub fn describe(client: &Client, finished: &Finished<'_>) -> DocBuf {
    let Finished { command, kind, reply, time, batch, effort, .. } = finished;
    let is_secret = excerpt::is_secret(command, finished.body);
    let mut entry = doc! { "op": kind.name(), "ns": namespace_of(finished.target()) };
    entry.push("command", if is_secret { excerpt::without_secrets(command, finished.body) } else { request(finished) });
    if let statements @ 2.. = finished.statement_count() {
        entry.push("statements", count(statements));
    }
    batch.origin.as_ref().inspect(|origin| _ = entry.push("originatingCommand", &origin.command));
    match reply.get("cursor").and_then(|cursor| cursor.as_doc()?.get("id")) {
        Some(Value::Int64(0)) => entry.push("cursorExhausted", true),
        Some(id) => entry.push("cursorid", id),
        None => &mut entry,
    };
    entry.push("keysExamined", count(effort.keys)).push("docsExamined", count(effort.documents));
    batch.rows.inspect(|&rows| _ = entry.push("nreturned", count(rows)));
    if finished.has_failed() {
        entry.push("ok", 0.0).push("errName", reply.get("codeName")).push("errCode", reply.get("code"));
        reply.get("errmsg").filter(|_| !is_secret).inspect(|message| _ = entry.push("errMsg", message));
    } else if kind.writes() {
        describe_writes(*kind, finished.written(), &mut entry);
    }
    entry.push("responseLength", count(reply.size())).push("millis", count(time.as_millis()));
    let plan = Effort::plan_summary().or_else(|| batch.origin.as_ref()?.plan.clone());
    plan.inspect(|plan| _ = entry.push("planSummary", plan));
    entry.push("ts", date(SystemTime::now())).push("client", client.peer.address.ip().to_string());
    client.peer.metadata().1.inspect(|name| _ = entry.push("appName", name));
    if let Some(User { name, .. }) = &client.access.user {
        entry.push("allUsers", users(name)).push("user", format!("{}@{}", name.name, name.database));
    }
    entry
}

/// A write of one statement is shown as that, one of several with its first, and an insert without its documents.
fn request(finished: &Finished<'_>) -> DocBuf {
    let shown = excerpt::without_secrets(finished.command, &excerpt::of(finished.body, LARGEST_COMMAND));
    let (Some(batch), Some(first)) = (finished.command.batch, finished.statements().next()) else { return shown };
    let (mut shown, first): (DocBuf, _) =
        (shown.iter().filter(|field| field.name() != batch).collect(), excerpt::of(first, LARGEST_COMMAND));
    match (finished.kind, finished.statement_count()) {
        (Kind::Insert, _) => {}
        (Kind::Update | Kind::Delete, 1) => return first,
        _ => _ = shown.writer().array(batch).push(first),
    }
    shown
}

fn describe_writes(
    kind: Kind,
    Written { inserted, matched, modified, upserted, deleted }: Written,
    entry: &mut DocBuf,
) {
    if kind == Kind::Insert || inserted > 0 {
        entry.push("ninserted", count(inserted));
    }
    if kind == Kind::Update || matched + upserted > 0 {
        entry.push("nMatched", count(matched)).push("nModified", count(modified)).push("nUpserted", count(upserted));
    }
    if kind == Kind::Delete || deleted > 0 {
        entry.push("ndeleted", count(deleted));
    }
}

/// With the names that mongod's log has, where they differ from its profile's.
pub fn for_log(entry: &Doc) -> DocBuf {
    DocBuf::build(|line| {
        for field in entry {
            match (field.keyword(), field.value()) {
                ("ts" | "allUsers", _) => &mut *line,
                ("op", Value::String(op)) if op != "update" && op != "remove" => line.push("type", "command"),
                ("op", op) => line.push("type", op),
                ("millis", millis) => line.push("durationMillis", millis),
                ("responseLength", length) => line.push("reslen", length),
                ("client", address) => line.push("remote", address),
                _ => line.push_field(field),
            };
        }
    })
}

/// Refuses a filter on a field that no entry has, which would silently match all or none.
pub fn parse_filter(filter: &Doc) -> Result<DocBuf> {
    Cursor::over(Vec::new(), filter)?;
    for field in filter {
        if let ("$and" | "$or" | "$nor", Value::Array(clauses)) = (field.keyword(), field.value()) {
            clauses.iter().filter_map(Value::as_doc).try_for_each(|clause| parse_filter(clause).map(drop))?;
        }
        let name = field.keyword().split('.').next().unwrap_or_default();
        let is_known = name.starts_with('$') || FIELDS.split(' ').any(|known| known == name);
        ensure!(is_known, 4910200, "a profile filter cannot test '{name}'. The fields are: {FIELDS}");
    }
    Ok(filter.to_owned())
}

/// A filter that fails on an entry does not match it.
pub fn matches(server: &Shared, client: &Client, filter: &Doc, entry: &Doc) -> bool {
    let next = |mut cursor: Cursor| cursor.next_batch(&server.db, &client.interrupt, 0, &mut |_| false);
    Cursor::over(vec![entry.to_owned()], filter).and_then(next).unwrap_or(false)
}
