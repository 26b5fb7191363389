//! Rows as bytes, for sorting and for temporary files. Nothing that outlives a statement has this form.

use skink_value::{Kind, Value, ValueBuf};

use super::{Datum, Interval};
use crate::Result;

/// Tags for what no BSON type stands for. Any other tag is a BSON type's.
const WRAPPED: u8 = 0x20;
const DATE: u8 = 0x21;
const TIME: u8 = 0x22;
const UNZONED: u8 = 0x23;
const INTERVAL: u8 = 0x24;

pub fn encode(datum: &Datum, bytes: &mut Vec<u8>) {
    let mut numbers = |tag: u8, numbers: &[i64]| {
        bytes.push(tag);
        numbers.iter().for_each(|number| bytes.extend(number.to_le_bytes()));
    };
    match datum {
        Datum::Date(days) => numbers(DATE, &[(*days).into()]),
        Datum::Time(millis) => numbers(TIME, &[*millis]),
        Datum::Timestamp { millis, zoned: false } => numbers(UNZONED, &[*millis]),
        Datum::Interval(Interval { months, days, millis }) => {
            numbers(INTERVAL, &[(*months).into(), (*days).into(), *millis])
        }
        Datum::Bson(value) => {
            bytes.push(WRAPPED);
            encode_value(value, bytes);
        }
        other => encode_value(&ValueBuf::new(other.ordered()), bytes),
    }
}

fn encode_value(value: &ValueBuf, bytes: &mut Vec<u8>) {
    bytes.push(value.get().kind() as u8);
    bytes.extend((value.payload().len() as u32).to_le_bytes());
    bytes.extend_from_slice(value.payload());
}

pub fn decode(bytes: &mut &[u8]) -> Result<Datum> {
    let mut read = || {
        let number = |bytes: &mut &[u8]| take(bytes).map(i64::from_le_bytes);
        Some(match take::<1>(bytes)?[0] {
            DATE => Datum::Date(number(bytes)? as i32),
            TIME => Datum::Time(number(bytes)?),
            UNZONED => Datum::Timestamp { millis: number(bytes)?, zoned: false },
            INTERVAL => {
                let (months, days) = (number(bytes)? as i32, number(bytes)? as i32);
                Datum::Interval(Interval { months, days, millis: number(bytes)? })
            }
            WRAPPED => Datum::wrap(decode_value(take::<1>(bytes)?[0], bytes)?),
            tag => Datum::from_bson(decode_value(tag, bytes)?),
        })
    };
    read().ok_or_else(|| error!(DATA_CORRUPTED, "a row in a temporary file is damaged"))
}

fn decode_value<'a>(tag: u8, bytes: &mut &'a [u8]) -> Option<Value<'a>> {
    let length = u32::from_le_bytes(take(bytes)?) as usize;
    Some(Value::decode(Kind::from_tag(tag)?, bytes.split_off(..length)?))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
