//! Shares row groups out among files, all with one schema.

use std::fs::File;
use std::sync::Arc;

use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::reader::Length;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};
use skink_value::{Result, ensure};

use super::Destination;
use super::pages::WrittenPages;
use crate::error::Doing;

const MAX_FILES: usize = 10_000;
/// Columns times row groups. A file's footer describes each, and is in memory until the file ends.
const MAX_CHUNKS: usize = 100_000;
/// The `parquet` crate numbers them in 16 bits.
const MAX_ROW_GROUPS: usize = i16::MAX as usize;

const WRITING: &str = "write the Parquet file";

pub struct RowGroup {
    pub pages: WrittenPages,
    pub chunks: Vec<ColumnCloseResult>,
}

struct Open {
    writer: SerializedFileWriter<File>,
    /// No less than its footer will take.
    footer_size: u64,
}

pub struct Files<'a> {
    destination: &'a mut dyn Destination,
    schema: &'a SchemaDescriptor,
    properties: WriterPropertiesPtr,
    max_size: Option<u64>,
    /// Of a file with no row groups.
    empty_size: u64,
    open: Option<Open>,
    count: usize,
}

pub fn most_row_groups(columns: usize) -> usize {
    (MAX_CHUNKS / columns).min(MAX_ROW_GROUPS)
}

impl<'a> Files<'a> {
    pub fn new(
        destination: &'a mut dyn Destination,
        schema: &'a SchemaDescriptor,
        metadata: KeyValue,
        max_size: Option<u64>,
    ) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_created_by(concat!("skink version ", env!("CARGO_PKG_VERSION")).into())
            .set_key_value_metadata(Some(vec![metadata]));
        let (properties, mut empty) = (Arc::new(properties.build()), Vec::new());
        if max_size.is_some() {
            let writer = SerializedFileWriter::new(&mut empty, schema.root_schema_ptr(), Arc::clone(&properties));
            writer.and_then(SerializedFileWriter::close).doing(WRITING)?;
        }
        Ok(Self { destination, schema, properties, max_size, empty_size: empty.len() as u64, open: None, count: 0 })
    }

    pub fn add(&mut self, group: RowGroup) -> Result<()> {
        let described: u64 = group.chunks.iter().map(described_size).sum();
        if let (Some(open), Some(max_size)) = (&self.open, self.max_size) {
            let size = open.writer.bytes_written() as u64 + open.footer_size + group.pages.len() + described;
            if size > max_size || open.writer.flushed_row_groups().len() >= most_row_groups(group.chunks.len()) {
                self.end_file()?;
            }
        }
        let mut open = self.open.take().map_or_else(|| self.begin_file(), Ok)?;
        let mut writer = open.writer.next_row_group().doing(WRITING)?;
        group.chunks.into_iter().try_for_each(|chunk| writer.append_column(&group.pages, chunk)).doing(WRITING)?;
        writer.close().doing(WRITING)?;
        open.footer_size += described;
        self.open = Some(open);
        Ok(())
    }

    /// No documents still make a file.
    pub fn finish(mut self) -> Result<()> {
        if self.count == 0 {
            self.open = Some(self.begin_file()?);
        }
        self.end_file()
    }

    fn begin_file(&mut self) -> Result<Open> {
        self.count += 1;
        ensure!(self.count <= MAX_FILES, BadValue, "the output needs more than {MAX_FILES} files: raise the file size");
        let (file, schema) = (self.destination.create()?, self.schema.root_schema_ptr());
        let writer = SerializedFileWriter::new(file, schema, Arc::clone(&self.properties)).doing(WRITING)?;
        Ok(Open { writer, footer_size: self.empty_size })
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        self.destination.complete(open.writer.into_inner().doing(WRITING)?)
    }
}

/// No less than a footer takes to describe a chunk, and the row group's own few numbers.
fn described_size(chunk: &ColumnCloseResult) -> u64 {
    const NUMBERS: usize = 128;
    let column: &ColumnDescriptor = chunk.metadata.column_descr();
    let path: usize = column.path().parts().iter().map(|name| name.len() + 2).sum();
    let bounds =
        chunk.metadata.statistics().into_iter().flat_map(|known| [known.min_bytes_opt(), known.max_bytes_opt()]);
    (NUMBERS + path + bounds.flatten().map(<[u8]>::len).sum::<usize>()) as u64
}
