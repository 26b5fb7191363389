//! `$convert` and its shorthands. `onError` catches only `ConversionFailure`, never a mistake in the options.

mod binary;

use skink_value::{Code, Decimal, Error, Kind, Number, ObjectId, Result, Value, bail, ensure, error};

use super::call::{Call, or_null, present};
use super::node::{NULL, Outcome};
use super::table::{Fields, OPTIONAL, Operator};
use super::{date, text};
use binary::{Format, UUID_SUBTYPE};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::named("$convert", FIELDS, convert),
    Operator::counted("$toBool", 1, 1, 50723, |call| shorthand(call, Kind::Bool)),
    Operator::counted("$toInt", 1, 1, 50723, |call| shorthand(call, Kind::Int32)),
    Operator::counted("$toLong", 1, 1, 50723, |call| shorthand(call, Kind::Int64)),
    Operator::counted("$toDouble", 1, 1, 50723, |call| shorthand(call, Kind::Double)),
    Operator::counted("$toDecimal", 1, 1, 50723, |call| shorthand(call, Kind::Decimal)),
    Operator::counted("$toString", 1, 1, 50723, |call| shorthand(call, Kind::String)),
    Operator::counted("$toDate", 1, 1, 50723, |call| shorthand(call, Kind::Date)),
    Operator::counted("$toObjectId", 1, 1, 50723, |call| shorthand(call, Kind::ObjectId)),
    Operator::counted("$toUUID", 1, 1, 50723, |call| {
        let target = Target { kind: Some(Kind::Binary), subtype: UUID_SUBTYPE, format: Some(Format::Uuid) };
        target.convert(call, or_null!(call.get(0)?))
    }),
];

const FIELDS: Fields =
    Fields::new(9, 9, &[("input", 9), ("to", 9), ("format", OPTIONAL), ("onError", OPTIONAL), ("onNull", OPTIONAL)]);

fn shorthand<'a>(call: &Call<'a, '_>, kind: Kind) -> Outcome<'a> {
    Target { kind: Some(kind), subtype: 0, format: Some(Format::Auto) }.convert(call, or_null!(call.get(0)?))
}

fn convert<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (input, to) = call.pair()?;
    let (to, subtype) = match to {
        Some(Value::Document(to)) => (Some(to.get("type").unwrap_or(Value::Document(to))), to.get("subtype")),
        other => (other, None),
    };
    let kind = present(to).map(target_kind).transpose()?;
    let subtype = if kind == Some(Some(Kind::Binary)) { binary::subtype(call, subtype)? } else { 0 };
    let format = call.nullable_string(call.get(2)?, 4341114)?.map(Format::parse).transpose()?;
    let Some(input) = present(input) else { return call.get_or(4, Value::Null) };
    let Some(kind) = kind else { return NULL };
    match (Target { kind, subtype, format }).convert(call, input) {
        Err(error) if error.code() == Code::ConversionFailure && call.has(3) => call.get(3),
        outcome => outcome,
    }
}

/// `None` is "missing", which is a valid name that nothing converts to.
fn target_kind(to: Value<'_>) -> Result<Option<Kind>> {
    if let Some(name) = to.as_str() {
        let kind = Kind::from_alias(name);
        ensure!(kind.is_some() || name == "missing", BadValue, "$convert knows no type '{name}'");
        return Ok(kind);
    }
    let kind = match to.as_number().and_then(Number::to_exact_i64) {
        Some(0) => return Ok(None),
        Some(-1) => Some(Kind::MinKey),
        Some(tag @ 1..=127) => Kind::from_tag(tag as u8),
        _ => None,
    };
    ensure!(kind.is_some(), FailedToParse, "the 'to' of $convert must be a type's name or number");
    Ok(kind)
}

struct Target {
    kind: Option<Kind>,
    subtype: u8,
    format: Option<Format>,
}

