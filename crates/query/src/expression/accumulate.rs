//! The accumulators as expressions, which run over an array or over their arguments.

use skink_value::{Result, Value};

use super::call::Call;
use super::node::{Node, Outcome};
use super::parse::Parser;
use super::table::{Fields, Folding, Operator};
use crate::accumulator::{
    Accumulate, Average, Deviation, End, Ends, Extreme, Extremes, Merge, Percentiles, Sum, count_from,
};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::variadic("$sum", |call| over_arguments(call, Sum::default())).folding(Folding::Commutative),
    Operator::variadic("$avg", |call| over_arguments(call, Average::default())),
    Operator::variadic("$min", |call| over_arguments(call, Extreme::new(End::First))).folding(Folding::Commutative),
    Operator::variadic("$max", |call| over_arguments(call, Extreme::new(End::Last))).folding(Folding::Commutative),
    Operator::variadic("$stdDevPop", |call| over_arguments(call, Deviation::of_population())),
    Operator::variadic("$stdDevSamp", |call| over_arguments(call, Deviation::of_sample())),
    Operator::variadic("$mergeObjects", |call| over_arguments(call, Merge::default())),
    Operator::named("$firstN", Ends::FIELDS, |call| over_input(call, |count| Ends::new(End::First, count))),
    Operator::named("$lastN", Ends::FIELDS, |call| over_input(call, |count| Ends::new(End::Last, count))),
    Operator::named("$minN", EXTREMES, |call| over_input(call, |count| Extremes::new(End::First, count))),
    Operator::named("$maxN", EXTREMES, |call| over_input(call, |count| Extremes::new(End::Last, count))),
    Operator::custom("$median", |parser, name, spec| parse_percentile(parser, name, spec, 7436201), percentile),
    Operator::custom("$percentile", |parser, name, spec| parse_percentile(parser, name, spec, 7436200), percentile),
];

const EXTREMES: Fields = Extremes::FIELDS;

fn over<'a>(call: &Call<'a, '_>, mut state: impl Accumulate, values: impl Iterator<Item = Outcome<'a>>) -> Outcome<'a> {
    for value in values {
        state.add(value?, call.collation)?;
    }
    call.keep(&state.result()?)
}

/// An array stands for its elements, and anything else for itself.
fn spread<'a>(value: Option<Value<'a>>) -> impl Iterator<Item = Outcome<'a>> {
    let array = value.and_then(Value::as_array);
    array.into_iter().flatten().chain(value.filter(|_| array.is_none())).map(|value| Ok(Some(value)))
}

fn over_arguments<'a>(call: &Call<'a, '_>, state: impl Accumulate) -> Outcome<'a> {
    if call.arguments().len() == 1 { over(call, state, spread(call.get(0)?)) } else { over(call, state, call.values()) }
}

fn over_input<'a, State: Accumulate>(call: &Call<'a, '_>, start: fn(usize) -> State) -> Outcome<'a> {
    let count = count_from(call.name(), call.get(0)?, [5787902, 5787903, 5787908])?;
    let input = call.array(call.get(1)?, 5788200)?;
    over(call, start(count), spread(Some(Value::Array(input))))
}

fn parse_percentile(parser: &mut Parser<'_>, name: &str, spec: Value<'_>, not_object: i32) -> Result<Vec<Node>> {
    let (input, fractions) = Percentiles::read(name, spec, not_object)?;
    let fractions = parser.optional(fractions)?;
    if !matches!(fractions, Node::Absent) {
        Percentiles::fractions(fractions.as_constant())?;
    }
    Ok(vec![parser.operand(input)?, fractions])
}

fn percentile<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let fractions =
        call.prepared(&[1], || call.get(1)?.map(|list| Percentiles::fractions(Some(Some(list)))).transpose())?;
    over(call, Percentiles::new(fractions), spread(call.get(0)?))
}
