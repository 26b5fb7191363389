//! The subcommands that examine and repair data: their arguments, and their exit codes.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Subcommand};
use skink_clinic::{Patient, Prescription};

use crate::transfer::{stop_flag, without_uris};

const MORE: &str = "Exits with 0 if all is well, 1 if there is damage, and 2 if it cannot tell. See docs/integrity.md.";

#[derive(Subcommand)]
pub enum Clinic {
    /// Verify a stopped server's folder, or a backup, without changing it
    #[command(after_help = MORE)]
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the live blocks of a data folder or a backup
    #[command(after_help = "See docs/integrity.md.")]
    Inspect {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Print one JSON object for each block
        #[arg(long)]
        json: bool,
    },
    /// Show a server's or a set's scrubs, findings and repairs
    #[command(after_help = MORE)]
    Health {
        /// The server or the set, as a mongodb:// URI
        #[arg(long)]
        uri: String,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Repair what a server cannot repair by itself, after showing the plan
    #[command(after_help = MORE, group(ArgGroup::new("patient").required(true).args(["uri", "folder", "dbpath"])))]
    Repair {
        /// A stopped server's folder
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        /// The same as DIR
        #[arg(long, value_name = "DIR")]
        dbpath: Option<PathBuf>,
        /// A running server or set, as a mongodb:// URI
        #[arg(long)]
        uri: Option<String>,
        /// Show the plan, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Take documents that have no other copy from this backup
        #[arg(long, value_name = "BACKUP")]
        from: Option<PathBuf>,
        /// Where members disagree, let this one's version win
        #[arg(long, value_name = "HOST:PORT")]
        trust: Option<String>,
        /// Drop the documents that cannot be recovered
        #[arg(long)]
        accept_loss: bool,
    },
    /// Damage a throwaway replica set on this machine, and watch it repair itself
    #[command(after_help = "See docs/integrity.md.")]
    Drill,
}

impl Clinic {
    pub fn run(self) -> ExitCode {
        let outcome = match self {
            Self::Check { folder, json } => skink_clinic::check(&folder, json),
            Self::Inspect { folder, json } => skink_clinic::inspect(&folder, json),
            Self::Health { uri, json } => skink_clinic::health(&uri, json),
            Self::Repair { folder, dbpath, uri, dry_run, from, trust, accept_loss } => {
                let patient =
                    uri.map_or_else(|| Patient::Folder(folder.or(dbpath).unwrap_or_default()), Patient::Server);
                let prescription =
                    Prescription { is_dry_run: dry_run, backup: from, trusted: trust, accepts_loss: accept_loss };
                skink_clinic::repair(&patient, &prescription)
            }
            Self::Drill => stop_flag().map_err(Into::into).and_then(|stop| skink_clinic::drill(&stop)),
        };
        ExitCode::from(outcome.map_or_else(
            |error| {
                eprintln!("skink: {}", without_uris(error.to_string()));
                2
            },
            |is_well| u8::from(!is_well),
        ))
    }
}
