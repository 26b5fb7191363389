//! Reports as lines for a person, or as JSON.

use std::fmt::Display;
use std::io::Write;

use bson::{Bson, Document};
use skink_value::Doc;

use crate::Result;

pub fn owned(document: &Doc) -> Result<Document> {
    Ok(Document::from_reader(document.as_bytes())?)
}

/// Work goes on even if nobody is listening. A name can hold anything, so control characters are spelt out.
pub fn print(line: impl Display) {
    let line: String = line
        .to_string()
        .chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect();
    _ = writeln!(std::io::stdout(), "{line}");
}

pub fn json(value: impl Into<Bson>) -> String {
    value.into().into_relaxed_extjson().to_string()
}

pub fn print_json(report: Document) {
    _ = writeln!(std::io::stdout(), "{}", json(report));
}

pub fn number(report: &Document, name: &str) -> u64 {
    report.get(name).and_then(|value| value.as_i64().or(value.as_i32().map(i64::from))).unwrap_or(0).unsigned_abs()
}

pub fn text<'a>(report: &'a Document, name: &str) -> &'a str {
    report.get_str(name).unwrap_or_default()
}

pub fn documents<'a>(report: &'a Document, name: &str) -> impl Iterator<Item = &'a Document> + use<'a> {
    report.get_array(name).ok().into_iter().flatten().filter_map(Bson::as_document)
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..10_000 => format!("{bytes} bytes"),
        10_000..10_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{} MB", bytes / 1_000_000),
    }
}

/// What a finding or a step is about.
pub fn subject(report: &Document) -> String {
    match (text(report, "ns"), text(report, "index"), text(report, "kind")) {
        ("", _, "") => "the folder".into(),
        ("", _, "leaf" | "inner" | "filter") => "a table of no known collection".into(),
        ("", _, kind) => format!("the {kind}"),
        (namespace, "", _) => format!("the documents of {namespace}"),
        (namespace, index, _) => format!("the index {index} of {namespace}"),
    }
}

pub fn finding(report: &Document) -> String {
    let (kind, offset, file) = (text(report, "kind"), number(report, "offset"), text(report, "file"));
    let place = if file.is_empty() { String::new() } else { format!(" ({kind} at offset {offset} of {file})") };
    let obstacle = report.get_str("obstacle").map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
    format!("{} in {}{place}{obstacle}", text(report, "code"), subject(report))
}

pub fn repair(report: &Document) -> String {
    let (method, moved, millis) =
        (text(report, "method"), size(number(report, "bytesMoved")), number(report, "millis"));
    let aside = report.get_str("setAside").map(|file| format!("; the old version is in {file}")).unwrap_or_default();
    format!("{}: repaired by {method}, {moved} in {millis} ms{aside}", finding(report))
}
