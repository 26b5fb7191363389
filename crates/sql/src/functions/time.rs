//! Functions on dates, times and intervals.

use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, Unit};
use skink_value::{Decimal, Number};

use super::{Function, SAME, format, strict, volatile};
use crate::datum::time::{DAY, HOUR, MINUTE, SECOND, find_zone, from_civil, overflow, to_civil, unit_name};
use crate::{Datum, Interval, Result, Type};

pub static FUNCTIONS: &[Function] = &[
    strict("extract", 2..=2, Type::Numeric, |a| extract(&unit_name(&a[0].string()?), &a[1])),
    strict("date_part", 2..=2, Type::Float8, |a| extract(&unit_name(&a[0].string()?), &a[1])?.cast(Type::Float8)),
    strict("date_trunc", 2..=2, Type::TimestampTz, |a| {
        like(&a[1], truncate(&unit_name(&a[0].string()?), a[1].instant()?)?)
    }),
    strict("date_bin", 3..=3, Type::TimestampTz, |a| {
        let (stride, time) = (interval(&a[0])?, a[1].instant()?);
        ensure!(
            stride.months == 0 && stride.length() > 0,
            INVALID_ARGUMENT,
            "a stride must be positive, and without months"
        );
        let past = time.checked_sub(a[2].instant()?).ok_or_else(overflow)?.rem_euclid(stride.length());
        like(&a[1], time.checked_sub(past).ok_or_else(overflow)?)
    }),
    strict("date", 1..=1, Type::Date, |a| a[0].cast(Type::Date)),
    strict("age", 2..=2, Type::Interval, |a| {
        let (later, earlier) = (to_civil(a[0].instant()?)?, to_civil(a[1].instant()?)?);
        let span = later.since((Unit::Month, earlier)).map_err(|_| overflow())?;
        let clock = i64::from(span.get_hours()) * HOUR + span.get_minutes() * MINUTE + span.get_seconds() * SECOND;
        Ok(Datum::Interval(Interval {
            months: span.get_months(),
            days: span.get_days(),
            millis: clock + span.get_milliseconds(),
        }))
    }),
    strict("make_date", 3..=3, Type::Date, |a| make(a)?.cast(Type::Date)),
    strict("make_timestamp", 6..=6, Type::Timestamp, make),
    strict("to_date", 2..=2, Type::Date, |a| format::to_timestamp(&a[0].string()?, &a[1].string()?)?.cast(Type::Date)),
    strict("to_timestamp", 1..=2, Type::TimestampTz, |a| match a {
        [text, template] => format::to_timestamp(&text.string()?, &template.string()?),
        _ => Ok(Datum::Timestamp { millis: seconds(&a[0])?, zoned: true }),
    }),
    strict("at_time_zone", 2..=2, SAME, at_time_zone),
    volatile("clock_timestamp", Type::TimestampTz, |_| {
        Ok(Datum::Timestamp { millis: Timestamp::now().as_millisecond(), zoned: true })
    }),
];

fn like(model: &Datum, millis: i64) -> Result<Datum> {
    Ok(Datum::Timestamp { millis, zoned: model.kind() != Type::Timestamp })
}

pub(super) fn interval(datum: &Datum) -> Result<Interval> {
    match datum.cast(Type::Interval)? {
        Datum::Interval(interval) => Ok(interval),
        _ => bail!(TYPE_MISMATCH, "expected an interval"),
    }
}

fn seconds(count: &Datum) -> Result<i64> {
    Ok(Interval { millis: SECOND, ..Interval::ZERO }.times(count.number()?.to_f64())?.millis)
}

fn make(args: &[Datum]) -> Result<Datum> {
    let part = |place: usize| args.get(place).map_or(Ok(0), Datum::integer);
    let small = |place: usize| i8::try_from(part(place)?).map_err(|_| overflow());
    let year = part(0)?.try_into().map_err(|_| overflow())?;
    let minute = DateTime::new(year, small(1)?, small(2)?, small(3)?, small(4)?, 0, 0).map_err(|_| overflow())?;
    let millis = Some(args.get(5).map_or(Ok(0), seconds)?).filter(|millis| (0..=MINUTE).contains(millis));
    Ok(Datum::Timestamp { millis: from_civil(minute) + millis.ok_or_else(overflow)?, zoned: false })
}

