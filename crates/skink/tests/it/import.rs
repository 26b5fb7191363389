//! `skink import`.

use std::fs::{self, File};

use mongodb::bson::{RawDocumentBuf, doc};

use crate::harness::{Folder, Server, contents};
use crate::tools::{Tool, skink};

/// Each case is a line of `== FILE FLAGS...`, the file with `\r`, `\t` and `\xNN` escaped, `----`, and then what a dry
/// run gives: its documents, after `#` words from its remarks, and after `!` words from its errors.
const CASES: &str = include_str!("../imports.txt");

fn unescape(text: &str) -> Vec<u8> {
    let text = text.replace("\\r", "\r").replace("\\t", "\t");
    let mut parts = text.split("\\x");
    let start = parts.next().unwrap().bytes();
    let escaped =
        parts.flat_map(|part| [u8::from_str_radix(&part[..2], 16).unwrap()].into_iter().chain(part[2..].bytes()));
    start.chain(escaped).collect()
}

#[test]
fn files_are_read_as_people_save_them() {
    let folder = Folder::new();
    for case in CASES.split("== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let ((file, expected), arguments) = (rest.split_once("----\n").unwrap(), Vec::from_iter(title.split(' ')));
        fs::write(folder.path().join(arguments[0]), unescape(file)).unwrap();
        let outcome = skink(&folder, &[&["import", "--dry-run", "test.items"], &arguments[..]].concat());
        let documents: Vec<_> = expected.lines().filter(|line| line.starts_with('{')).collect();
        assert_eq!(Vec::from_iter(outcome.stdout.lines()), documents, "{title}: {}", outcome.stderr);
        for words in expected.lines().filter_map(|line| line.strip_prefix(['#', '!'])) {
            assert!(outcome.stderr.contains(words.trim()), "{title}: expected{words} in {}", outcome.stderr);
        }
        assert_eq!(
            outcome.is_success,
            !expected.lines().any(|line| line.starts_with('!')),
            "{title}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn what_the_server_refuses_is_reported_and_the_rest_is_imported() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    let lines: String =
        (1..=2500).map(|line| format!("{{\"_id\": {}}}\n", if line == 2100 { 7 } else { line })).collect();
    fs::write(folder.path().join("ids.jsonl"), lines).unwrap();
    skink(&folder, &["import", "--uri", &server.uri(), "test.items", "ids.jsonl", "gone.csv"]).fails_with("gone.csv");
    assert_eq!(contents(&server.collection("items")), []);
    skink(&folder, &["import", "--uri", &server.uri(), "test.items", "ids.jsonl"])
        .fails_with("ids.jsonl, line 2100: the server refused it: E11000");
    assert_eq!(contents(&server.collection("items")).len(), 2499);
}

#[test]
fn standard_input_may_be_a_dump_or_a_table_in_utf_16() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    let import = |collection: &str, bytes: Vec<u8>| {
        let path = folder.path().join("input");
        fs::write(&path, bytes).unwrap();
        let arguments = ["import", "--uri", &server.uri(), collection, "-"];
        Tool::start_reading(&folder, &arguments, File::open(path).unwrap().into()).finish()
    };
    let documents =
        [doc! { "_id": 1_i64, "z": 1.0, "a": { "b": [] } }, doc! { "_id": 2, "text": "x".repeat(15 << 20) }];
    let dump = documents.each_ref().map(|document| RawDocumentBuf::try_from(document).unwrap().into_bytes()).concat();
    import("test.dump", [&dump[..], &dump[..9]].concat()).fails_with("ends within the document");
    assert!(contents(&server.collection("dump")) == documents);

    import("test.table", "\u{feff}_id\tname\r\n1\tZoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect())
        .succeeds();
    assert_eq!(contents(&server.collection("table")), [doc! { "_id": 1, "name": "Zoë" }]);
}
