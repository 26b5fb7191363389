//! A bare socket to the SQL port, for what a driver would not send or would hide.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{PATIENCE, Server};

pub const SYNC: &[u8] = b"S\0\0\0\x04";

pub struct Wire(pub TcpStream);

impl Wire {
    pub fn open(server: &Server) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", super::port(server))).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    pub fn ready(server: &Server) -> Self {
        let mut wire = Self::open(server);
        assert!(wire.exchange(&[&startup(3 << 16, "user\0u\0database\0test\0\0")]).ends_with("Z(I)"));
        wire
    }

    /// The replies up to ReadyForQuery, or to the end of the connection, which is `EOF`.
    pub fn exchange(&mut self, messages: &[&[u8]]) -> String {
        self.0.write_all(&messages.concat()).unwrap();
        let mut replies = Vec::new();
        while !replies.last().is_some_and(|last: &String| last.starts_with('Z') || last == "EOF") {
            replies.push(self.receive());
        }
        replies.join(" ")
    }

    /// A message's kind, and in brackets what tests look at.
    pub fn receive(&mut self) -> String {
        let mut header = [0; 5];
        if self.0.read_exact(&mut header).is_err() {
            return "EOF".into();
        }
        let mut body = vec![0; u32::from_be_bytes(*header.last_chunk().unwrap()) as usize - 4];
        self.0.read_exact(&mut body).unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\0').replace('\0', "=");
        let (kind, mut fields) = (char::from(header[0]), body.split(|&byte| byte == 0));
        match kind {
            'E' => format!("E({})", text(fields.find_map(|field| field.strip_prefix(b"C")).unwrap())),
            'C' | 'S' | 'Z' => format!("{kind}({})", text(&body)),
            'D' => format!("D({})", text(&body[6..])),
            _ => kind.into(),
        }
    }
}

pub fn startup(version: u32, fields: &str) -> Vec<u8> {
    [&(8 + fields.len() as u32).to_be_bytes(), &version.to_be_bytes(), fields.as_bytes()].concat()
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(4 + body.len() as u32).to_be_bytes(), body].concat()
}

pub fn query(text: &str) -> Vec<u8> {
    message(b'Q', format!("{text}\0").as_bytes())
}

pub fn parse(name: &str, text: &str, oids: &[u32]) -> Vec<u8> {
    let mut body = format!("{name}\0{text}\0").into_bytes();
    body.extend((oids.len() as u16).to_be_bytes().into_iter().chain(oids.iter().flat_map(|oid| oid.to_be_bytes())));
    message(b'P', &body)
}

/// The results are asked for as text.
pub fn bind(portal: &str, statement: &str, is_binary: bool, values: &[&[u8]]) -> Vec<u8> {
    let mut body = format!("{portal}\0{statement}\0").into_bytes();
    body.extend([1, is_binary.into(), values.len() as u16].map(u16::to_be_bytes).as_flattened());
    values.iter().for_each(|value| body.extend((value.len() as u32).to_be_bytes().iter().chain(*value)));
    message(b'B', &[&body[..], &[0, 0]].concat())
}

/// `target` is `S` or `P`, and a name.
pub fn describe(target: &str) -> Vec<u8> {
    message(b'D', format!("{target}\0").as_bytes())
}

pub fn execute(portal: &str, limit: u32) -> Vec<u8> {
    message(b'E', &[portal.as_bytes(), &[0], &limit.to_be_bytes()].concat())
}

/// Parse, Bind and Execute.
pub fn run(text: &str) -> Vec<u8> {
    [parse("", text, &[]), bind("", "", false, &[]), execute("", 0)].concat()
}
