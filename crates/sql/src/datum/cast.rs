//! Conversions between types: those that a statement asks for, and those that an operator or a column needs.

use std::borrow::Cow;
use std::sync::Arc;

use skink_value::{Decimal, DecimalParts, Number, ObjectId, Rounding, Value};

use super::text::{parse_elements, print_number};
use super::time::{self, DAY};
use super::{Datum, Interval, Type, json, parse_number};
use crate::{Error, Result};

/// A type as a cast or a column's declaration names it.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Plain(Type),
    SmallInt,
    /// With at most this many characters.
    Varchar(usize),
    Numeric {
        precision: u32,
        scale: i32,
    },
    ObjectId,
    Array(Box<Target>),
}

impl Target {
    pub fn kind(&self) -> Type {
        match self {
            Self::Plain(kind) => *kind,
            Self::SmallInt => Type::Int4,
            Self::Varchar(_) | Self::ObjectId => Type::Text,
            Self::Numeric { .. } => Type::Numeric,
            Self::Array(_) => Type::Jsonb,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Plain(kind) => kind.name().to_owned(),
            Self::SmallInt => "smallint".to_owned(),
            Self::Varchar(length) => format!("character varying({length})"),
            Self::Numeric { precision, scale } => format!("numeric({precision},{scale})"),
            Self::ObjectId => "objectid".to_owned(),
            Self::Array(element) => format!("{}[]", element.name()),
        }
    }

    pub fn cast(&self, datum: &Datum) -> Result<Datum> {
        Ok(match self {
            _ if datum.is_null() => Datum::Null,
            Self::Plain(kind) => datum.cast(*kind)?,
            Self::SmallInt => {
                let number = datum.cast(Type::Int4)?;
                ensure!(
                    number.is_null() || i16::try_from(number.integer()?).is_ok(),
                    OUT_OF_RANGE,
                    "smallint out of range"
                );
                number
            }
            Self::Varchar(length) => Datum::text(datum.printed().chars().take(*length).collect::<String>()),
            Self::Numeric { precision, scale } => {
                let Datum::Number(number) = datum.cast(Type::Numeric)? else { return Ok(Datum::Null) };
                let rounded = number.to_decimal().quantize(-scale, Rounding::HalfUp);
                let fits = match rounded.parts() {
                    DecimalParts::Finite { coefficient, .. } => coefficient < 10u128.pow(*precision),
                    _ => number.is_nan(),
                };
                ensure!(
                    fits,
                    OUT_OF_RANGE,
                    "numeric field overflow: {} does not fit {}",
                    print_number(number),
                    self.name()
                );
                Datum::Number(Number::Decimal(rounded))
            }
            Self::ObjectId => {
                let id = ObjectId::from_hex(datum.to_unquoted().printed().as_bytes());
                Datum::wrap(Value::ObjectId(id.ok_or_else(|| error!(INVALID_TEXT, "an objectid has 24 hex digits"))?))
            }
            Self::Array(element) => {
                Datum::array(&datum.elements()?.iter().map(|item| element.cast(item)).collect::<Result<Vec<_>>>()?)?
            }
        })
    }

    /// For storing in a column: unlike a cast, it never cuts text short.
    pub fn assign(&self, datum: &Datum) -> Result<Datum> {
        if let Self::Varchar(length) = self {
            ensure!(
                datum.printed().chars().count() <= *length,
                TEXT_TOO_LONG,
                "value too long for type {}",
                self.name()
            );
        }
        let is_misfit =
            matches!((datum, self.kind()), (Datum::Bool(_), Type::Int4 | Type::Int8) | (Datum::Number(_), Type::Bool));
        ensure!(!is_misfit, TYPE_MISMATCH, "a value of type {} is not of type {}", datum.kind().name(), self.name());
        self.cast(datum)
    }
}

