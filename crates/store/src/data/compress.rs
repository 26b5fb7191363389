//! Block compression. Each block names its own compressor, so any mix can be read.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use crate::codec::{Put, Reader};

/// Higher levels cost a load far more than they save on blocks this small.
const ZSTD_LEVEL: i32 = 1;
/// One more than the level's own, which gives up about 2% of size for 10% of time.
const ZSTD_SHORTEST_MATCH: u32 = 7;

/// Guards the allocation for a block whose stated size is nonsense.
const LARGEST_INFLATED_BLOCK: usize = 1 << 30;

/// The discriminant is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Compressor {
    None = 0,
    Snappy = 1,
    Zlib = 2,
    #[default]
    Zstd = 3,
    Lz4 = 4,
}

thread_local! {
    // A zstd context costs more to set up than a block costs to process.
    static ZSTD_COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> =
        RefCell::new(zstd_compressor().ok());
    static ZSTD_DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

fn zstd_compressor() -> std::io::Result<zstd::bulk::Compressor<'static>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.set_parameter(zstd::zstd_safe::CParameter::MinMatch(ZSTD_SHORTEST_MATCH))?;
    Ok(compressor)
}

impl Compressor {
    pub const ALL: [Compressor; 5] = [Self::None, Self::Snappy, Self::Zlib, Self::Zstd, Self::Lz4];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Snappy => "snappy",
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
        }
    }

    pub(crate) fn from_tag(tag: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|&compressor| compressor as u8 == tag)
    }

    /// Replaces `block` with the stored form of `body`: compressed, unless that would not make it smaller.
    pub(crate) fn pack(self, body: &[u8], block: &mut Vec<u8>) {
        block.clear();
        block.push(self as u8);
        block.put_varint(body.len() as u64);
        let header = block.len();
        match self.compress(body, block) {
            Some(size) if header + size <= body.len() => block.truncate(header + size),
            _ => {
                block.clear();
                block.push(Self::None as u8);
                block.extend_from_slice(body);
            }
        }
    }

    /// Compresses into new room at the end of `block`, and returns how much of it was used.
    fn compress(self, body: &[u8], block: &mut Vec<u8>) -> Option<usize> {
        let header = block.len();
        let room = snap::raw::max_compress_len(body.len()).max(lz4_flex::block::get_maximum_output_size(body.len()));
        block.resize(header + if self == Self::None { 0 } else { room }, 0);
        let output = &mut block[header..];
        match self {
            Self::None => None,
            Self::Snappy => snap::raw::Encoder::new().compress(body, output).ok(),
            Self::Zlib => {
                let mut deflate = flate2::Compress::new(flate2::Compression::default(), false);
                let status = deflate.compress(body, output, flate2::FlushCompress::Finish).ok()?;
                (status == flate2::Status::StreamEnd).then(|| deflate.total_out() as usize)
            }
            Self::Zstd => ZSTD_COMPRESSOR.with_borrow_mut(|zstd| zstd.as_mut()?.compress_to_buffer(body, output).ok()),
            Self::Lz4 => lz4_flex::block::compress_into(body, output).ok(),
        }
    }

    /// The body of a stored block, unless it is malformed.
    pub(crate) fn unpack(mut block: Vec<u8>) -> Option<Vec<u8>> {
        let mut reader = Reader(&block);
        let compressor = Self::from_tag(reader.u8()?)?;
        if compressor == Self::None {
            block.remove(0);
            return Some(block);
        }
        let mut body = vec![0; reader.length().filter(|&size| size <= LARGEST_INFLATED_BLOCK)?];
        (compressor.decompress(reader.0, &mut body)? == body.len()).then_some(body)
    }

    fn decompress(self, input: &[u8], body: &mut [u8]) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Snappy => snap::raw::Decoder::new().decompress(input, body).ok(),
            Self::Zlib => {
                let mut inflate = flate2::Decompress::new(false);
                inflate.decompress(input, body, flate2::FlushDecompress::Finish).ok()?;
                Some(inflate.total_out() as usize)
            }
            Self::Zstd => ZSTD_DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress_to_buffer(input, body).ok()),
            Self::Lz4 => lz4_flex::block::decompress_into(input, body).ok(),
        }
    }
}

impl FromStr for Compressor {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|compressor| compressor.name() == name)
            .ok_or_else(|| format!("unknown compressor '{name}': choose from {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
