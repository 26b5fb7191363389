//! The subcommands that move data: their arguments, and signals to them.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Subcommand;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use skink_transfer::Time;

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
}

impl Transfer {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        match self {
            Self::Backup { uri, destination, follow } => {
                skink_transfer::backup(&uri, &destination, follow, &stop_flag()?)?
            }
            Self::Restore { source, dbpath, to } => skink_transfer::restore(&source, &dbpath, to, &stop_flag()?)?,
        }
        Ok(())
    }
}

/// The first SIGINT or SIGTERM sets it, and the second ends the program.
fn stop_flag() -> std::io::Result<Arc<AtomicBool>> {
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
        match argument.find("mongodb").filter(|_| argument.contains("://")) {
            Some(start) => message.replace(&argument[start..], "mongodb://…"),
            None => message,
        }
    })
}
