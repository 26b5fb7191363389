//! From a connection's first byte to its first query: TLS, the client's settings, and signing in.
//!
//! Invariants: a client is told only that a sign-in failed, and the log says why. Until it has signed in, its messages are
//! small and its time is limited.

use std::io;
use std::time::Instant;

use skink_sql::{Error, State};
use skink_value::Namespace;

use super::fields::Fields;
use super::link::Link;
use super::replies::Authentication;
use super::{Failure, UNSUPPORTED, violation};
use crate::connection::Client;
use crate::security::scram::{Conversation, Mechanism};
use crate::security::{self, Book, Kind, Name};
use crate::server::Shared;
use crate::sql::Runner;
use crate::tls;
use crate::wire::MAX_STRANGER_MESSAGE_SIZE;

// What the first message has in place of a version.
const CANCEL: (u16, u16) = (1234, 5678);
const TLS: (u16, u16) = (1234, 5679);
const GSS_ENCRYPTION: (u16, u16) = (1234, 5680);

const MECHANISM: &str = "SCRAM-SHA-256";
const NOT_AUTHORIZED: State = State("28000");

pub struct Greeted {
    pub database: String,
    pub runner: Runner,
}

/// Returns `None` for a connection that came only to cancel another's statement.
pub fn greet(server: &Shared, client: &mut Client, link: &mut Link) -> Result<Option<Greeted>, Failure> {
    let deadline = Instant::now() + server.config.stall_timeout;
    let (mut is_encrypted, mut asked) = (false, Vec::new());
    loop {
        await_news(link, deadline)?;
        let opening = link.opening(MAX_STRANGER_MESSAGE_SIZE)?;
        let mut fields = Fields(&opening);
        let version = (fields.u16()?, fields.u16()?);
        match (version, &server.config.tls_handshake) {
            _ if asked.contains(&version) => return Err(violation("encryption was asked for twice").into()),
            (CANCEL, _) => {
                server.cancel_keys.cancel(fields.i32()?, fields.i32()?);
                return Ok(None);
            }
            (TLS, Some(config)) => {
                link.start_tls(config).inspect_err(|failure| {
                    if let Failure::Lost(error) = failure {
                        tracing::warn!(remote = %client.peer.address, %error, "The TLS handshake failed");
                    }
                })?;
                is_encrypted = true;
            }
            (TLS | GSS_ENCRYPTION, _) => link.answer(b'N')?,
            _ if server.config.tls.mode == tls::Mode::Required && !is_encrypted => {
                return Err(
                    Error::new(NOT_AUTHORIZED, "this server accepts only TLS: connect with sslmode=require").into()
                );
            }
            ((3, minor), _) => return start(server, client, link, Startup::read(fields)?, minor, deadline).map(Some),
            ((major, minor), _) => {
                let problem = format!("Skink speaks version 3.0 of the PostgreSQL protocol, not {major}.{minor}");
                return Err(Error::new(UNSUPPORTED, problem).into());
            }
        }
        asked.push(version);
    }
}

