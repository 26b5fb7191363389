//! Commands as others may see them: in `currentOp`, in the log and in a profile.
//!
//! Invariant: no command is shown but through [`without_secrets`].

use skink_value::{Doc, DocBuf, DocWriter, Value, doc};

use crate::commands::{Command, Trait};

/// Drivers put the session and the database last, so this much room past the limit is kept for them.
const ROOM_FOR_CONTEXT: usize = 256;

/// Appends a document of at most about `limit` bytes. A field that does not fit becomes `{$truncated: its size}`.
#[inline]
pub fn cut(body: &Doc, limit: usize, output: &mut Vec<u8>) {
    if body.size() <= limit {
        return output.extend_from_slice(body.as_bytes());
    }
    let mut kept = DocWriter::new(output);
    for field in body {
        let is_context = matches!(field.keyword(), "$db" | "lsid" | "txnNumber" | "autocommit");
        let limit = if is_context { limit + ROOM_FOR_CONTEXT } else { limit };
        let (named, size) = (kept.size() + field.name().len(), field.payload().len());
        if named + size <= limit {
            kept.push_field(field);
        } else if named <= limit {
            kept.document(field.name()).push("$truncated", size as i32);
        }
    }
}

pub fn of(body: &Doc, limit: usize) -> DocBuf {
    let mut bytes = Vec::new();
    cut(body, limit, &mut bytes);
    DocBuf::from_trusted(bytes)
}

/// Whether nothing but the name of a command may be shown. That goes for its error too, which may quote it.
pub fn is_secret(command: &Command, body: &Doc) -> bool {
    const QUERIES: [&str; 7] = ["find", "aggregate", "count", "distinct", "update", "delete", "findAndModify"];
    const WRITES: [&str; 5] = ["insert", "update", "delete", "findAndModify", "bulkWrite"];
    let explained = body.first().and_then(|field| field.value().as_doc()).filter(|_| command.name == "explain");
    let is_in_admin = |body: &Doc| body.get("$db").and_then(Value::as_str) == Some("admin");
    // Tools restore users by writing to collections of the admin database.
    let may_hold_credentials = |name: &str, request: &Doc| {
        let collection = request.first().and_then(|field| field.value().as_str());
        WRITES.contains(&name)
            && (is_in_admin(body) || is_in_admin(request))
            && collection.is_none_or(|collection| collection.ends_with("users"))
    };
    command.has(Trait::Secret)
        || may_hold_credentials(command.name, body)
        || explained.is_some_and(|inner| {
            let name = inner.first().map(|field| field.keyword());
            name.is_some_and(|name| !QUERIES.contains(&name) || may_hold_credentials(name, inner))
        })
}

pub fn without_secrets(command: &Command, body: &Doc) -> DocBuf {
    if is_secret(command, body) {
        let name = command.name;
        return doc! { name: "###", "$db": body.get("$db").and_then(Value::as_str) };
    }
    body.iter().filter(|field| !field.is_named(b"speculativeAuthenticate")).collect()
}
