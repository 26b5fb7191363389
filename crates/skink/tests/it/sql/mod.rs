//! SQL as clients reach it: by the PostgreSQL protocol, the `sql` command and the shell.

mod access;
mod catalog;
mod command;
mod lifecycle;
mod messages;
mod shell;
mod values;
mod wire;

use postgres::{Client, NoTls, SimpleQueryMessage};

use crate::harness::Server;

pub fn start(flags: &str) -> Server {
    Server::start(&flags.split_whitespace().chain(["--sql-port", "0"]).collect::<Vec<_>>())
}

pub fn port(server: &Server) -> u16 {
    let announcement: serde_json::Value = serde_json::from_str(server.startup_log().lines().last().unwrap()).unwrap();
    announcement["attr"]["sql_port"].as_u64().expect("a SQL port").try_into().unwrap()
}

/// To the database `test`, unless `options` name another.
pub fn connect_with(server: &Server, options: &str) -> Result<Client, postgres::Error> {
    Client::connect(&format!("host=127.0.0.1 port={} dbname=test {options}", port(server)), NoTls)
}

pub fn connect(server: &Server) -> Client {
    connect_with(server, "user=anyone").unwrap()
}

/// The rows of a simple query as `a|b; c|d`, or else its SQLSTATE.
pub fn ask(client: &mut Client, query: &str) -> String {
    let to_text = |message: &SimpleQueryMessage| {
        let SimpleQueryMessage::Row(row) = message else { return None };
        Some((0..row.len()).map(|place| row.get(place).unwrap_or("NULL")).collect::<Vec<_>>().join("|"))
    };
    match client.simple_query(query) {
        Ok(messages) => messages.iter().filter_map(to_text).collect::<Vec<_>>().join("; "),
        Err(error) => state(&error),
    }
}

pub fn state(error: &postgres::Error) -> String {
    eprintln!("{error:?}");
    error.code().expect("an error from the server").code().to_owned()
}
