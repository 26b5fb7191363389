//! Powers, logarithms, trigonometry and `$rand`. The result is a decimal if an argument is, and otherwise a double.

use std::f64::consts::PI;

use skink_value::{Decimal, DecimalParts, Number, Result, Value, bail, ensure};

use super::arithmetic::{either_is_decimal, two_numbers};
use super::call::{Call, number, or_null};
use super::decimal_math as decimal;
use super::node::{NULL, Node, Outcome};
use super::parse::Parser;
use super::table::{Folding, Operator};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::exactly("$sqrt", 1, |call| apply(call, NOT_NEGATIVE, f64::sqrt, decimal::sqrt)),
    Operator::exactly("$exp", 1, |call| apply(call, ANY, f64::exp, decimal::exp)),
    Operator::exactly("$ln", 1, |call| logarithm(call, 28766, f64::ln, decimal::ln)),
    Operator::exactly("$log10", 1, |call| logarithm(call, 28761, f64::log10, decimal::log10)),
    Operator::exactly("$log", 2, log),
    Operator::exactly("$pow", 2, pow),
    Operator::exactly("$sin", 1, |call| apply(call, FINITE, f64::sin, decimal::sin)),
    Operator::exactly("$cos", 1, |call| apply(call, FINITE, f64::cos, decimal::cos)),
    Operator::exactly("$tan", 1, |call| apply(call, FINITE, f64::tan, decimal::tan)),
    Operator::exactly("$asin", 1, |call| apply(call, WITHIN_ONE, f64::asin, decimal::asin)),
    Operator::exactly("$acos", 1, |call| apply(call, WITHIN_ONE, f64::acos, decimal::acos)),
    Operator::exactly("$atan", 1, |call| apply(call, ANY, f64::atan, decimal::atan)),
    Operator::exactly("$atan2", 2, atan2),
    Operator::exactly("$sinh", 1, |call| apply(call, ANY, f64::sinh, decimal::sinh)),
    Operator::exactly("$cosh", 1, |call| apply(call, ANY, f64::cosh, decimal::cosh)),
    Operator::exactly("$tanh", 1, |call| apply(call, ANY, f64::tanh, decimal::tanh)),
    Operator::exactly("$asinh", 1, |call| apply(call, ANY, |x| asinh(x), decimal::asinh)),
    Operator::exactly("$acosh", 1, |call| apply(call, FROM_ONE, |x| acosh(x), decimal::acosh)),
    Operator::exactly("$atanh", 1, |call| apply(call, WITHIN_ONE, |x| atanh(x), decimal::atanh)),
    Operator::exactly("$degreesToRadians", 1, |call| apply(call, ANY, |x| x * (PI / 180.0), decimal::to_radians)),
    Operator::exactly("$radiansToDegrees", 1, |call| apply(call, ANY, |x| x * (180.0 / PI), decimal::to_degrees)),
    Operator::custom("$rand", parse_rand, |_| number(Number::Double(fastrand::f64()))).folding(Folding::Never),
];

// Rust computes these three from formulas that overflow or lose digits where the C library does not.
// SAFETY: the signatures are C99's, and each function is defined for every double.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

/// The numbers that a function accepts, besides NaN.
struct Domain {
    contains: fn(Number) -> bool,
    description: &'static str,
    code: i32,
}

const ONE: Number = Number::Int32(1);
const ANY: Domain = Domain { contains: |_| true, description: "a number", code: 28765 };
const NOT_NEGATIVE: Domain = Domain { contains: |x| !x.is_negative(), description: "zero or more", code: 28714 };
const FROM_ONE: Domain = Domain { contains: |x| x.compare(ONE).is_ge(), description: "1 or more", code: 50989 };
const FINITE: Domain = Domain {
    contains: |x| match x {
        Number::Decimal(x) => matches!(x.parts(), DecimalParts::Finite { .. }),
        _ => x.to_f64().is_finite(),
    },
    description: "a finite number",
    code: 50989,
};
const WITHIN_ONE: Domain = Domain {
    contains: |x| x.compare(Number::Int32(-1)).is_ge() && x.compare(ONE).is_le(),
    description: "a number from -1 to 1",
    code: 50989,
};

