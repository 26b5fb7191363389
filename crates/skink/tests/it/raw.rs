//! A bare socket to a test's server, for what a driver would not send or would hide.

use std::io::{Read, Write};
use std::net::TcpStream;

use skink_value::notation::parse_document;
use skink_value::{Doc, DocBuf, Value};

use crate::harness::{PATIENCE, Server};

pub const OP_MSG: i32 = 2013;
pub const REQUEST_ID: i32 = 77;

pub struct Socket(pub TcpStream);

pub struct Reply {
    pub id: i32,
    pub response_to: i32,
    pub opcode: i32,
    pub flags: u32,
    pub body: DocBuf,
    pub frame: Vec<u8>,
}

impl Socket {
    pub fn to(server: &Server) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    pub fn send(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.write_all(bytes).unwrap();
        self
    }

    pub fn receive(&mut self) -> Reply {
        let mut frame = vec![0; 4];
        self.0.read_exact(&mut frame).unwrap();
        let int_at = |frame: &[u8], at: usize| i32::from_le_bytes(*frame[at..].first_chunk().unwrap());
        frame.resize(int_at(&frame, 0) as usize, 0);
        self.0.read_exact(&mut frame[4..]).unwrap();
        let [id, response_to, opcode, flags] = [4, 8, 12, 16].map(|at| int_at(&frame, at));
        let body = Doc::split_first(&frame[if opcode == OP_MSG { 21 } else { 36 }..]).unwrap().0.to_owned();
        Reply { id, response_to, opcode, flags: flags as u32, body, frame }
    }

    /// Runs a command, on the database `test` unless it names another.
    pub fn run(&mut self, command: &str) -> DocBuf {
        self.send(&message(0, &body(command))).receive().body
    }

    pub fn is_closed(&mut self) -> bool {
        self.0.read(&mut [0]).is_ok_and(|size| size == 0)
    }
}

pub fn header(length: i32, opcode: i32) -> Vec<u8> {
    [length, REQUEST_ID, 0, opcode].map(i32::to_le_bytes).concat()
}

pub fn frame(opcode: i32, payload: &[u8]) -> Vec<u8> {
    [&header(16 + payload.len() as i32, opcode), payload].concat()
}

pub fn message(flags: u32, sections: &[u8]) -> Vec<u8> {
    frame(OP_MSG, &[&flags.to_le_bytes(), sections].concat())
}

/// A body section.
pub fn body(command: &str) -> Vec<u8> {
    let mut command = parse_document(command).unwrap();
    if !command.contains("$db") {
        command.push("$db", "test");
    }
    [&[0], command.as_bytes()].concat()
}

/// A document sequence section.
pub fn sequence(name: &str, documents: &[u8]) -> Vec<u8> {
    let size = (5 + name.len() + documents.len()) as i32;
    [&[1][..], &size.to_le_bytes(), name.as_bytes(), &[0], documents].concat()
}

/// The value at a dotted path of a reply, as text.
pub fn at(reply: &Doc, path: &str) -> String {
    let found = path.split('.').try_fold(Value::Document(reply), |value, name| match value {
        Value::Array(array) => array.as_doc().get(name),
        _ => value.as_doc()?.get(name),
    });
    found.unwrap_or_else(|| panic!("no {path} in {reply}")).to_string()
}
