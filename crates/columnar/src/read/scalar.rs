//! The BSON value that a column's cell stands for.

use jiff::SignedDuration;
use jiff::civil::Time;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type as Schema;
use skink_value::{ByteSlice, Decimal, DecimalParts, Doc, ObjectId, Timestamp, Value};

use super::column::Cell;
use crate::metadata::Meaning;
use crate::types::{Type, UUID_SUBTYPE, WRAPPED_FIELD};

const MILLIS_PER_DAY: i64 = 86_400_000;
const NANOS_PER_MILLI: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Is(Type),
    /// An integer with this many places after the point.
    Scaled(i32),
    Unsigned32,
    Unsigned64,
    Days,
    /// With the nanoseconds in its unit.
    Instant(i64),
    TimeOfDay(i64),
}

/// Keeps what a value may need beside its cell.
#[derive(Default)]
pub struct Converter {
    pub has_cut_times: bool,
    text: String,
}

impl Scalar {
    /// `None` for a type that has no counterpart.
    pub fn of(leaf: &Schema, meaning: Option<Meaning>) -> Option<Self> {
        use Type::*;
        let plain = Self::by_schema(leaf)?;
        // A column that another tool has given a new type no longer has the meaning that was noted for it.
        Some(match (plain, meaning) {
            (
                Self::Is(String),
                Some(Meaning::Is(kind @ (ObjectId | Decimal | Regex | JavaScript | Symbol | Object))),
            )
            | (Self::Is(Bool), Some(Meaning::Is(kind @ (Undefined | MinKey | MaxKey))))
            | (Self::Is(Binary(0)), Some(Meaning::Is(kind @ (Binary(_) | Bson))))
            | (Self::Unsigned64, Some(Meaning::Is(kind @ Timestamp))) => Self::Is(kind),
            _ => plain,
        })
    }

    fn by_schema(leaf: &Schema) -> Option<Self> {
        let about = leaf.get_basic_info();
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => NANOS_PER_MILLI,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        Some(match (about.logical_type_ref(), about.converted_type(), leaf.get_physical_type()) {
            (Some(LogicalType::Timestamp(kind)), ..) => Self::Instant(nanos(&kind.unit)),
            (Some(LogicalType::Time(kind)), ..) => Self::TimeOfDay(nanos(&kind.unit)),
            (Some(LogicalType::Uuid), ..) => Self::Is(Type::Binary(UUID_SUBTYPE)),
            (Some(LogicalType::Float16), ..) | (_, ConvertedType::INTERVAL, _) => return None,
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => Self::Instant(NANOS_PER_MILLI),
            (_, ConvertedType::TIMESTAMP_MICROS, _) | (.., Physical::INT96) => Self::Instant(1000),
            (_, ConvertedType::TIME_MILLIS, _) => Self::TimeOfDay(NANOS_PER_MILLI),
            (_, ConvertedType::TIME_MICROS, _) => Self::TimeOfDay(1000),
            (_, ConvertedType::DATE, _) => Self::Days,
            (_, ConvertedType::DECIMAL, _) => Self::Scaled(leaf.get_scale().max(0)),
            (_, ConvertedType::UINT_32, _) => Self::Unsigned32,
            (_, ConvertedType::UINT_64, _) => Self::Unsigned64,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => Self::Is(Type::String),
            (.., Physical::BOOLEAN) => Self::Is(Type::Bool),
            (.., Physical::INT32) => Self::Is(Type::Int32),
            (.., Physical::INT64) => Self::Is(Type::Int64),
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Is(Type::Double),
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Is(Type::Binary(0)),
        })
    }

    /// What a cell must be, to follow "is not".
    pub fn expectation(self) -> String {
        match self {
            Self::Is(kind) => format!("a valid {}", kind.name()),
            Self::Scaled(_) => format!("a decimal of at most {} digits", Decimal::DIGITS),
            _ => "a valid time".into(),
        }
    }
}

