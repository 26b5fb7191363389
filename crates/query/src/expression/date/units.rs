//! Arithmetic in calendar units: `$dateAdd`, `$dateSubtract`, `$dateDiff` and `$dateTrunc`.
//!
//! Days and longer units follow the zone's wall clock. Shorter ones are fixed lengths of time.

use skink_value::{BStr, ByteSlice, Result, Value, bail, ensure};

use super::calendar::{Civil, DAY, HOUR, MINUTE, SECOND, WEEKDAYS, day_number, days_in_month, find_name, weekday_of};
use super::{date_value, instant, zone};
use crate::expression::call::{Call, or_null};
use crate::expression::node::{NULL, Outcome};
use crate::expression::table::{Fields, OPTIONAL};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Months(i128),
    Days(i128),
    Milliseconds(i128),
}

const WEEK: Unit = Unit::Days(7);

/// The unit, or `None` if it is null.
fn unit(call: &Call<'_, '_>, position: usize) -> Result<Option<Unit>> {
    let Some(name) = call.nullable_string(call.get(position)?, 5439013)? else { return Ok(None) };
    unit_named(name).map(Some)
}

/// The milliseconds in a unit of UTC, or `None` for a month or more, whose length varies.
pub(crate) fn unit_length(name: Value<'_>) -> Result<Option<i64>> {
    let Some(name) = name.as_string() else { bail!(FailedToParse, "a unit must be a string, not {}", name.kind()) };
    Ok(match unit_named(name)? {
        Unit::Months(_) => None,
        Unit::Days(days) => (days * DAY).try_into().ok(),
        Unit::Milliseconds(length) => length.try_into().ok(),
    })
}

fn unit_named(name: &BStr) -> Result<Unit> {
    Ok(match name.as_bytes() {
        b"year" => Unit::Months(12),
        b"quarter" => Unit::Months(3),
        b"month" => Unit::Months(1),
        b"week" => WEEK,
        b"day" => Unit::Days(1),
        b"hour" => Unit::Milliseconds(HOUR),
        b"minute" => Unit::Milliseconds(MINUTE),
        b"second" => Unit::Milliseconds(SECOND),
        b"millisecond" => Unit::Milliseconds(1),
        _ => bail!(FailedToParse, "'{name}' is not a unit of time"),
    })
}

/// The first day on or after 1 January 2000 on which a unit starts, or `None` if `startOfWeek` matters and is null.
fn first_day(call: &Call<'_, '_>, unit: Unit, position: usize) -> Result<Option<i128>> {
    let new_year = day_number(2000, 1, 1);
    if unit != WEEK {
        return Ok(Some(new_year));
    }
    let Some(name) = call.nullable_string(call.get_or(position, Value::string("sun"))?, 5439015)? else {
        return Ok(None);
    };
    let Some(weekday) = find_name(&WEEKDAYS, name) else { bail!(5439016, "'{name}' is not a day of the week") };
    Ok(Some(new_year + (weekday - weekday_of(new_year)).rem_euclid(7)))
}

fn months_since_2000(at: Civil) -> i128 {
    (at.year() - 2000) * 12 + at.month() - 1
}

pub(super) const ADD: Fields = Fields::new(
    5166400,
    5166401,
    &[("startDate", 5166402), ("unit", 5166402), ("amount", 5166402), ("timezone", OPTIONAL)],
);

