//! Commands to one member, which may be down or stuck.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use base64::Engine;
use skink_value::{Doc, DocBuf, Value};

use crate::raw::{body, message};

pub const ANY_MEMBER: &str = "$readPreference: {mode: 'nearest'}";

pub struct Line {
    host: String,
    patience: Duration,
    stream: Option<TcpStream>,
}

impl Line {
    pub fn new(host: &str, patience: Duration) -> Self {
        Self { host: host.to_owned(), patience, stream: None }
    }

    /// `None` if no reply comes.
    pub fn try_run(&mut self, command: &str) -> Option<DocBuf> {
        let mut stream = self.stream.take().or_else(|| TcpStream::connect(&self.host).ok())?;
        stream.set_read_timeout(Some(self.patience)).ok()?;
        stream.write_all(&message(0, &body(command))).ok()?;
        let mut size = [0; 4];
        stream.read_exact(&mut size).ok()?;
        let mut rest = vec![0; u32::from_le_bytes(size) as usize - 4];
        stream.read_exact(&mut rest).ok()?;
        self.stream = Some(stream);
        Some(Doc::split_first(&rest[17..]).unwrap().0.to_owned())
    }
}

pub fn number(reply: &Doc, path: &str) -> Option<i64> {
    let found = path.split('.').try_fold(Value::Document(reply), |value, name| match value {
        Value::Array(array) => array.as_doc().get(name),
        _ => value.as_doc()?.get(name),
    });
    found?.as_number()?.to_exact_i64()
}

/// 0 for success.
pub fn code(reply: &Doc) -> i64 {
    ["code", "writeErrors.0.code", "writeConcernError.code"].iter().find_map(|path| number(reply, path)).unwrap_or(0)
}

/// Of a `find` or a `getMore`.
pub fn batch(reply: &Doc) -> Vec<DocBuf> {
    let cursor = reply.get("cursor").and_then(Value::as_doc).unwrap_or_else(|| panic!("no cursor in {reply}"));
    let batch = cursor.get("firstBatch").or(cursor.get("nextBatch")).and_then(Value::as_array).unwrap();
    batch.iter().map(|document| document.as_doc().unwrap().to_owned()).collect()
}

/// The fields of a retryable write.
pub fn numbered(session: u64, number: u64) -> String {
    let id = base64::prelude::BASE64_STANDARD.encode(u128::from(session).to_be_bytes());
    format!("lsid: {{id: BinData(4, '{id}')}}, txnNumber: Long({number})")
}
