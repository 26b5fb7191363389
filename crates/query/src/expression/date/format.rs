//! `$dateToString`, and the format strings that it shares with `$dateFromString`.

use std::io::Write;

use skink_value::{ByteSlice, Result, Value, bail, ensure};

use super::calendar::{HOUR, MINUTE, MONTHS, Zone};
use super::{instant, zone};
use crate::expression::call::{Call, present};
use crate::expression::check_size;
use crate::expression::node::{NULL, Outcome};
use crate::expression::table::{Fields, OPTIONAL};

const ISO_UTC: &str = "%Y-%m-%dT%H:%M:%S.%LZ";

pub(super) const FIELDS: Fields =
    Fields::new(18629, 18534, &[("date", 18628), ("format", OPTIONAL), ("timezone", OPTIONAL), ("onNull", OPTIONAL)]);

pub(super) enum Piece {
    Literal(u8),
    Specifier(u8),
}

/// The pieces of a format that [`check`] has passed.
pub(super) fn pieces(format: &[u8]) -> impl Iterator<Item = Piece> {
    let mut bytes = format.iter().copied();
    std::iter::from_fn(move || match bytes.next()? {
        b'%' => bytes.next().map(|next| if next == b'%' { Piece::Literal(next) } else { Piece::Specifier(next) }),
        other => Some(Piece::Literal(other)),
    })
}

pub(super) fn check(format: &[u8], specifiers: &[u8]) -> Result<()> {
    for piece in pieces(format) {
        if let Piece::Specifier(letter) = piece {
            ensure!(
                specifiers.contains(&letter),
                18536,
                "'%{}' is not allowed in this date format",
                letter.escape_ascii()
            );
        }
    }
    let trailing = format.iter().rev().take_while(|&&byte| byte == b'%').count();
    ensure!(trailing % 2 == 0, 18535, "a date format cannot end with a lone '%'");
    Ok(())
}

pub(super) fn to_string<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let date = call.get(0)?;
    let format = call.nullable_string(call.get(1)?, 18533)?.map(|format| format.as_bytes());
    check(format.unwrap_or_default(), b"YmdHMSLjwuUVGzZbB")?;
    let zone = zone(call, 2, 40517)?;
    let Some(date) = present(date) else { return call.get_or(3, Value::Null) };
    let Some(zone) = zone.filter(|_| format.is_some() || !call.has(1)) else { return NULL };
    let is_utc = matches!(zone, Zone::Fixed(0));
    let format = format.unwrap_or(if is_utc { ISO_UTC } else { ISO_UTC.trim_end_matches('Z') }.as_bytes());
    let date = instant(call, date, 16006)?;
    call.build_string(|output| write(format, date, &zone, output))
}

pub(in crate::expression) fn iso_string(millis: i64) -> Result<String> {
    let mut text = Vec::new();
    write(ISO_UTC.as_bytes(), millis, &Zone::UTC, &mut text)?;
    Ok(text.to_str_lossy().into_owned())
}

fn write(format: &[u8], instant: i64, zone: &Zone, output: &mut Vec<u8>) -> Result<()> {
    let (at, offset) = (zone.civil(instant), zone.offset_at(instant.into()));
    for piece in pieces(format) {
        let (number, width) = match piece {
            Piece::Literal(byte) => {
                output.push(byte);
                continue;
            }
            Piece::Specifier(letter @ (b'b' | b'B')) => {
                let name = MONTHS[at.month() as usize - 1].as_bytes();
                output.extend_from_slice(if letter == b'b' { &name[..3] } else { name });
                continue;
            }
            Piece::Specifier(b'z') => {
                output.push(if offset < 0 { b'-' } else { b'+' });
                (offset.abs() / HOUR * 100 + offset.abs() % HOUR / MINUTE, 4)
            }
            Piece::Specifier(b'Y' | b'G') if !(0..=9999).contains(&at.year()) => {
                bail!(18537, "only years from 0 to 9999 can be written as text, not {}", at.year())
            }
            Piece::Specifier(letter) => match letter {
                b'Y' => (at.year(), 4),
                b'G' => (at.iso_year(), 4),
                b'm' => (at.month(), 2),
                b'd' => (at.day(), 2),
                b'H' => (at.hour(), 2),
                b'M' => (at.minute(), 2),
                b'S' => (at.second(), 2),
                b'L' => (at.millisecond(), 3),
                b'j' => (at.day_of_year(), 3),
                b'w' => (at.day_of_week(), 1),
                b'u' => (at.iso_day_of_week(), 1),
                b'U' => (at.week(), 2),
                b'V' => (at.iso_week(), 2),
                _ => (offset / MINUTE, 1),
            },
        };
        // Writing to a `Vec` cannot fail.
        _ = write!(output, "{number:0width$}");
        check_size(output.len())?;
    }
    Ok(())
}