fn unknown_unit<T>(unit: &str, of: Type) -> Result<T> {
    bail!(INVALID_ARGUMENT, "unit \"{unit}\" is not recognized for type {}", of.name())
}

fn extract(unit: &str, from: &Datum) -> Result<Datum> {
    let whole = |number: i64| Ok(Datum::Number(Number::Decimal(number.into())));
    let in_seconds = |millis: i64| Ok(Datum::Number(Number::Decimal(Decimal::from(millis) / SECOND.into())));
    let (clock, total) = match from {
        Datum::Time(millis) => (*millis, *millis),
        // A year of an interval has 365.25 days, and a month 30.
        Datum::Interval(span) => {
            (span.millis, span.length().saturating_add(i64::from(span.months / 12) * (5 * DAY + DAY / 4)))
        }
        instant => instant.instant().map(|millis| (millis.rem_euclid(DAY), millis))?,
    };
    match (unit, from) {
        ("epoch", _) => in_seconds(total),
        ("hour", _) => whole(clock / HOUR),
        ("minute", _) => whole(clock % HOUR / MINUTE),
        ("second", _) => in_seconds(clock % MINUTE),
        ("millisecond", _) => whole(clock % MINUTE),
        ("microsecond", _) => whole(clock % MINUTE * 1000),
        ("year", Datum::Interval(span)) => whole((span.months / 12).into()),
        ("month", Datum::Interval(span)) => whole((span.months % 12).into()),
        ("day", Datum::Interval(span)) => whole(span.days.into()),
        (_, Datum::Time(_) | Datum::Interval(_)) => unknown_unit(unit, from.kind()),
        _ => calendar_part(unit, to_civil(total)?.date()).map_or_else(|| unknown_unit(unit, from.kind()), whole),
    }
}

pub(super) fn calendar_part(unit: &str, date: Date) -> Option<i64> {
    let year = i64::from(date.year());
    Some(match unit {
        "millennium" => (year + 999).div_euclid(1000),
        "century" => (year + 99).div_euclid(100),
        "decade" => year.div_euclid(10),
        "year" => year - i64::from(year < 1),
        "isoyear" => date.iso_week_date().year().into(),
        "quarter" => ((date.month() + 2) / 3).into(),
        "month" => date.month().into(),
        "week" => date.iso_week_date().week().into(),
        "day" => date.day().into(),
        "doy" => date.day_of_year().into(),
        "dow" => date.weekday().to_sunday_zero_offset().into(),
        "isodow" => date.weekday().to_monday_one_offset().into(),
        _ => return None,
    })
}

fn truncate(unit: &str, millis: i64) -> Result<i64> {
    let Some(span) = Interval::unit(unit) else { return unknown_unit(unit, Type::Timestamp) };
    let time = to_civil(millis)?;
    if span.months == 0 {
        // 1970 began on a Thursday, and a week begins on a Monday.
        return Ok(millis - (millis + 3 * DAY).rem_euclid(span.length()));
    }
    // Centuries and millennia begin with their year 1.
    let (month, first) =
        (i32::from(time.year()) * 12 + i32::from(time.month()) - 1, if span.months > 120 { 12 } else { 0 });
    let month = month - (month - first).rem_euclid(span.months);
    let date = Date::new(month.div_euclid(12) as i16, month.rem_euclid(12) as i8 + 1, 1).map_err(|_| overflow())?;
    Ok(from_civil(date.into()))
}

/// From an instant to the time on a wall in that zone, or the other way.
fn at_time_zone(args: &[Datum]) -> Result<Datum> {
    let (millis, name) = (args[0].instant()?, args[1].string()?);
    // PostgreSQL reads a bare offset here with POSIX's sign, which is the opposite of what most people mean.
    let zone = find_zone(&name).filter(|_| !name.starts_with(['+', '-']));
    let zone =
        zone.ok_or_else(|| error!(INVALID_ARGUMENT, "time zone \"{name}\" is not recognized: use an IANA name"))?;
    if args[0].kind() == Type::Timestamp {
        let instant = zone.to_ambiguous_timestamp(to_civil(millis)?).later().map_err(|_| overflow())?;
        return Ok(Datum::Timestamp { millis: instant.as_millisecond(), zoned: true });
    }
    let wall = zone.to_datetime(Timestamp::from_millisecond(millis).map_err(|_| overflow())?);
    Ok(Datum::Timestamp { millis: from_civil(wall), zoned: false })
}
