//! The `window` of an output field: which rows of a partition lie around each row.
//!
//! Neither end of a window is a position outside the partition, and a window that is empty has equal ends.

use std::ops::Range;

use bumpalo::Bump;
use skink_value::key::Direction;
use skink_value::{Code, Collation, Doc, Encode, Number, Result, Value, array, bail, compare, doc, ensure};

use super::partition::Partition;
use crate::expression::{Expression, Fields, OPTIONAL, unit_length};
use crate::sort::SortOrder;
use crate::{Context, Scope};

const FAILED_TO_PARSE: i32 = Code::FailedToParse.0;

pub(super) enum Bound {
    Unbounded,
    /// A distance in rows. In a range, MongoDB's "current" is also the row itself and not its sort value.
    Rows(i64),
    /// Computes the furthest sort value from the current row.
    Value(Expression),
}

pub(super) struct Frame {
    lower: Bound,
    upper: Bound,
    /// For a range, the sort value and whether it is a date.
    axis: Option<(Expression, bool)>,
}

/// A bound as it was written.
#[derive(Clone, Copy)]
enum Written {
    Unbounded,
    Current,
    Offset(Number),
}

impl Written {
    fn parse(spec: Value<'_>, is_whole: bool, scope: &Scope) -> Result<Self> {
        match spec.as_str() {
            Some("unbounded") => return Ok(Written::Unbounded),
            Some("current") => return Ok(Written::Current),
            _ => {}
        }
        let Some(offset) = Expression::parse(spec, scope)?.as_constant().flatten().and_then(Value::as_number) else {
            bail!(FailedToParse, "a bound of a window must be 'unbounded', 'current' or a constant number, not {spec}")
        };
        let is_int = offset.to_exact_i64().is_some_and(|offset| i32::try_from(offset).is_ok());
        ensure!(is_int || !is_whole, FailedToParse, "the bound {spec} must be a 32-bit integer");
        Ok(Written::Offset(offset))
    }

    fn offset(self) -> Option<Number> {
        match self {
            Written::Unbounded => None,
            Written::Current => Some(Number::Int32(0)),
            Written::Offset(offset) => Some(offset),
        }
    }

    fn in_rows(self) -> Bound {
        self.offset().and_then(Number::to_exact_i64).map_or(Bound::Unbounded, Bound::Rows)
    }
}

impl Frame {
    pub fn of_rows(lower: Bound, upper: Bound) -> Self {
        Self { lower, upper, axis: None }
    }

    pub fn parse(spec: Value<'_>, order: Option<&SortOrder>, scope: &Scope) -> Result<Self> {
        const OPTIONS: &[(&str, i32)] = &[("documents", OPTIONAL), ("range", OPTIONAL), ("unit", OPTIONAL)];
        let [documents, range, unit] = Fields::new(FAILED_TO_PARSE, FAILED_TO_PARSE, OPTIONS).read("a window", spec)?;
        let bounds = match (documents, range, unit) {
            (None, None, None) => return Ok(Self::of_rows(Bound::Unbounded, Bound::Unbounded)),
            (Some(bounds), None, None) | (None, Some(bounds), _) => bounds,
            _ => bail!(FailedToParse, "a window has either 'documents', or a 'range' that may have a 'unit'"),
        };
        let Some((lower, upper)) = crate::accumulator::pair(Some(bounds)) else {
            bail!(FailedToParse, "the bounds of a window must be an array of two")
        };
        unit.map(unit_length).transpose()?;
        let is_whole = documents.or(unit).is_some();
        let (lower, upper) = (Written::parse(lower, is_whole, scope)?, Written::parse(upper, is_whole, scope)?);
        let is_reversed = lower.offset().zip(upper.offset()).is_some_and(|(lower, upper)| lower.compare(upper).is_gt());
        ensure!(!is_reversed, 5339900, "the lower bound of a window cannot exceed its upper bound");
        if documents.is_some() {
            let is_bounded = lower.offset().or(upper.offset()).is_some();
            ensure!(order.is_some() || !is_bounded, 5339901, "a bounded window needs a sortBy");
            return Ok(Self::of_rows(lower.in_rows(), upper.in_rows()));
        }

        let Some([field]) = order.map(SortOrder::fields) else { bail!(5339902, "a range needs a sortBy of one field") };
        ensure!(field.direction == Direction::Ascending, 8947401, "a range needs an ascending sortBy");
        let path = format!("${}", field.path);
        let path = Value::string(&path);
        let bound = |written: Written| {
            let Written::Offset(offset) = written else { return Ok(written.in_rows()) };
            let moved = match unit {
                Some(unit) => doc! { "$dateAdd": doc! { "startDate": path, "unit": unit, "amount": offset } },
                None => doc! { "$add": array![path, offset] },
            };
            Expression::parse(moved.as_value(), scope).map(Bound::Value)
        };
        let axis = Some((Expression::parse(path, scope)?, unit.is_some()));
        Ok(Self { lower: bound(lower)?, upper: bound(upper)?, axis })
    }

    /// Whether rows drop out of the window as it moves on.
    pub fn sheds_rows(&self) -> bool {
        !matches!(self.lower, Bound::Unbounded)
    }

    pub fn only_shrinks(&self) -> bool {
        self.sheds_rows() && matches!(self.upper, Bound::Unbounded)
    }

    /// Checks that a range can be measured along every row.
    pub fn check(&self, partition: &Partition, arena: &mut Bump, context: &Context<'_>) -> Result<()> {
        let Some((axis, wants_dates)) = &self.axis else { return Ok(()) };
        for document in partition.documents() {
            context.interrupt.tick()?;
            arena.reset();
            let value = axis.evaluate(document.into(), arena)?.unwrap_or(Value::Null);
            let is_date = matches!(value, Value::Date(_));
            ensure!(is_date || !wants_dates, 5429513, "a range with a 'unit' must sort by dates, not {}", value.kind());
            ensure!(!is_date || *wants_dates, 5429413, "a range over dates needs a 'unit'");
            ensure!(
                is_date || value.as_number().is_some(),
                5429414,
                "a range must sort by numbers, not {}",
                value.kind()
            );
        }
        Ok(())
    }

    pub fn around(&self, position: usize, partition: &Partition, arena: &Bump) -> Result<Range<usize>> {
        let start = self.locate(&self.lower, false, position, partition, arena)?;
        Ok(start..self.locate(&self.upper, true, position, partition, arena)?.max(start))
    }

    /// The first row in the window, or for the upper bound the first after it.
    fn locate(&self, bound: &Bound, is_upper: bool, position: usize, rows: &Partition, arena: &Bump) -> Result<usize> {
        let (limit, axis) = match (bound, &self.axis) {
            (Bound::Value(limit), Some((axis, _))) => (limit, axis),
            (Bound::Rows(offset), _) => {
                return Ok((position as i64 + offset + i64::from(is_upper)).clamp(0, rows.len() as i64) as usize);
            }
            _ => return Ok(if is_upper { rows.len() } else { 0 }),
        };
        let limit = limit.evaluate(rows.get(position).into(), arena)?.unwrap_or(Value::Null);
        let collation = Collation::default();
        Ok(rows.count_leading(|document: &Doc| {
            // `check` has evaluated this for every row.
            let value = axis.evaluate(document.into(), arena).ok().flatten().unwrap_or(Value::Null);
            let order = compare(value, limit, &collation);
            order.is_lt() || (is_upper && order.is_eq())
        }))
    }
}
