//! The table of accumulators: each one's name, syntax and state.

use skink_value::{Error, Field, Result, Value, bail, ensure};

use super::collect::{AddToSet, Push};
use super::select::{Edge, End, Ends, Extreme, Extremes, Ranked};
use super::{Accumulate, Accumulator, Average, Deviation, Merge, Percentiles, Sum};
use crate::Scope;
use crate::expression::{Expression, Fields, Reads};
use crate::sort::SortOrder;

enum Syntax {
    /// One expression.
    Unary(fn() -> Box<dyn Accumulate>),
    /// `{n, input}`.
    Counted(Fields, fn(usize) -> Box<dyn Accumulate>),
    /// `{output, sortBy}`, with an `n` if the result is an array.
    Ranked {
        end: End,
        many: bool,
    },
    /// Takes the error code for an argument that is no object.
    Percentile(i32),
    Count,
}

const ACCUMULATORS: &[(&str, Syntax)] = &[
    ("$sum", Syntax::Unary(|| Box::new(Sum::default()))),
    ("$avg", Syntax::Unary(|| Box::new(Average::default()))),
    ("$min", Syntax::Unary(|| Box::new(Extreme::new(End::First)))),
    ("$max", Syntax::Unary(|| Box::new(Extreme::new(End::Last)))),
    ("$first", Syntax::Unary(|| Box::new(Edge::new(End::First)))),
    ("$last", Syntax::Unary(|| Box::new(Edge::new(End::Last)))),
    ("$push", Syntax::Unary(|| Box::new(Push::default()))),
    ("$addToSet", Syntax::Unary(|| Box::new(AddToSet::default()))),
    ("$mergeObjects", Syntax::Unary(|| Box::new(Merge::default()))),
    ("$stdDevPop", Syntax::Unary(|| Box::new(Deviation::of_population()))),
    ("$stdDevSamp", Syntax::Unary(|| Box::new(Deviation::of_sample()))),
    ("$count", Syntax::Count),
    ("$firstN", Syntax::Counted(Ends::FIELDS, |count| Box::new(Ends::new(End::First, count)))),
    ("$lastN", Syntax::Counted(Ends::FIELDS, |count| Box::new(Ends::new(End::Last, count)))),
    ("$minN", Syntax::Counted(Extremes::FIELDS, |count| Box::new(Extremes::new(End::First, count)))),
    ("$maxN", Syntax::Counted(Extremes::FIELDS, |count| Box::new(Extremes::new(End::Last, count)))),
    ("$top", Syntax::Ranked { end: End::First, many: false }),
    ("$bottom", Syntax::Ranked { end: End::Last, many: false }),
    ("$topN", Syntax::Ranked { end: End::First, many: true }),
    ("$bottomN", Syntax::Ranked { end: End::Last, many: true }),
    ("$median", Syntax::Percentile(7436100)),
    ("$percentile", Syntax::Percentile(7429703)),
];

/// Every accumulator that Skink implements.
pub fn accumulator_names() -> impl Iterator<Item = &'static str> {
    ACCUMULATORS.iter().map(|(name, _)| *name)
}

impl Accumulator {
    /// Reads an output field of a grouping stage, such as `total: {$sum: "$price"}`.
    pub fn parse(output: Field<'_>, scope: &Scope) -> Result<Self> {
        let label = output.name();
        let spec = output.value().as_doc().unwrap_or_default();
        let Some(operator) = spec.first().filter(|first| first.name().starts_with(b"$")) else {
            bail!(40234, "the field '{label}' must be an accumulator, such as {{$sum: 1}}")
        };
        ensure!(!label.contains(&b'.'), 40235, "the output field '{label}' cannot contain '.'");
        ensure!(!label.starts_with(b"$"), 40236, "the output field '{label}' cannot start with '$'");
        ensure!(spec.iter().count() == 1, 40238, "the field '{label}' must have exactly one accumulator");
        ensure!(operator.value().as_array().is_none(), 40237, "{} takes one argument, not an array", operator.name());
        match Self::named(operator, scope) {
            Some(accumulator) => accumulator,
            None if operator.name() == "$accumulator" => {
                Err(Error::unsupported("server-side JavaScript ($accumulator)"))
            }
            None => bail!(
                15952,
                "there is no accumulator {}{}",
                operator.name(),
                skink_value::did_you_mean(operator.name(), accumulator_names())
            ),
        }
    }

    /// Reads `$sum: "$price"`, if there is such an accumulator.
    pub(super) fn named(operator: Field<'_>, scope: &Scope) -> Option<Result<Self>> {
        let (name, syntax) = ACCUMULATORS.iter().find(|(name, _)| operator.name() == name)?;
        Some(Self::with_syntax(name, syntax, operator.value(), scope))
    }

    fn with_syntax(name: &'static str, syntax: &Syntax, spec: Value<'_>, scope: &Scope) -> Result<Self> {
        let parse = |spec: Option<Value<'_>>| spec.map(|spec| Expression::parse(spec, scope)).transpose();
        let new = |input: Option<Value<'_>>, count, start| -> Result<Self> {
            let input = Expression::parse(input.unwrap_or(Value::Null), scope)?;
            Ok(Self { name, input, order: None, count: parse(count)?, start })
        };
        match *syntax {
            Syntax::Unary(start) => new(Some(spec), None, Box::new(move |_| start())),
            Syntax::Count => {
                ensure!(spec.as_doc().is_some_and(|spec| spec.is_empty()), TypeMismatch, "$count takes only {{}}");
                new(Some(Value::Int32(1)), None, Box::new(|_| Box::new(Sum::default())))
            }
            Syntax::Counted(fields, start) => {
                let [count, input] = fields.read(name, spec)?;
                new(input, count, Box::new(start))
            }
            Syntax::Ranked { end, many } => {
                const FIELDS: &[(&str, i32)] = &[("output", 5788004), ("sortBy", 5788005), ("n", 5788003)];
                let fields = Fields::new(5788001, 5788002, if many { FIELDS } else { &FIELDS[..2] });
                let [output, order, count] = fields.read(name, spec)?;
                let Some(order) = order.and_then(Value::as_doc) else { bail!(10065, "'sortBy' must be an object") };
                let ranked = new(output, count, Box::new(move |count| Box::new(Ranked::new(end, count, many))))?;
                Ok(Self { order: Some((SortOrder::parse(order, scope)?, Reads::of_sort(order))), ..ranked })
            }
            Syntax::Percentile(not_object) => {
                let (input, fractions) = Percentiles::read(name, spec, not_object)?;
                let fractions = parse(fractions)?.map(|list| Percentiles::fractions(list.as_constant())).transpose()?;
                new(Some(input), None, Box::new(move |_| Box::new(Percentiles::new(fractions.clone()))))
            }
        }
    }
}
