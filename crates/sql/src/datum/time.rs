//! Intervals, and the reading and printing of dates and times. Everything is kept to the millisecond, as in BSON.

use std::fmt::{self, Write};

use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span};

use crate::{Error, Result};

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
const DAYS_IN_MONTH: i64 = 30;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub millis: i64,
}

pub fn overflow() -> Error {
    error!(TIME_OVERFLOW, "a date, time or interval is out of range")
}

pub fn to_civil(millis: i64) -> Result<DateTime> {
    EPOCH.checked_add(SignedDuration::from_millis(millis)).map_err(|_| overflow())
}

pub fn from_civil(time: DateTime) -> i64 {
    (time.duration_since(EPOCH).as_micros() + 500).div_euclid(1000) as i64
}

/// A unit of an interval, of `extract` or of `date_trunc`, by its singular name.
pub fn unit_name(word: &str) -> String {
    let word = word.to_ascii_lowercase();
    let name = match &word[..] {
        "millennia" => "millennium",
        "centuries" => "century",
        "y" | "yr" | "yrs" => "year",
        "mon" | "mons" => "month",
        "w" => "week",
        "d" => "day",
        "h" | "hr" | "hrs" => "hour",
        "m" | "min" | "mins" => "minute",
        "s" | "sec" | "secs" => "second",
        "ms" | "msec" | "msecs" => "millisecond",
        "us" | "usec" | "usecs" => "microsecond",
        other => other.strip_suffix('s').unwrap_or(other),
    };
    name.to_owned()
}

impl Interval {
    pub(crate) const ZERO: Self = Self { months: 0, days: 0, millis: 0 };

    pub(crate) fn unit(name: &str) -> Option<Self> {
        let (months, days, millis) = match &unit_name(name)[..] {
            "millennium" => (12_000, 0, 0),
            "century" => (1200, 0, 0),
            "decade" => (120, 0, 0),
            "year" => (12, 0, 0),
            "quarter" => (3, 0, 0),
            "month" => (1, 0, 0),
            "week" => (0, 7, 0),
            "day" => (0, 1, 0),
            "hour" => (0, 0, HOUR),
            "minute" => (0, 0, MINUTE),
            "second" => (0, 0, SECOND),
            "millisecond" => (0, 0, 1),
            _ => return None,
        };
        Some(Self { months, days, millis })
    }

    /// In milliseconds, with months of 30 days.
    pub(crate) fn length(self) -> i64 {
        (i64::from(self.months) * DAYS_IN_MONTH + i64::from(self.days)).saturating_mul(DAY).saturating_add(self.millis)
    }

    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        let sum = || {
            let (months, days) = (self.months.checked_add(other.months)?, self.days.checked_add(other.days)?);
            Some(Self { months, days, millis: self.millis.checked_add(other.millis)? })
        };
        sum().ok_or_else(overflow)
    }

    /// A fraction of a month becomes days, and a fraction of a day becomes time.
    pub(crate) fn times(self, factor: f64) -> Result<Self> {
        let tidy = |amount: f64| (amount * 1e9).round() / 1e9;
        let months = tidy(f64::from(self.months) * factor);
        let days = tidy(f64::from(self.days) * factor + months.fract() * DAYS_IN_MONTH as f64);
        let millis = self.millis as f64 * factor + days.fract() * DAY as f64;
        let fits = months.abs() <= i32::MAX.into() && days.abs() <= i32::MAX.into() && millis.abs() < 9e15;
        fits.then(|| Self { months: months as i32, days: days as i32, millis: millis.round() as i64 })
            .ok_or_else(overflow)
    }

    pub(crate) fn add_to(self, mut millis: i64) -> Result<i64> {
        if self.months != 0 {
            let (span, start) = (Span::new().try_months(self.months), to_civil(millis)?);
            millis = from_civil(span.and_then(|span| start.checked_add(span)).map_err(|_| overflow())?);
        }
        millis.checked_add(Self { months: 0, ..self }.length()).ok_or_else(overflow)
    }

    /// `1 year 2 mons 3 days 04:05:06 ago`, or ISO 8601's `P1Y2M3DT4H`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('@').trim_start();
        if text.starts_with('P') {
            let span: Span = text.parse().ok()?;
            let clock = SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0)).ok()?;
            let months = i32::from(span.get_years()) * 12 + span.get_months();
            let days = span.get_weeks() * 7 + span.get_days();
            return Some(Self { months, days, millis: clock.as_millis().try_into().ok()? });
        }
        let (mut total, mut words) = (None, text.split_whitespace().peekable());
        while let Some(word) = words.next() {
            let part = if word.eq_ignore_ascii_case("ago") && words.peek().is_none() {
                return total.and_then(|total: Self| total.times(-1.0).ok());
            } else if word.contains(':') {
                let (sign, clock) = word.strip_prefix('-').map_or((1.0, word), |clock| (-1.0, clock));
                let parts: Vec<f64> = clock.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
                let millis = parts.iter().zip([HOUR, MINUTE, SECOND]).map(|(amount, unit)| amount * unit as f64);
                Self::unit("ms").filter(|_| parts.len() <= 3)?.times(sign * millis.sum::<f64>()).ok()?
            } else {
                let (amount, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
                let unit = match (unit, words.peek()) {
                    ("", None) => "second",
                    ("", Some(next)) if next.contains(':') => "day",
                    ("", Some(_)) => words.next()?,
                    _ => unit,
                };
                let (unit, scale) = if unit_name(unit) == "microsecond" { ("ms", 1e-3) } else { (unit, 1.0) };
                Self::unit(unit)?.times(amount.parse::<f64>().ok()? * scale).ok()?
            };
            total = Some(total.unwrap_or(Self::ZERO).plus(part).ok()?);
        }
        total
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut parts, mut follows_negative) = (Vec::new(), false);
        for (amount, unit) in [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")] {
            if amount != 0 {
                let sign = if follows_negative && amount > 0 { "+" } else { "" };
                parts.push(format!("{sign}{amount} {unit}{}", if amount == 1 { "" } else { "s" }));
                follows_negative = amount < 0;
            }
        }
        if self.millis != 0 || parts.is_empty() {
            let sign = if self.millis < 0 {
                "-"
            } else if follows_negative {
                "+"
            } else {
                ""
            };
            parts.push(format!("{sign}{}", print_clock(self.millis.saturating_abs())));
        }
        f.write_str(&parts.join(" "))
    }
}

