//! Parquet files, from `skink export` or from any other writer.

use skink_columnar::Reader;

use super::Input;
use super::sink::{Place, Sink};
use crate::console::documents_bar;
use crate::error::Result;

pub fn read(input: Input, sink: &mut Sink<'_>) -> Result<()> {
    // A file's schema is at its end.
    let mut reader = Reader::open(input.into_file()?)?;
    let (bar, mut number, mut has_noted) = (documents_bar(&sink.file, reader.rows()), 0, false);
    while let Some(row) = reader.next_row()? {
        number += 1;
        sink.take_raw(Place::Row(number), row.map_err(Into::into))?;
        if reader.has_cut_times() && !std::mem::replace(&mut has_noted, true) {
            sink.note(format_args!("times are cut to the milliseconds that a date holds, the first at row {number}"));
        }
        bar.inc(1);
    }
    Ok(())
}
