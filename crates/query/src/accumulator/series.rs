//! States for the window operators that `$group` lacks. Each reads its values as a series, in sort order.

use std::ops::{Add, Div, Mul, Sub};

use skink_value::{Code, Collation, Decimal, Error, Number, Result, Value, ValueBuf, bail, ensure};

use super::Accumulate;

/// Arithmetic in doubles, or in decimals once one takes part.
#[derive(Clone, Copy)]
pub(crate) struct Real(pub Number);

macro_rules! real_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Real {
            type Output = Real;

            fn $method(self, other: Real) -> Real {
                Real(match (self.0, other.0) {
                    (a @ Number::Decimal(_), b) | (a, b @ Number::Decimal(_)) => {
                        Number::Decimal(a.to_decimal().$method(b.to_decimal()))
                    }
                    (a, b) => Number::Double(a.to_f64().$method(b.to_f64())),
                })
            }
        }
    )*};
}

real_operators!(Add add, Sub sub, Mul mul, Div div);

impl Real {
    const ZERO: Real = Real::whole(0);

    const fn whole(number: i64) -> Real {
        Real(Number::Int64(number))
    }

    /// A number, or a date's milliseconds.
    pub fn on_axis(value: Value<'_>) -> Option<Real> {
        if let Value::Date(millis) = value { Some(Real::whole(millis)) } else { value.as_number().map(Real) }
    }

    /// Subtracts before rounding, so that large longs that lie close together stay apart.
    pub fn since(self, earlier: Real) -> Real {
        self.0.checked_sub(earlier.0).map_or_else(|| self - earlier, Real)
    }
}

/// The elements of an array of exactly two.
pub(crate) fn pair(value: Option<Value<'_>>) -> Option<(Value<'_>, Value<'_>)> {
    let mut elements = value?.as_array()?.iter();
    elements.next().zip(elements.next()).filter(|_| elements.next().is_none())
}

#[derive(Clone, Copy)]
pub(super) enum Ties {
    LeaveGaps,
    LeaveNoGaps,
    Ignored,
}

/// `$rank`, `$denseRank` and `$documentNumber`, whose inputs are identical for rows that tie.
pub(super) struct Rank {
    ties: Ties,
    previous: ValueBuf,
    count: i64,
    rank: i64,
}

impl Rank {
    pub fn new(ties: Ties) -> Self {
        Self { ties, previous: ValueBuf::new(Value::Null), count: 0, rank: 0 }
    }
}

impl Accumulate for Rank {
    fn add(&mut self, key: Option<Value<'_>>, _: &Collation) -> Result<()> {
        self.count += 1;
        self.rank = match self.ties {
            Ties::Ignored => self.count,
            _ if key.is_some_and(|key| key.is_identical(self.previous.get())) => self.rank,
            Ties::LeaveGaps => self.count,
            Ties::LeaveNoGaps => self.rank + 1,
        };
        self.previous.set(key);
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(Number::narrowest(self.rank)))
    }
}

/// `$locf` and `$shift`: the last value, or the one it started with.
pub(super) struct Latest {
    pub value: ValueBuf,
    pub skips_nulls: bool,
}

impl Accumulate for Latest {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        if let Some(value) = value.filter(|value| !(self.skips_nulls && value.is_nullish())) {
            self.value.set(value);
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(self.value.clone())
    }
}

/// `$expMovingAvg`, which works in decimals whatever it is given.
pub(super) struct MovingAverage {
    weight: Decimal,
    average: Option<Decimal>,
    any_decimal: bool,
}

impl MovingAverage {
    pub fn new(weight: Decimal) -> Self {
        Self { weight, average: None, any_decimal: false }
    }
}

impl Accumulate for MovingAverage {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        let Some(number) = value.and_then(Value::as_number) else { return Ok(()) };
        self.any_decimal |= matches!(number, Number::Decimal(_));
        let (new, rest) = (number.to_decimal(), Decimal::from(1) - self.weight);
        self.average = Some(self.average.map_or(new, |old| new * self.weight + old * rest));
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let typed = |mean| if self.any_decimal { Number::Decimal(mean) } else { Number::Double(mean.to_f64()) };
        Ok(ValueBuf::new(self.average.map(typed)))
    }
}

