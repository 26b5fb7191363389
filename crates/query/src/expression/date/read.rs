//! `$dateFromString`: reads a date by a format, or without one by trying the common layouts in turn.

use skink_value::{BStr, ByteSlice, Code, Result, Value, bail, ensure};

use super::calendar::{
    DAY, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS, Zone, day_number, days_in_month, find_name, iso_day_number,
};
use super::format::{Piece, check, pieces};
use super::zone;
use crate::expression::call::{Call, present};
use crate::expression::node::{NULL, Outcome};
use crate::expression::table::{Fields, OPTIONAL};

pub(super) const FIELDS: Fields = Fields::new(
    40540,
    40541,
    &[("dateString", 40542), ("format", OPTIONAL), ("timezone", OPTIONAL), ("onNull", OPTIONAL), ("onError", OPTIONAL)],
);

/// Layouts add specifiers of their own: `%y` is a year of four digits, `%o` a day with an optional "th", `%n` a day of
/// the year from 1, `%p` "am" or "pm", `%a` a weekday, `%s` seconds since 1970 and `%_` any spaces, commas and dots.
const DATE_LAYOUTS: &[&str] = &[
    "%y-%m-%d",
    "%y/%m/%d",
    "%m/%d/%y",
    "%d-%m-%y",
    "%d.%m.%y",
    "%y%m%d",
    "%y-W%V-%u",
    "%yW%V%u",
    "%y-W%V",
    "%y-%n",
    "%y-%b-%d",
    "%d-%b-%y",
    "%b-%d-%y",
    "%b%_%o%_%y",
    "%o%_%b%_%y",
    "%a%_%b%_%o%_%y",
    "%a%_%o%_%b%_%y",
    "%b%_%y",
    "%y-%m",
    "%a%_%b%_%d %H:%M:%S %y",
    "@%s",
];
const TIME_LAYOUTS: &[&str] =
    &["%H:%M:%S.%L", "%H:%M:%S%_%p", "%H:%M:%S", "%H:%M%_%p", "%H:%M", "%H%_%p", "%H%M%S", "%H%M", "%H", ""];

/// Hours ahead of UTC.
const ABBREVIATIONS: &[(&str, i128)] = &[
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("WET", 0),
    ("BST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("MSK", 3),
    ("JST", 9),
    ("KST", 9),
    ("AEST", 10),
    ("AEDT", 11),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("AKST", -9),
    ("AKDT", -8),
    ("HST", -10),
];

pub(super) fn from_string<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let text = call.get(0)?;
    let format = call.nullable_string(call.get(1)?, 40684)?.map(|format| format.as_bytes());
    check(format.unwrap_or_default(), b"YmdHMSLjuVGzZbB")?;
    let zone = zone(call, 2, 40517)?;
    let Some(text) = present(text) else { return call.get_or(3, Value::Null) };
    let read = || {
        let text = call.string(text, Code::ConversionFailure.0)?;
        let Some(zone) = zone.filter(|_| format.is_some() || !call.has(1)) else { return NULL };
        Ok(Some(Value::Date(date(text, format, zone)?)))
    };
    read().or_else(|error| if call.has(4) { call.get(4) } else { Err(error) })
}

pub(super) fn date(text: &BStr, format: Option<&[u8]>, zone: Zone) -> Result<i64> {
    let start = Reader { rest: text, ..Reader::default() };
    let reader = match format {
        Some(format) => start.read(format).filter(|reader| reader.rest.is_empty() && reader.is_complete()),
        None => Reader { rest: text.trim_ascii(), ..start }.guess(),
    };
    let Some((wall_clock, offset)) = reader.and_then(|reader| Some((reader.wall_clock()?, reader.offset))) else {
        bail!(ConversionFailure, "cannot read '{:.100}' as a date", text.to_str_lossy())
    };
    ensure!(
        offset.is_none() || matches!(zone, Zone::Fixed(0)),
        ConversionFailure,
        "a date with a zone of its own takes no 'timezone'"
    );
    Ok(offset.map_or(zone, Zone::Fixed).instant(wall_clock) as i64)
}

