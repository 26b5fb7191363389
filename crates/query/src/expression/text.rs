//! Numbers as text, and the lenient conversion to a string that some string operators apply.

use skink_value::{ByteSlice, Result, Value};

use super::call::Call;
use super::date;

/// Lays out `scientific`, which is Rust's `{:e}`, as C's `%g` would: plainly if its exponent is below `plain_below`.
fn general(scientific: &str, plain_below: i32) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..plain_below).contains(&exponent) {
        return scientific.parse::<f64>().unwrap_or_default().to_string();
    }
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    format!("{mantissa}e{exponent:+03}")
}

/// The shortest text that reads back as the same double.
pub(super) fn exact_double(double: f64) -> String {
    if double.is_finite() { general(&format!("{double:e}"), 16) } else { Value::Double(double).to_string() }
}

/// An argument as text. Null is empty, and a double keeps six digits.
pub(super) fn coerce<'a>(call: &Call<'a, '_>, position: usize) -> Result<&'a [u8]> {
    let text = match call.get(position)? {
        None | Some(Value::Null | Value::Undefined) => return Ok(b""),
        Some(Value::String(text) | Value::Symbol(text) | Value::JavaScript(text)) => return Ok(text.as_bytes()),
        Some(Value::Int32(int)) => int.to_string(),
        Some(Value::Int64(long)) => long.to_string(),
        Some(Value::Decimal(decimal)) => decimal.to_string(),
        Some(Value::Double(double)) if double.is_finite() => general(&format!("{double:.5e}"), 6),
        Some(Value::Double(double)) => double.to_string().to_lowercase(),
        Some(Value::Date(millis)) => date::iso_string(millis)?,
        Some(Value::Timestamp(timestamp)) => {
            let instant = jiff::Timestamp::from_second(timestamp.seconds.into()).unwrap_or_default();
            format!("{}:{}", instant.strftime("%b %e %H:%M:%S"), timestamp.increment)
        }
        other => return Err(call.needs(16007, "a value that has a text form", other)),
    };
    call.keep_bytes(text.as_bytes())
}

/// The UTF-8 sequences of `text`.
pub(super) fn code_points(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    text.chunk_by(|_, &next| is_continuation(next))
}

pub(super) fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}
