//! Compresses the pages of a row group, and holds them on disk until it is known which file has room for them.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression as Codec, GzipLevel, ZstdLevel};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use crate::Compression;

pub enum Compressor {
    None,
    Snappy(Box<snap::raw::Encoder>),
    Gzip,
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::Uncompressed => Self::None,
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Gzip => Self::Gzip,
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?),
        })
    }

    pub fn codec(&self) -> Codec {
        match self {
            Self::None => Codec::UNCOMPRESSED,
            Self::Snappy(_) => Codec::SNAPPY,
            Self::Gzip => Codec::GZIP(GzipLevel::default()),
            Self::Zstd(_) => Codec::ZSTD(ZstdLevel::default()),
        }
    }

    pub fn compress(&mut self, page: &[u8]) -> io::Result<Bytes> {
        let mut compressed = match self {
            Self::None => page.to_vec(),
            Self::Snappy(encoder) => encoder.compress_vec(page)?,
            Self::Zstd(compressor) => compressor.compress(page)?,
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(page)?;
                encoder.finish()?
            }
        };
        compressed.shrink_to_fit();
        Ok(compressed.into())
    }
}

pub struct PageFile(TrackedWrite<File>);

impl PageFile {
    pub fn new(folder: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(folder).map(TrackedWrite::new).map(Self)
    }

    pub fn write(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.0).write_page(page)
    }

    pub fn finish(self) -> Result<WrittenPages> {
        Ok(WrittenPages { size: self.0.bytes_written() as u64, file: Arc::new(self.0.into_inner()?) })
    }
}

/// Reads by position. The crate's own reader of files makes four system calls for each column.
pub struct WrittenPages {
    file: Arc<File>,
    size: u64,
}

pub struct Onward {
    file: Arc<File>,
    offset: u64,
}

impl Read for Onward {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(bytes, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl Length for WrittenPages {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for WrittenPages {
    type T = BufReader<Onward>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        Ok(BufReader::new(Onward { file: Arc::clone(&self.file), offset }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        self.file.get_bytes(offset, length)
    }
}