impl Target {
    fn convert<'a>(&self, call: &Call<'a, '_>, input: Value<'a>) -> Outcome<'a> {
        let Some(kind) = self.kind else { bail!(ConversionFailure, "nothing converts to missing") };
        let format = || self.format.ok_or_else(|| error!(4341115, "$convert needs a 'format' for binary data"));
        let converted = match (input, kind) {
            (_, Kind::Bool) => Some(Value::Bool(input.is_truthy())),
            (Value::Binary { subtype, bytes }, Kind::String) => {
                return call.keep_string(format()?.print(subtype, bytes)?);
            }
            (Value::String(text), Kind::Binary) => {
                let bytes = call.keep_bytes(&format()?.read(self.subtype, text)?)?;
                Some(Value::Binary { subtype: self.subtype, bytes })
            }
            (Value::Binary { subtype, .. }, Kind::Binary) => (subtype == self.subtype).then_some(input),
            (Value::String(_), Kind::String) | (Value::ObjectId(_), Kind::ObjectId) => Some(input),
            (_, Kind::String) => return call.keep_string(to_text(input)?.ok_or_else(|| failure(input, kind))?),
            (Value::String(text), Kind::ObjectId) => ObjectId::from_hex(text).map(Value::ObjectId),
            (Value::String(text), Kind::Date) => Some(Value::Date(date::parse_in_utc(text)?)),
            (Value::Int64(_) | Value::Double(_) | Value::Decimal(_), Kind::Date) => {
                input.as_number().and_then(Number::truncate_to_i64).map(Value::Date)
            }
            (_, Kind::Date) => date::instant_of(input).map(Value::Date),
            (Value::String(_), _) => input.as_str().and_then(|text| read_number(text, kind)),
            (Value::Bool(flag), _) => cast(Number::Int32(flag.into()), kind),
            (Value::Date(millis), _) if kind != Kind::Int32 => cast(Number::Int64(millis), kind),
            _ => input.as_number().and_then(|number| cast(number, kind)),
        };
        converted.map(Some).ok_or_else(|| failure(input, kind))
    }
}

fn failure(input: Value<'_>, kind: Kind) -> Error {
    let shown = if super::size_of(input) < 100 { input.to_string() } else { "value".to_owned() };
    error!(ConversionFailure, "cannot convert the {} {shown} to {kind}", input.kind())
}

fn to_text(input: Value<'_>) -> Result<Option<String>> {
    Ok(Some(match input {
        Value::Int32(_) | Value::Bool(_) => input.to_string(),
        Value::Int64(long) => long.to_string(),
        Value::Double(double) => text::exact_double(double),
        Value::Decimal(decimal) => decimal.to_string(),
        Value::ObjectId(id) => id.to_string(),
        Value::Date(millis) => date::iso_string(millis)?,
        _ => return Ok(None),
    }))
}

/// Whether rounding made a number infinite or zero that was not.
fn left_the_range(rounded: Number, text: &str) -> bool {
    let digits = text.split(['e', 'E']).next().unwrap_or_default();
    let is_infinite = rounded.compare(Number::Double(f64::INFINITY)).is_eq()
        || rounded.compare(Number::Double(f64::NEG_INFINITY)).is_eq();
    (is_infinite || rounded.is_zero()) && digits.contains(|digit| matches!(digit, '1'..='9'))
}

fn read_number(text: &str, kind: Kind) -> Option<Value<'static>> {
    let number = match kind {
        Kind::Int32 => Number::Int32(text.parse().ok()?),
        Kind::Int64 => Number::Int64(text.parse().ok()?),
        Kind::Double => Number::Double(text.parse().ok()?),
        Kind::Decimal => Number::Decimal(Decimal::parse(text)?),
        _ => return None,
    };
    (!left_the_range(number, text)).then(|| number.to_value())
}

fn cast(number: Number, kind: Kind) -> Option<Value<'static>> {
    match (kind, number) {
        (Kind::Int32, _) => number.truncate_to_i64()?.try_into().ok().map(Value::Int32),
        (Kind::Int64, _) => number.truncate_to_i64().map(Value::Int64),
        (Kind::Double, Number::Decimal(decimal)) => read_number(&decimal.to_string(), kind),
        (Kind::Double, _) => Some(Value::Double(number.to_f64())),
        (Kind::Decimal, _) => Some(Value::Decimal(number.to_decimal())),
        _ => None,
    }
}
