//! Checks bytes from outside before anything else reads them.

use crate::document::length_prefix;
use crate::{Doc, Field, Kind, Result, Value, ensure, error};

/// The largest document that can be stored.
pub const MAX_DOCUMENT_SIZE: usize = 16 * 1024 * 1024;

/// How deeply a stored document may nest; the document itself is level one.
pub const MAX_STORED_DEPTH: usize = 180;

/// How deeply a command may nest. It leaves room to wrap any stored document, and bounds all recursion over BSON.
pub const MAX_MESSAGE_DEPTH: usize = 200;

impl Doc {
    /// Checks that `bytes` is exactly one well-formed document, nested at most [`MAX_MESSAGE_DEPTH`] levels.
    pub fn validate(bytes: &[u8]) -> Result<&Doc> {
        check_document(bytes, MAX_MESSAGE_DEPTH)?;
        Ok(Doc::from_trusted(bytes))
    }

    /// Validates the document that `bytes` starts with, and returns it with the bytes that follow.
    pub fn split_first(bytes: &[u8]) -> Result<(&Doc, &[u8])> {
        let size =
            length_prefix(bytes).ok_or_else(|| error!(InvalidBSON, "a document is cut off within its length"))?;
        let (doc, rest) = bytes.split_at_checked(size).ok_or_else(|| {
            error!(InvalidBSON, "a document claims {} bytes, but only {} remain", size as i32, bytes.len())
        })?;
        Ok((Doc::validate(doc)?, rest))
    }

    /// Whether the document has more than `levels` levels, itself included. Recurses no deeper than that.
    pub fn nests_deeper_than(&self, levels: usize) -> bool {
        // A level takes at least a tag, an empty name, a length and a terminator.
        const SMALLEST_LEVEL: usize = 7;
        if self.size() <= levels * SMALLEST_LEVEL {
            return false;
        }
        levels == 0
            || self.iter().any(|field| {
                matches!(field.kind(), Kind::Document | Kind::Array)
                    && Doc::from_trusted(field.payload()).nests_deeper_than(levels - 1)
            })
    }
}

fn check_document(bytes: &[u8], levels_left: usize) -> Result<()> {
    ensure!(levels_left > 0, Overflow, "BSON is nested deeper than the limit of {MAX_MESSAGE_DEPTH} levels");
    ensure!(
        bytes.len() >= 5 && length_prefix(bytes) == Some(bytes.len()),
        InvalidBSON,
        "a document's declared length does not match its {} bytes",
        bytes.len()
    );
    let mut fields = Doc::from_trusted(bytes).iter();
    for field in &mut fields {
        check_value(field, levels_left)?;
    }
    match fields.remainder() {
        [0] => Ok(()),
        [] => Err(error!(InvalidBSON, "a document has no terminating NUL")),
        [0, ..] => Err(error!(InvalidBSON, "a document ends before its declared length")),
        [tag, ..] if Kind::from_tag(*tag).is_none() => Err(error!(InvalidBSON, "unknown BSON type {tag:#04x}")),
        _ => Err(error!(InvalidBSON, "a field runs past the end of its document")),
    }
}

#[inline]
fn check_value(field: Field<'_>, levels_left: usize) -> Result<()> {
    let payload = field.payload();
    let well_formed = match field.kind() {
        Kind::Document | Kind::Array => return check_document(payload, levels_left - 1),
        Kind::String | Kind::Symbol | Kind::JavaScript => starts_with_string(payload),
        Kind::DbPointer => starts_with_string(payload),
        Kind::Bool => matches!(payload, [0 | 1]),
        Kind::JavaScriptWithScope => {
            if let Value::JavaScriptWithScope { scope, .. } = field.value() {
                check_document(scope.as_bytes(), levels_left - 1)?;
            }
            payload.get(4..).is_some_and(starts_with_string)
        }
        _ => true,
    };
    ensure!(well_formed, InvalidBSON, "field '{}' holds a malformed {}", field.name(), field.kind());
    Ok(())
}

#[inline]
fn starts_with_string(bytes: &[u8]) -> bool {
    length_prefix(bytes).is_some_and(|length| length > 0 && bytes.get(3 + length) == Some(&0))
}
