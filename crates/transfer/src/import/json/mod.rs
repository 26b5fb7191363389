//! JSON lines, JSON arrays and documents one after another, in plain or Extended JSON.

mod convert;
mod split;

use convert::Converter;
pub use convert::parse_documents;
use split::Splitter;

use super::Input;
use super::sink::Sink;
use crate::error::Result;

pub fn read(mut input: Input, sink: &mut Sink) -> Result<()> {
    let (mut records, mut converter) = (Splitter::new(input.text()?), Converter::default());
    let mut has_noted = false;
    while let Some((place, text)) = records.next()? {
        sink.take(place, converter.document(text))?;
        if converter.has_widened && !std::mem::replace(&mut has_noted, true) {
            sink.note(format_args!("whole numbers too large for 64 bits are stored as decimals, the first at {place}"));
        }
    }
    Ok(())
}
