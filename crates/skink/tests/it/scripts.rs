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
//! that was left open. `SKINK_REWRITE=1` replaces the expected replies with the actual.

use std::fmt::Write;
use std::path::Path;

use skink_value::{ArrayBuf, Doc, DocBuf, Value, ValueBuf};

use crate::harness::Server;
use crate::raw::{Socket, at};

const LEFT_OUT: [&str; 6] = ["ok", "errmsg", "errInfo", "uuid", "$clusterTime", "operationTime"];

fn steady(value: Value<'_>) -> ValueBuf {
    match value {
        Value::Array(elements) => ValueBuf::new(elements.iter().map(steady).collect::<ArrayBuf>()),
        Value::Document(fields) => ValueBuf::new(DocBuf::build(|kept| {
            for field in fields.iter().filter(|field| !LEFT_OUT.contains(&field.keyword())) {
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
    let (mut socket, mut cursor) = (Socket::to(&server), String::new());
    let (mut rewritten, mut failures) = (Vec::new(), String::new());
    for case in script.trim_end().split("\n\n") {
        let (input, expected) = case.split_once("\n----").unwrap_or((case, ""));
        let mut actual = String::new();
        for command in input.replace("\n ", " ").lines().filter(|line| !line.starts_with('#')) {
            assert!(!actual.starts_with("error") && !actual.contains("writeErrors"), "{actual} before {command}");
            let reply = socket.run(&command.replace("CURSOR", &cursor));
            actual = shown(&reply);
            if actual.contains("open: true") {
                cursor = at(&reply, "cursor.id");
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
