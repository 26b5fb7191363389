//! Runs scripts of commands with their expected output.
//!
//! ```text
//! # A comment.
//! insert [{_id: 1, tail: null}, {_id: 2}]
//! matching {tail: null}
//! ----
//! 1 2
//! ```
//!
//! A command is a name and values in [`skink_value::notation`]; indented lines continue it. A blank line ends a case.
//! An error prints as `error` and its code. `SKINK_REWRITE=1` replaces the expected output with the actual.

use std::fmt::Write;
use std::path::Path;

use skink_value::notation::parse_values;
use skink_value::{Doc, Result, Value, ValueBuf};

use crate::memory::Collection;

/// Takes the script's collection and the arguments, and returns lines of output.
pub type Command = fn(&mut Collection, &[Value<'_>]) -> Result<String>;

/// Every script has these.
const COMMON: &[(&str, Command)] = &[("insert", insert), ("index", index), ("drop", drop_collection)];

fn insert(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    for document in arguments[0].as_array().expect("an array of documents") {
        collection.insert(document.as_doc().expect("a document"))?;
    }
    Ok(String::new())
}

fn index(collection: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    collection.create_index(document(arguments, 0)).map(|()| String::new())
}

fn drop_collection(collection: &mut Collection, _: &[Value<'_>]) -> Result<String> {
    *collection = Collection::default();
    Ok(String::new())
}

/// The argument at `position`, which is a document and is empty if left out.
pub fn document<'a>(arguments: &[Value<'a>], position: usize) -> &'a Doc {
    arguments.get(position).map_or(Doc::EMPTY, |value| value.as_doc().expect("a document"))
}

/// The documents' ids on one line.
pub fn ids<'a>(documents: impl IntoIterator<Item = &'a Doc>) -> String {
    let ids: Vec<_> = documents.into_iter().map(|document| document.get("_id").expect("an _id").to_string()).collect();
    if ids.is_empty() { "none".to_owned() } else { ids.join(" ") }
}

/// Runs `tests/scripts/<name>.txt`.
pub fn run(name: &str, commands: &[(&str, Command)]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/scripts/{name}.txt"));
    let script = std::fs::read_to_string(&path).expect("a readable script");
    assert!(script.contains("\n----"), "{name} expects nothing");
    let mut collection = Collection::default();
    let (mut rewritten, mut failures) = (Vec::new(), String::new());
    for case in script.trim_end().split("\n\n") {
        let (input, expected) = case.split_once("\n----").unwrap_or((case, ""));
        let joined = input.replace("\n ", " ");
        let lines = joined.lines().filter(|line| !line.starts_with('#'));
        let outputs = lines.map(|line| execute(line, commands, &mut collection)).filter(|output| !output.is_empty());
        let actual = outputs.collect::<Vec<_>>().join("\n");
        if actual != expected.trim() {
            writeln!(failures, "\n{input}\n---- expected{expected}\n---- actual\n{actual}").unwrap();
        }
        rewritten.push(if actual.is_empty() { format!("{input}\n") } else { format!("{input}\n----\n{actual}\n") });
    }
    if std::env::var_os("SKINK_REWRITE").is_some() {
        std::fs::write(&path, rewritten.join("\n")).expect("a writable script");
    } else {
        assert!(failures.is_empty(), "{}:\n{failures}", path.display());
    }
}

fn execute(line: &str, commands: &[(&str, Command)], collection: &mut Collection) -> String {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let command = commands.iter().chain(COMMON).find(|(known, _)| *known == name);
    let (_, command) = command.unwrap_or_else(|| panic!("unknown command: {line}"));
    let arguments = parse_values(arguments).unwrap_or_else(|error| panic!("{error}: {line}"));
    match command(collection, &arguments.iter().map(ValueBuf::get).collect::<Vec<_>>()) {
        Ok(output) => output.trim_end().to_owned(),
        Err(error) => format!("error {}", error.code().0),
    }
}
