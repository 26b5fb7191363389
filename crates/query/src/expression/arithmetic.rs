//! Exact arithmetic, rounding and bitwise operators. A long that overflows carries on as a double.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Rem, Sub};

use skink_value::{Code, Decimal, DecimalParts, Number, Result, Rounding, Value, bail, ensure, error};

use super::call::{Call, integer, number, or_null};
use super::node::Outcome;
use super::table::{Folding, Operator};

const TYPE_MISMATCH: i32 = Code::TypeMismatch.0;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::variadic("$add", add),
    Operator::exactly("$subtract", 2, subtract),
    Operator::variadic("$multiply", multiply),
    Operator::exactly("$divide", 2, divide),
    Operator::exactly("$mod", 2, modulo),
    Operator::exactly("$abs", 1, abs),
    Operator::exactly("$ceil", 1, |call| to_whole(call, f64::ceil, Rounding::Ceiling)),
    Operator::exactly("$floor", 1, |call| to_whole(call, f64::floor, Rounding::Floor)),
    Operator::between("$round", 1, 2, |call| to_place(call, Rounding::HalfEven)),
    Operator::between("$trunc", 1, 2, |call| to_place(call, Rounding::Down)),
    Operator::variadic("$bitAnd", |call| bitwise(call, -1, i64::bitand)).folding(Folding::Commutative),
    Operator::variadic("$bitOr", |call| bitwise(call, 0, i64::bitor)).folding(Folding::Commutative),
    Operator::variadic("$bitXor", |call| bitwise(call, 0, i64::bitxor)).folding(Folding::Commutative),
    Operator::exactly("$bitNot", 1, bit_not),
];

fn in_doubles(a: Number, b: Number, operation: fn(f64, f64) -> f64) -> Number {
    Number::Double(operation(a.to_f64(), b.to_f64()))
}

/// Moves a date by a number of milliseconds, rounded to the nearest.
fn shift(date: i64, by: Number, operation: fn(i64, i64) -> Option<i64>) -> Result<i64> {
    let whole = match by {
        Number::Double(by) => Number::Double(by.round()),
        Number::Decimal(by) => Number::Decimal(by.quantize(0, Rounding::HalfEven)),
        whole => whole,
    };
    let shifted = whole.truncate_to_i64().and_then(|by| operation(date, by));
    shifted.ok_or_else(|| error!(Overflow, "moving a date by {} ms leaves the range of dates", by.to_value()))
}

fn add<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (mut total, mut date) = (Number::Int32(0), None);
    for value in call.values() {
        match (or_null!(value?), date) {
            (Value::Date(_), Some(_)) => bail!(16612, "$add takes at most one date"),
            (Value::Date(first), None) => date = Some(shift(first, total, i64::checked_add)?),
            (value, Some(so_far)) => date = Some(shift(so_far, call.number(value, TYPE_MISMATCH)?, i64::checked_add)?),
            (value, None) => {
                let term = call.number(value, TYPE_MISMATCH)?;
                total = total.checked_add(term).unwrap_or_else(|| in_doubles(total, term, f64::add));
            }
        }
    }
    Ok(Some(date.map_or(total.to_value(), Value::Date)))
}

fn subtract<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (a, b) = call.pair()?;
    match (or_null!(a), or_null!(b)) {
        (Value::Date(a), Value::Date(b)) => number(Number::Int64(shift(a, Number::Int64(b), i64::checked_sub)?)),
        (Value::Date(a), b) => Ok(Some(Value::Date(shift(a, call.number(b, TYPE_MISMATCH)?, i64::checked_sub)?))),
        (a, b) => {
            let (a, b) = (call.number(a, TYPE_MISMATCH)?, call.number(b, TYPE_MISMATCH)?);
            number(a.checked_sub(b).unwrap_or_else(|| in_doubles(a, b, f64::sub)))
        }
    }
}

fn multiply<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let mut product = Number::Int32(1);
    for value in call.values() {
        let factor = call.number(or_null!(value?), TYPE_MISMATCH)?;
        product = product.checked_mul(factor).unwrap_or_else(|| in_doubles(product, factor, f64::mul));
    }
    number(product)
}

/// Both arguments, unless either is null.
pub(super) fn two_numbers(call: &Call<'_, '_>, codes: [i32; 2]) -> Result<Option<(Number, Number)>> {
    match call.pair()? {
        (Some(a), Some(b)) if !a.is_nullish() && !b.is_nullish() => {
            Ok(Some((call.number(a, codes[0])?, call.number(b, codes[1])?)))
        }
        _ => Ok(None),
    }
}

