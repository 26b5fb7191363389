//! The one server that is watched, and its replies.
//!
//! Replies stay raw BSON and are read in place: this program often shares the server's cores, and must not be what it measures.

use std::sync::mpsc::channel;
use std::time::Duration;

use mongodb::bson::{Document, doc};
use mongodb::error::ErrorKind;
use mongodb::sync::{Client, Database};
use skink_transfer::connect_to_each;
use skink_value::{Array, Code, Doc, DocBuf, Value};
use tokio::runtime::Runtime;

use crate::Result;
use crate::words::say;

/// No command that is sent here should take much over a second.
const PATIENCE: Duration = Duration::from_secs(60);

const ANOTHER_MEMBER: &str = "name one member in the URI, and add directConnection=true";

pub struct Server {
    /// Never more of the URI than its host and port.
    pub host: String,
    admin: Database,
    /// The driver gives raw replies only to asynchronous callers.
    runtime: Runtime,
}

impl Server {
    /// Of a replica set, the member that is primary now. It stays the one that is watched.
    pub fn connect(uri: &str) -> Result<Self> {
        let (host, client) = match <[_; 1]>::try_from(connect_to_each(uri)?) {
            Ok([only]) => only,
            Err(members) => {
                let primary = primary_among(members).ok_or(format!("no primary answers: {ANOTHER_MEMBER}"))?;
                say(format!("{} is the primary, and only it is watched. For another, {ANOTHER_MEMBER}.", primary.0));
                primary
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { host, admin: client.database("admin"), runtime })
    }

    pub fn run(&self, command: Document) -> Result<DocBuf> {
        let reply = async { tokio::time::timeout(PATIENCE, self.admin.run_command(command).as_raw()).await };
        match self.runtime.block_on(reply) {
            Ok(Ok(reply)) => {
                Doc::validate(reply.as_bytes())?;
                Ok(DocBuf::from_trusted(reply.into_bytes()))
            }
            Ok(Err(error)) => Err(format!("{}: {}", self.host, explain(error)).into()),
            Err(_) => Err(format!("{}: no answer in {} seconds", self.host, PATIENCE.as_secs()).into()),
        }
    }
}

/// Asks all at once, so that a member which is down delays nothing.
fn primary_among(members: Vec<(String, Client)>) -> Option<(String, Client)> {
    let (sender, primaries) = channel();
    for (host, client) in members {
        let sender = sender.clone();
        std::thread::spawn(move || {
            let hello = client.database("admin").run_command(doc! { "hello": 1 }).run();
            if hello.is_ok_and(|hello| hello.get_bool("isWritablePrimary").unwrap_or(false)) {
                _ = sender.send((host, client));
            }
        });
    }
    drop(sender);
    primaries.recv().ok()
}

fn explain(error: mongodb::error::Error) -> String {
    match &*error.kind {
        ErrorKind::Command(reply) if reply.code == Code::CommandNotFound.0 => {
            "the server is not Skink. On its machine, `skink trace --pid PID` shows the reads and writes of any process"
                .into()
        }
        ErrorKind::Command(reply) if reply.code == Code::Unauthorized.0 => {
            format!("{}. Connect as a user who has the role clusterMonitor", reply.message.trim_end_matches('.'))
        }
        _ => skink_transfer::Error::from(error).to_string(),
    }
}

/// A count of any numeric type.
pub fn as_count(value: Value) -> Option<u64> {
    value.as_number()?.to_exact_i64()?.try_into().ok()
}

pub fn count(reply: &Doc, name: &str) -> Result<u64> {
    reply.get(name).and_then(as_count).ok_or_else(|| malformed(name))
}

pub fn array<'a>(reply: &'a Doc, name: &str) -> Result<&'a Array> {
    reply.get(name).and_then(Value::as_array).ok_or_else(|| malformed(name))
}

pub fn malformed(field: &str) -> Box<dyn std::error::Error> {
    format!("the server's reply has no valid `{field}`: use the same version of skink as the server").into()
}
