//! CSV and TSV. Rows wait in a temporary file until every column is known.
//!
//! Invariant: no cell of text, and no name, begins as a spreadsheet's formula does.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use bson::{Bson, Document};
use skink_columnar::MAX_COLUMNS;
use skink_value::Doc;

use crate::error::{Context, Error, Result, ensure};
use crate::print;

const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const LONGEST_NAME: usize = 1024;

pub struct Table {
    delimiter: u8,
    /// Each name's place.
    columns: HashMap<String, usize>,
    /// A line of JSON for each: its cells with their places, as they are to be written.
    rows: BufWriter<File>,
    count: u64,
}

type Row = Vec<(usize, String)>;

impl Table {
    pub fn new(delimiter: u8, spill_folder: &Path) -> Result<Self> {
        let rows = BufWriter::new(tempfile::tempfile_in(spill_folder).context("cannot make a temporary file")?);
        Ok(Self { delimiter, columns: HashMap::new(), rows, count: 0 })
    }

    pub fn push(&mut self, document: &Doc) -> Result<()> {
        let mut row = Row::new();
        self.flatten("", print::parsed(document)?, &mut row)?;
        row.sort_unstable_by_key(|&(place, _)| place);
        if let Some([(place, _), _]) = row.array_windows().find(|[(one, _), (next, _)]| one == next) {
            let name = self.names()[*place];
            return Err(Error::new(format_args!("two fields would both go in the column '{name}': rename one")));
        }
        self.count += 1;
        let written = serde_json::to_writer(&mut self.rows, &row).map_err(io::Error::from);
        written.and_then(|()| self.rows.write_all(b"\n")).context("cannot write a temporary file")
    }

    fn flatten(&mut self, above: &str, fields: Document, row: &mut Row) -> Result<()> {
        for (name, value) in fields {
            let path = format!("{above}{name}");
            ensure!(path.len() <= LONGEST_NAME, "the path '{path:.60}...' is longer than {LONGEST_NAME} bytes");
            match value {
                Bson::Document(fields) if !fields.is_empty() => self.flatten(&format!("{path}."), fields, row)?,
                value => {
                    let count = self.columns.len();
                    ensure!(
                        count < MAX_COLUMNS || self.columns.contains_key(&path),
                        "the documents need more than {MAX_COLUMNS} columns, the last for '{path}'. If such names are \
                         data, turn them into values with $objectToArray, or leave them out with $unset"
                    );
                    row.push((*self.columns.entry(path).or_insert(count), cell(value)));
                }
            }
        }
        Ok(())
    }

    fn names(&self) -> Vec<&str> {
        let mut names = vec![""; self.columns.len()];
        self.columns.iter().for_each(|(name, &place)| names[place] = name);
        names
    }

    pub fn write(
        mut self,
        file: &mut impl Write,
        progress: &mut dyn FnMut(f64) -> skink_value::Result<()>,
    ) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        self.write_row(self.names().into_iter().map(text).enumerate().collect(), file)?;
        self.rows.rewind()?;
        for (done, line) in BufReader::new(self.rows.get_ref()).lines().enumerate() {
            if done % 256 == 0 {
                progress(done as f64 / self.count as f64)?;
            }
            self.write_row(serde_json::from_str(&line?).map_err(io::Error::from)?, file)?;
        }
        Ok(())
    }

    fn write_row(&self, row: Row, file: &mut impl Write) -> io::Result<()> {
        let mut cells = row.into_iter().peekable();
        for column in 0..self.columns.len() {
            file.write_all(if column > 0 { std::slice::from_ref(&self.delimiter) } else { &[] })?;
            match cells.next_if(|&(place, _)| place == column) {
                Some((_, cell)) if !cell.is_empty() => file.write_all(cell.as_bytes())?,
                // Readers skip an empty line.
                _ if self.columns.len() == 1 => file.write_all(b"\"\"")?,
                _ => {}
            }
        }
        file.write_all(b"\r\n")
    }
}

fn cell(value: Bson) -> String {
    match value {
        Bson::Null => String::new(),
        Bson::String(string) => text(&string),
        Bson::Boolean(flag) => flag.to_string(),
        Bson::Int32(number) => number.to_string(),
        Bson::Int64(number) => number.to_string(),
        Bson::Double(number) if number.is_finite() => format!("{number:?}"),
        Bson::Decimal128(number) if !number.to_string().ends_with(char::is_alphabetic) => number.to_string(),
        Bson::ObjectId(id) => text(&id.to_hex()),
        Bson::DateTime(date)
            if let Ok(time) = jiff::Timestamp::from_millisecond(date.timestamp_millis())
                && date.timestamp_millis() >= YEAR_ZERO =>
        {
            time.to_string()
        }
        other => text(&print::value(other)),
    }
}

/// Earlier times are written with a minus sign first.
const YEAR_ZERO: i64 = -62_167_219_200_000;

fn text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(FORMULA_STARTS);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