pub(super) fn either_is_decimal(a: Number, b: Number) -> bool {
    matches!((a, b), (Number::Decimal(_), _) | (_, Number::Decimal(_)))
}

fn divide<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some((a, b)) = two_numbers(call, [TYPE_MISMATCH; 2])? else { return Ok(Some(Value::Null)) };
    ensure!(!b.is_zero(), BadValue, "$divide cannot divide by zero");
    number(if either_is_decimal(a, b) {
        Number::Decimal(a.to_decimal() / b.to_decimal())
    } else {
        Number::Double(a.to_f64() / b.to_f64())
    })
}

fn modulo<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some((a, b)) = two_numbers(call, [16611; 2])? else { return Ok(Some(Value::Null)) };
    if b.is_zero() {
        return Err(call.needs(if either_is_decimal(a, b) { 5733415 } else { 16610 }, "a divisor", b.to_value()));
    }
    Ok(a.combine(b, |a, b| Some(a.wrapping_rem(b)), f64::rem, Decimal::rem).map(Number::to_value))
}

fn abs<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    match call.number(or_null!(call.get(0)?), 28765)? {
        Number::Int32(int) => integer(i64::from(int).abs()),
        Number::Int64(i64::MIN) => bail!(28680, "$abs of the smallest long does not fit in a long"),
        Number::Int64(long) => number(Number::Int64(long.abs())),
        Number::Double(double) => number(Number::Double(double.abs())),
        Number::Decimal(decimal) => number(Number::Decimal(decimal.abs())),
    }
}

fn to_whole<'a>(call: &Call<'a, '_>, round: fn(f64) -> f64, rounding: Rounding) -> Outcome<'a> {
    number(match call.number(or_null!(call.get(0)?), 28765)? {
        Number::Double(double) => Number::Double(round(double)),
        Number::Decimal(decimal) => Number::Decimal(decimal.quantize(0, rounding)),
        whole => whole,
    })
}

fn to_place<'a>(call: &Call<'a, '_>, rounding: Rounding) -> Outcome<'a> {
    let input = call.number(or_null!(call.get(0)?), 51081)?;
    let place = or_null!(call.get_or(1, Value::Int32(0))?);
    if call.number(place, 16004)?.truncate_to_i64().is_none() {
        return Err(call.needs(31109, "a place that fits in a long", place));
    }
    let exponent = match call.int(place, [16004, 51082])? {
        place @ -20..=100 => -place,
        _ => return Err(call.needs(51083, "a place from -20 to 100", place)),
    };
    // Padding stops at 34 digits.
    let round = |decimal: Decimal| match decimal.parts() {
        DecimalParts::Finite { coefficient, exponent: own, .. } => {
            let spare_digits = coefficient.checked_ilog10().map(|log| (Decimal::DIGITS - 1 - log) as i32);
            decimal.quantize(spare_digits.map_or(exponent, |spare| exponent.max(own - spare)), rounding)
        }
        _ => decimal,
    };
    match input {
        Number::Decimal(decimal) => number(Number::Decimal(round(decimal))),
        Number::Double(double) if exponent == 0 => {
            number(Number::Double(if rounding == Rounding::Down { double.trunc() } else { double.round_ties_even() }))
        }
        Number::Double(double) => number(Number::Double(round(Decimal::nearest_to_f64(double)).to_f64())),
        _ if exponent <= 0 => number(input),
        _ => match (input, Number::Decimal(round(input.to_decimal())).truncate_to_i64()) {
            (_, None) => bail!(51080, "{} of {} does not fit in a long", call.name(), input.to_value()),
            (Number::Int32(_), Some(whole)) => integer(whole),
            (_, Some(whole)) => number(Number::Int64(whole)),
        },
    }
}

fn bitwise<'a>(call: &Call<'a, '_>, mut bits: i64, operation: fn(i64, i64) -> i64) -> Outcome<'a> {
    let mut any_long = false;
    for value in call.values() {
        match or_null!(value?) {
            Value::Int32(int) => bits = operation(bits, int.into()),
            Value::Int64(long) => (bits, any_long) = (operation(bits, long), true),
            other => return Err(call.needs(TYPE_MISMATCH, "an int or a long", other)),
        }
    }
    if any_long { number(Number::Int64(bits)) } else { integer(bits) }
}

fn bit_not<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    match call.number(or_null!(call.get(0)?), 28765)? {
        Number::Int32(int) => number(Number::Int32(!int)),
        Number::Int64(long) => number(Number::Int64(!long)),
        other => Err(call.needs(TYPE_MISMATCH, "an int or a long", other.to_value())),
    }
}