/// Welford's method for two variables. Ignores what is not a pair of numbers.
pub(super) struct Covariance {
    lost_degrees: i64,
    count: i64,
    means: (Real, Real),
    products: Real,
}

impl Covariance {
    pub fn new(lost_degrees: i64) -> Self {
        Self { lost_degrees, count: 0, means: (Real::ZERO, Real::ZERO), products: Real::ZERO }
    }
}

impl Accumulate for Covariance {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        let Some((x, y)) = pair(value).and_then(|(x, y)| x.as_number().zip(y.as_number())) else { return Ok(()) };
        self.count += 1;
        let (count, dx, dy) = (Real::whole(self.count), Real(x) - self.means.0, Real(y) - self.means.1);
        self.means = (self.means.0 + dx / count, self.means.1 + dy / count);
        self.products = self.products + dx * (Real(y) - self.means.1);
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let degrees = self.count - self.lost_degrees;
        Ok(ValueBuf::new((degrees > 0).then(|| (self.products / Real::whole(degrees)).0)))
    }
}

#[derive(Clone, Copy)]
struct Point {
    x: Real,
    y: Real,
}

/// Reads a sort value, which must be a date exactly if there is a unit. The codes are for a date that is needed, one
/// that is not, and anything else.
fn abscissa(value: Value<'_>, unit: Option<i64>, codes: [i32; 3]) -> Result<Real> {
    let (code, problem) = match (matches!(value, Value::Date(_)), unit.is_some(), Real::on_axis(value)) {
        (false, true, _) => (codes[0], "a 'unit' needs dates to sort by"),
        (true, false, _) => (codes[1], "sorting by dates needs a 'unit'"),
        (_, _, None) => (codes[2], "sortBy must give numbers or dates"),
        (_, _, Some(x)) => return Ok(x),
    };
    Err(Error::new(Code(code), format!("{problem}, but found {}", value.kind())))
}

/// The slope from the first pair of a sort value and an input to the last.
pub(super) struct Derivative {
    /// In milliseconds.
    unit: Option<i64>,
    ends: Option<(Point, Point)>,
}

impl Derivative {
    pub fn start(unit: Option<i64>) -> Box<dyn Accumulate> {
        Box::new(Self { unit, ends: None })
    }
}

impl Accumulate for Derivative {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        let Some((x, y)) = pair(value) else { return Ok(()) };
        let x = abscissa(x, self.unit, [5624900, 5624901, 5624902])?;
        let Some(y) = Real::on_axis(y) else { bail!(5624903, "$derivative needs numbers or dates, not {}", y.kind()) };
        let point = Point { x, y };
        self.ends = Some((self.ends.map_or(point, |(first, _)| first), point));
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let slope = self.ends.and_then(|(first, last)| {
            let (run, rise) = (last.x.since(first.x), last.y.since(first.y));
            (!run.0.is_zero()).then(|| (rise / run * Real::whole(self.unit.unwrap_or(1))).0)
        });
        Ok(ValueBuf::new(slope))
    }
}

/// The area under straight lines between pairs of a sort value and an input.
pub(super) struct Integral {
    /// In milliseconds.
    unit: Option<i64>,
    last: Option<Point>,
    area: Real,
}

impl Integral {
    pub fn start(unit: Option<i64>) -> Box<dyn Accumulate> {
        Box::new(Self { unit, last: None, area: Real(Number::Int32(0)) })
    }
}

impl Accumulate for Integral {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        let Some((x, y)) = pair(value) else { return Ok(()) };
        ensure!(Real::on_axis(x).is_some(), 5423900, "$integral must sort by numbers or dates, not {}", x.kind());
        let Some(y) = y.as_number().map(Real) else { bail!(5423900, "$integral needs numbers, not {}", y.kind()) };
        let x = abscissa(x, self.unit, [5423901, 5423902, 5423900])?;
        if let Some(last) = self.last.replace(Point { x, y }) {
            self.area = self.area + (last.y + y) * x.since(last.x) / Real::whole(2);
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(self.last.map(|_| self.unit.map_or(self.area, |unit| self.area / Real::whole(unit)).0)))
    }
}