/// MongoDB 8.0 loses a second from a date before 1970 that has milliseconds, even when adding zero. This does not.
pub(super) fn add<'a>(call: &Call<'a, '_>, sign: i128) -> Outcome<'a> {
    let (Some(unit), Some(zone)) = (unit(call, 1)?, zone(call, 3, 40517)?) else { return NULL };
    let (start, amount) = (or_null!(call.get(0)?), or_null!(call.get(2)?));
    let (start, amount) = (instant(call, start, 5166403)?, i128::from(call.long(amount, 5166405)?) * sign);
    ensure!(amount <= i64::MAX.into(), 6045000, "$dateSubtract cannot negate the smallest long");
    let at = zone.civil(start);
    let (end, rough_length) = match unit {
        Unit::Milliseconds(length) => (i128::from(start) + amount * length, length),
        Unit::Days(days) => (zone.instant_from((at.day_number + amount * days) * DAY + at.time, start), days * DAY),
        Unit::Months(months) => {
            let month = at.month() + amount * months;
            let day = day_number(at.year(), month, at.day().min(days_in_month(at.year(), month)));
            (zone.instant_from(day * DAY + at.time, start), months * 30 * DAY)
        }
    };
    ensure!((amount * rough_length).abs() <= u64::MAX.into(), 5976500, "the amount is too large for {}", call.name());
    date_value(call, end, 5166406)
}

pub(super) const DIFFERENCE: Fields = Fields::new(
    5166301,
    5166302,
    &[
        ("startDate", 5166303),
        ("endDate", 5166304),
        ("unit", 5166305),
        ("timezone", OPTIONAL),
        ("startOfWeek", OPTIONAL),
    ],
);

/// Counts the starts of a unit that lie between two dates.
pub(super) fn difference<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (Some(unit), Some(zone)) = (unit(call, 2)?, zone(call, 3, 40517)?) else { return NULL };
    let Some(first_day) = first_day(call, unit, 4)? else { return NULL };
    let (start, end) = (or_null!(call.get(0)?), or_null!(call.get(1)?));
    let (start, end) = (instant(call, start, 5166307)?, instant(call, end, 5166307)?);
    let ordinal = |date: i64| match unit {
        Unit::Months(months) => months_since_2000(zone.civil(date)).div_euclid(months),
        Unit::Days(days) => (zone.civil(date).day_number - first_day).div_euclid(days),
        Unit::Milliseconds(length) => {
            // Whole units by which the clocks were changed did not elapse.
            let offset = zone.offset_at(date.into());
            (i128::from(date) + offset).div_euclid(length) - (offset - zone.offset_at(start.into())) / length
        }
    };
    let Ok(count) = (ordinal(end) - ordinal(start)).try_into() else { bail!(5166308, "$dateDiff overflows a long") };
    Ok(Some(Value::Int64(count)))
}

pub(super) const TRUNCATE: Fields = Fields::new(
    5439007,
    5439008,
    &[("date", 5439009), ("unit", 5439010), ("binSize", OPTIONAL), ("timezone", OPTIONAL), ("startOfWeek", OPTIONAL)],
);

/// Bins are counted from the start of the year 2000 in the zone.
pub(super) fn truncate<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    const LARGEST_CALENDAR_BIN: i128 = 100_000_000_000;
    let (Some(unit), Some(zone)) = (unit(call, 1)?, zone(call, 3, 40517)?) else { return NULL };
    let Some(first_day) = first_day(call, unit, 4)? else { return NULL };
    let size = i128::from(call.long(or_null!(call.get_or(2, Value::Int32(1))?), 5439017)?);
    ensure!(size > 0, 5439018, "the 'binSize' of $dateTrunc must be above zero");
    let date = instant(call, or_null!(call.get(0)?), 5439012)?;
    ensure!(matches!(unit, Unit::Milliseconds(_)) || size <= LARGEST_CALENDAR_BIN, 5439006, "'binSize' is too large");
    let floor = |value: i128, origin: i128, length: i128| value - (value - origin).rem_euclid(length * size);
    let start = match unit {
        Unit::Months(months) => {
            zone.instant(day_number(2000, 1 + floor(months_since_2000(zone.civil(date)), 0, months), 1) * DAY)
        }
        Unit::Days(days) => zone.instant(floor(zone.civil(date).day_number, first_day, days) * DAY),
        Unit::Milliseconds(length) => floor(date.into(), zone.instant(first_day * DAY), length),
    };
    date_value(call, start, 5439004)
}
