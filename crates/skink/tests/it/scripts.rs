//! Runs `tests/scripts/*.txt`: commands, each with the reply that it must get.
//!
//! ```text
//! # A comment.
//! {count: "pets"}
//! ----
//! { n: 2 }
//! ```
//!
//! A blank line ends a case, and only its last command's reply is compared: the others must succeed. A reply is shown
//! without what varies or is only prose, and a failure as `error` and its code. `CURSOR` stands for the last cursor
//! that was left open, and `TOKEN` for the last resume token. `S1` and `S2` stand for sessions, and `S1:7` for being part
//! of the first one's transaction 7. `SKINK_REWRITE=1` replaces the expected replies with the actual.

use std::fmt::Write;
use std::path::Path;

use skink_value::{ArrayBuf, Doc, DocBuf, Value, ValueBuf};

use crate::harness::Server;
use crate::raw::{Socket, at};

const LEFT_OUT: &str = "ok millis errmsg errInfo uuid $clusterTime operationTime _data clusterTime atClusterTime wallTime \
    collectionUUID postBatchResumeToken uid";

fn expand(command: &str, cursor: &str, token: &str) -> String {
    let mut command = command.replace("CURSOR", cursor).replace("TOKEN", token);
    for (name, id) in [("S1", "AAAAAAAAAAAAAAAAAAAAAQ=="), ("S2", "AAAAAAAAAAAAAAAAAAAAAg==")] {
        let session = format!("lsid: {{id: BinData(4, '{id}')}}");
        for number in (1..100).rev() {
            command = command.replace(
                &format!("{name}:{number}"),
                &format!("{session}, txnNumber: Long({number}), autocommit: false"),
            );
        }
        command = command.replace(name, &session);
    }
    command
}

fn steady(value: Value<'_>) -> ValueBuf {
    match value {
        Value::Array(elements) => ValueBuf::new(elements.iter().map(steady).collect::<ArrayBuf>()),
        Value::Document(fields) => ValueBuf::new(DocBuf::build(|kept| {
            for field in fields.iter().filter(|field| LEFT_OUT.split(' ').all(|name| field.name() != name)) {
                match (field.keyword(), field.value()) {
                    ("id", Value::Int64(id)) => kept.push("open", id != 0),
                    (name, value) => kept.push(name, steady(value)),
                };
            }
        })),
        _ => ValueBuf::new(value),
    }
}

fn shown(reply: &Doc) -> String {
    match (reply.get("code"), reply.get("errorLabels")) {
        (Some(code), Some(labels)) => format!("error {code} {labels}"),
        (Some(code), None) => format!("error {code}"),
        _ => steady(Value::Document(reply)).get().to_string(),
    }
}

pub fn run(name: &str, flags: &[&str]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/scripts/{name}.txt"));
    let script = std::fs::read_to_string(&path).unwrap();
    let server = Server::start(flags);
    let (mut socket, mut cursor, mut token) = (Socket::to(&server), String::new(), String::new());
    let (mut rewritten, mut failures) = (Vec::new(), String::new());
    for case in script.trim_end().split("\n\n") {
        let (input, expected) = case.split_once("\n----").unwrap_or((case, ""));
        let mut actual = String::new();
        for command in input.replace("\n ", " ").lines().filter(|line| !line.starts_with('#')) {
            assert!(!actual.starts_with("error") && !actual.contains("writeErrors"), "{actual} before {command}");
            let reply = socket.run(&expand(command, &cursor, &token));
            actual = shown(&reply);
            if actual.contains("open: true") {
                cursor = at(&reply, "cursor.id");
            }
            if reply.get("cursor").and_then(Value::as_doc).is_some_and(|cursor| cursor.contains("postBatchResumeToken"))
            {
                token = at(&reply, "cursor.postBatchResumeToken");
            }
        }
        if actual != expected.trim() {
            writeln!(failures, "\n{input}\n---- expected{expected}\n---- actual\n{actual}").unwrap();
        }
        rewritten.push(format!("{input}\n----\n{actual}\n"));
    }
    if std::env::var_os("SKINK_REWRITE").is_some() {
        std::fs::write(&path, rewritten.join("\n")).unwrap();
    } else {
        assert!(failures.is_empty(), "{}:\n{failures}", path.display());
    }
}

#[test]
fn views() {
    run("views", &[]);
}

#[test]
fn capped_collections() {
    run("capped", &[]);
}

#[test]
fn default_collations() {
    run("default_collation", &[]);
}

#[test]
fn changes_to_indexes() {
    run("index_changes", &[]);
}

#[test]
fn transactions() {
    run("transactions", &[]);
}

#[test]
fn retryable_writes() {
    run("retryable_writes", &[]);
}

#[test]
fn change_streams() {
    run("change_streams", &[]);
}

#[test]
fn a_replica_set_of_one() {
    run("replica_set", &["--replSet", "rs0"]);
}
