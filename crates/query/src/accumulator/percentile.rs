//! `$percentile` and `$median`. MongoDB's only method is "approximate"; the answers here are exact, by nearest rank.

use std::sync::Arc;

use skink_value::{Collation, Result, Value, ValueBuf, bail, ensure};

use super::{Accumulate, array_of};
use crate::expression::{Fields, check_size};

pub(crate) struct Percentiles {
    /// `None` for the median, whose result is not an array.
    fractions: Option<Arc<[f64]>>,
    values: Vec<f64>,
}

impl Percentiles {
    pub fn new(fractions: Option<Arc<[f64]>>) -> Self {
        Self { fractions, values: Vec::new() }
    }

    /// Checks the options, and returns the expressions for the input and, unless this is `$median`, for `p`.
    pub fn read<'v>(name: &str, spec: Value<'v>, not_object: i32) -> Result<(Value<'v>, Option<Value<'v>>)> {
        const FIELDS: &[(&str, i32)] = &[("input", 40414), ("method", 40414), ("p", 40414)];
        let fields = Fields::new(not_object, 40415, if name == "$median" { &FIELDS[..2] } else { FIELDS });
        let [input, method, fractions] = fields.read(name, spec)?;
        match method {
            Some(Value::String(method)) => {
                ensure!(method == "approximate", BadValue, "'method' must be \"approximate\"")
            }
            Some(Value::Null) => bail!(IDLFailedToParse, "{name} needs the field 'method'"),
            _ => bail!(TypeMismatch, "the 'method' of {name} must be a string"),
        }
        Ok((input.unwrap_or(Value::Null), fractions))
    }

    /// Reads `p`, given as a constant if it is one.
    pub fn fractions(constant: Option<Option<Value<'_>>>) -> Result<Arc<[f64]>> {
        const WANTED: &str = "the 'p' of $percentile must be a constant array of numbers from 0 to 1";
        let Some(list) = constant else { bail!(7750300, "{WANTED}") };
        let Some(list) = list.and_then(Value::as_array).filter(|list| !list.is_empty()) else {
            bail!(7750301, "{WANTED}")
        };
        let read = |fraction: Value<'_>| match fraction.as_number().map(|fraction| fraction.to_f64()) {
            Some(fraction @ 0.0..=1.0) => Ok(fraction),
            Some(_) => bail!(7750303, "{WANTED}"),
            None => bail!(7750302, "{WANTED}"),
        };
        list.iter().map(read).collect()
    }
}

impl Accumulate for Percentiles {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        self.values
            .extend(value.and_then(Value::as_number).filter(|value| !value.is_nan()).map(|value| value.to_f64()));
        check_size(size_of_val(self.values.as_slice()))
    }

    fn result(&mut self) -> Result<ValueBuf> {
        self.values.sort_unstable_by(f64::total_cmp);
        let at = |&fraction: &f64| {
            let rank = (fraction * self.values.len() as f64).ceil() as usize;
            self.values.get(rank.saturating_sub(1)).map_or(Value::Null, |&value| Value::Double(value))
        };
        match &self.fractions {
            Some(fractions) => array_of(fractions.iter().map(at)),
            None => Ok(ValueBuf::new(at(&0.5))),
        }
    }

    fn heap_size(&self) -> usize {
        self.values.capacity() * size_of::<f64>()
    }
}