/// The text that is left, and the fields read so far.
#[derive(Clone, Copy, Default)]
struct Reader<'a> {
    rest: &'a [u8],
    year: Option<i128>,
    month: Option<i128>,
    day: Option<i128>,
    /// From 0.
    day_of_year: Option<i128>,
    iso_week: Option<i128>,
    iso_weekday: Option<i128>,
    is_iso: bool,
    hour: i128,
    /// Milliseconds past the hour.
    time: i128,
    offset: Option<i128>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take(most).take_while(|byte| wanted(byte)).count());
        self.rest = rest;
        taken
    }

    fn number(&mut self, least_digits: usize, most_digits: usize, below: i128) -> Option<i128> {
        let digits = Some(self.take(most_digits, u8::is_ascii_digit)).filter(|digits| digits.len() >= least_digits)?;
        digits.to_str().ok()?.parse().ok().filter(|&number| number < below)
    }

    fn word(&mut self) -> &'a [u8] {
        self.take(usize::MAX, u8::is_ascii_alphabetic)
    }

    fn signed(&mut self, most_digits: usize) -> Option<i128> {
        let sign = if self.take(1, |byte| b"+-".contains(byte)) == b"-" { -1 } else { 1 };
        Some(sign * self.number(1, most_digits, i128::MAX)?)
    }

    fn zone(&mut self) -> Option<i128> {
        let name = self.word();
        let named = ABBREVIATIONS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()));
        match (named, self.take(6, |byte| b"+-:0123456789".contains(byte))) {
            (Some((_, hours)), []) => Some(hours * HOUR),
            (Some((_, 0)) | None, offset) if named.is_some() || name.is_empty() => match *offset {
                [sign, hours] => Zone::parse_offset(&[sign, b'0', hours]),
                _ => Zone::parse_offset(offset),
            },
            _ => None,
        }
    }

    fn field(&mut self, letter: u8) -> Option<()> {
        self.is_iso |= b"GVu".contains(&letter);
        match letter {
            b'Y' | b'G' => self.year = Some(self.number(1, 4, 10_000)?),
            b'y' => self.year = Some(self.number(4, 4, 10_000)?),
            b'm' => self.month = Some(self.number(1, 2, 13).filter(|&month| month > 0)?),
            b'b' | b'B' => self.month = Some(find_name(&MONTHS, self.word())? + 1),
            b'd' => self.day = Some(self.number(1, 2, 32)?),
            b'o' => self.field(b'd').map(|()| _ = self.take(2, |byte| b"stndrh".contains(byte)))?,
            b'j' => self.day_of_year = Some(self.number(1, 3, 366)?),
            b'n' => self.day_of_year = Some(self.number(3, 3, 367)? - 1),
            b'V' => self.iso_week = Some(self.number(1, 2, 54).filter(|&week| week > 0)?),
            b'u' => self.iso_weekday = Some(self.number(1, 1, 8).filter(|&weekday| weekday > 0)?),
            b'a' => _ = find_name(&WEEKDAYS, self.word())?,
            b'H' => self.hour = self.number(1, 2, 24)?,
            b'M' => self.time += self.number(2, 2, 60)? * MINUTE,
            b'S' => self.time += self.number(2, 2, 60)? * SECOND,
            b'L' => {
                let digits = Some(self.take(usize::MAX, u8::is_ascii_digit)).filter(|digits| !digits.is_empty())?;
                self.time +=
                    digits.iter().zip([100, 10, 1]).map(|(digit, unit)| i128::from(digit - b'0') * unit).sum::<i128>();
            }
            b'p' => {
                let half = [b"am", b"pm"]
                    .iter()
                    .position(|half| self.rest.get(..2).is_some_and(|word| word.eq_ignore_ascii_case(*half)))?;
                self.hour = Some(self.hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as i128;
                self.rest = &self.rest[2..];
            }
            b's' => (self.year, self.time) = (Some(1970), self.signed(15)? * SECOND),
            b'z' => self.offset = Some(self.zone()?),
            b'Z' => self.offset = Some(self.signed(4)? * MINUTE),
            _ => _ = self.take(usize::MAX, |byte| b" ,.\t".contains(byte)),
        }
        Some(())
    }

    fn read(mut self, format: &[u8]) -> Option<Self> {
        for piece in pieces(format) {
            match piece {
                Piece::Literal(byte) => self.rest = self.rest.strip_prefix(&[byte])?,
                Piece::Specifier(letter) => self.field(letter)?,
            }
        }
        Some(self)
    }

    fn guess(self) -> Option<Self> {
        // Without separators, only eight digits are a date.
        let leading_digits = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let dates = DATE_LAYOUTS.iter().filter(|_| !(5..8).contains(&leading_digits));
        dates.filter_map(|layout| self.read(layout.as_bytes())).find_map(|mut date| {
            let separated = !date.take(usize::MAX, |byte| b" ,Tt".contains(byte)).is_empty();
            let layouts = TIME_LAYOUTS.iter().filter(|layout| separated || layout.is_empty());
            let times = layouts.filter_map(|layout| date.read(layout.as_bytes()));
            let zoned = |time: Self| if time.rest.is_empty() { Some(time) } else { time.read(b"%_%z") };
            times.filter_map(zoned).find(|reader| reader.rest.is_empty())
        })
    }

    fn is_complete(&self) -> bool {
        let has_calendar_day = self.month.is_some() && self.day.is_some() || self.day_of_year.is_some();
        if self.is_iso { self.month.or(self.day).is_none() } else { has_calendar_day }
    }

    fn wall_clock(&self) -> Option<i128> {
        let (year, month, day) = (self.year?, self.month.unwrap_or(1), self.day.unwrap_or(1));
        let day = if self.is_iso {
            iso_day_number(year, self.iso_week.unwrap_or(1), self.iso_weekday.unwrap_or(1))
        } else {
            let exists = (1..=days_in_month(year, month)).contains(&day);
            exists.then(|| day_number(year, month, day) + self.day_of_year.unwrap_or(0))?
        };
        Some(day * DAY + self.hour * HOUR + self.time)
    }
}
