//! The Gregorian calendar and time zones over the whole range of BSON dates.
//!
//! jiff stops at the year 9999. The calendar repeats every 400 years, weekdays included, so a date is moved into one
//! such era and the eras are counted apart. Wall-clock time is an `i128` of milliseconds, which cannot overflow here.

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use skink_value::{BStr, ByteSlice, Result, error};

pub(super) const SECOND: i128 = 1000;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;
const DAYS_PER_ERA: i128 = 146_097;
const EPOCH: Date = Date::constant(1970, 1, 1);

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The position of a name that is given in full or by its first three letters, in either case.
pub(super) fn find_name(names: &[&str], word: &[u8]) -> Option<i128> {
    let matches = |name: &&str| [name, &name[..3]].iter().any(|form| word.eq_ignore_ascii_case(form.as_bytes()));
    names.iter().position(matches).map(|position| position as i128)
}

/// Days since 1970. A month or a day out of range carries over.
pub(super) fn day_number(year: i128, month: i128, day: i128) -> i128 {
    let (year, month) = (year + (month - 1).div_euclid(12) - 1970, (month - 1).rem_euclid(12) + 1);
    let first = jiff::civil::date(1970 + year.rem_euclid(400) as i16, month as i8, 1);
    year.div_euclid(400) * DAYS_PER_ERA + first.duration_since(EPOCH).as_millis() / DAY + day - 1
}

/// Days since 1970 of an ISO 8601 week date, whose first week holds 4 January.
pub(super) fn iso_day_number(year: i128, week: i128, weekday: i128) -> i128 {
    let fourth = day_number(year, 1, 4);
    fourth - weekday_of(fourth) + (week - 1) * 7 + weekday - 1
}

/// Monday is 0.
pub(super) fn weekday_of(day_number: i128) -> i128 {
    (day_number + 3).rem_euclid(7)
}

pub(super) fn days_in_month(year: i128, month: i128) -> i128 {
    day_number(year, month + 1, 1) - day_number(year, month, 1)
}

/// What a clock and a calendar show.
#[derive(Clone, Copy)]
pub(super) struct Civil {
    pub day_number: i128,
    /// Milliseconds since midnight.
    pub time: i128,
    era_year: i128,
    date: Date,
}

impl Civil {
    pub fn new(wall_clock: i128) -> Self {
        let day_number = wall_clock.div_euclid(DAY);
        let date =
            EPOCH.saturating_add(jiff::SignedDuration::from_hours(day_number.rem_euclid(DAYS_PER_ERA) as i64 * 24));
        Self { day_number, time: wall_clock.rem_euclid(DAY), era_year: day_number.div_euclid(DAYS_PER_ERA) * 400, date }
    }

    pub fn year(self) -> i128 {
        self.era_year + i128::from(self.date.year())
    }

    pub fn month(self) -> i128 {
        self.date.month().into()
    }

    pub fn day(self) -> i128 {
        self.date.day().into()
    }

    pub fn hour(self) -> i128 {
        self.time / HOUR
    }

    pub fn minute(self) -> i128 {
        self.time % HOUR / MINUTE
    }

    pub fn second(self) -> i128 {
        self.time % MINUTE / SECOND
    }

    pub fn millisecond(self) -> i128 {
        self.time % SECOND
    }

    pub fn day_of_year(self) -> i128 {
        self.date.day_of_year().into()
    }

    /// Sunday is 1.
    pub fn day_of_week(self) -> i128 {
        self.iso_day_of_week() % 7 + 1
    }

    /// Weeks start on Sunday, and the days before the year's first are in week 0.
    pub fn week(self) -> i128 {
        (self.day_of_year() + 7 - self.day_of_week()) / 7
    }

    pub fn iso_day_of_week(self) -> i128 {
        weekday_of(self.day_number) + 1
    }

    pub fn iso_week(self) -> i128 {
        self.date.iso_week_date().week().into()
    }

    pub fn iso_year(self) -> i128 {
        self.era_year + i128::from(self.date.iso_week_date().year())
    }
}

#[derive(Clone)]
pub(super) enum Zone {
    /// Milliseconds ahead of UTC.
    Fixed(i128),
    Named(TimeZone),
}

impl Zone {
    pub const UTC: Zone = Zone::Fixed(0);

    pub fn parse(name: &BStr) -> Result<Self> {
        if name == "UTC" {
            return Ok(Zone::UTC);
        }
        let named = || {
            let name = name.to_str().ok()?;
            TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)).map(Zone::Named)
        };
        let zone = Self::parse_offset(name).map(Zone::Fixed).or_else(named);
        zone.ok_or_else(|| error!(40485, "'{name}' is neither a time zone nor an offset such as +01:00"))
    }

    /// Reads `+hh`, `+hhmm` or `+hh:mm`.
    pub fn parse_offset(text: &[u8]) -> Option<i128> {
        let (sign, digits) = match *text {
            [sign @ (b'+' | b'-'), a, b] => (sign, [a, b, b'0', b'0']),
            [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => (sign, [a, b, c, d]),
            _ => return None,
        };
        let number =
            digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + i128::from(char::from(digit).to_digit(10)?)))?;
        Some((number / 100 * HOUR + number % 100 * MINUTE) * if sign == b'-' { -1 } else { 1 })
    }

    /// The same moment of an era that jiff can name. Far enough out, a zone's rules repeat with the calendar.
    fn within_reach(millis: i128) -> jiff::Timestamp {
        const ERA: i128 = DAYS_PER_ERA * DAY;
        let millis = if millis.abs() < 2 * ERA { millis } else { millis % ERA + millis.signum() * 2 * ERA };
        jiff::Timestamp::from_second(millis.div_euclid(SECOND) as i64).unwrap_or_default()
    }

    pub fn offset_at(&self, instant: i128) -> i128 {
        match self {
            Zone::Fixed(offset) => *offset,
            Zone::Named(zone) => i128::from(zone.to_offset(Self::within_reach(instant)).seconds()) * SECOND,
        }
    }

    /// As [`Self::instant`], but a repeated time keeps the offset that holds at `origin` if it can.
    pub fn instant_from(&self, wall_clock: i128, origin: i64) -> i128 {
        let offset = self.offset_at(origin.into());
        if self.offset_at(wall_clock - offset) == offset { wall_clock - offset } else { self.instant(wall_clock) }
    }

    pub fn civil(&self, instant: i64) -> Civil {
        Civil::new(i128::from(instant) + self.offset_at(instant.into()))
    }

    /// A time that the clocks skipped is read with the earlier offset, and one that they repeated with the later.
    pub fn instant(&self, wall_clock: i128) -> i128 {
        let zone = match self {
            Zone::Fixed(offset) => return wall_clock - offset,
            Zone::Named(zone) => zone,
        };
        let offset =
            match zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(Self::within_reach(wall_clock))).offset() {
                AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => offset,
                AmbiguousOffset::Fold { after, .. } => after,
            };
        wall_clock - i128::from(offset.seconds()) * SECOND
    }
}
