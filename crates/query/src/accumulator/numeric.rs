//! Sums, averages and standard deviations. Each ignores what is not a number.

use std::any::Any;

use skink_value::{Collation, Decimal, Number, Result, Value, ValueBuf, error};

use super::Accumulate;

/// A sum of doubles that feeds the rounding error of each step into the next.
#[derive(Clone, Copy, Default)]
struct Compensated {
    sum: f64,
    error: f64,
}

/// The rounded sum, and exactly what the rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let absorbed = sum - a;
    (sum, if sum.is_finite() { (a - (sum - absorbed)) + (b - absorbed) } else { 0.0 })
}

impl Compensated {
    fn of_integer(integer: i128) -> Self {
        let sum = integer as f64;
        Self { sum, error: (integer - sum as i128) as f64 }
    }

    #[inline]
    fn add(&mut self, term: f64) {
        let (term, carried) = two_sum(term, self.error);
        let (sum, lost) = two_sum(self.sum, term);
        *self = Self { sum, error: carried + lost };
    }

    fn add_integer(&mut self, integer: i64) {
        let Self { sum, error } = Self::of_integer(integer.into());
        self.add(error);
        self.add(sum);
    }
}

/// The result has the widest type that was added, or a wider one if it does not fit.
#[derive(Default)]
pub(crate) struct Sum {
    integers: i128,
    any_long: bool,
    /// Takes over from `integers` at the first double.
    doubles: Option<Compensated>,
    decimals: Option<Decimal>,
}

impl Sum {
    #[inline]
    fn add_number(&mut self, number: Number) {
        match (number, &mut self.doubles) {
            (Number::Int32(int), None) => self.integers += i128::from(int),
            (Number::Int64(long), None) => (self.integers, self.any_long) = (self.integers + i128::from(long), true),
            (Number::Int32(int), Some(doubles)) => doubles.add(int.into()),
            (Number::Int64(long), Some(doubles)) => doubles.add_integer(long),
            (Number::Double(double), doubles) => {
                doubles.get_or_insert_with(|| Compensated::of_integer(self.integers)).add(double)
            }
            (Number::Decimal(decimal), _) => self.decimals = Some(self.decimals.unwrap_or(0.into()) + decimal),
        }
    }

    fn add_integers_of(&mut self, other: &Sum) {
        self.integers += other.integers;
        self.any_long |= other.any_long;
    }

    fn total(&self) -> Number {
        let Compensated { sum: nearest, error: rest } = self.doubles.unwrap_or(Compensated::of_integer(self.integers));
        match (self.decimals, self.doubles, i64::try_from(self.integers)) {
            (Some(decimals), ..) => {
                Number::Decimal(decimals + (Decimal::nearest_to_f64(nearest) + Decimal::nearest_to_f64(rest)))
            }
            (None, None, Ok(whole)) if self.any_long => Number::Int64(whole),
            (None, None, Ok(whole)) => Number::narrowest(whole),
            _ => Number::Double(nearest),
        }
    }
}

impl Accumulate for Sum {
    #[inline]
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        if let Some(number) = value.and_then(Value::as_number) {
            self.add_number(number);
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(self.total()))
    }

    /// With any other number, rounding depends on the order.
    fn merges_exactly(&self) -> bool {
        self.doubles.is_none() && self.decimals.is_none()
    }

    fn merge(&mut self, later: Box<dyn Accumulate>, _: &Collation) -> Result<()> {
        same_kind::<Self>(later).map(|later| self.add_integers_of(&later))
    }
}

fn same_kind<T: Any>(state: Box<dyn Any>) -> Result<Box<T>> {
    state.downcast().map_err(|_| error!(InternalError, "cannot merge the states of different accumulators"))
}

#[derive(Default)]
pub(crate) struct Average {
    sum: Sum,
    count: i64,
}

impl Accumulate for Average {
    #[inline]
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        if let Some(number) = value.and_then(Value::as_number) {
            self.sum.add_number(number);
            self.count += 1;
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new((self.count > 0).then(|| match self.sum.total() {
            Number::Decimal(total) => Number::Decimal(total / self.count.into()),
            total => Number::Double(total.to_f64() / self.count as f64),
        })))
    }

    fn merges_exactly(&self) -> bool {
        self.sum.merges_exactly()
    }

    fn merge(&mut self, later: Box<dyn Accumulate>, _: &Collation) -> Result<()> {
        let later = same_kind::<Self>(later)?;
        self.sum.add_integers_of(&later.sum);
        self.count += later.count;
        Ok(())
    }
}

/// Welford's method, which stays accurate when the values are large and close together.
#[derive(Default)]
pub(crate) struct Deviation {
    /// One for a sample, whose mean is itself an estimate.
    lost_degrees: f64,
    count: f64,
    mean: f64,
    squared_distances: f64,
}

impl Deviation {
    pub fn of_population() -> Self {
        Self::default()
    }

    pub fn of_sample() -> Self {
        Self { lost_degrees: 1.0, ..Self::default() }
    }
}

impl Accumulate for Deviation {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        if let Some(value) = value.and_then(Value::as_number).map(Number::to_f64) {
            let distance = value - self.mean;
            self.count += 1.0;
            self.mean += distance / self.count;
            self.squared_distances += distance * (value - self.mean);
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let degrees = self.count - self.lost_degrees;
        Ok(ValueBuf::new((degrees > 0.0).then(|| (self.squared_distances / degrees).sqrt())))
    }
}
