//! `skink sql`: its arguments.

use std::error::Error;

use clap::Parser;
use skink_shell::Format;

/// Run SQL on a server: from an argument, from standard input or at a prompt
#[derive(Parser)]
#[command(name = "sql", after_help = "See docs/sql-clients.md.")]
pub struct Sql {
    /// The server and the database: mongodb://HOST/DB, or postgres://HOST:PORT/DB for its --sql-port
    #[arg(long)]
    uri: String,
    /// table, csv or json
    #[arg(long, default_value = "table")]
    format: Format,
    /// Statements, separated by semicolons
    query: Option<String>,
}

impl Sql {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        Ok(skink_shell::run(&self.uri, self.query.as_deref(), self.format)?)
    }
}