impl Datum {
    pub fn cast(&self, to: Type) -> Result<Self> {
        Ok(match (self, to) {
            (Self::Null, _) | (_, Type::Unknown) | (Self::Bson(_), Type::Jsonb) => self.clone(),
            (_, Type::Text) => Self::Text(self.printed()),
            (Self::Text(text), Type::Jsonb) => json::parse(text)?,
            (Self::Text(text) | Self::Untyped(text), _) => Self::parse(text, to)?,
            (_, Type::Jsonb) => self.as_json(),
            _ if self.kind() == to => self.clone(),
            (Self::Bson(value), _) => match (value.get(), &*self.plain()) {
                (Value::ObjectId(id), _) if to.is_instant() => {
                    Self::Timestamp { millis: i64::from(id.seconds()) * time::SECOND, zoned: true }.cast(to)?
                }
                (_, Self::Bson(_)) => return Err(self.cannot_cast(to)),
                (_, scalar) => scalar.cast(to)?,
            },
            (Self::Number(number), Type::Int4 | Type::Int8) => {
                let whole = match *number {
                    Number::Double(number) => Number::Double(number.round_ties_even()),
                    Number::Decimal(number) => Number::Decimal(number.quantize(0, Rounding::HalfUp)),
                    integer => integer,
                };
                let fitting = whole.to_exact_i64().and_then(|whole| match to {
                    Type::Int4 => whole.try_into().ok().map(Number::Int32),
                    _ => Some(Number::Int64(whole)),
                });
                Self::Number(fitting.ok_or_else(|| error!(OUT_OF_RANGE, "{} out of range", to.name()))?)
            }
            (Self::Number(number), Type::Float8) => Self::float(number.to_f64()),
            (Self::Number(Number::Double(number)), Type::Numeric) => {
                // Fifteen digits, as in PostgreSQL, which hides the noise that arithmetic on doubles leaves.
                let short: f64 = format!("{number:.14e}").parse().unwrap_or(*number);
                Self::Number(Number::Decimal(shortest_decimal(short)))
            }
            (Self::Number(number), Type::Numeric) => Self::Number(Number::Decimal(number.to_decimal())),
            (Self::Number(number @ (Number::Int32(_) | Number::Int64(_))), Type::Bool) => Self::Bool(!number.is_zero()),
            (Self::Bool(truth), Type::Int4 | Type::Int8) => Self::int((*truth).into()).cast(to)?,
            (Self::Date(_) | Self::Timestamp { .. }, Type::Timestamp | Type::TimestampTz) => {
                Self::Timestamp { millis: self.instant()?, zoned: to == Type::TimestampTz }
            }
            (Self::Timestamp { millis, .. }, Type::Date) => {
                Self::Date(millis.div_euclid(DAY).try_into().map_err(|_| time::overflow())?)
            }
            (Self::Timestamp { millis, .. }, Type::Time) => Self::Time(millis.rem_euclid(DAY)),
            (Self::Time(millis), Type::Interval) => Self::Interval(Interval { millis: *millis, ..Interval::ZERO }),
            _ => return Err(self.cannot_cast(to)),
        })
    }

    fn cannot_cast(&self, to: Type) -> Error {
        error!(CANNOT_CAST, "cannot cast type {} to {}", self.kind().name(), to.name())
    }

    /// The same value as a column of type `to` holds it, if nothing is lost by that.
    pub fn conform(&self, to: Type) -> Result<Self> {
        let is_related = |from: Type| (from.is_number() && to.is_number()) || (from.is_instant() && to.is_instant());
        let conformed = match (self, to) {
            _ if self.is_null() || to == Type::Jsonb => Some(self.clone()),
            (_, Type::Text) => Some(Self::Text(self.printed())),
            _ if self.kind() == to => Some(self.clone()),
            (Self::Number(Number::Double(number)), Type::Numeric) => {
                Some(Self::Number(Number::Decimal(shortest_decimal(*number))))
            }
            _ => Some(self.plain())
                .filter(|plain| is_related(plain.kind()) || plain.kind() == to)
                .and_then(|plain| plain.cast(to).ok())
                .filter(|cast| super::compare::compare(cast, self).is_some_and(|order| order.is_eq())),
        };
        conformed.ok_or_else(|| {
            let (announced, found) = (to.name(), self.kind().name());
            error!(
                TYPE_MISMATCH,
                "a column announced as {announced} holds a value of type {found}: cast it in the query"
            )
        })
    }

