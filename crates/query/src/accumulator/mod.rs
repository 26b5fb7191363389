//! Accumulators, which reduce many values to one.
//!
//! An [`Accumulator`] is the compiled `{$sum: "$price"}`: it computes an input from each row, and starts a state for
//! each group. The states implement [`Accumulate`] and know nothing of rows, so expressions use them too.

mod collect;
mod merge;
mod numeric;
mod percentile;
mod select;
mod series;
mod table;
mod window;

use std::any::Any;

use bumpalo::Bump;
use skink_value::{ArrayWriter, Code, Collation, Doc, Error, Result, Value, ValueBuf};

pub(crate) use merge::Merge;
pub(crate) use numeric::{Average, Deviation, Sum};
pub(crate) use percentile::Percentiles;
pub(crate) use select::{End, Ends, Extreme, Extremes};
pub(crate) use series::{Real, pair};
pub use table::accumulator_names;
pub(crate) use window::Span;

use crate::Row;
use crate::expression::{Expression, Reads, check_size};
use crate::sort::SortOrder;

pub(crate) trait Accumulate: Any + Send {
    /// `None` is "missing".
    fn add(&mut self, value: Option<Value<'_>>, collation: &Collation) -> Result<()>;

    /// The result so far. More values may follow.
    fn result(&mut self) -> Result<ValueBuf>;

    /// The memory that the state holds beyond its own size.
    fn heap_size(&self) -> usize {
        0
    }

    /// If this holds for two states, [`Self::merge`] gives to the bit what one state would for all of their values.
    fn merges_exactly(&self) -> bool {
        false
    }

    /// Takes in a state of the same accumulator whose values came later. Unless overridden, it adds that one's result.
    fn merge(&mut self, mut later: Box<dyn Accumulate>, collation: &Collation) -> Result<()> {
        self.add(Some(later.result()?.get()), collation)
    }
}

/// Makes the state for a group, given the number of values to keep if the accumulator has an `n`.
type Start = Box<dyn Fn(usize) -> Box<dyn Accumulate> + Send + Sync>;

pub(crate) struct Accumulator {
    name: &'static str,
    input: Expression,
    /// For `$top` and its kin, whose states receive the sort key along with the input.
    order: Option<(SortOrder, Reads)>,
    /// The `n`, which may depend on the group's key.
    count: Option<Expression>,
    start: Start,
}

impl Accumulator {
    /// What to give a state for this row.
    #[inline]
    pub fn input<'a>(&'a self, row: Row<'a>, arena: &'a Bump) -> Result<Option<Value<'a>>> {
        let input = self.input.evaluate(row, arena)?;
        let Some((order, _)) = &self.order else { return Ok(input) };
        let (mut key, mut pair) = (Vec::new(), Vec::new());
        order.key(row, &mut key)?;
        ArrayWriter::new(&mut pair).push(Value::Binary { subtype: 0, bytes: &key }).push(input);
        Ok(Some(Value::Array(Doc::from_trusted(arena.alloc_slice_copy(&pair)).as_array())))
    }

    pub fn start(&self, group_key: Value<'_>, arena: &Bump) -> Result<Box<dyn Accumulate>> {
        let Some(count) = &self.count else { return Ok((self.start)(1)) };
        let count = count.evaluate(group_key.as_doc().unwrap_or_default().into(), arena)?;
        let codes = if count.is_some() { [7548606; 3] } else { [7548607; 3] };
        Ok((self.start)(count_from(self.name, count, codes)?))
    }

    /// Whether its states merge exactly, for some values at least.
    pub fn may_merge(&self) -> bool {
        (self.start)(1).merges_exactly()
    }

    pub fn add_reads(&self, reads: &mut Reads) {
        self.input.add_reads(reads);
        if let Some((_, sorted_by)) = &self.order {
            reads.add_all(sorted_by);
        }
    }
}

/// Reads an `n`. The codes are for what is no number, no whole number and not positive.
pub(crate) fn count_from(name: &str, value: Option<Value<'_>>, codes: [i32; 3]) -> Result<usize> {
    let code = match value.and_then(Value::as_number).map(|number| number.to_exact_i64()) {
        Some(Some(count @ 1..)) => return Ok(count.try_into().unwrap_or(usize::MAX)),
        None => codes[0],
        Some(None) => codes[1],
        Some(Some(_)) => codes[2],
    };
    Err(Error::new(Code(code), format!("the 'n' of {name} must be a whole number above zero")))
}

fn array_of<'v>(values: impl IntoIterator<Item = Value<'v>>) -> Result<ValueBuf> {
    let mut bytes = Vec::new();
    let mut writer = ArrayWriter::new(&mut bytes);
    values.into_iter().try_for_each(|value| check_size(writer.push(value).size()))?;
    drop(writer);
    Ok(ValueBuf::new(Doc::from_trusted(&bytes).as_array()))
}

/// The memory that one value in a collection takes.
pub(crate) fn footprint(value: &ValueBuf) -> usize {
    size_of::<ValueBuf>() + value.payload().len()
}
