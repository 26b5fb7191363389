//! Operators that bind local variables: `$let`, and the loops `$map`, `$filter` and `$reduce`.
//!
//! A loop evaluates each turn in an arena that it then resets, so its memory does not grow with the number of turns.

use bumpalo::Bump;
use skink_value::{BStr, Result, Value, ValueBuf, bail};

use super::call::{Call, is_true, or_null, present};
use super::check_size;
use super::node::{Node, Outcome, evaluate_all};
use super::parse::Parser;
use super::table::{Fields, OPTIONAL, Operator};
use crate::Interrupt;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::custom("$let", parse_let, let_in),
    Operator::custom("$map", parse_map, map),
    Operator::custom("$filter", parse_filter, filter),
    Operator::custom("$reduce", parse_reduce, reduce),
];

/// Every operator here has its body as its first argument.
fn body<'a>(call: &Call<'a, '_>) -> &'a Node {
    &call.arguments()[0]
}

fn next_turn(arena: &mut Bump) -> Result<()> {
    arena.reset();
    Interrupt::with_attached(Interrupt::tick)
}

fn parse_let(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    let [variables, body] = Fields::new(16874, 16875, &[("vars", 16876), ("in", 16877)]).read(name, spec)?;
    let variables = match variables {
        Some(Value::Document(variables)) => variables,
        Some(Value::Array(variables)) => variables.as_doc(),
        _ => bail!(10065, "the 'vars' of $let must be an object"),
    };
    let names: Vec<_> = variables.iter().map(|field| field.name()).collect();
    let body = parser.with_locals(&names, body);
    std::iter::once(body).chain(variables.iter().map(|field| parser.operand(field.value()))).collect()
}

fn let_in<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    call.evaluate_with(&evaluate_all(call.arguments()[1..].iter(), call)?, body(call))
}

fn element_name(spec: Option<Value<'_>>) -> &BStr {
    spec.map_or(BStr::new("this"), |name| name.as_string().unwrap_or_default())
}

fn parse_map(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields = Fields::new(16878, 16879, &[("input", 16880), ("as", OPTIONAL), ("in", 16882)]);
    let [input, element, body] = FIELDS.read(name, spec)?;
    Ok(vec![parser.with_locals(&[element_name(element)], body)?, parser.optional(input)?])
}

fn map<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let input = call.array(or_null!(call.get(1)?), 16883)?;
    let mut arena = Bump::new();
    call.build_array(|output| {
        input.iter().try_for_each(|element| {
            next_turn(&mut arena)?;
            let mapped = call.within(&arena, output.size()).evaluate_with(&[Some(element)], body(call))?;
            check_size(output.push(mapped).size())
        })
    })
}

fn parse_filter(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields =
        Fields::new(28646, 28647, &[("input", 28648), ("as", OPTIONAL), ("cond", 28650), ("limit", OPTIONAL)]);
    let [input, element, body, limit] = FIELDS.read(name, spec)?;
    Ok(vec![parser.with_locals(&[element_name(element)], body)?, parser.optional(input)?, parser.optional(limit)?])
}

fn filter<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let input = call.array(or_null!(call.get(1)?), 28651)?;
    if input.is_empty() {
        return Ok(Some(Value::Array(input)));
    }
    let limit = present(call.get(2)?).map_or(Ok(usize::MAX), |limit| call.index(limit, [327391, 327391, 327392]))?;
    if limit == 0 {
        return Err(call.needs(327392, "a limit above zero", Value::Int32(0)));
    }
    let mut arena = Bump::new();
    call.build_array(|output| {
        for element in input {
            next_turn(&mut arena)?;
            let keep = is_true(call.within(&arena, output.size()).evaluate_with(&[Some(element)], body(call))?);
            if keep && output.push(element).len() == limit {
                break;
            }
        }
        Ok(())
    })
}

fn parse_reduce(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields = Fields::new(40075, 40076, &[("input", 40077), ("initialValue", 40078), ("in", 40079)]);
    let [input, initial, body] = FIELDS.read(name, spec)?;
    let body = parser.with_locals(&[BStr::new("this"), BStr::new("value")], body)?;
    Ok(vec![body, parser.optional(input)?, parser.optional(initial)?])
}

fn reduce<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let input = call.array(or_null!(call.get(1)?), 40080)?;
    let mut so_far = call.get(2)?.map(ValueBuf::new);
    let mut arena = Bump::new();
    for element in input {
        next_turn(&mut arena)?;
        let held = so_far.as_ref().map_or(0, |value| value.payload().len());
        let locals = [Some(element), so_far.as_ref().map(ValueBuf::get)];
        so_far = call.within(&arena, held).evaluate_with(&locals, body(call))?.map(ValueBuf::new);
    }
    so_far.map_or(Ok(None), |value| call.keep(&value))
}