impl Converter {
    /// `None` if BSON cannot hold it, or it is not what the file says.
    pub fn value<'a>(&'a mut self, scalar: Scalar, cell: Cell<'a>) -> Option<Value<'a>> {
        Some(match (scalar, cell) {
            (Scalar::Is(Type::Bool), Cell::Bool(flag)) => Value::Bool(flag),
            (Scalar::Is(Type::Undefined), Cell::Bool(true)) => Value::Undefined,
            (Scalar::Is(Type::MinKey), Cell::Bool(true)) => Value::MinKey,
            (Scalar::Is(Type::MaxKey), Cell::Bool(true)) => Value::MaxKey,
            (Scalar::Is(Type::Double), Cell::Float(number)) => Value::Double(number),
            (Scalar::Is(Type::Int32), Cell::Integer(number)) => Value::Int32(number as i32),
            (Scalar::Is(Type::Int64), Cell::Integer(number)) => Value::Int64(number),
            (Scalar::Is(Type::Timestamp), Cell::Integer(bits)) => Value::Timestamp(Timestamp::from_bits(bits as u64)),
            (Scalar::Is(kind), Cell::Bytes(bytes)) => from_bytes(kind, bytes)?,
            (Scalar::Unsigned32, Cell::Integer(bits)) => Value::Int64((bits as u32).into()),
            (Scalar::Unsigned64, Cell::Integer(number @ 0..)) => Value::Int64(number),
            (Scalar::Unsigned64, Cell::Integer(bits)) => decimal((bits as u64).into(), 0)?,
            (Scalar::Scaled(scale), Cell::Integer(number)) => decimal(number.into(), scale)?,
            (Scalar::Scaled(scale), Cell::Bytes(bytes)) => decimal(big_endian(bytes)?, scale)?,
            (Scalar::Days, Cell::Integer(days)) => Value::Date(days.checked_mul(MILLIS_PER_DAY)?),
            (Scalar::Instant(unit), Cell::Integer(count)) => {
                let per_milli = NANOS_PER_MILLI / unit;
                self.has_cut_times |= count % per_milli != 0;
                Value::Date(count.div_euclid(per_milli))
            }
            (Scalar::TimeOfDay(unit), Cell::Integer(count)) => {
                let since_midnight = SignedDuration::from_nanos(count.checked_mul(unit)?);
                self.text = Time::midnight().checked_add(since_midnight).ok()?.to_string();
                Value::string(&self.text)
            }
            _ => return None,
        })
    }
}

fn from_bytes(kind: Type, bytes: &[u8]) -> Option<Value<'_>> {
    Some(match kind {
        Type::String => Value::string(bytes.to_str().ok()?),
        Type::Symbol => Value::Symbol(bytes.into()),
        Type::JavaScript => Value::JavaScript(bytes.into()),
        Type::Binary(subtype) => Value::Binary { subtype, bytes },
        Type::ObjectId if bytes.len() == 24 => Value::ObjectId(ObjectId::from_hex(bytes)?),
        Type::Decimal => Value::Decimal(Decimal::parse(bytes.to_str().ok()?)?),
        Type::Object if bytes == b"{}" => Value::Document(Doc::EMPTY),
        Type::Bson => Doc::validate(bytes).ok()?.get(WRAPPED_FIELD)?,
        Type::Regex if !bytes.contains(&0) => {
            let (pattern, options) = bytes.strip_prefix(b"/")?.rsplit_once_str("/")?;
            Value::Regex { pattern: pattern.into(), options: options.into() }
        }
        _ => return None,
    })
}

/// Two's complement, of any length.
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(first as i8), |number, &byte| number.checked_mul(256)?.checked_add(byte.into()))
}

fn decimal(number: i128, scale: i32) -> Option<Value<'static>> {
    const LIMIT: u128 = 10_u128.pow(Decimal::DIGITS);
    const LEAST_EXPONENT: i32 = -6176;
    let (mut coefficient, mut exponent) = (number.unsigned_abs(), -scale);
    // A wide type pads its values with zeros, which can go.
    while coefficient >= LIMIT && coefficient % 10 == 0 {
        (coefficient, exponent) = (coefficient / 10, exponent + 1);
    }
    let parts = DecimalParts::Finite { negative: number < 0, coefficient, exponent };
    (coefficient < LIMIT && exponent >= LEAST_EXPONENT).then(|| Value::Decimal(Decimal::from_parts(parts)))
}
