//! Writes the messages that a server sends.
//!
//! Invariant: the buffer holds only whole messages.

use skink_sql::{Column, Datum, Error, Result, Status, Type};

use super::fields::Formats;
use super::{LIMIT_EXCEEDED, binary};

/// An error may quote a value of any size.
const LONGEST_MESSAGE: usize = 8 * 1024;

const LARGEST_ROW: usize = 256 << 20;

/// Drivers know by these words that a prepared statement is to be prepared again.
pub const STALE_STATEMENT: &str = "cached plan must not change result type";

#[derive(Default)]
pub struct Replies(Vec<u8>);

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    /// The connection ends.
    Fatal,
}

/// The messages that have no fields.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Signal {
    Parsed = b'1',
    Bound = b'2',
    Closed = b'3',
    NoData = b'n',
    Suspended = b's',
    EmptyQuery = b'I',
}

/// The steps of signing in.
#[derive(Clone, Copy)]
pub enum Authentication {
    Done = 0,
    Mechanisms = 10,
    Challenge = 11,
    Signature = 12,
}

impl Replies {
    pub fn pending(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self, kept_capacity: usize) {
        self.0.clear();
        self.0.shrink_to(kept_capacity);
    }

    pub fn signal(&mut self, signal: Signal) {
        self.message(signal as u8, |_| ());
    }

    pub fn authentication(&mut self, step: Authentication, payload: &[u8]) {
        self.message(b'R', |body| body.extend((step as i32).to_be_bytes().iter().chain(payload)));
    }

    /// Says that the server speaks 3.0, and none of these extensions.
    pub fn negotiate(&mut self, unknown_options: &[&str]) {
        self.message(b'v', |body| {
            body.extend([3 << 16, unknown_options.len() as i32].map(i32::to_be_bytes).as_flattened());
            unknown_options.iter().for_each(|name| text(body, name));
        });
    }

    pub fn cancel_key(&mut self, id: i32, secret: i32) {
        self.message(b'K', |body| body.extend([id, secret].map(i32::to_be_bytes).as_flattened()));
    }

    pub fn setting(&mut self, name: &str, value: &str) {
        self.message(b'S', |body| [name, value].into_iter().for_each(|each| text(body, each)));
    }

    pub fn ready(&mut self, status: Status) {
        let letter = match status {
            Status::Idle => b'I',
            Status::InTransaction => b'T',
            Status::Failed => b'E',
        };
        self.message(b'Z', |body| body.push(letter));
    }

    pub fn complete(&mut self, tag: &str) {
        self.message(b'C', |body| text(body, tag));
    }

    pub fn error(&mut self, severity: Severity, error: &Error) {
        let severity = match severity {
            Severity::Error => "ERROR",
            Severity::Fatal => "FATAL",
        };
        let position = error.position.map(|position| position.to_string());
        let routine = error.message.starts_with(STALE_STATEMENT).then_some((b'R', "RevalidateCachedQuery"));
        let more = position.as_deref().map(|position| (b'P', position)).into_iter().chain(routine);
        self.report(b'E', severity, error.state.0, &error.message, more);
    }

    pub fn notice(&mut self, message: &str) {
        self.report(b'N', "NOTICE", "00000", message, std::iter::empty());
    }

    fn report<'a>(
        &mut self,
        kind: u8,
        severity: &'a str,
        state: &'a str,
        message: &'a str,
        more: impl Iterator<Item = (u8, &'a str)>,
    ) {
        let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        self.message(kind, |body| {
            for (code, field) in
                [(b'S', severity), (b'V', severity), (b'C', state), (b'M', message)].into_iter().chain(more)
            {
                body.push(code);
                text(body, field);
            }
            body.push(0);
        });
    }

    pub fn parameters(&mut self, oids: &[u32]) {
        self.message(b't', |body| {
            body.extend((oids.len() as u16).to_be_bytes());
            body.extend(oids.iter().flat_map(|oid| oid.to_be_bytes()));
        });
    }

    pub fn columns(&mut self, columns: &[Column], formats: &Formats) -> Result<()> {
        let count = count_of(columns)?;
        self.message(b'T', |body| {
            body.extend(count.to_be_bytes());
            for (place, column) in columns.iter().enumerate() {
                text(body, &column.name);
                // It is no table's column, and its type has no modifier.
                body.extend([0; 6].into_iter().chain(column.kind.oid().to_be_bytes()));
                body.extend(fixed_size(column.kind).to_be_bytes().into_iter().chain((-1_i32).to_be_bytes()));
                body.extend(u16::from(formats.is_binary(place)).to_be_bytes());
            }
        });
        Ok(())
    }

    /// The values must be of their columns' types.
    pub fn row(&mut self, row: &[Datum], columns: &[Column], formats: &Formats) -> Result<()> {
        let (start, count) = (self.0.len(), count_of(columns)?);
        let written = self.message(b'D', |body| {
            body.extend(count.to_be_bytes());
            for (place, (datum, column)) in row.iter().zip(columns).enumerate() {
                match datum {
                    Datum::Null => body.extend((-1_i32).to_be_bytes()),
                    _ if formats.is_binary(place) => sized(body, 0, |body| binary::write(datum, column.kind, body))?,
                    _ => sized(body, 0, |body| body.extend(datum.to_text(column.kind).as_bytes())),
                }
                if body.len() - start > LARGEST_ROW {
                    return Err(Error::new(
                        LIMIT_EXCEEDED,
                        format!("a row can take at most {} MiB", LARGEST_ROW >> 20),
                    ));
                }
            }
            Ok(())
        });
        written.inspect_err(|_| self.0.truncate(start))
    }

    fn message<T>(&mut self, kind: u8, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.0.push(kind);
        sized(&mut self.0, 4, fill)
    }
}

/// Puts before what `fill` writes its length, plus `extra`.
fn sized<T>(output: &mut Vec<u8>, extra: usize, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    output.extend([0; 4]);
    let start = output.len();
    let filled = fill(output);
    let length = (output.len() - start + extra) as u32;
    output[start - 4..start].copy_from_slice(&length.to_be_bytes());
    filled
}

/// A zero within it would be taken for its end.
fn text(output: &mut Vec<u8>, text: &str) {
    output.extend(text.bytes().filter(|&byte| byte != 0).chain([0]));
}

fn count_of(columns: &[Column]) -> Result<i16> {
    let too_many = |_| Error::new(LIMIT_EXCEEDED, format!("a result can have at most {} columns", i16::MAX));
    i16::try_from(columns.len()).map_err(too_many)
}

fn fixed_size(kind: Type) -> i16 {
    match kind {
        Type::Bool => 1,
        Type::Int4 | Type::Date => 4,
        Type::Int8 | Type::Float8 | Type::Time | Type::Timestamp | Type::TimestampTz => 8,
        Type::Uuid | Type::Interval => 16,
        _ => -1,
    }
}