const fn positive(code: i32) -> Domain {
    Domain { contains: |x| !x.is_negative() && !x.is_zero(), description: "a positive number", code }
}

impl Domain {
    fn check(&self, call: &Call<'_, '_>, x: Number) -> Result<()> {
        if x.is_nan() || (self.contains)(x) {
            Ok(())
        } else {
            Err(call.needs(self.code, self.description, x.to_value()))
        }
    }
}

fn apply<'a>(
    call: &Call<'a, '_>,
    domain: Domain,
    double: fn(f64) -> f64,
    decimal: fn(Decimal) -> Decimal,
) -> Outcome<'a> {
    let x = call.number(or_null!(call.get(0)?), 28765)?;
    domain.check(call, x)?;
    number(match x {
        Number::Decimal(_) if x.is_nan() => x,
        Number::Decimal(x) => Number::Decimal(decimal(x)),
        _ => Number::Double(double(x.to_f64())),
    })
}

/// The logarithm of a decimal NaN is a double.
fn logarithm<'a>(
    call: &Call<'a, '_>,
    code: i32,
    double: fn(f64) -> f64,
    decimal: fn(Decimal) -> Decimal,
) -> Outcome<'a> {
    let result = apply(call, positive(code), double, decimal)?;
    Ok(if result.and_then(Value::as_number).is_some_and(Number::is_nan) {
        Some(Value::Double(f64::NAN))
    } else {
        result
    })
}

fn apply_to_pair(
    a: Number,
    b: Number,
    double: fn(f64, f64) -> f64,
    decimal: fn(Decimal, Decimal) -> Decimal,
) -> Outcome<'static> {
    number(if either_is_decimal(a, b) {
        Number::Decimal(decimal(a.to_decimal(), b.to_decimal()))
    } else {
        Number::Double(double(a.to_f64(), b.to_f64()))
    })
}

fn log<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some((x, base)) = two_numbers(call, [28756, 28757])? else { return NULL };
    positive(28758).check(call, x)?;
    positive(28759).check(call, base)?;
    ensure!(base.compare(ONE).is_ne(), 28759, "$log cannot have the base 1");
    if x.is_nan() || base.is_nan() {
        return number(Number::Double(f64::NAN));
    }
    apply_to_pair(x, base, |x, base| x.ln() / base.ln(), decimal::log)
}

fn atan2<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some((y, x)) = two_numbers(call, [51044, 51045])? else { return NULL };
    apply_to_pair(y, x, f64::atan2, decimal::atan2)
}

fn pow<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some((base, exponent)) = two_numbers(call, [28762, 28763])? else { return NULL };
    ensure!(!(base.is_zero() && exponent.is_negative()), 28764, "$pow cannot raise zero to a negative power");
    let whole_power = |base: i64, exponent: i64| match base {
        -1..=1 if exponent != 0 => Some(if exponent % 2 == 0 { base * base } else { base }),
        _ => base.checked_pow(exponent.try_into().ok()?),
    };
    let power = base.combine(exponent, whole_power, f64::powf, decimal::pow);
    number(power.unwrap_or_else(|| Number::Double(base.to_f64().powf(exponent.to_f64()))))
}

fn parse_rand(_: &mut Parser<'_>, _: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    match spec {
        Value::Document(options) if options.is_empty() => Ok(Vec::new()),
        Value::Array(options) if options.is_empty() => Ok(Vec::new()),
        Value::Document(_) | Value::Array(_) => bail!(3040501, "$rand takes no arguments"),
        _ => bail!(10065, "$rand takes an empty object"),
    }
}
