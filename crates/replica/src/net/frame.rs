//! `size: u32 | CRC32C: u32 | a message in postcard's encoding`

use std::io::{self, ErrorKind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};

const HEADER_SIZE: usize = 8;

/// From someone who has yet to prove that they are a member.
const LARGEST_GREETING: usize = 4 << 10;

/// Room for the largest transaction with its note.
const LARGEST_FRAME: usize = 1 << 30;

/// A buffer that has grown past this is not kept.
const KEPT: usize = 4 << 20;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub struct Inbound {
    socket: BufReader<ReadHalf<Box<dyn Socket>>>,
    buffer: Vec<u8>,
    largest: usize,
}

pub struct Outbound {
    socket: WriteHalf<Box<dyn Socket>>,
    buffer: Vec<u8>,
}

pub fn split(socket: Box<dyn Socket>) -> (Inbound, Outbound) {
    let (reading, writing) = tokio::io::split(socket);
    let inbound =
        Inbound { socket: BufReader::with_capacity(64 << 10, reading), buffer: Vec::new(), largest: LARGEST_GREETING };
    (inbound, Outbound { socket: writing, buffer: Vec::new() })
}

fn invalid(problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}

impl Inbound {
    pub fn trust(&mut self) {
        self.largest = LARGEST_FRAME;
    }

    pub async fn receive<M: DeserializeOwned>(&mut self) -> io::Result<M> {
        let (size, checksum) = (self.socket.read_u32_le().await? as usize, self.socket.read_u32_le().await?);
        if size > self.largest {
            return Err(invalid(format!("a message of {size} bytes is too large")));
        }
        self.buffer.clear();
        // The buffer grows as bytes come, so a size alone allocates nothing.
        if (&mut self.socket).take(size as u64).read_to_end(&mut self.buffer).await? < size {
            return Err(ErrorKind::UnexpectedEof.into());
        } else if crc_fast::crc32_iscsi(&self.buffer) != checksum {
            return Err(invalid("a message was damaged on its way"));
        }
        let message = postcard::from_bytes(&self.buffer).map_err(invalid);
        if self.buffer.capacity() > KEPT {
            self.buffer = Vec::new();
        }
        message
    }
}

impl Outbound {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.resize(HEADER_SIZE, 0);
        postcard::to_io(message, &mut self.buffer).map_err(invalid)?;
        let (header, body) = self.buffer.split_at_mut(HEADER_SIZE);
        header[..4].copy_from_slice(&u32::try_from(body.len()).map_err(invalid)?.to_le_bytes());
        header[4..].copy_from_slice(&crc_fast::crc32_iscsi(body).to_le_bytes());
        self.socket.write_all(&self.buffer).await?;
        if self.buffer.capacity() > KEPT {
            self.buffer = Vec::new();
        }
        self.socket.flush().await
    }
}
