//! The subcommands that move data: their arguments, and signals to them.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Subcommand;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use skink_transfer::{DecimalMark, Dialect, Encoding, Format, Migration, Time};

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
    /// Add the records of JSON, BSON, CSV or TSV files to a collection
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
        /// json, bson, csv or tsv, whatever the files are named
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

impl Transfer {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        match self {
            Self::Backup { uri, destination, follow } => {
                skink_transfer::backup(&uri, &destination, follow, &stop_flag()?)?
            }
            Self::Restore { source, dbpath, to } => skink_transfer::restore(&source, &dbpath, to, &stop_flag()?)?,
            Self::Import { uri, namespace, files, dry_run, format, encoding, delimiter, decimal, header } => {
                let dialect = Dialect { format, encoding, delimiter, decimal_mark: decimal, header_line: header };
                skink_transfer::import(uri.as_deref().filter(|_| !dry_run), &namespace, &files, &dialect)?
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
