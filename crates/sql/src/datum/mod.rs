//! One SQL value. Documents have no schema, so a value carries its type, and operators choose by it as they run.

pub(crate) mod arithmetic;
pub(crate) mod cast;
pub(crate) mod codec;
pub(crate) mod compare;
pub(crate) mod json;
mod kind;
pub(crate) mod text;
pub(crate) mod time;

use std::borrow::Cow;
use std::sync::Arc;

pub use kind::Type;
use skink_value::{Array, ArrayBuf, ByteSlice, Doc, Encode, MAX_DOCUMENT_SIZE, Number, Value, ValueBuf};
pub(crate) use text::{parse_array, parse_number};
pub use time::Interval;

use crate::Result;

const UUID_SUBTYPE: u8 = 4;

#[derive(Clone, Debug, Default)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Arc<str>),
    /// A quoted literal, or a parameter of no stated type. It takes the type of what it meets.
    Untyped(Arc<str>),
    Bytes(Arc<[u8]>),
    Uuid([u8; 16]),
    /// Days since 1970.
    Date(i32),
    /// Milliseconds since midnight.
    Time(i64),
    /// Since 1970. Sessions are in UTC, so `zoned` changes only how it prints.
    Timestamp {
        millis: i64,
        zoned: bool,
    },
    Interval(Interval),
    /// A document, an array, a BSON type that SQL lacks, or a scalar that has been made JSON.
    Bson(Arc<ValueBuf>),
}

impl Datum {
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(text.into())
    }

    /// An `integer` if it fits one.
    pub fn int(number: i64) -> Self {
        Self::Number(Number::narrowest(number))
    }

    pub(crate) fn bigint(number: i64) -> Self {
        Self::Number(Number::Int64(number))
    }

    pub(crate) fn float(number: f64) -> Self {
        Self::Number(Number::Double(number))
    }

    pub(crate) fn truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }

    #[inline]
    pub fn from_bson(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(truth),
            Value::Int32(number) => Self::Number(Number::Int32(number)),
            Value::Int64(number) => Self::Number(Number::Int64(number)),
            Value::Double(number) => Self::Number(Number::Double(number)),
            Value::Decimal(number) => Self::Number(Number::Decimal(number)),
            Value::String(text) => Self::text(text.to_str_lossy()),
            Value::Date(millis) => Self::Timestamp { millis, zoned: true },
            Value::Binary { subtype: 0, bytes } => Self::Bytes(bytes.into()),
            Value::Binary { subtype: UUID_SUBTYPE, bytes } => {
                bytes.try_into().map_or_else(|_| Self::wrap(value), Self::Uuid)
            }
            other => Self::wrap(other),
        }
    }

    pub(crate) fn wrap(value: impl Encode) -> Self {
        Self::Bson(Arc::new(ValueBuf::new(value)))
    }

    /// A document or array that a statement has built, and which must be no larger or deeper than a stored one.
    pub(crate) fn built(value: Value<'_>) -> Result<Self> {
        if let Some(document) = value.as_doc().or(value.as_array().map(Array::as_doc)) {
            check_size(document.size())?;
            Doc::validate(document.as_bytes()).map_err(|error| error!(LIMIT_EXCEEDED, "{}", error.message()))?;
        }
        Ok(Self::wrap(value))
    }

    pub(crate) fn array<'a>(items: impl IntoIterator<Item = &'a Datum>) -> Result<Self> {
        let mut array = ArrayBuf::new();
        for item in items {
            check_size(array.push(item.to_bson()).as_doc().size())?;
        }
        Self::built(Value::Array(&array))
    }

    /// Times of day and intervals, which BSON lacks, become text.
    pub fn to_bson(&self) -> ValueBuf {
        match self {
            Self::Time(_) | Self::Interval(_) => ValueBuf::new(self.to_text(Type::Text).as_str()),
            other => ValueBuf::new(other.ordered()),
        }
    }

    /// A BSON value that orders among others as this does.
    #[inline]
    pub(crate) fn ordered(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Number(number) => number.to_value(),
            Self::Text(text) | Self::Untyped(text) => Value::string(&**text),
            Self::Bytes(bytes) => Value::Binary { subtype: 0, bytes },
            Self::Uuid(bytes) => Value::Binary { subtype: UUID_SUBTYPE, bytes },
            Self::Date(days) => Value::Date(i64::from(*days) * time::DAY),
            Self::Time(millis) => Value::Int64(*millis),
            Self::Timestamp { millis, .. } => Value::Date(*millis),
            Self::Interval(interval) => Value::Int64(interval.length()),
            Self::Bson(value) => value.get(),
        }
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Null | Self::Untyped(_) => Type::Unknown,
            Self::Bool(_) => Type::Bool,
            Self::Number(Number::Int32(_)) => Type::Int4,
            Self::Number(Number::Int64(_)) => Type::Int8,
            Self::Number(Number::Double(_)) => Type::Float8,
            Self::Number(Number::Decimal(_)) => Type::Numeric,
            Self::Text(_) => Type::Text,
            Self::Bytes(_) => Type::Bytea,
            Self::Uuid(_) => Type::Uuid,
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp { zoned: false, .. } => Type::Timestamp,
            Self::Timestamp { zoned: true, .. } => Type::TimestampTz,
            Self::Interval(_) => Type::Interval,
            Self::Bson(value) if matches!(value.get(), Value::ObjectId(_)) => Type::Text,
            Self::Bson(_) => Type::Jsonb,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// With a literal taken to be text.
    pub(crate) fn settled(self) -> Self {
        match self {
            Self::Untyped(text) => Self::Text(text),
            other => other,
        }
    }

    /// With a JSON scalar taken to be the SQL value that it holds.
    pub(crate) fn plain(&self) -> Cow<'_, Self> {
        match self {
            Self::Bson(value) if !matches!(value.get(), Value::Document(_) | Value::Array(_)) => {
                Cow::Owned(Self::from_bson(value.get()))
            }
            other => Cow::Borrowed(other),
        }
    }

    /// Of the same type, and the same to the last bit.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Interval(a), Self::Interval(b)) => a == b,
            _ => self.kind() == other.kind() && self.ordered().is_identical(other.ordered()),
        }
    }

    /// About how much memory it holds.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) | Self::Untyped(text) => 16 + text.len(),
                Self::Bytes(bytes) => 16 + bytes.len(),
                Self::Bson(value) => 64 + value.payload().len(),
                _ => 0,
            }
    }
}

/// No value may be larger than a document.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_DOCUMENT_SIZE, LIMIT_EXCEEDED, "a value can have at most {MAX_DOCUMENT_SIZE} bytes");
    Ok(())
}
