//! Reads files into a collection: `json`, BSON `dump`s, and the `table`s that spreadsheets save.
//!
//! Invariants: every record is either imported or reported with its place. Whatever is decided about a file is said,
//! and what cannot be decided stays text or stops the file before any of it is imported.

mod dump;
mod input;
mod json;
mod number;
mod print;
mod sink;
mod table;

use std::path::PathBuf;
use std::str::FromStr;

pub use encoding_rs::Encoding;
use input::Input;
pub use number::DecimalMark;
use sink::Sink;
use skink_value::Namespace;

use crate::client::connect;
use crate::console::{counted, say};
use crate::error::{Context, Result, ensure};
use crate::write::Writer;

/// The most text that one record may take up.
const LONGEST_RECORD: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Bson,
    Csv,
    Tsv,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "bson" => Ok(Self::Bson),
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            _ => Err("the formats are json, bson, csv and tsv"),
        }
    }
}

/// What the user has settled about the files. The rest is read from each.
#[derive(Clone, Debug, Default)]
pub struct Dialect {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub decimal_mark: Option<DecimalMark>,
    pub header_line: Option<u64>,
}

/// With no URI, the documents go to standard output instead. The file `-` is standard input.
pub fn import(uri: Option<&str>, namespace: &str, files: &[PathBuf], dialect: &Dialect) -> Result<()> {
    let namespace = Namespace::parse(namespace).context("expected DB.COLL")?;
    for path in files.iter().filter(|path| !input::is_standard_input(path)) {
        ensure!(!path.metadata().context(path.display())?.is_dir(), "{} is a folder: name its files", path.display());
    }
    let mut sink = Sink::new(uri.map(|uri| Writer::new(&connect(uri)?, &namespace, false)).transpose()?);
    let mut failed_files = 0;
    for path in files {
        sink.file = input::name(path);
        let outcome = Input::open(path, dialect).and_then(|input| match input.format {
            Format::Json => json::read(input, &mut sink),
            Format::Bson => dump::read(input, &mut sink),
            Format::Csv | Format::Tsv => table::read(input, dialect, &mut sink),
        });
        if let Err(error) = outcome.and(sink.flush()) {
            sink.note(error);
            failed_files += 1;
            ensure!(!sink.is_broken, "stopped after {}", counted(sink.imported, "document"));
        }
    }
    let verb = if uri.is_some() { "Imported" } else { "Would import" };
    say(format_args!("{verb} {} into {namespace}.", counted(sink.imported, "document")));
    let failures = [(sink.rejected, "record"), (failed_files, "file")].into_iter().filter(|&(count, _)| count > 0);
    let failures: Vec<_> = failures.map(|(count, noun)| counted(count, noun)).collect();
    ensure!(failures.is_empty(), "{} could not be imported", failures.join(" and "));
    Ok(())
}
