//! Transcendental functions of decimals, computed with spare digits and rounded once.
//!
//! The decimal library has roots, powers and logarithms. It has no trigonometry, so that is summed from series here.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

use dec::Context;
use skink_value::{Decimal, DecimalParts, Number};

/// The library stores three digits to a unit, so this is 90 digits.
const UNITS: usize = 30;
/// Enough for every digit of the largest decimal divided by π, and a full-precision remainder.
const REDUCTION_UNITS: usize = 2100;
/// Below 10 to this power, an odd function with slope 1 equals its argument to all 34 digits.
const NEGLIGIBLE_EXPONENT: i32 = -20;

fn context<const N: usize>(digits: usize) -> Context<dec::Decimal<N>> {
    // The widest range that the library's mathematical functions accept.
    const EXPONENT_LIMIT: isize = 999_999;
    let mut context = Context::<dec::Decimal<N>>::default();
    let accepted = context.set_precision(digits).is_ok()
        && context.set_max_exponent(EXPONENT_LIMIT).is_ok()
        && context.set_min_exponent(-EXPONENT_LIMIT).is_ok();
    debug_assert!(accepted);
    context
}

fn convert<const N: usize>(number: impl ToString) -> dec::Decimal<N> {
    context(N * 3).parse(number.to_string()).unwrap_or_else(|_| dec::Decimal::nan())
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Wide(dec::Decimal<UNITS>);

fn wide(number: impl ToString) -> Wide {
    Wide(convert(number))
}

macro_rules! wide_operators {
    ($($operator:ident $method:ident,)*) => {$(
        impl $operator for Wide {
            type Output = Wide;

            fn $method(self, other: Wide) -> Wide {
                self.apply(|context, x| context.$method(x, &other.0))
            }
        }
    )*};
}

wide_operators! { Add add, Sub sub, Mul mul, Div div, }

impl Neg for Wide {
    type Output = Wide;

    fn neg(self) -> Wide {
        self * wide(-1)
    }
}

static PI: LazyLock<Wide> = LazyLock::new(|| wide(1).atan() * wide(4));

impl Wide {
    fn apply(mut self, operation: impl FnOnce(&mut Context<dec::Decimal<UNITS>>, &mut dec::Decimal<UNITS>)) -> Wide {
        operation(&mut context(UNITS * 3), &mut self.0);
        self
    }

    fn rounded(self) -> Decimal {
        Decimal::parse(&self.0.to_string()).unwrap_or(Decimal::from_parts(DecimalParts::NaN))
    }

    fn sqrt(self) -> Wide {
        self.apply(|context, x| context.sqrt(x))
    }

    fn exp(self) -> Wide {
        self.apply(|context, x| context.exp(x))
    }

    fn ln(self) -> Wide {
        self.apply(|context, x| context.ln(x))
    }

    fn abs(self) -> Wide {
        self.apply(|context, x| context.abs(x))
    }

    fn with_sign_of(self, other: Wide) -> Wide {
        if other.0.is_negative() { -self } else { self }
    }

    /// Sums `first` and the terms that `next` derives, each from the last and its number, until they stop mattering.
    fn series(first: Wide, next: impl Fn(Wide, i32) -> Wide) -> Wide {
        const MOST_TERMS: i32 = 200;
        let (mut sum, mut term) = (first, first);
        for index in 1..MOST_TERMS {
            term = next(term, index);
            if sum + term == sum {
                break;
            }
            sum = sum + term;
        }
        sum
    }

    fn sin(self) -> Wide {
        Self::series(self, |term, n| term * self * self / wide(-2 * n * (2 * n + 1)))
    }

    fn cos(self) -> Wide {
        Self::series(wide(1), |term, n| term * self * self / wide(-2 * n * (2 * n - 1)))
    }

    fn atan(self) -> Wide {
        if self.0.is_infinite() {
            return (*PI / wide(2)).with_sign_of(self);
        }
        // Halving the angle three times makes the series converge quickly.
        let x = (0..3).fold(self, |x, _| x / (wide(1) + (wide(1) + x * x).sqrt()));
        Self::series(x, |term, n| term * x * x * wide(1 - 2 * n) / wide(2 * n + 1)) * wide(8)
    }

    fn asin(self) -> Wide {
        (self / (wide(1) - self * self).sqrt()).atan()
    }
}

/// An angle less whole turns. A huge angle needs as many digits of π as it has itself.
fn reduce_angle(angle: Decimal) -> Wide {
    type Huge = dec::Decimal<REDUCTION_UNITS>;
    static TURN: LazyLock<Huge> = LazyLock::new(|| {
        // Machin's formula: 2π = 32 atan(1/5) - 8 atan(1/239).
        let mut context = context::<REDUCTION_UNITS>(REDUCTION_UNITS * 3);
        let mut turn = Huge::zero();
        for (factor, inverse) in [(32, 5), (-8, 239)] {
            let mut power = Huge::from(factor * inverse);
            for odd in (1..).step_by(2) {
                context.div(&mut power, &Huge::from(if odd == 1 { 1 } else { -1 } * inverse * inverse));
                if power.exponent() + (power.digits() as i32) < -3 * REDUCTION_UNITS as i32 {
                    break;
                }
                let mut term = power;
                context.div(&mut term, &Huge::from(odd));
                context.add(&mut turn, &term);
            }
        }
        turn
    });
    if magnitude(angle).is_none_or(|magnitude| magnitude < 10) {
        return wide(angle).apply(|context, angle| context.rem_near(angle, &(*PI * wide(2)).0));
    }
    let mut angle: Huge = convert(angle);
    context::<REDUCTION_UNITS>(REDUCTION_UNITS * 3).rem_near(&mut angle, &*TURN);
    wide(angle)
}

/// The power of ten of the first digit, for a finite number other than zero.
fn magnitude(x: Decimal) -> Option<i32> {
    let DecimalParts::Finite { coefficient, exponent, .. } = x.parts() else { return None };
    Some(exponent + coefficient.checked_ilog10()? as i32)
}

/// Writes a result with all 34 digits, as MongoDB does for these functions even when it is exact.
fn padded(x: Decimal) -> Decimal {
    const SMALLEST_EXPONENT: i32 = -6176;
    let exponent = |magnitude| SMALLEST_EXPONENT.max(magnitude + 1 - Decimal::DIGITS as i32);
    match x.parts() {
        DecimalParts::Finite { .. } => {
            x.quantize(magnitude(x).map_or(SMALLEST_EXPONENT, exponent), dec::Rounding::HalfEven)
        }
        _ => x,
    }
}

/// Applies an odd function whose slope at zero is 1. Near zero, its formula would cancel away every digit.
fn odd(x: Decimal, function: impl FnOnce(Wide) -> Wide) -> Decimal {
    let negligible = magnitude(x).is_some_and(|power| power < NEGLIGIBLE_EXPONENT);
    if Number::Decimal(x).is_zero() { x } else { padded(if negligible { x } else { function(wide(x)).rounded() }) }
}

pub(super) fn sqrt(x: Decimal) -> Decimal {
    wide(x).sqrt().rounded()
}

pub(super) fn exp(x: Decimal) -> Decimal {
    wide(x).exp().rounded()
}

pub(super) fn ln(x: Decimal) -> Decimal {
    wide(x).ln().rounded()
}

pub(super) fn log10(x: Decimal) -> Decimal {
    wide(x).apply(|context, x| context.log10(x)).rounded()
}

pub(super) fn log(x: Decimal, base: Decimal) -> Decimal {
    if wide(x) == wide(1) { Decimal::from(0) } else { ln(x) / ln(base) }
}

pub(super) fn pow(base: Decimal, exponent: Decimal) -> Decimal {
    if Number::Decimal(exponent).is_zero() || wide(base) == wide(1) {
        return padded(Decimal::from(1));
    }
    padded(wide(base).apply(|context, base| context.pow(base, &wide(exponent).0)).rounded())
}

pub(super) fn sin(x: Decimal) -> Decimal {
    odd(x, |_| reduce_angle(x).sin())
}

pub(super) fn cos(x: Decimal) -> Decimal {
    padded(reduce_angle(x).cos().rounded())
}

pub(super) fn tan(x: Decimal) -> Decimal {
    let angle = reduce_angle(x);
    odd(x, |_| angle.sin() / angle.cos())
}

pub(super) fn asin(x: Decimal) -> Decimal {
    odd(x, Wide::asin)
}

pub(super) fn acos(x: Decimal) -> Decimal {
    // This form is exact at 1, where π/2 - asin would leave rounding noise.
    padded((((wide(1) - wide(x)) / (wide(1) + wide(x))).sqrt().atan() * wide(2)).rounded())
}

pub(super) fn atan(x: Decimal) -> Decimal {
    odd(x, Wide::atan)
}

pub(super) fn atan2(y: Decimal, x: Decimal) -> Decimal {
    let [below, behind] = [y, x].map(|side| side != side.abs());
    let (rise, run) = (wide(y.abs()), wide(x.abs()));
    let acute = match () {
        () if rise.0.is_nan() || run.0.is_nan() => return y + x,
        () if rise.0.is_infinite() && run.0.is_infinite() => *PI / wide(4),
        () if rise.0.is_zero() || run.0.is_infinite() => wide(0),
        () => (rise / run).atan(),
    };
    let angle = if behind { *PI - acute } else { acute };
    padded(if below { -angle } else { angle }.rounded())
}

pub(super) fn sinh(x: Decimal) -> Decimal {
    odd(x, |x| (x.exp() - (-x).exp()) / wide(2))
}

pub(super) fn cosh(x: Decimal) -> Decimal {
    padded(((wide(x).exp() + (-wide(x)).exp()) / wide(2)).rounded())
}

pub(super) fn tanh(x: Decimal) -> Decimal {
    odd(x, |x| (wide(1) - wide(2) / ((x.abs() * wide(2)).exp() + wide(1))).with_sign_of(x))
}

pub(super) fn asinh(x: Decimal) -> Decimal {
    odd(x, |x| (x.abs() + (x * x + wide(1)).sqrt()).ln().with_sign_of(x))
}

pub(super) fn acosh(x: Decimal) -> Decimal {
    let x = wide(x);
    (x + (x * x - wide(1)).sqrt()).ln().rounded()
}

pub(super) fn atanh(x: Decimal) -> Decimal {
    odd(x, |x| ((wide(1) + x) / (wide(1) - x)).ln() / wide(2))
}

pub(super) fn to_radians(degrees: Decimal) -> Decimal {
    degrees * (PI.rounded() / Decimal::from(180))
}

pub(super) fn to_degrees(radians: Decimal) -> Decimal {
    radians * (Decimal::from(180) / PI.rounded())
}