fn await_news(link: &mut Link, deadline: Instant) -> io::Result<()> {
    while !link.has_news()? {
        if Instant::now() >= deadline {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the client stalled"));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Startup<'a> {
    user: &'a str,
    database: &'a str,
    settings: Vec<(String, String)>,
    extensions: Vec<&'a str>,
}

impl<'a> Startup<'a> {
    fn read(mut fields: Fields<'a>) -> skink_sql::Result<Self> {
        let mut startup = Self::default();
        while let name = fields.text()?
            && !name.is_empty()
        {
            match (name, fields.text()?) {
                ("user", user) => startup.user = user,
                ("database", database) => startup.database = database,
                ("options", options) => startup.settings.extend(settings_in(options)?),
                ("replication", "false" | "off" | "no" | "0") => {}
                ("replication", _) => return Err(Error::new(UNSUPPORTED, "Skink has no PostgreSQL replication")),
                _ if name.starts_with("_pq_.") => startup.extensions.push(name),
                (_, value) => startup.settings.push((name.to_owned(), value.to_owned())),
            }
        }
        if startup.user.is_empty() {
            return Err(Error::new(NOT_AUTHORIZED, "the startup message names no user"));
        } else if startup.database.is_empty() {
            startup.database = startup.user;
        }
        fields.end().map(|()| startup)
    }
}

/// Reads `-c name=value --name=value`, in which a backslash makes the next character an ordinary one.
fn settings_in(options: &str) -> skink_sql::Result<Vec<(String, String)>> {
    let (mut words, mut characters) = (Vec::new(), options.chars());
    let mut word = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    let read = |word: &String| {
        let setting = word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word).split_once('=');
        let unknown = || Error::new(State::SYNTAX, format!("options are written -c name=value, and {word} is not"));
        setting.map(|(name, value)| (name.replace('-', "_"), value.to_owned())).ok_or_else(unknown)
    };
    words.iter().filter(|word| !matches!(word.as_str(), "" | "-c")).map(read).collect()
}

fn start(
    server: &Shared,
    client: &mut Client,
    link: &mut Link,
    startup: Startup<'_>,
    minor_version: u16,
    deadline: Instant,
) -> Result<Greeted, Failure> {
    if minor_version > 0 || !startup.extensions.is_empty() {
        link.replies.negotiate(&startup.extensions);
    }
    Namespace::check_database(startup.database)
        .map_err(|error| Error::new(State::INVALID_DATABASE, error.message()))?;
    if server.config.requires_auth {
        sign_in(server, client, link, &startup, deadline)?;
    }
    link.replies.authentication(Authentication::Done, &[]);
    let mut runner = Runner::new(startup.database, startup.user)?;
    for (name, value) in &startup.settings {
        runner.settings().start_with(name, value)?;
    }
    link.replies.cancel_key(client.peer.id, server.cancel_keys.issue(&client.peer)?);
    Ok(Greeted { database: startup.database.to_owned(), runner })
}

fn sign_in(
    server: &Shared,
    client: &mut Client,
    link: &mut Link,
    &Startup { user, database, .. }: &Startup<'_>,
    deadline: Instant,
) -> Result<(), Failure> {
    let (book, remote) = (Book(&server.db), client.peer.address);
    let failure = |cause: skink_value::Error| {
        tracing::info!(%remote, user, database, cause = cause.message(), "Authentication failed");
        Error::new(State("28P01"), format!("password authentication failed for user \"{user}\""))
    };

    link.replies.authentication(Authentication::Mechanisms, format!("{MECHANISM}\0\0").as_bytes());
    let first = response(link, deadline)?;
    let mut fields = Fields(&first);
    let mechanism = Some(fields.text()?).filter(|&name| name == MECHANISM).and_then(Mechanism::named);
    let mechanism = mechanism.ok_or_else(|| violation(format!("the only way to sign in is {MECHANISM}")))?;
    let first = fields.value()?.unwrap_or_default();

    let own = Name::new(user, database);
    let name = if book.get(Kind::User, &own).map_err(failure)?.is_some() { own } else { Name::new(user, "admin") };
    let (mut conversation, challenge) = Conversation::start_as(book, mechanism, name, first).map_err(failure)?;
    link.replies.authentication(Authentication::Challenge, challenge.as_bytes());

    let signature = conversation.prove(&response(link, deadline)?).map_err(failure)?;
    conversation
        .check_is_current(book)
        .and_then(|()| security::sign_in(server, client, &conversation.name, conversation.user_id.as_ref()))
        .map_err(failure)?;
    client.peer.note_signed_in();
    tracing::info!(%remote, user = %conversation.name, mechanism = MECHANISM, "Signed in");
    link.replies.authentication(Authentication::Signature, signature.as_bytes());
    Ok(())
}

fn response(link: &mut Link, deadline: Instant) -> Result<Vec<u8>, Failure> {
    await_news(link, deadline)?;
    match link.message(MAX_STRANGER_MESSAGE_SIZE)? {
        (b'p', body) => Ok(body?),
        _ => Err(violation("the client has yet to sign in").into()),
    }
}
