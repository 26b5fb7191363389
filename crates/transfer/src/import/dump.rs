//! A collection as `mongodump` writes it: BSON documents, end to end.

use std::io::Read;

use skink_value::{Doc, DocBuf};

use super::sink::{Place, Sink};
use super::{Input, LONGEST_RECORD};
use crate::error::{Result, ensure};

const SMALLEST_DOCUMENT: usize = 5;

pub fn read(mut input: Input, sink: &mut Sink) -> Result<()> {
    let (mut bytes, mut offset) = (input.bytes()?, 0);
    loop {
        let mut document = Vec::new();
        if bytes.by_ref().take(4).read_to_end(&mut document)? == 0 {
            return Ok(());
        }
        let size = document.first_chunk().map_or(SMALLEST_DOCUMENT, |&size| u32::from_le_bytes(size) as usize);
        // Only its size says where a document ends, so nothing after a wrong one can be trusted.
        ensure!(
            (SMALLEST_DOCUMENT..=LONGEST_RECORD).contains(&size),
            "no BSON document starts at byte {offset}, so the rest cannot be read"
        );
        bytes.by_ref().take(size as u64 - 4).read_to_end(&mut document)?;
        ensure!(document.len() == size, "the file ends within the document at byte {offset}");
        let checked = Doc::validate(&document).map(drop).map_err(Into::into);
        sink.take_raw(Place::Byte(offset), checked.map(|()| DocBuf::from_trusted(document)))?;
        offset += size as u64;
    }
}
