//! The names of types.

use skink_value::Decimal;
use sqlparser::ast::{ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};

use crate::datum::cast::Target;
use crate::{Error, Result, Type};

/// In lower case, and without `pg_catalog.`.
pub(super) fn type_name(data_type: &DataType) -> String {
    data_type.to_string().to_ascii_lowercase().replace('"', "").trim_start_matches("pg_catalog.").to_owned()
}

pub fn target_of(data_type: &DataType) -> Result<Target> {
    use DataType::*;
    let is_millis = |precision: &Option<u64>| precision.is_none_or(|digits| digits >= 3);
    Ok(Target::Plain(match data_type {
        SmallInt(None) | Int2(None) => return Ok(Target::SmallInt),
        Int(None) | Integer(None) | Int4(None) => Type::Int4,
        BigInt(None) | Int8(None) => Type::Int8,
        Real | Float4 | Float8 | Float(_) | DoublePrecision | Double(ExactNumberInfo::None) => Type::Float8,
        Numeric(digits) | Decimal(digits) | Dec(digits) => return numeric(digits),
        Bool | Boolean => Type::Bool,
        Text | Varchar(None) | CharacterVarying(None) | CharVarying(None) | String(None) => Type::Text,
        Char(None) | Character(None) => return Ok(Target::Varchar(1)),
        Varchar(Some(limit))
        | CharacterVarying(Some(limit))
        | CharVarying(Some(limit))
        | Char(Some(limit))
        | Character(Some(limit)) => match limit {
            CharacterLength::IntegerLength { length, unit: None } => {
                return Ok(Target::Varchar((*length).min(i32::MAX as u64) as usize));
            }
            _ => return Err(Error::unsupported(format_args!("the type {data_type}"))),
        },
        Bytea => Type::Bytea,
        Uuid => Type::Uuid,
        Date => Type::Date,
        Time(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) if is_millis(precision) => Type::Time,
        Timestamp(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) if is_millis(precision) => {
            Type::Timestamp
        }
        Timestamp(precision, _) if is_millis(precision) => Type::TimestampTz,
        Interval { fields: None, precision: None } => Type::Interval,
        JSON | JSONB => Type::Jsonb,
        Array(ArrayElemTypeDef::SquareBracket(element, None)) => {
            return Ok(Target::Array(Box::new(target_of(element)?)));
        }
        Custom(..) => match &type_name(data_type)[..] {
            "objectid" => return Ok(Target::ObjectId),
            "int2" => return Ok(Target::SmallInt),
            "int4" => Type::Int4,
            "int8" => Type::Int8,
            "float4" | "float8" => Type::Float8,
            "numeric" => Type::Numeric,
            "bool" => Type::Bool,
            "text" | "name" | "varchar" | "bpchar" | "char" => Type::Text,
            "serial" | "bigserial" | "smallserial" => {
                return Err(Error::unsupported("a sequence, which a serial column needs,"));
            }
            unknown => bail!(UNDEFINED_OBJECT, "type \"{unknown}\" does not exist"),
        },
        _ => return Err(Error::unsupported(format_args!("the type {data_type}"))),
    }))
}

fn numeric(digits: &ExactNumberInfo) -> Result<Target> {
    let (precision, scale) = match *digits {
        ExactNumberInfo::None => return Ok(Target::Plain(Type::Numeric)),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    // 38 is what other databases allow, and so what schemas often say. A value with more than 34 digits is refused.
    let is_sound = (1..=38).contains(&precision) && (0..=i64::from(Decimal::DIGITS)).contains(&scale);
    ensure!(
        is_sound,
        INVALID_ARGUMENT,
        "a numeric's precision must be from 1 to 38, and its scale from 0 to {}",
        Decimal::DIGITS
    );
    Ok(Target::Numeric { precision: precision as u32, scale: scale as i32 })
}
