//! Date operators. Each takes its time zone as an argument, and works in UTC without one.

mod calendar;
mod format;
mod parts;
mod read;
mod units;

use skink_value::{BStr, Code, Error, Result, Value};

use super::call::{Call, or_null, present};
use super::node::Outcome;
use super::table::Operator;
use calendar::{Civil, Zone};
use parts::{extract, parse_extractor};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::custom("$year", parse_extractor, |call| extract(call, Civil::year)),
    Operator::custom("$month", parse_extractor, |call| extract(call, Civil::month)),
    Operator::custom("$dayOfMonth", parse_extractor, |call| extract(call, Civil::day)),
    Operator::custom("$dayOfWeek", parse_extractor, |call| extract(call, Civil::day_of_week)),
    Operator::custom("$dayOfYear", parse_extractor, |call| extract(call, Civil::day_of_year)),
    Operator::custom("$hour", parse_extractor, |call| extract(call, Civil::hour)),
    Operator::custom("$minute", parse_extractor, |call| extract(call, Civil::minute)),
    Operator::custom("$second", parse_extractor, |call| extract(call, Civil::second)),
    Operator::custom("$millisecond", parse_extractor, |call| extract(call, Civil::millisecond)),
    Operator::custom("$week", parse_extractor, |call| extract(call, Civil::week)),
    Operator::custom("$isoWeek", parse_extractor, |call| extract(call, Civil::iso_week)),
    Operator::custom("$isoWeekYear", parse_extractor, parts::iso_year),
    Operator::custom("$isoDayOfWeek", parse_extractor, |call| extract(call, Civil::iso_day_of_week)),
    Operator::named("$dateToParts", parts::TO_PARTS, parts::to_parts),
    Operator::custom("$dateFromParts", parts::parse_from_parts, parts::from_parts),
    Operator::named("$dateToString", format::FIELDS, format::to_string),
    Operator::named("$dateFromString", read::FIELDS, read::from_string),
    Operator::named("$dateAdd", units::ADD, |call| units::add(call, 1)),
    Operator::named("$dateSubtract", units::ADD, |call| units::add(call, -1)),
    Operator::named("$dateDiff", units::DIFFERENCE, units::difference),
    Operator::named("$dateTrunc", units::TRUNCATE, units::truncate),
    Operator::exactly("$tsSecond", 1, |call| timestamp_part(call, 5687301, |timestamp| timestamp.seconds)),
    Operator::exactly("$tsIncrement", 1, |call| timestamp_part(call, 5687302, |timestamp| timestamp.increment)),
];

pub(super) use format::iso_string;
pub(crate) use units::unit_length;

pub(super) fn parse_in_utc(text: &BStr) -> Result<i64> {
    read::date(text, None, Zone::UTC)
}

/// The milliseconds since 1970 of a date, a timestamp or an ObjectId.
pub(super) fn instant_of(value: Value<'_>) -> Option<i64> {
    match value {
        Value::Date(millis) => Some(millis),
        Value::Timestamp(timestamp) => Some(i64::from(timestamp.seconds) * 1000),
        Value::ObjectId(id) => Some(i64::from(id.seconds().cast_signed()) * 1000),
        _ => None,
    }
}

fn instant(call: &Call<'_, '_>, value: Value<'_>, code: i32) -> Result<i64> {
    instant_of(value).ok_or_else(|| call.needs(code, "a date", value))
}

fn date_value(call: &Call<'_, '_>, instant: i128, code: i32) -> Outcome<'static> {
    let out_of_range =
        |_| Error::new(Code(code), format!("the result of {} is outside the range of dates", call.name()));
    Ok(Some(Value::Date(instant.try_into().map_err(out_of_range)?)))
}

/// The time zone argument, or `None` if it is null.
fn zone(call: &Call<'_, '_>, position: usize, code: i32) -> Result<Option<Zone>> {
    if !call.has(position) {
        return Ok(Some(Zone::UTC));
    }
    call.prepared(&[position], || {
        present(call.get(position)?).map(|name| Zone::parse(call.string(name, code)?)).transpose()
    })
}

fn timestamp_part<'a>(call: &Call<'a, '_>, code: i32, part: fn(skink_value::Timestamp) -> u32) -> Outcome<'a> {
    match or_null!(call.get(0)?) {
        Value::Timestamp(timestamp) => Ok(Some(Value::Int64(part(timestamp).into()))),
        other => Err(call.needs(code, "a timestamp", other)),
    }
}
