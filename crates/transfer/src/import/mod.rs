//! Reads files into a collection: `json`, BSON `dump`s, `parquet`, and the `table`s that spreadsheets save.
//!
//! Invariants: every record is either imported or reported with its place. Whatever is decided about a file is said,
//! and what cannot be decided stays text or stops the file before any of it is imported.

mod dump;
mod input;
mod json;
mod number;
mod parquet;
mod sink;
mod table;

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use encoding_rs::Encoding;
pub use input::Input;
pub use json::parse_documents;
pub use number::DecimalMark;
pub use sink::{Sink, Target};
use skink_value::Namespace;
pub use table::{Layout, Row};

use crate::client::connect;
use crate::console::{counted, say};
use crate::error::{Context, Result, ensure};
use crate::write::Writer;

/// The most text that one record may take up.
pub const LONGEST_RECORD: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Bson,
    Csv,
    Tsv,
    Parquet,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "bson" => Ok(Self::Bson),
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "parquet" => Ok(Self::Parquet),
            _ => Err("the formats are json, bson, csv, tsv and parquet"),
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

impl Dialect {
    /// The flags that were given, and mean nothing for a file of this format.
    fn idle_flags(&self, format: Format) -> Vec<&'static str> {
        let is_table = matches!(format, Format::Csv | Format::Tsv);
        let flags = [
            ("--encoding", self.encoding.is_some() && !is_table && format != Format::Json),
            ("--delimiter", self.delimiter.is_some() && !is_table),
            ("--decimal", self.decimal_mark.is_some() && !is_table),
            ("--header", self.header_line.is_some() && !is_table),
        ];
        flags.into_iter().filter_map(|(flag, is_idle)| is_idle.then_some(flag)).collect()
    }
}

/// With no URI, the documents go to standard output instead. The file `-` is standard input.
pub fn import(uri: Option<&str>, namespace: &str, files: &[PathBuf], dialect: &Dialect) -> Result<()> {
    let namespace = Namespace::parse(namespace).context("expected DB.COLL")?;
    for path in files.iter().filter(|path| !input::is_standard_input(path)) {
        ensure!(!path.metadata().context(path.display())?.is_dir(), "{} is a folder: name its files", path.display());
    }
    let writer = uri.map(|uri| Writer::new(&connect(uri)?, &namespace, false)).transpose()?;
    let mut sink = Sink::new(writer.map_or(Target::Shown, Target::Collection));
    let mut failed_files = 0;
    for path in files {
        if let Err(error) = read_file(path, dialect, &mut sink).and(sink.flush()) {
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

pub fn read_file(path: &Path, dialect: &Dialect, sink: &mut Sink<'_>) -> Result<()> {
    sink.file = input::name(path);
    let input = Input::open(path, dialect)?;
    // No error, since the flags may be meant for the other files of an import.
    let idle = dialect.idle_flags(input.format);
    if !idle.is_empty() {
        input.note(format_args!("reading it without {}, which its format has no use for", idle.join(" and ")));
    }
    match input.format {
        Format::Json => json::read(input, sink),
        Format::Bson => dump::read(input, sink),
        Format::Csv | Format::Tsv => table::read(input, dialect, sink),
        Format::Parquet => parquet::read(input, sink),
    }
}
