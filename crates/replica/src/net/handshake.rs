//! Opens a connection between two members.
//!
//! ```text
//! caller: "SKINKSET" | version: u8 | wants TLS: u8 | its own port: u16 | 0: u32      no MongoDB message starts so
//! callee: verdict: u8
//! the TLS handshake, if it is wanted
//! callee: a nonce
//! caller: a nonce, its proof, and who it is
//! callee: its proof, or why it refuses
//! ```
//!
//! A proof is an HMAC, by the key file, of both nonces and the TLS session. The callee gives its own only after it has checked
//! the caller's, so a stranger gets nothing to guess the key from.

use std::io;
use std::sync::Arc;

use ring::hmac;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ConnectionCommon, ServerConfig};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::frame::{self, Inbound, Outbound, Socket};
use crate::node::Node;
use crate::raft::NodeId;

pub const PREAMBLE_SIZE: usize = 16;
const MAGIC: &[u8; 8] = b"SKINKSET";
const VERSION: u8 = 1;

type Secret = [u8; 32];

#[derive(Clone, Default)]
pub struct Security {
    /// What the key file holds, or nothing.
    pub key: Vec<u8>,
    /// Set if clients must sign in and there is no key, so that nobody can be taken for a member.
    pub admits_nobody: bool,
    pub accepting: Option<Arc<ServerConfig>>,
    pub requires_tls: bool,
    /// `None` to dial without TLS, or the reason why it cannot be used.
    pub dialling: Option<Result<Arc<ClientConfig>, String>>,
}

#[derive(Clone, Copy)]
enum Verdict {
    GoOn,
    NoSet,
    OtherVersion,
    NeedsTls,
    HasNoTls,
}

const REFUSALS: [&str; 4] = [
    "it was not started with --replSet",
    "it runs a release of Skink that speaks another version of the members' protocol",
    "it accepts only TLS, and this member's --tlsMode is not preferTLS or requireTLS",
    "it has no --tlsMode, and this member uses TLS",
];

/// Who has dialled, and whom they want.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    set_name: String,
    pub set: Option<[u8; 12]>,
    /// `None` if any node will do.
    pub wanted: Option<NodeId>,
}

pub fn is_from_member(first_bytes: &[u8]) -> bool {
    first_bytes.starts_with(MAGIC)
}

/// What a server that is in no set answers a member with.
pub fn refusal_without_set() -> [u8; 1] {
    [Verdict::NoSet as u8]
}

fn refused(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, reason.into())
}

fn nonce() -> io::Result<Secret> {
    let mut nonce = Secret::default();
    getrandom::fill(&mut nonce).map(|()| nonce).map_err(|error| io::Error::other(error.to_string()))
}

fn session_of<Side>(tls: &ConnectionCommon<Side>) -> io::Result<Secret> {
    tls.export_keying_material(Secret::default(), b"EXPERIMENTAL skink member", None).map_err(io::Error::other)
}

struct Transcript {
    key: hmac::Key,
    text: Vec<u8>,
}

impl Transcript {
    fn new(security: &Security, parts: [Secret; 3]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &security.key), text: parts.concat() }
    }

    fn proof(&self, side: &[u8]) -> Vec<u8> {
        hmac::sign(&self.key, &[side, &self.text].concat()).as_ref().to_vec()
    }

    fn proves(&self, side: &[u8], proof: &[u8]) -> bool {
        hmac::verify(&self.key, &[side, &self.text].concat(), proof).is_ok()
    }
}

