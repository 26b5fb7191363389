//! PostgreSQL's binary formats for single values.
//!
//! Its times count microseconds from 2000, and Skink's count milliseconds from 1970. What is finer is dropped.

use skink_sql::{Datum, Error, Interval, Result, State, Type};
use skink_value::{Decimal, DecimalParts, Number};

use super::fields::Fields;

const DAYS_TO_2000: i32 = 10_957;
const MILLIS_PER_DAY: i64 = 86_400_000;
const MILLIS_TO_2000: i64 = DAYS_TO_2000 as i64 * MILLIS_PER_DAY;

pub const JSONB_VERSION: u8 = 1;

// The signs of a numeric.
const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

pub fn write(datum: &Datum, kind: Type, output: &mut Vec<u8>) -> Result<()> {
    let unfit = || Error::new(State::OUT_OF_RANGE, format!("a value does not fit the binary form of {}", kind.name()));
    let micros = |millis: i64| millis.checked_mul(1000).map(i64::to_be_bytes).ok_or_else(unfit);
    match (kind, datum) {
        (Type::Text | Type::Unknown, _) => output.extend(datum.to_text(kind).as_bytes()),
        (Type::Jsonb, _) => output.extend([JSONB_VERSION].iter().chain(datum.to_text(kind).as_bytes())),
        (Type::Bool, Datum::Bool(flag)) => output.push(u8::from(*flag)),
        (Type::Int4, Datum::Number(number)) => {
            let small = number.to_exact_i64().and_then(|whole| i32::try_from(whole).ok());
            output.extend(small.ok_or_else(unfit)?.to_be_bytes());
        }
        (Type::Int8, Datum::Number(number)) => output.extend(number.to_exact_i64().ok_or_else(unfit)?.to_be_bytes()),
        (Type::Float8, Datum::Number(number)) => output.extend(number.to_f64().to_be_bytes()),
        (Type::Numeric, Datum::Number(_)) => {
            write_numeric(Decimal::parse(&datum.to_text(kind)).ok_or_else(unfit)?, output)
        }
        (Type::Bytea, Datum::Bytes(bytes)) => output.extend(&**bytes),
        (Type::Uuid, Datum::Uuid(bytes)) => output.extend(bytes),
        (Type::Date, Datum::Date(days)) => {
            output.extend(days.checked_sub(DAYS_TO_2000).ok_or_else(unfit)?.to_be_bytes())
        }
        (Type::Time, Datum::Time(millis)) => output.extend(micros(*millis)?),
        (Type::Timestamp | Type::TimestampTz, Datum::Timestamp { millis, .. }) => {
            output.extend(micros(millis.saturating_sub(MILLIS_TO_2000))?)
        }
        (Type::Interval, Datum::Interval(Interval { months, days, millis })) => {
            output.extend(micros(*millis)?.into_iter().chain(days.to_be_bytes()).chain(months.to_be_bytes()))
        }
        _ => return Err(unfit()),
    }
    Ok(())
}

/// A count of digits in base 10,000, the power of the first, a sign, the number of decimals to show, and the digits.
fn write_numeric(number: Decimal, output: &mut Vec<u8>) {
    let mut put = |words: &[u16]| output.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    match number.parts() {
        DecimalParts::NaN => put(&[0, 0, NAN, 0]),
        DecimalParts::Infinite { negative } => put(&[0, 0, if negative { NEGATIVE_INFINITY } else { INFINITY }, 0]),
        DecimalParts::Finite { negative, coefficient, exponent } => {
            // With at most 34 digits, three more still fit.
            let (mut rest, mut digits) = (coefficient * 10_u128.pow(exponent.rem_euclid(4) as u32), Vec::new());
            while rest > 0 {
                digits.insert(0, (rest % 10_000) as u16);
                rest /= 10_000;
            }
            let weight = if digits.is_empty() { 0 } else { exponent.div_euclid(4) + digits.len() as i32 - 1 };
            while digits.pop_if(|digit| *digit == 0).is_some() {}
            let sign = if negative && coefficient > 0 { NEGATIVE } else { POSITIVE };
            put(&[digits.len() as u16, weight as u16, sign, (-exponent).max(0) as u16]);
            put(&digits);
        }
    }
}