    pub(crate) fn as_json(&self) -> Self {
        match self {
            Self::Null | Self::Bson(_) => self.clone(),
            Self::Date(_) => Self::wrap(self.to_text(Type::Text).as_str()),
            other => Self::wrap(other.to_bson()),
        }
    }

    /// Where no type is declared, `1.5` is stored as the double that other clients would write, unless that changes it.
    pub(crate) fn as_literal(&self) -> Self {
        match self {
            Self::Number(exact @ Number::Decimal(number))
                if exact.compare(Number::Decimal(shortest_decimal(number.to_f64()))).is_eq() =>
            {
                Self::float(number.to_f64())
            }
            other => other.clone().settled(),
        }
    }

    /// As a cast to text gives it.
    pub(crate) fn printed(&self) -> Arc<str> {
        match self {
            Self::Text(text) | Self::Untyped(text) => Arc::clone(text),
            Self::Bool(truth) => truth.to_string().into(),
            other => other.to_text(Type::Text).into(),
        }
    }

    fn expected(&self, what: &str) -> Error {
        error!(TYPE_MISMATCH, "expected {what}, but found a value of type {}", self.kind().name())
    }

    pub(crate) fn string(&self) -> Result<Cow<'_, str>> {
        match self {
            Self::Text(text) | Self::Untyped(text) => Ok(Cow::Borrowed(text)),
            Self::Bson(value) if matches!(value.get(), Value::String(_) | Value::ObjectId(_)) => {
                Ok(self.plain().printed().to_string().into())
            }
            other => Err(other.expected("text")),
        }
    }

    #[inline]
    pub(crate) fn number(&self) -> Result<Number> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Untyped(text) => parse_number(text).ok_or_else(|| super::text::invalid(text, Type::Numeric)),
            Self::Bson(value) => value.get().as_number().ok_or_else(|| self.expected("a number")),
            other => Err(other.expected("a number")),
        }
    }

    pub(crate) fn integer(&self) -> Result<i64> {
        self.number()?.to_exact_i64().ok_or_else(|| self.expected("an integer"))
    }

    /// In milliseconds since 1970.
    pub(crate) fn instant(&self) -> Result<i64> {
        match (self, self.ordered()) {
            (_, Value::Date(millis)) => Ok(millis),
            (Self::Untyped(text), _) => Self::parse(text, Type::TimestampTz)?.instant(),
            _ => Err(self.expected("a date or timestamp")),
        }
    }

    #[inline]
    pub(crate) fn condition(&self) -> Result<Option<bool>> {
        match (self, self.ordered()) {
            (_, Value::Bool(truth)) => Ok(Some(truth)),
            (_, Value::Null) => Ok(None),
            (Self::Untyped(text), _) => Self::parse(text, Type::Bool)?.condition(),
            _ => Err(self.expected("a boolean")),
        }
    }

    /// Of an array, or of a literal that spells one.
    pub(crate) fn elements(&self) -> Result<Vec<Self>> {
        match (self, self.ordered()) {
            (_, Value::Array(array)) => Ok(array.iter().map(Self::from_bson).collect()),
            (Self::Untyped(text), _) if text.trim_start().starts_with('[') => json::parse(text)?.elements(),
            (Self::Untyped(text), _) => parse_elements(text),
            _ => Err(self.expected("an array")),
        }
    }
}

/// The decimal with the fewest digits that reads back as `number`.
pub fn shortest_decimal(number: f64) -> Decimal {
    Decimal::parse(&format!("{number:e}")).unwrap_or_else(|| Decimal::from_f64(number))
}
