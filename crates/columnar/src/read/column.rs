//! A batch of one column's levels and values, with a place in them.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;
use skink_value::{Result, bail, ensure};

use super::READING;
use crate::error::Doing;

pub const MISMATCH: &str = "it is damaged: its columns do not fit together";

/// A value of any physical type.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

trait Source {
    /// Returns how many rows and how many entries there were.
    fn read(&mut self, rows: usize, definitions: &mut Vec<i16>, repetitions: &mut Vec<i16>) -> Result<(usize, usize)>;
    fn cell(&self, place: usize) -> Option<Cell<'_>>;
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    as_cell: fn(&T::T) -> Cell<'_>,
}

impl<T: DataType> Source for Typed<T> {
    fn read(&mut self, rows: usize, definitions: &mut Vec<i16>, repetitions: &mut Vec<i16>) -> Result<(usize, usize)> {
        self.values.clear();
        let read = self.reader.read_records(rows, Some(definitions), Some(repetitions), &mut self.values);
        read.map(|(rows, _, entries)| (rows, entries)).doing(READING)
    }

    fn cell(&self, place: usize) -> Option<Cell<'_>> {
        self.values.get(place).map(self.as_cell)
    }
}

fn source<T: DataType>(reader: ColumnReaderImpl<T>, as_cell: fn(&T::T) -> Cell<'_>) -> Box<dyn Source> {
    Box::new(Typed { reader, values: Vec::new(), as_cell })
}

pub struct Column {
    source: Box<dyn Source>,
    highest_definition: i16,
    definitions: Vec<i16>,
    /// Empty for a column that is in no list.
    repetitions: Vec<i16>,
    next_entry: usize,
    next_value: usize,
}

impl Column {
    pub fn new(reader: ColumnReader, descriptor: &ColumnDescriptor) -> Self {
        let source = match reader {
            ColumnReader::BoolColumnReader(reader) => source(reader, |&flag| Cell::Bool(flag)),
            ColumnReader::Int32ColumnReader(reader) => source(reader, |&number| Cell::Integer(number.into())),
            ColumnReader::Int64ColumnReader(reader) => source(reader, |&number| Cell::Integer(number)),
            ColumnReader::Int96ColumnReader(reader) => source(reader, |time| Cell::Integer(time.to_micros())),
            ColumnReader::FloatColumnReader(reader) => source(reader, |&number| Cell::Float(number.into())),
            ColumnReader::DoubleColumnReader(reader) => source(reader, |&number| Cell::Float(number)),
            ColumnReader::ByteArrayColumnReader(reader) => source(reader, |bytes| Cell::Bytes(bytes.data())),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => source(reader, |bytes| Cell::Bytes(bytes.data())),
        };
        let (definitions, repetitions, next_entry, next_value) = Default::default();
        Self {
            source,
            highest_definition: descriptor.max_def_level(),
            definitions,
            repetitions,
            next_entry,
            next_value,
        }
    }

    pub fn read_rows(&mut self, rows: usize) -> Result<()> {
        self.definitions.clear();
        self.repetitions.clear();
        (self.next_entry, self.next_value) = (0, 0);
        let (found, entries) = self.source.read(rows, &mut self.definitions, &mut self.repetitions)?;
        ensure!(found == rows, FailedToParse, "{MISMATCH}");
        // A column that is never null stores no levels.
        self.definitions.resize(entries, 0);
        Ok(())
    }

    pub fn is_used_up(&self) -> bool {
        self.next_entry == self.definitions.len()
    }

    /// Of the next entry.
    #[inline]
    pub fn definition(&self) -> Result<i16> {
        let Some(&level) = self.definitions.get(self.next_entry) else { bail!(FailedToParse, "{MISMATCH}") };
        Ok(level)
    }

    /// Of the next entry, or 0 at the end.
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_entry).copied().unwrap_or(0)
    }

    /// Passes an entry that has no value.
    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        ensure!(self.definition()? < self.highest_definition, FailedToParse, "{MISMATCH}");
        self.next_entry += 1;
        Ok(())
    }

    pub fn take(&mut self) -> Result<Cell<'_>> {
        let has_value = self.definition()? == self.highest_definition;
        let Some(cell) = self.source.cell(self.next_value).filter(|_| has_value) else {
            bail!(FailedToParse, "{MISMATCH}")
        };
        self.next_entry += 1;
        self.next_value += 1;
        Ok(cell)
    }
}
