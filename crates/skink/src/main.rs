//! The `skink` program: arguments and wiring.

mod serve;

use std::process::ExitCode;

use clap::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let program = Command::new("skink")
        .version(skink_server::VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(serve::command());
    let outcome = match program.get_matches().subcommand() {
        Some(("serve", arguments)) => serve::run(arguments),
        _ => unreachable!("clap accepts only the subcommands it was given"),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("skink: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
