//! Finds where each record starts and ends without parsing it, so that a bad one does not take the rest with it.

use std::io::BufRead;

use crate::error::{Result, ensure};
use crate::import::LONGEST_RECORD;
use crate::import::input::{Lines, is_line_end};
use crate::import::sink::Place;

pub struct Splitter<R> {
    text: R,
    lines: Lines,
    /// The record so far, cut off just past the longest allowed.
    record: Vec<u8>,
    /// The line of the bracket that opened the array being read.
    array: Option<u64>,
    /// Whether the last record took up one line, as JSON lines do.
    has_lines: bool,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(text: R) -> Self {
        Self { text, lines: Lines::START, record: Vec::new(), array: None, has_lines: false }
    }

    pub fn next(&mut self) -> Result<Option<(Place, &[u8])>> {
        loop {
            match self.peek()? {
                None => {
                    let line = self.array.unwrap_or_default();
                    ensure!(self.array.is_none(), "the file ends within the array that starts at line {line}");
                    return Ok(None);
                }
                Some(b'[') if self.array.is_none() && !self.has_lines => self.array = Some(self.lines.current),
                Some(b']') if self.array.is_some() => self.array = None,
                Some(byte) if byte.is_ascii_whitespace() || byte == b',' => {}
                Some(_) => break,
            }
            self.take()?;
        }
        self.record.clear();
        let first = self.lines.current;
        let last = self.scan()?;
        self.has_lines = self.array.is_none() && first == last;
        Ok(Some((Place::Lines(first, last), &self.record)))
    }

    /// Takes one record, and returns its last line.
    fn scan(&mut self) -> Result<u64> {
        let (mut depth, mut in_string, mut is_escaped, mut starts_line) = (0_usize, false, false, false);
        // The last byte that is not blank, and its line.
        let (mut previous, mut last_line) = (0, self.lines.current);
        let is_structure = matches!(self.peek()?, Some(b'{' | b'['));
        while let Some(byte) = self.peek()? {
            let is_outside = depth == 0 && !in_string && previous != 0;
            let is_over = match byte {
                b'\n' | b'\r' => depth == 0,
                b',' | b']' => is_outside && self.array.is_some(),
                // A line that was cut short ends where the next document starts.
                b'{' if starts_line => self.has_lines || !b"[,:".contains(&previous) || previous == b',' && depth == 1,
                b'{' => is_outside && is_structure && b"},".contains(&previous),
                _ => false,
            };
            if is_over {
                break;
            }
            match byte {
                b'\n' | b'\r' => in_string = false,
                b'"' if !is_escaped => in_string = !in_string,
                b'{' | b'[' if !in_string && is_structure => depth += 1,
                b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
            (is_escaped, starts_line) = (in_string && byte == b'\\' && !is_escaped, is_line_end(byte));
            if !byte.is_ascii_whitespace() {
                (previous, last_line) = (byte, self.lines.current);
            }
            self.take()?;
        }
        if depth == 0 && previous == b',' {
            self.record.truncate(self.record.trim_ascii_end().len().saturating_sub(1));
        }
        Ok(last_line)
    }

    #[inline]
    fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.text.fill_buf()?.first().copied())
    }

    #[inline]
    fn take(&mut self) -> Result<()> {
        if let Some(byte) = self.peek()? {
            self.lines.pass(byte);
            self.text.consume(1);
            if self.record.len() <= LONGEST_RECORD {
                self.record.push(byte);
            }
        }
        Ok(())
    }
}
