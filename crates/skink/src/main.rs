//! The `skink` program: arguments and wiring.

mod allocator;
mod clinic;
mod cluster;
mod serve;
mod sql;
mod transfer;

use std::process::ExitCode;

use clap::{Command, CommandFactory, FromArgMatches, Subcommand};
use clinic::Clinic;
use cluster::Cluster;
use sql::Sql;
use transfer::{Transfer, without_uris};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    allocator::allow_huge_pages_on_request();
    let program = Command::new("skink")
        .version(skink_server::VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(serve::command())
        .subcommand(Cluster::command())
        .subcommand(Sql::command());
    let matches = match Clinic::augment_subcommands(Transfer::augment_subcommands(program)).try_get_matches() {
        Ok(matches) => matches,
        Err(usage) if usage.use_stderr() => {
            eprint!("{}", without_uris(usage.to_string()));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let outcome = match matches.subcommand() {
        Some(("serve", arguments)) => serve::run(arguments),
        Some(("cluster", arguments)) => Cluster::from_arg_matches(arguments).map_err(Into::into).and_then(Cluster::run),
        Some(("sql", arguments)) => Sql::from_arg_matches(arguments).map_err(Into::into).and_then(Sql::run),
        Some((name, _)) if Clinic::has_subcommand(name) => match Clinic::from_arg_matches(&matches) {
            Ok(clinic) => return clinic.run(),
            Err(error) => Err(error.into()),
        },
        _ => Transfer::from_arg_matches(&matches).map_err(Into::into).and_then(Transfer::run),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("skink: {}", without_uris(error.to_string()));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
