//! Where records end up: in the collection, on standard output or in another file, or in a report of why not.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Stdout, Write};

use bson::{Document, RawDocumentBuf};
use skink_value::{Doc, DocBuf, MAX_DOCUMENT_SIZE};

use crate::console::say;
use crate::error::{Context, Result};
use crate::print;
use crate::write::{Batch, Refusal, Writer, owned};

/// Where a record is in its file. It prints as what follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The first and the last.
    Lines(u64, u64),
    Byte(u64),
    Row(u64),
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Lines(first, last) if last > first => write!(f, "lines {first} to {last}"),
            Self::Lines(line, _) => write!(f, "line {line}"),
            Self::Byte(offset) => write!(f, "byte {offset}"),
            Self::Row(number) => write!(f, "row {number}"),
        }
    }
}

pub enum Target<'a> {
    Collection(Writer),
    /// On standard output, for a dry run.
    Shown,
    Other(&'a mut dyn FnMut(&Doc) -> Result<()>),
}

pub struct Sink<'a> {
    /// The name of the file being read.
    pub file: String,
    pub imported: u64,
    pub rejected: u64,
    /// Whether the destination has failed, so that there is no point in reading on.
    pub is_broken: bool,
    target: Target<'a>,
    output: BufWriter<Stdout>,
    batch: Batch,
    places: Vec<Place>,
}

impl<'a> Sink<'a> {
    pub fn new(target: Target<'a>) -> Self {
        let (file, imported, rejected, is_broken, batch, places) = Default::default();
        Self { file, imported, rejected, is_broken, target, output: BufWriter::new(io::stdout()), batch, places }
    }

    pub fn note(&self, remark: impl Display) {
        say(format_args!("{}: {remark}", self.file));
    }

    pub fn reject(&mut self, place: Place, reason: impl Display) {
        say(format_args!("{}, {place}: {reason}", self.file));
        self.rejected += 1;
    }

    /// Takes a record, or why it is bad. It fails only if the destination does.
    pub fn take(&mut self, place: Place, record: Result<Document>) -> Result<()> {
        self.take_raw(place, record.and_then(|document| Ok(owned(RawDocumentBuf::try_from(&document)?))))
    }

    pub fn take_raw(&mut self, place: Place, record: Result<DocBuf>) -> Result<()> {
        match record {
            Err(reason) => self.reject(place, reason),
            Ok(document) if document.size() > MAX_DOCUMENT_SIZE => self.reject(place, "the document is over 16 MiB"),
            Ok(document) if let Target::Other(take) = &mut self.target => take(&document)?,
            Ok(document) if let Target::Shown = self.target => match print::extended_json(&document) {
                Ok(line) => {
                    writeln!(self.output, "{line}").inspect_err(|_| self.is_broken = true).context("cannot print")?;
                    self.imported += 1;
                }
                Err(reason) => self.reject(place, format_args!("it cannot be shown as JSON: {reason}")),
            },
            Ok(document) => {
                if !self.batch.has_room_for(&document) {
                    self.flush()?;
                }
                self.batch.push(document);
                self.places.push(place);
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let (batch, places) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.places));
        let refusals = match (&self.target, places.first()) {
            (Target::Collection(writer), Some(first)) => {
                writer.insert(&batch).context(format_args!("the records from {first} on were not confirmed"))
            }
            _ => self.output.flush().map(|()| Vec::new()).context("cannot print"),
        };
        let refusals = refusals.inspect_err(|_| self.is_broken = true)?;
        self.imported += batch.len().saturating_sub(refusals.len()) as u64;
        for Refusal { index, reason } in refusals {
            self.reject(places[index], format_args!("the server refused it: {reason}"));
        }
        Ok(())
    }
}