pub fn read_numeric(fields: &mut Fields<'_>) -> Result<Datum> {
    let (count, weight, sign, scale) = (fields.u16()?, fields.u16()?.cast_signed(), fields.u16()?, fields.u16()?);
    let malformed = || Error::new(State("22P03"), "a numeric is malformed, or out of range");
    let mut digits = String::new();
    for _ in 0..count {
        digits += &format!("{:04}", Some(fields.u16()?).filter(|&digit| digit < 10_000).ok_or_else(malformed)?);
    }
    // The digits come in fours, and the scale says how many zeros at the end were meant.
    let (mut exponent, wanted) = (4 * (i32::from(weight) + 1 - i32::from(count)), -i32::from(scale));
    digits = digits.trim_start_matches('0').to_owned();
    if digits.is_empty() {
        (digits, exponent) = ("0".into(), wanted);
    }
    while exponent < wanted && digits.ends_with('0') {
        digits.pop();
        exponent += 1;
    }
    while exponent > wanted && digits.len() < Decimal::DIGITS as usize {
        digits.push('0');
        exponent -= 1;
    }
    let text = match sign {
        POSITIVE => format!("{digits}E{exponent}"),
        NEGATIVE => format!("-{digits}E{exponent}"),
        NAN => "NaN".into(),
        INFINITY => "Infinity".into(),
        NEGATIVE_INFINITY => "-Infinity".into(),
        _ => return Err(malformed()),
    };
    Decimal::parse(&text).map(|number| Datum::Number(Number::Decimal(number))).ok_or_else(malformed)
}

pub fn read_date(fields: &mut Fields<'_>) -> Result<Datum> {
    let days = Some(fields.i32()?).filter(|&days| days != i32::MIN).and_then(|days| days.checked_add(DAYS_TO_2000));
    days.map(Datum::Date).ok_or_else(|| out_of_range("date"))
}

pub fn read_time(fields: &mut Fields<'_>) -> Result<Datum> {
    let millis = Some(fields.i64()?.div_euclid(1000)).filter(|millis| (0..=MILLIS_PER_DAY).contains(millis));
    millis.map(Datum::Time).ok_or_else(|| out_of_range("time"))
}

pub fn read_timestamp(fields: &mut Fields<'_>, zoned: bool) -> Result<Datum> {
    match fields.i64()? {
        i64::MIN | i64::MAX => Err(out_of_range("timestamp")),
        micros => Ok(Datum::Timestamp { millis: micros.div_euclid(1000) + MILLIS_TO_2000, zoned }),
    }
}

pub fn read_interval(fields: &mut Fields<'_>) -> Result<Datum> {
    Ok(Datum::Interval(Interval { millis: fields.i64()? / 1000, days: fields.i32()?, months: fields.i32()? }))
}

fn out_of_range(what: &str) -> Error {
    Error::new(State::TIME_OVERFLOW, format!("the {what} is infinite or out of range"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numerics_keep_their_digits_and_their_scale() {
        // As PostgreSQL 15's `numeric_send` gives them.
        let cases: [(&str, &[u16]); 7] = [
            ("0", &[0, 0, 0, 0]),
            ("0.00", &[0, 0, 0, 2]),
            ("-12.50", &[2, 0, 0x4000, 2, 12, 5000]),
            ("10000", &[1, 1, 0, 0, 1]),
            ("0.00001", &[1, 0xFFFE, 0, 5, 1000]),
            ("123456789.123", &[4, 2, 0, 3, 1, 2345, 6789, 1230]),
            ("NaN", &[0, 0, 0xC000, 0]),
        ];
        for (text, words) in cases {
            let (number, mut bytes) = (Decimal::parse(text).unwrap(), Vec::new());
            write_numeric(number, &mut bytes);
            assert_eq!(bytes, words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>(), "{text}");
            let read = read_numeric(&mut Fields(&bytes));
            assert!(matches!(read, Ok(Datum::Number(Number::Decimal(read))) if read == number), "{text}");
        }
    }
}