pub async fn dial(node: &Node, host: &str, wanted: Option<NodeId>) -> io::Result<(Inbound, Outbound)> {
    let security = &node.settings.security;
    let tls = security.dialling.clone().transpose().map_err(refused)?;
    let mut stream = TcpStream::connect(host).await?;
    stream.set_nodelay(true)?;
    stream
        .write_all(&[&MAGIC[..], &[VERSION, tls.is_some().into()], &node.settings.port.to_le_bytes(), &[0; 4]].concat())
        .await?;
    let verdict = stream.read_u8().await.map_err(|_| io::Error::other("it did not answer as a Skink server does"))?;
    if let Some(refusal) = verdict.checked_sub(1) {
        return Err(refused(*REFUSALS.get(usize::from(refusal)).unwrap_or(&"it is not a Skink server")));
    }
    let (socket, session): (Box<dyn Socket>, _) = match tls {
        None => (Box::new(stream), Secret::default()),
        Some(config) => {
            let name = host.rsplit_once(':').map_or(host, |(name, _)| name).trim_matches(['[', ']']);
            let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
            let stream = TlsConnector::from(config).connect(name, stream).await?;
            let session = session_of(stream.get_ref().1)?;
            (Box::new(stream), session)
        }
    };
    let (mut inbound, mut outbound) = frame::split(socket);
    let (theirs, own) = (inbound.receive().await?, nonce()?);
    let transcript = Transcript::new(security, [theirs, own, session]);
    let caller = Caller { set_name: node.settings.name.clone(), set: node.set_id(), wanted };
    outbound.send(&(own, transcript.proof(b"caller"), caller)).await?;
    let proof = inbound.receive::<Result<Vec<u8>, String>>().await?.map_err(refused)?;
    if !transcript.proves(b"callee", &proof) {
        return Err(refused("it does not have this member's --keyFile"));
    }
    inbound.trust();
    Ok((inbound, outbound))
}

pub async fn accept(
    node: &Node,
    mut stream: TcpStream,
    preamble: [u8; PREAMBLE_SIZE],
) -> io::Result<(Inbound, Outbound, Caller)> {
    let security = &node.settings.security;
    let (version, wants_tls) = (preamble[8], preamble[9] != 0);
    let verdict = match (wants_tls, &security.accepting) {
        _ if version != VERSION => Verdict::OtherVersion,
        (false, _) if security.requires_tls => Verdict::NeedsTls,
        (true, None) => Verdict::HasNoTls,
        _ => Verdict::GoOn,
    };
    stream.write_u8(verdict as u8).await?;
    let (socket, session): (Box<dyn Socket>, _) = match (verdict, security.accepting.clone().filter(|_| wants_tls)) {
        (Verdict::GoOn, None) => (Box::new(stream), Secret::default()),
        (Verdict::GoOn, Some(config)) => {
            let stream = TlsAcceptor::from(config).accept(stream).await?;
            let session = session_of(stream.get_ref().1)?;
            (Box::new(stream), session)
        }
        _ => return Err(refused("its protocol version or its use of TLS is not this member's")),
    };
    let (mut inbound, mut outbound) = frame::split(socket);
    let own = nonce()?;
    outbound.send(&own).await?;
    let (theirs, proof, caller): (Secret, Vec<u8>, Caller) = inbound.receive().await?;
    let transcript = Transcript::new(security, [own, theirs, session]);
    let answer = if security.admits_nobody {
        Err("a member with --auth needs a --keyFile to know the others by".to_owned())
    } else if !transcript.proves(b"caller", &proof) {
        Err("the two members do not have the same --keyFile".to_owned())
    } else {
        caller.check(node).map(|()| transcript.proof(b"callee"))
    };
    outbound.send(&answer).await?;
    inbound.trust();
    answer.map(|_| (inbound, outbound, caller)).map_err(refused)
}

impl Caller {
    pub fn check(&self, node: &Node) -> Result<(), String> {
        let (theirs, own) = (&self.set_name, &node.settings.name);
        if theirs != own {
            Err(format!("the two members have different set names, '{theirs}' and '{own}'"))
        } else if self.set.zip(node.set_id()).is_some_and(|(theirs, own)| theirs != own) {
            Err(format!("the two members' data folders belong to different sets that are both named '{own}'"))
        } else if self.wanted.is_some_and(|wanted| wanted != node.id) {
            Err(Self::REPLACED.into())
        } else {
            Ok(())
        }
    }

    /// No fault, as the set mends that by itself.
    pub const REPLACED: &str = "its data folder has been replaced";
}
