//! Statements through PostgreSQL's simple protocol.
//!
//! The `postgres` crate would do, but it does not tell the types of a simple query's columns, which CSV and JSON need.

mod tls;
mod uri;

use std::io::{self, Read, Write};
use std::net::TcpStream;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{ErrorFields, Field, Message};
use postgres_protocol::message::frontend;
use uri::Uri;

use crate::error::{Error, Result};
use crate::print::Printer;
use crate::{Column, Connection, Kind};

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub struct Postgres {
    stream: Box<dyn Stream>,
    received: BytesMut,
    is_in_transaction: bool,
}

impl Postgres {
    /// `uri` is what follows the scheme.
    pub fn connect(uri: &str) -> Result<Self> {
        let uri = Uri::parse(uri)?;
        let socket = TcpStream::connect((uri.host.as_str(), uri.port))
            .map_err(|cause| Error::new(format!("cannot connect to {}, port {}: {cause}", uri.host, uri.port)))?;
        socket.set_nodelay(true)?;
        let mut this =
            Self { stream: tls::negotiate(socket, &uri)?, received: BytesMut::new(), is_in_transaction: false };
        this.sign_in(&uri).map(|()| this)
    }

    fn sign_in(&mut self, uri: &Uri) -> Result<()> {
        let settings = uri.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.send(|output| frontend::startup_message(settings, output))?;
        let mut scram = None;
        loop {
            match (self.receive()?, &mut scram) {
                (Message::AuthenticationSasl(_), None) => {
                    let missing = || Error::new("the server asks for a password: put it in the URI, or in PGPASSWORD");
                    let password = uri.password.as_ref().ok_or_else(missing)?;
                    let first = scram.insert(ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported()));
                    self.send(|output| frontend::sasl_initial_response(SCRAM_SHA_256, first.message(), output))?;
                }
                (Message::AuthenticationSaslContinue(challenge), Some(scram)) => {
                    scram.update(challenge.data())?;
                    self.send(|output| frontend::sasl_response(scram.message(), output))?;
                }
                (Message::AuthenticationSaslFinal(signature), Some(proved)) => {
                    proved.finish(signature.data())?;
                    scram = None;
                }
                (Message::AuthenticationOk | Message::ParameterStatus(_) | Message::BackendKeyData(_), None) => {}
                (Message::ReadyForQuery(_), None) => return Ok(()),
                (Message::ErrorResponse(error), _) => return Err(refusal(error.fields())?),
                _ => return Err(Error::new("the server does not sign clients in with SCRAM-SHA-256")),
            }
        }
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut output = BytesMut::new();
        write(&mut output)?;
        Ok(self.stream.write_all(&output).and_then(|()| self.stream.flush())?)
    }

    fn receive(&mut self) -> Result<Message> {
        loop {
            // The parser reserves whatever length a message claims.
            if self.received.first().is_some_and(|kind| !b"123ACDEIKNRSTZnstv".contains(kind)) {
                return Err(Error::new("the server does not speak the PostgreSQL protocol: is this its --sql-port?"));
            } else if let Some(message) = Message::parse(&mut self.received)? {
                return Ok(message);
            }
            let mut chunk = [0; 16 * 1024];
            match self.stream.read(&mut chunk)? {
                0 => return Err(Error::new("the server closed the connection")),
                size => self.received.extend_from_slice(&chunk[..size]),
            }
        }
    }
}

impl Connection for Postgres {
    fn run(&mut self, statement: &str, printer: &mut Printer<'_>) -> Result<String> {
        self.send(|output| frontend::query(statement, output))?;
        let mut outcome = Ok(String::new());
        loop {
            let message = match (self.receive(), &outcome) {
                // The server said why it was about to close the connection.
                (Err(_), Err(reason)) => return Err(Error::new(reason)),
                (message, _) => message?,
            };
            match message {
                Message::RowDescription(described) => {
                    printer.columns(described.fields().map(|field| Ok(column(&field))).collect()?)?
                }
                Message::DataRow(row) => {
                    let text =
                        |range: std::ops::Range<usize>| str::from_utf8(&row.buffer()[range]).map_err(io::Error::other);
                    printer.row(&row.ranges().map(|range| range.map(text).transpose()).collect::<Vec<_>>()?)?;
                }
                Message::CommandComplete(complete) => outcome = Ok(complete.tag()?.to_owned()),
                Message::NoticeResponse(notice) => printer.notice(&field(notice.fields(), b'M')?),
                Message::ErrorResponse(error) => outcome = Err(refusal(error.fields())?),
                Message::ReadyForQuery(ready) => {
                    self.is_in_transaction = ready.status() != b'I';
                    return outcome;
                }
                _ => {}
            }
        }
    }

    fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }
}

fn column(field: &Field<'_>) -> Column {
    let kind = match field.type_oid() {
        20 | 21 | 23 | 700 | 701 | 1700 => Kind::Number,
        16 => Kind::Bool,
        114 | 3802 => Kind::Json,
        _ => Kind::Text,
    };
    Column { name: field.name().to_owned(), kind }
}

fn field(mut fields: ErrorFields<'_>, code: u8) -> io::Result<String> {
    let found = fields.find(|field| Ok(field.type_() == code))?;
    Ok(found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned()).unwrap_or_default())
}

fn refusal(mut fields: ErrorFields<'_>) -> io::Result<Error> {
    let (mut state, mut message, mut position) = Default::default();
    while let Some(field) = fields.next()? {
        let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
        match field.type_() {
            b'C' => state = text,
            b'M' => message = text,
            b'P' => position = text.parse().ok(),
            _ => {}
        }
    }
    Ok(Error::refusal(&state, &message, position))
}
