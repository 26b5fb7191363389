//! The subcommands that move data: their arguments, and signals to them.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Args, Subcommand};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use skink_transfer::{
    Compression, DecimalMark, Dialect, Encoding, Format, Migration, Output, ParquetOptions, Time, parse_size,
};

#[derive(Subcommand)]
pub enum Transfer {
    /// Back up a running server, without blocking its writes
    #[command(after_help = "See docs/backup.md.")]
    Backup {
        /// The server, as a mongodb:// URI
        #[arg(long)]
        uri: String,
        /// An empty or new folder; with --follow, also a backup to add to
        #[arg(value_name = "DEST")]
        destination: PathBuf,
        /// Go on to archive the log until Ctrl-C, for restores to any time
        #[arg(long)]
        follow: bool,
    },
    /// Make a data folder from a backup
    #[command(after_help = "See docs/backup.md.")]
    Restore {
        /// The backup's folder
        #[arg(value_name = "SRC")]
        source: PathBuf,
        /// An empty or new folder
        #[arg(long, value_name = "DIR")]
        dbpath: PathBuf,
        /// Stop at this time: 2025-03-01T14:30:00Z, or seconds:counter
        #[arg(long, value_name = "TIME")]
        to: Option<Time>,
    },
    /// Add the records of JSON, BSON, CSV, TSV or Parquet files to a collection
    #[command(after_help = "See docs/import.md.")]
    Import {
        /// The server, as a mongodb:// URI
        #[arg(long, required_unless_present = "dry_run")]
        uri: Option<String>,
        /// The database and the collection
        #[arg(value_name = "DB.COLL")]
        namespace: String,
        /// The files; - is standard input
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Print the documents as Extended JSON lines, and send nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        reading: Reading,
    },
    /// Write a collection of Skink or MongoDB as Parquet, JSON lines, CSV or BSON
    #[command(after_help = "See docs/parquet.md.")]
    Export {
        /// The server, as a mongodb:// URI
        #[arg(long)]
        uri: String,
        /// The database and the collection
        #[arg(value_name = "DB.COLL")]
        namespace: String,
        /// Write the results of these stages: an array in Extended JSON
        #[arg(long, value_name = "JSON")]
        pipeline: Option<String>,
        #[command(flatten)]
        writing: Writing,
    },
    /// Write a file that import reads as Parquet, JSON lines, CSV or BSON, with no server
    #[command(after_help = "See docs/parquet.md.")]
    Convert {
        /// The file to read; - is standard input
        #[arg(value_name = "IN")]
        input: PathBuf,
        #[command(flatten)]
        writing: Writing,
        #[command(flatten)]
        reading: Reading,
    },
    /// Copy a live MongoDB to another server, and verify the copy
    #[command(after_help = "See docs/import.md.")]
    Migrate {
        /// The source; with a database in its path, only that one
        #[arg(long, value_name = "URI")]
        from: String,
        /// The target
        #[arg(long, value_name = "URI")]
        to: String,
        /// Keep up with the source's changes until Ctrl-C
        #[arg(long)]
        follow: bool,
        /// Leave behind what cannot be copied, such as time series and users
        #[arg(long)]
        skip_unsupported: bool,
    },
}

#[derive(Args)]
pub struct Reading {
    /// The input's format, whatever it is named: json, bson, csv, tsv or parquet
    #[arg(long)]
    format: Option<Format>,
    /// For text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// What separates a table's cells: one character, or tab
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark of a table's numbers: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// The line that names a table's columns
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    header: Option<u64>,
}

impl From<Reading> for Dialect {
    fn from(Reading { format, encoding, delimiter, decimal, header }: Reading) -> Self {
        Self { format, encoding, delimiter, decimal_mark: decimal, header_line: header }
    }
}

#[derive(Args)]
pub struct Writing {
    /// The file to write; - is standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The output's format, whatever it is named: parquet, json, csv, tsv or bson
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// For Parquet: snappy, gzip, zstd or uncompressed [default: snappy]
    #[arg(long, value_name = "NAME")]
    compression: Option<Compression>,
    /// For Parquet: write OUT.1.parquet, OUT.2.parquet and so on, each within this size, such as 200MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_file_size: Option<u64>,
    /// For Parquet: how much BSON goes in a row group [default: 128MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_row_group_size: Option<u64>,
    /// For Parquet: give a field's numbers one type, where that changes no value
    #[arg(long)]
    widen_numbers: bool,
}

impl From<Writing> for Output {
    fn from(Writing { output, to, compression, max_file_size, max_row_group_size, widen_numbers }: Writing) -> Self {
        let is_given = compression.is_some() || max_file_size.or(max_row_group_size).is_some() || widen_numbers;
        let (compression, widens_numbers) = (compression.unwrap_or_default(), widen_numbers);
        let options = ParquetOptions { compression, max_file_size, max_row_group_size, widens_numbers };
        Self { path: output, format: to, parquet: is_given.then_some(options) }
    }
}

impl Transfer {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        match self {
            Self::Backup { uri, destination, follow } => {
                skink_transfer::backup(&uri, &destination, follow, &stop_flag()?)?
            }
            Self::Restore { source, dbpath, to } => skink_transfer::restore(&source, &dbpath, to, &stop_flag()?)?,
            Self::Import { uri, namespace, files, dry_run, reading } => {
                skink_transfer::import(uri.as_deref().filter(|_| !dry_run), &namespace, &files, &reading.into())?
            }
            Self::Export { uri, namespace, pipeline, writing } => {
                skink_transfer::export(&uri, &namespace, pipeline.as_deref(), &writing.into(), &*stop_flag()?)?
            }
            Self::Convert { input, writing, reading } => {
                skink_transfer::convert(&input, &reading.into(), &writing.into(), &*stop_flag()?)?
            }
            Self::Migrate { from, to, follow, skip_unsupported: skips_unsupported } => {
                let stop = follow.then(stop_flag).transpose()?;
                skink_transfer::migrate(Migration {
                    from: &from,
                    to: &to,
                    skips_unsupported,
                    follow_until: stop.as_deref(),
                })?
            }
        }
        Ok(())
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("write a name such as windows-1252, utf-16le or shift_jis")
}

fn delimiter(name: &str) -> Result<u8, &'static str> {
    match name.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[character] if !b"\" \r\n".contains(&character) => Ok(character),
        _ => Err("write tab, or one ASCII character that is not a quote or a space"),
    }
}

/// The first SIGINT or SIGTERM sets it, and the second ends the program.
pub fn stop_flag() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&stop))?;
        flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}

/// Hides each URI on the command line wherever a message quotes it, as one may hold a password.
pub fn without_uris(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| {
        let argument = argument.to_string_lossy();
        let found =
            ["mongodb", "postgres"].into_iter().filter_map(|scheme| Some((argument.find(scheme)?, scheme))).min();
        match found.filter(|_| argument.contains("://")) {
            Some((start, scheme)) => message.replace(&argument[start..], &format!("{scheme}://…")),
            None => message,
        }
    })
}
