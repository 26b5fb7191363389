//! What a user may settle about Parquet files.

use std::ops::RangeInclusive;
use std::str::FromStr;

use bytesize::ByteSize;
use skink_value::{Result, ensure};

const SMALLEST_SIZE: u64 = 1000;
const ROW_GROUP_SIZES: RangeInclusive<u64> = SMALLEST_SIZE..=1 << 30;
const DEFAULT_ROW_GROUP_SIZE: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    Uncompressed,
    #[default]
    Snappy,
    Gzip,
    Zstd,
}

impl FromStr for Compression {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "uncompressed" | "none" => Ok(Self::Uncompressed),
            "snappy" => Ok(Self::Snappy),
            "gzip" => Ok(Self::Gzip),
            "zstd" => Ok(Self::Zstd),
            _ => Err("the choices are snappy, gzip, zstd and uncompressed"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub compression: Compression,
    /// Another file is begun before one would pass this many bytes. Without it there is one file.
    pub max_file_size: Option<u64>,
    /// In bytes of the documents' BSON.
    pub max_row_group_size: Option<u64>,
    /// Gives the numbers of a field one type, where that changes no value.
    pub widens_numbers: bool,
}

impl Options {
    pub fn check(&self) -> Result<()> {
        let (file, group) = (self.max_file_size, self.max_row_group_size);
        ensure!(file.is_none_or(|size| size >= SMALLEST_SIZE), BadValue, "the file size must be at least 1KB");
        let is_valid = group.is_none_or(|size| ROW_GROUP_SIZES.contains(&size));
        ensure!(is_valid, BadValue, "the row group size must be from 1KB to 1GiB");
        Ok(())
    }

    pub(crate) fn row_group_size(&self) -> u64 {
        // Files end between row groups, so each needs room for several if it is to come near its size.
        let share_of_file = self.max_file_size.map_or(u64::MAX, |size| size / 2);
        self.max_row_group_size.unwrap_or(DEFAULT_ROW_GROUP_SIZE).min(share_of_file)
    }
}

/// Reads `200MB` or `1.5GiB`. As in Atlas, `MB` is a power of 1000 and `MiB` a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.parse::<ByteSize>().map_err(|_| format!("'{text}' is not a size, such as 200MB or 1GiB"))?;
    Ok(size.as_u64())
}
