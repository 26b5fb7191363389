//! MongoDB's wire protocol: bytes from a socket to a validated request, and a reply to bytes.
//!
//! Invariant: every document in a [`Message`] has been validated, so nothing later checks BSON again.

mod budget;
mod compression;
mod inbox;
mod message;
mod transport;

pub use budget::{Budget, FREE, Share};
pub use compression::{Codec, Compression};
pub use inbox::Inbox;
pub use message::{Message, Sequence, unwrap_query};
pub use transport::{Pace, Transport};

pub const MAX_MESSAGE_SIZE: usize = 48_000_000;

/// Under `--auth`, until a client has signed in.
pub const MAX_STRANGER_MESSAGE_SIZE: usize = 16 * 1024;

/// The most that one document in a message may take: a document of the largest size, and a command around it.
pub const MAX_COMMAND_SIZE: usize = skink_value::MAX_DOCUMENT_SIZE + 16 * 1024;

pub const HEADER_SIZE: usize = 16;

pub const OP_REPLY: i32 = 1;
pub const OP_QUERY: i32 = 2004;
pub const OP_COMPRESSED: i32 = 2012;
pub const OP_MSG: i32 = 2013;

/// The first four bytes of an OP_MSG's body.
#[derive(Clone, Copy, Default)]
pub struct Flags(u32);

impl Flags {
    pub const CHECKSUM: Flags = Flags(1);
    pub const MORE_TO_COME: Flags = Flags(1 << 1);
    pub const EXHAUST_ALLOWED: Flags = Flags(1 << 16);

    /// The flags of as much of a frame as has arrived. Other kinds of message have none.
    #[inline]
    pub fn of(frame: &[u8]) -> Flags {
        let is_message = int_at(frame, 12) == Some(OP_MSG);
        Flags(int_at(frame, HEADER_SIZE).filter(|_| is_message).unwrap_or(0) as u32)
    }

    #[inline]
    pub fn has(self, flag: Flags) -> bool {
        self.0 & flag.0 != 0
    }

    /// A receiver must refuse a bit in the lower half that it does not know, and ignore one in the upper half.
    fn unknown_required(self) -> u32 {
        self.0 & 0xFFFF & !(Self::CHECKSUM.0 | Self::MORE_TO_COME.0)
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    /// Of the whole frame, as the sender claims.
    pub length: i32,
    pub id: i32,
    pub response_to: i32,
    pub opcode: i32,
}

impl Header {
    #[inline]
    pub fn of(frame: &[u8]) -> Header {
        let [length, id, response_to, opcode] = [0, 4, 8, 12].map(|at| int_at(frame, at).unwrap_or(0));
        Header { length, id, response_to, opcode }
    }

    #[inline]
    pub fn has_known_opcode(self) -> bool {
        matches!(self.opcode, OP_MSG | OP_QUERY | OP_COMPRESSED)
    }

    #[inline]
    fn to_bytes(self) -> [u8; HEADER_SIZE] {
        let mut bytes = [0; HEADER_SIZE];
        let words = [self.length, self.id, self.response_to, self.opcode].map(i32::to_le_bytes);
        bytes.copy_from_slice(words.as_flattened());
        bytes
    }
}

#[inline]
fn int_at(bytes: &[u8], at: usize) -> Option<i32> {
    bytes.get(at..)?.first_chunk().copied().map(i32::from_le_bytes)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).to_le_bytes()
}

/// How a reply is framed, which follows from how its request was.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub response_to: i32,
    /// OP_REPLY rather than OP_MSG.
    legacy: bool,
    checksum: bool,
}

impl Envelope {
    #[inline]
    pub fn answering(frame: &[u8]) -> Envelope {
        let header = Header::of(frame);
        Envelope {
            response_to: header.id,
            legacy: header.opcode == OP_QUERY,
            checksum: Flags::of(frame).has(Flags::CHECKSUM),
        }
    }

    /// Starts a frame in `output`. The reply's document goes after it.
    #[inline]
    pub fn begin(self, output: &mut Vec<u8>) {
        output.clear();
        if self.legacy {
            // No flags, no cursor and no offset, then the number of documents.
            output.extend_from_slice(&[0; HEADER_SIZE + 16]);
            output.extend_from_slice(&1_i32.to_le_bytes());
        } else {
            // The flags and the kind of the one section.
            output.extend_from_slice(&[0; HEADER_SIZE + 5]);
        }
    }

    #[inline]
    pub fn finish(self, output: &mut Vec<u8>, id: i32, more_to_come: bool) {
        let length = (output.len() + if self.checksum { 4 } else { 0 }) as i32;
        let opcode = if self.legacy { OP_REPLY } else { OP_MSG };
        output[..HEADER_SIZE].copy_from_slice(&Header { length, id, response_to: self.response_to, opcode }.to_bytes());
        if more_to_come {
            output[HEADER_SIZE] |= Flags::MORE_TO_COME.0 as u8;
        }
        if self.checksum {
            output[HEADER_SIZE] |= Flags::CHECKSUM.0 as u8;
            output.extend_from_slice(&checksum(output));
        }
    }
}
