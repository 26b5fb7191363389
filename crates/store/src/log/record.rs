//! The framing of the log. Records start at multiples of eight bytes.
//!
//! ```text
//! checksum: u32 | kind: u8 | payload size: u24 | committed: u64 | index: u64 | synced: u64 | payload | padding
//! ```
//!
//! The checksum is the CRC32C of the rest of the header and the payload, XORed with the segment's salt, so that
//! neither old contents nor a user's document can pass for a record. `synced` is the last index known to be on disk when the
//! record was written. `committed` is the last that readers could see then, which in a replica set lags behind.

use super::{Position, Salt};
use crate::Stamp;
use crate::codec::{Put, Reader, crc32c};

pub const HEADER_SIZE: usize = 32;
pub const ALIGNMENT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// All or part of a batch. A chain of parts takes effect at its last one.
    Batch { first: bool, last: bool },
    /// Only there to say how far the log is synced.
    Seal,
    /// Ends a segment, and shows that the next one exists.
    Continued,
}

impl Kind {
    fn tag(self) -> u8 {
        match self {
            Kind::Seal => 1,
            Kind::Continued => 2,
            Kind::Batch { first, last } => 4 | u8::from(first) << 1 | u8::from(last),
        }
    }

    fn from_tag(tag: u8) -> Option<Self> {
        match tag {
            1 => Some(Kind::Seal),
            2 => Some(Kind::Continued),
            4..8 => Some(Kind::Batch { first: tag & 2 != 0, last: tag & 1 != 0 }),
            _ => None,
        }
    }
}

pub struct Record<'a> {
    pub kind: Kind,
    /// A record that is not of a batch has no index of its own, and carries that of the next.
    pub index: Position,
    pub synced: Position,
    pub committed: Position,
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn size(&self) -> usize {
        HEADER_SIZE + self.payload.len().next_multiple_of(ALIGNMENT)
    }

    /// What the header that `bytes` starts with says, before anything is checked.
    pub fn claimed_size(bytes: &[u8]) -> Option<usize> {
        let kind_and_size = Reader(bytes.get(4..)?).u32()?;
        Some(HEADER_SIZE + (kind_and_size as usize >> 8).next_multiple_of(ALIGNMENT))
    }

    /// The stamp of the batch that this record starts.
    #[inline]
    pub fn stamp(&self) -> Option<Stamp> {
        matches!(self.kind, Kind::Batch { first: true, .. }).then(|| crate::batch::stamp_of(self.payload))?
    }

    /// Replaces the contents of `out`.
    pub fn encode(&self, salt: Salt, out: &mut Vec<u8>) {
        out.clear();
        out.put_u32(0);
        out.put_u32((self.payload.len() as u32) << 8 | u32::from(self.kind.tag()));
        out.put_u64(self.committed.0);
        out.put_u64(self.index.0);
        out.put_u64(self.synced.0);
        out.extend_from_slice(self.payload);
        let checksum = crc32c(&out[4..]) ^ salt.0;
        out[..4].copy_from_slice(&checksum.to_le_bytes());
        out.resize(self.size(), 0);
    }

    /// The record that `bytes` seems to start with, if its index is `plausible`, and whether it is intact.
    /// The index is tested first, so that searching through garbage seldom costs a checksum.
    pub fn decode(bytes: &'a [u8], salt: Salt, plausible: &std::ops::Range<u64>) -> Option<(Self, bool)> {
        let mut reader = Reader(bytes);
        let (checksum, kind_and_size) = (reader.u32()?, reader.u32()?);
        let kind = Kind::from_tag(kind_and_size as u8)?;
        let (committed, index, synced) = (Position(reader.u64()?), reader.u64()?, reader.u64()?);
        let payload = reader
            .take(kind_and_size as usize >> 8)
            .filter(|_| plausible.contains(&index) && synced.max(committed.0) < index)?;
        let record = Self { kind, index: Position(index), synced: Position(synced), committed, payload };
        Some((record, crc32c(&bytes[4..HEADER_SIZE + payload.len()]) ^ salt.0 == checksum))
    }
}
