//! Takes dates apart into calendar fields, and builds them from those.

use skink_value::{Result, Value, bail, ensure};

use super::calendar::{Civil, DAY, HOUR, MINUTE, SECOND, day_number, iso_day_number};
use super::{date_value, instant, zone};
use crate::expression::call::{Call, integer, or_null};
use crate::expression::node::{NULL, Node, Outcome};
use crate::expression::parse::Parser;
use crate::expression::table::{Fields, OPTIONAL};

pub(super) fn parse_extractor(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    match spec {
        Value::Document(options) if options.first().is_none_or(|first| !first.name().starts_with(b"$")) => {
            parser.named(name, spec, &Fields::new(16006, 40535, &[("date", 40539), ("timezone", OPTIONAL)]))
        }
        // Counted before they are parsed, unlike the arguments of other operators.
        Value::Array(dates) if dates.len() != 1 => bail!(40536, "{name} takes exactly one argument"),
        _ => parser.list(spec),
    }
}

pub(super) fn extract<'a>(call: &Call<'a, '_>, part: fn(Civil) -> i128) -> Outcome<'a> {
    let date = instant(call, or_null!(call.get(0)?), 16006)?;
    zone(call, 1, 40533)?.map_or(NULL, |zone| integer(part(zone.civil(date)) as i64))
}

/// Alone among the parts, this one is a long.
pub(super) fn iso_year<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    Ok(match extract(call, Civil::iso_year)? {
        Some(Value::Int32(year)) => Some(Value::Int64(year.into())),
        other => other,
    })
}

pub(super) const TO_PARTS: Fields =
    Fields::new(40524, 40520, &[("date", 40522), ("timezone", OPTIONAL), ("iso8601", OPTIONAL)]);

pub(super) fn to_parts<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some(zone) = zone(call, 1, 40517)? else { return NULL };
    let iso = or_null!(call.get_or(2, Value::Bool(false))?);
    let iso = iso.as_bool().ok_or_else(|| call.needs(40521, "a boolean as 'iso8601'", iso))?;
    let at = zone.civil(instant(call, or_null!(call.get(0)?), 16006)?);
    let date = if iso {
        [("isoWeekYear", at.iso_year()), ("isoWeek", at.iso_week()), ("isoDayOfWeek", at.iso_day_of_week())]
    } else {
        [("year", at.year()), ("month", at.month()), ("day", at.day())]
    };
    let time =
        [("hour", at.hour()), ("minute", at.minute()), ("second", at.second()), ("millisecond", at.millisecond())];
    call.document_of(date.into_iter().chain(time).map(|(name, part)| (name, Some(Value::Int32(part as i32)))))
}

const FROM_PARTS: &[(&str, i32)] = &[
    ("year", OPTIONAL),
    ("month", OPTIONAL),
    ("day", OPTIONAL),
    ("isoWeekYear", OPTIONAL),
    ("isoWeek", OPTIONAL),
    ("isoDayOfWeek", OPTIONAL),
    ("hour", OPTIONAL),
    ("minute", OPTIONAL),
    ("second", OPTIONAL),
    ("millisecond", OPTIONAL),
    ("timezone", OPTIONAL),
];

pub(super) fn parse_from_parts(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    let arguments = parser.named(name, spec, &Fields::new(40519, 40518, FROM_PARTS))?;
    let any_given = |range: std::ops::Range<usize>| arguments[range].iter().any(|node| !matches!(node, Node::Absent));
    ensure!(any_given(0..1) || any_given(3..4), 40516, "$dateFromParts needs 'year' or 'isoWeekYear'");
    ensure!(!any_given(0..1) || !any_given(3..6), 40489, "$dateFromParts cannot mix 'year' with ISO week fields");
    ensure!(
        !any_given(3..4) || !any_given(0..3),
        40525,
        "$dateFromParts cannot mix 'isoWeekYear' with calendar fields"
    );
    Ok(arguments)
}

pub(super) fn from_parts<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let is_iso = call.has(3);
    let first = if is_iso { 3 } else { 0 };
    let mut parts = [0; 7];
    for (part, position) in parts.iter_mut().zip([6, 7, 8, 9, first, first + 1, first + 2]) {
        *part = call.long(or_null!(call.get_or(position, Value::Int32((position < 6).into()))?), 40515)?.into();
        match (FROM_PARTS[position].0, *part) {
            ("year" | "isoWeekYear", 1..=9999) | ("second" | "millisecond", _) => {}
            ("year", _) => bail!(40523, "the 'year' of $dateFromParts must be from 1 to 9999"),
            ("isoWeekYear", _) => bail!(31095, "the 'isoWeekYear' of $dateFromParts must be from 1 to 9999"),
            (name, part) => ensure!(i16::try_from(part).is_ok(), 31034, "'{name}' must be from -32768 to 32767"),
        }
    }
    let Some(zone) = zone(call, 10, 40517)? else { return NULL };
    let [hour, minute, second, millisecond, year, month_or_week, day] = parts;
    let day = if is_iso { iso_day_number } else { day_number }(year, month_or_week, day);
    date_value(call, zone.instant(day * DAY + hour * HOUR + minute * MINUTE + second * SECOND + millisecond), 159)
}
