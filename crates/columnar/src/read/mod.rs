//! Reads Parquet files as documents: Skink's own with their BSON types, and those of other writers.

mod assemble;
mod column;
mod scalar;
mod shape;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use assemble::Assembler;
use column::Column;
use parquet::basic::CompressionCodec;
use parquet::file::reader::{FileReader, SerializedFileReader};
use shape::Shape;
use skink_value::{DocBuf, Result, bail, ensure};

use crate::error::Doing;
use crate::metadata::Meanings;

const READING: &str = "read it as Parquet";

/// About this much of a row group is decoded at a time.
const BATCH_SIZE: u64 = 4 << 20;
const MOST_BATCH_ROWS: u64 = 512;

pub struct Reader {
    file: SerializedFileReader<File>,
    shape: Shape,
    columns: Vec<Column>,
    next_group: usize,
    batch_rows: u64,
    /// How many rows are still to be given.
    left_in_group: u64,
    left_in_batch: u64,
    has_cut_times: bool,
}

impl Reader {
    pub fn open(file: File) -> Result<Self> {
        let file = guarded(|| SerializedFileReader::new(file).doing(READING))?;
        for chunk in file.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            if let codec @ (CompressionCodec::BROTLI | CompressionCodec::LZO) = chunk.compression_codec() {
                bail!(NotImplemented, "it is compressed with {codec}: write it with snappy, gzip, zstd or lz4");
            }
        }
        let about = file.metadata().file_metadata();
        let meanings = Meanings::decode(about.key_value_metadata().map_or(&[], Vec::as_slice))?;
        let shape = Shape::new(about.schema(), meanings)?;
        let (columns, next_group, batch_rows, left_in_group, left_in_batch, has_cut_times) = Default::default();
        Ok(Self { file, shape, columns, next_group, batch_rows, left_in_group, left_in_batch, has_cut_times })
    }

    /// As the file claims.
    pub fn rows(&self) -> u64 {
        self.file.metadata().file_metadata().num_rows().try_into().unwrap_or(0)
    }

    /// Whether any time so far was finer than the milliseconds that a BSON date holds.
    pub fn has_cut_times(&self) -> bool {
        self.has_cut_times
    }

    /// The inner error is of a row that no document can hold, and reading may go on. The outer one is final.
    pub fn next_row(&mut self) -> Result<Option<Result<DocBuf>>> {
        if self.left_in_batch == 0 && !guarded(|| self.read_batch())? {
            return Ok(None);
        }
        self.left_in_batch -= 1;
        self.left_in_group -= 1;
        Assembler::row(&self.shape, &mut self.columns, &mut self.has_cut_times).map(Some)
    }

    fn read_batch(&mut self) -> Result<bool> {
        ensure!(self.columns.iter().all(Column::is_used_up), FailedToParse, "{}", column::MISMATCH);
        while self.left_in_group == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.next_group).doing(READING)?;
            let Ok(rows) = u64::try_from(group.metadata().num_rows()) else {
                bail!(FailedToParse, "{}", column::MISMATCH)
            };
            let row_size = group.metadata().total_byte_size().unsigned_abs() / rows.max(1);
            self.batch_rows = (BATCH_SIZE / row_size.max(1)).clamp(1, MOST_BATCH_ROWS);
            self.columns.clear();
            for (place, descriptor) in group.metadata().schema_descr().columns().iter().enumerate() {
                self.columns.push(Column::new(group.get_column_reader(place).doing(READING)?, descriptor));
            }
            self.left_in_group = rows;
            self.next_group += 1;
        }
        self.left_in_batch = self.left_in_group.min(self.batch_rows);
        self.columns.iter_mut().try_for_each(|column| column.read_rows(self.left_in_batch as usize))?;
        Ok(true)
    }
}

/// The `parquet` crate meets some damage with an assertion.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| bail!(FailedToParse, "cannot {READING}: it is damaged"))
}