pub fn print_clock(millis: i64) -> String {
    let mut text = format!("{:02}:{:02}:{:02}", millis / HOUR, millis % HOUR / MINUTE, millis % MINUTE / SECOND);
    if millis % SECOND != 0 {
        _ = write!(text, ".{}", format!("{:03}", millis % SECOND).trim_end_matches('0'));
    }
    text
}

/// The date, then the time after `separator` if there is one, then `zone`. Beyond the year 9999 it is an infinity.
pub fn print_instant(millis: i64, separator: Option<char>, zone: &str) -> String {
    let Ok(time) = to_civil(millis) else { return if millis < 0 { "-infinity" } else { "infinity" }.to_owned() };
    let (year, era) = if time.year() < 1 { (1 - time.year(), " BC") } else { (time.year(), "") };
    let clock = separator.map(|separator| format!("{separator}{}", print_clock(millis.rem_euclid(DAY))));
    format!("{year:04}-{:02}-{:02}{}{zone}{era}", time.month(), time.day(), clock.unwrap_or_default())
}

/// The time on the wall, and its offset from UTC, both in milliseconds.
pub fn parse_instant(text: &str) -> Option<(i64, i64)> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("epoch") {
        return Some((0, 0));
    }
    // Without this, every number of eight digits would be a date.
    text.get(4..5).filter(|mark| *mark == "-")?;
    let is_zone = |word: &str| word.starts_with(['+', '-']) || word.starts_with(char::is_alphabetic);
    let (text, zone) = match text.rsplit_once(' ') {
        Some((time, zone)) if is_zone(zone) => (time, Some(zone)),
        _ => (text, None),
    };
    let pieces = Pieces::parse(text).ok()?;
    let wall = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = match zone {
        Some(zone) => {
            find_zone(zone).and_then(|zone| Some(zone.to_offset(zone.to_ambiguous_timestamp(wall).later().ok()?)))?
        }
        None => pieces.to_numeric_offset().unwrap_or(jiff::tz::Offset::UTC),
    };
    Some((from_civil(wall), i64::from(offset.seconds()) * SECOND))
}

pub fn parse_clock(text: &str) -> Option<i64> {
    let time: civil::Time = Some(text.trim()).filter(|text| text.contains(':'))?.parse().ok()?;
    Some(from_civil(EPOCH.date().to_datetime(time)))
}

/// By its IANA name, or as hours east of Greenwich.
pub fn find_zone(name: &str) -> Option<TimeZone> {
    if name.starts_with(['+', '-']) {
        return Some(TimeZone::fixed(Pieces::parse(&format!("1970-01-01T00:00{name}")).ok()?.to_numeric_offset()?));
    }
    TimeZone::get(name).ok()
}
