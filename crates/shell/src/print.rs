//! Prints a statement's rows as a table, as CSV or as JSON lines.
//!
//! Invariant: stored text stays text. It cannot move a terminal's cursor, or be a formula in a spreadsheet.

use std::collections::HashSet;
use std::io::{self, Write};
use std::str::FromStr;

use unicode_width::UnicodeWidthStr;

use crate::error::Result;
use crate::{Column, Kind};

/// A table's columns are as wide as its first rows need: this many, or this many bytes of them. Later rows are not held.
const MEASURED_ROWS: usize = 1000;
const MEASURED_BYTES: usize = 16 << 20;

/// One long value does not pad every other row to its width.
const WIDEST_PADDING: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Csv,
    Json,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        match name {
            "table" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            _ => Err("write table, csv or json"),
        }
    }
}

pub(crate) struct Printer<'a> {
    format: Format,
    output: &'a mut dyn Write,
    columns: Option<Vec<Column>>,
    rows: u64,
    held: Vec<Vec<String>>,
    held_bytes: usize,
    widths: Option<Vec<usize>>,
}

impl<'a> Printer<'a> {
    pub fn new(format: Format, output: &'a mut dyn Write) -> Self {
        Self { format, output, columns: None, rows: 0, held: Vec::new(), held_bytes: 0, widths: None }
    }

    pub fn notice(&self, message: &str) {
        eprintln!("NOTICE: {}", visible(message));
    }

    pub fn columns(&mut self, mut columns: Vec<Column>) -> Result<()> {
        match self.format {
            Format::Table => {}
            Format::Csv => {
                let names: Vec<_> = columns.iter().map(|column| csv_cell(&column.name, Kind::Text)).collect();
                writeln!(self.output, "{}", names.join(","))?;
            }
            Format::Json => {
                let mut taken = HashSet::new();
                for Column { name, .. } in &mut columns {
                    let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
                    *name = json_text(&names.find(|name| taken.insert(name.clone())).unwrap_or_default());
                }
            }
        }
        self.columns = Some(columns);
        Ok(())
    }

    pub fn row(&mut self, values: &[Option<&str>]) -> Result<()> {
        self.rows += 1;
        let cells = values.iter().zip(self.columns.iter().flatten());
        match self.format {
            Format::Csv => {
                let cells =
                    cells.map(|(value, column)| value.map(|text| csv_cell(text, column.kind)).unwrap_or_default());
                writeln!(self.output, "{}", cells.collect::<Vec<_>>().join(","))?;
            }
            Format::Json => {
                let fields =
                    cells.map(|(value, column)| format!("{}:{}", column.name, json_value(*value, column.kind)));
                writeln!(self.output, "{{{}}}", fields.collect::<Vec<_>>().join(","))?;
            }
            Format::Table => {
                let row: Vec<String> = cells.map(|(value, _)| visible(value.unwrap_or_default())).collect();
                self.held_bytes += row.iter().map(String::len).sum::<usize>();
                self.held.push(row);
                if self.widths.is_some() || self.held.len() >= MEASURED_ROWS || self.held_bytes >= MEASURED_BYTES {
                    self.print_held()?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self, tag: &str) -> Result<()> {
        match (self.format, &self.columns) {
            (Format::Table, Some(_)) => {
                self.print_held()?;
                writeln!(self.output, "({} {})\n", self.rows, if self.rows == 1 { "row" } else { "rows" })?;
            }
            (Format::Table, None) => writeln!(self.output, "{}", visible(tag))?,
            (_, None) => eprintln!("{}", visible(tag)),
            (_, Some(_)) => {}
        }
        Ok(self.output.flush()?)
    }

    fn print_held(&mut self) -> io::Result<()> {
        let columns = self.columns.as_deref().unwrap_or_default();
        let mut print = |cells: &[String], widths: &[usize], is_heading: bool| {
            let pad = |((cell, width), column): ((&String, &usize), &Column)| {
                let spaces = " ".repeat(width.saturating_sub(cell.width()));
                if column.kind == Kind::Number && !is_heading { spaces + cell } else { cell.clone() + &spaces }
            };
            let line = cells.iter().zip(widths).zip(columns).map(pad).collect::<Vec<_>>().join(" | ");
            writeln!(self.output, " {}", line.trim_end())?;
            if is_heading {
                let rules: Vec<_> = widths.iter().map(|width| "-".repeat(width + 2)).collect();
                writeln!(self.output, "{}", rules.join("+"))?;
            }
            io::Result::Ok(())
        };
        let widths = match &mut self.widths {
            Some(widths) => widths,
            None => {
                let names: Vec<String> = columns.iter().map(|column| visible(&column.name)).collect();
                let widest = |place: usize| {
                    let cells = self.held.iter().chain([&names]).filter_map(|row| row.get(place));
                    cells.map(|cell| cell.width()).max().unwrap_or(0).min(WIDEST_PADDING)
                };
                let widths = self.widths.insert((0..names.len()).map(widest).collect());
                print(&names, widths, true)?;
                widths
            }
        };
        self.held.drain(..).try_for_each(|row| print(&row, widths, false))
    }
}

/// With each control character written as its escape.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// An empty text is quoted, which tells it from NULL.
fn csv_cell(text: &str, kind: Kind) -> String {
    let could_be_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = kind != Kind::Text && is_json_number(text);
    let guard = if could_be_formula && !is_number { "'" } else { "" };
    // Some spreadsheets split at a semicolon or a tab, and what followed would start a cell.
    if text.is_empty() || text.contains([',', ';', '"', '\t', '\r', '\n']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

fn json_value(value: Option<&str>, kind: Kind) -> String {
    match (value, kind) {
        (None, _) => "null".into(),
        (Some(text), Kind::Bool) => (text == "t").to_string(),
        (Some(text), Kind::Json) => text.into(),
        (Some(text), Kind::Number) if is_json_number(text) => text.into(),
        (Some(text), _) => json_text(text),
    }
}

/// Of a number as the server prints it, which may be `NaN` or `-Infinity`.
fn is_json_number(text: &str) -> bool {
    text.strip_prefix('-').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit())
        && text.parse::<f64>().is_ok()
}

fn json_text(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
