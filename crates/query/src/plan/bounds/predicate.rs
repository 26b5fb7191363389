//! The keys that one predicate allows in one field of an index.
//!
//! Invariant: every document that matches has a key in the intervals. If they are exact, the converse holds too.

use std::ops::RangeInclusive;

use skink_value::{Collation, Kind, Number, Value, key};

use super::intervals::{Interval, Intervals};
use crate::filter::regex::Pattern;
use crate::filter::{Comparison, Test};
use crate::geo::{CellId, GeoIndex};

/// What arrays have done to a field's keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::plan) enum Arrays {
    /// The key is the value, or null for a missing one.
    None,
    /// The keys are an array's elements, so a test on the array as a whole cannot be read from them.
    AtEnd,
    /// Also, a scalar in an array on the way gives a null key where a filter sees nothing.
    OnTheWay,
    /// Also, a position in the path selects one element, where a filter also looks for a field of that name.
    Positional,
}

pub(in crate::plan) struct Allowed {
    pub intervals: Intervals,
    pub is_exact: bool,
}

#[derive(Clone, Copy)]
pub(in crate::plan) struct Translator<'a> {
    pub arrays: Arrays,
    /// That of the keys.
    pub collation: &'a Collation,
    /// Whether the tests compare strings as the keys do.
    pub collations_agree: bool,
}

/// The kinds of value whose order may depend on a collation.
pub(super) const COLLATED: [Kind; 4] = [Kind::String, Kind::Symbol, Kind::Document, Kind::Array];

fn exactly(intervals: impl Into<Intervals>) -> Allowed {
    Allowed { intervals: intervals.into(), is_exact: true }
}

fn at_most(intervals: impl IntoIterator<Item = Interval>) -> Allowed {
    Allowed { intervals: intervals.into_iter().collect(), is_exact: false }
}

impl Translator<'_> {
    /// `None` if the keys say nothing about the test.
    pub fn test(self, test: &Test) -> Option<Allowed> {
        let mut allowed = match test {
            Test::Compare(comparison, operand) => self.comparison(*comparison, operand.get())?,
            Test::In(set) => {
                let values = set.values.iter().map(|value| self.equality(value.get()));
                let (mut intervals, mut is_exact) = (Vec::with_capacity(set.values.len()), true);
                for member in values.chain(set.patterns.iter().map(|pattern| self.pattern(pattern))) {
                    let member = member?;
                    is_exact &= member.is_exact;
                    intervals.extend(member.intervals);
                }
                exactly(Intervals::from_iter(intervals)).exact_if(is_exact)
            }
            Test::Regex(pattern) => self.pattern(pattern)?,
            Test::Exists => at_most([Interval::everything()]),
            Test::Type(kinds) if self.arrays != Arrays::None && kinds.contains(&Kind::Array) => return None,
            Test::Type(kinds) => at_most(kinds.iter().copied().map(Interval::of_kind)),
            Test::Mod { .. } => at_most([Interval::of_kind(Kind::Double)]),
            Test::Size(_) | Test::Bits(_) | Test::ElemMatch(_) | Test::Geo(_) | Test::Near(_) => return None,
        };
        allowed.is_exact &= self.arrays != Arrays::Positional;
        Some(allowed)
    }

    /// A document that fails an exact test has all its keys outside it. With arrays, so may some of one that passes.
    pub fn negation(self, test: &Test) -> Option<Allowed> {
        if matches!(test, Test::Exists) {
            return Some(self.equality(Value::Null)?.exact_if(false));
        }
        let inner = self.test(test).filter(|inner| inner.is_exact)?;
        Some(exactly(inner.intervals.complement()).exact_if(self.arrays == Arrays::None))
    }

    fn point(self, value: Value<'_>) -> Interval {
        Interval::point(value, self.collation)
    }

    fn can_place(self, operand: Value<'_>) -> bool {
        self.collations_agree || !COLLATED.contains(&operand.kind())
    }

    fn equality(self, operand: Value<'_>) -> Option<Allowed> {
        Some(match (operand, self.arrays) {
            _ if !self.can_place(operand) => return None,
            (Value::Null, Arrays::Positional) => return None,
            (Value::Null, Arrays::OnTheWay) => at_most([self.point(operand)]),
            // The array may be an element of the field, or the field itself, which is indexed by its elements.
            (Value::Array(array), _) => {
                at_most([self.point(operand), self.point(array.iter().next().unwrap_or(Value::Undefined))])
            }
            _ => exactly(self.point(operand)),
        })
    }

    fn comparison(self, comparison: Comparison, operand: Value<'_>) -> Option<Allowed> {
        let is_alone_in_rank = matches!(operand, Value::Null) || operand.as_number().is_some_and(Number::is_nan);
        if comparison == Comparison::Eq || is_alone_in_rank {
            let includes_operand = comparison.accepts(std::cmp::Ordering::Equal);
            return if includes_operand { self.equality(operand) } else { Some(exactly(Intervals::default())) };
        }
        let Interval { start: lowest, end: highest, .. } = match operand {
            _ if !self.can_place(operand) => return None,
            Value::MinKey | Value::MaxKey | Value::Array(_) if self.arrays != Arrays::None => return None,
            Value::MinKey | Value::MaxKey => Interval::everything(),
            _ if operand.kind().is_number() => Interval::between(
                self.point(Value::Double(f64::NEG_INFINITY)).start,
                self.point(Value::Double(f64::INFINITY)).end,
            ),
            _ => Interval::of_kind(operand.kind()),
        };
        let Interval { start: before, end: after, .. } = self.point(operand);
        Some(exactly(match comparison {
            Comparison::Lt => Interval::between(lowest, before),
            Comparison::Lte => Interval::between(lowest, after),
            Comparison::Gt => Interval::between(after, highest),
            Comparison::Gte | Comparison::Eq => Interval::between(before, highest),
        }))
    }

    fn pattern(self, pattern: &Pattern) -> Option<Allowed> {
        if !self.collation.is_simple() {
            return None;
        }
        let mut strings = Vec::new();
        key::encode_string_prefix(&pattern.prefix.text, &mut strings);
        let intervals = [Interval::starting_with(&strings), self.point(pattern.as_value())];
        Some(exactly(Intervals::from_iter(intervals)).exact_if(pattern.prefix.is_sufficient))
    }
}

impl Intervals {
    /// The keys of a geospatial field whose cells have these ids.
    pub fn of_cells(ids: &[RangeInclusive<CellId>]) -> Self {
        let point = |id| Interval::point(GeoIndex::key_part(id), Collation::simple());
        ids.iter().map(|ids| Interval::between(point(ids.start()).start, point(ids.end()).end)).collect()
    }
}

impl Allowed {
    fn exact_if(self, condition: bool) -> Self {
        Self { is_exact: self.is_exact && condition, ..self }
    }
}
