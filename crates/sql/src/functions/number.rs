//! Functions on numbers. Those that round keep their argument's type; the transcendental ones give doubles.

use skink_value::{DecimalParts, Number, Rounding};

use super::{Function, SAME, strict, volatile};
use crate::Type::{Float8, Int4, Int8};
use crate::datum::arithmetic::Arithmetic;
use crate::datum::cast::shortest_decimal;
use crate::{Datum, Result};

pub static FUNCTIONS: &[Function] = &[
    strict("negate", 1..=1, SAME, |a| Arithmetic::Multiply.apply(&a[0], &Datum::int(-1))),
    strict("abs", 1..=1, SAME, |a| {
        Arithmetic::Multiply.apply(&a[0], &Datum::int(if a[0].number()?.is_negative() { -1 } else { 1 }))
    }),
    strict("sign", 1..=1, Int4, |a| Ok(Datum::int(a[0].number()?.compare(Number::Int32(0)) as i64))),
    strict("round", 1..=2, SAME, |a| match (a[0].number()?, a.len()) {
        (Number::Double(number), 1) => Ok(Datum::float(number.round_ties_even())),
        _ => round(a, Rounding::HalfUp),
    }),
    strict("trunc", 1..=2, SAME, |a| round(a, Rounding::Down)),
    strict("ceil ceiling", 1..=1, SAME, |a| round(a, Rounding::Ceiling)),
    strict("floor", 1..=1, SAME, |a| round(a, Rounding::Floor)),
    strict("mod", 2..=2, SAME, |a| Arithmetic::Remainder.apply(&a[0], &a[1])),
    strict("div", 2..=2, SAME, |a| round(&[Arithmetic::Divide.apply(&a[0], &a[1])?], Rounding::Down)),
    strict("gcd", 2..=2, SAME, |a| {
        let (mut a, mut b) = (a[0].integer()?.unsigned_abs(), a[1].integer()?.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a.try_into().map(Datum::int).map_err(|_| error!(OUT_OF_RANGE, "bigint out of range"))
    }),
    strict("sqrt", 1..=1, Float8, |a| real(a, |x| x[0].sqrt())),
    strict("cbrt", 1..=1, Float8, |a| real(a, |x| x[0].cbrt())),
    strict("power pow", 2..=2, Float8, |a| real(a, |x| x[0].powf(x[1]))),
    strict("exp", 1..=1, Float8, |a| real(a, |x| x[0].exp())),
    strict("ln", 1..=1, Float8, |a| real(a, |x| x[0].ln())),
    strict("log10", 1..=1, Float8, |a| real(a, |x| x[0].log10())),
    strict("log", 1..=2, Float8, |a| {
        real(a, |x| if let [base, x] = x { x.log2() / base.log2() } else { x[0].log10() })
    }),
    strict("sin", 1..=1, Float8, |a| real(a, |x| x[0].sin())),
    strict("cos", 1..=1, Float8, |a| real(a, |x| x[0].cos())),
    strict("tan", 1..=1, Float8, |a| real(a, |x| x[0].tan())),
    strict("asin", 1..=1, Float8, |a| real(a, |x| x[0].asin())),
    strict("acos", 1..=1, Float8, |a| real(a, |x| x[0].acos())),
    strict("atan", 1..=1, Float8, |a| real(a, |x| x[0].atan())),
    strict("atan2", 2..=2, Float8, |a| real(a, |x| x[0].atan2(x[1]))),
    strict("degrees", 1..=1, Float8, |a| real(a, |x| x[0].to_degrees())),
    strict("radians", 1..=1, Float8, |a| real(a, |x| x[0].to_radians())),
    strict("pi", 0..=0, Float8, |_| Ok(Datum::float(std::f64::consts::PI))),
    strict("width_bucket", 4..=4, Int4, |a| {
        let bucket = real(a, |x| (((x[0] - x[1]) * x[3] / (x[2] - x[1])).floor() + 1.0).max(0.0).min(x[3] + 1.0))?;
        let is_range = a[3].integer()? > 0 && a[1].number()?.compare(a[2].number()?).is_ne();
        ensure!(is_range, INVALID_ARGUMENT, "width_bucket needs two different bounds and at least one bucket");
        bucket.cast(Int4)
    }),
    volatile("random", Float8, |_| Ok(Datum::float(fastrand::f64()))),
    strict("&", 2..=2, Int8, |a| Ok(Datum::int(a[0].integer()? & a[1].integer()?))),
    strict("|", 2..=2, Int8, |a| Ok(Datum::int(a[0].integer()? | a[1].integer()?))),
    strict("#", 2..=2, Int8, |a| Ok(Datum::int(a[0].integer()? ^ a[1].integer()?))),
    strict("<<", 2..=2, Int8, |a| Ok(Datum::int(a[0].integer()?.wrapping_shl(a[1].integer()? as u32)))),
    strict(">>", 2..=2, Int8, |a| Ok(Datum::int(a[0].integer()?.wrapping_shr(a[1].integer()? as u32)))),
];

fn real(args: &[Datum], function: fn(&[f64]) -> f64) -> Result<Datum> {
    let inputs =
        args.iter().map(|arg| arg.number().map(Number::to_f64)).collect::<Result<smallvec::SmallVec<[_; 4]>>>()?;
    let result = function(&inputs);
    let is_defined = result.is_finite() || inputs.iter().any(|input| !input.is_finite());
    ensure!(is_defined, OUT_OF_RANGE, "an argument is outside its function's domain, or the result overflows");
    Ok(Datum::float(result))
}

/// A double is rounded as it is printed, so that 2.675 becomes 2.68.
pub(super) fn round(args: &[Datum], rounding: Rounding) -> Result<Datum> {
    let (number, places) = (args[0].number()?, args.get(1).map_or(Ok(0), Datum::integer)?.clamp(-6000, 6000) as i32);
    let exact = if let Number::Double(number) = number { shortest_decimal(number) } else { number.to_decimal() };
    // It fails only where the number has no digits to lose.
    let rounded =
        Some(exact.quantize(-places, rounding)).filter(|rounded| !matches!(rounded.parts(), DecimalParts::NaN));
    let rounded = Number::Decimal(rounded.unwrap_or(exact));
    Ok(match number {
        Number::Double(_) => Datum::float(rounded.to_f64()),
        Number::Int32(_) | Number::Int64(_) if places <= 0 => {
            rounded.to_exact_i64().map_or(Datum::Number(rounded), Datum::int)
        }
        _ => Datum::Number(rounded),
    })
}
