//! Comparisons, boolean operators and conditionals.

use std::cmp::Ordering;

use skink_value::{Array, Result, Value, bail, ensure};

use super::call::{Call, boolean, integer, is_true, present};
use super::node::{Node, Outcome};
use super::parse::Parser;
use super::table::{Fields, Folding, OPTIONAL, Operator};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::exactly("$cmp", 2, |call| integer(order(call)? as i64)),
    Operator::exactly("$eq", 2, |call| boolean(order(call)?.is_eq())),
    Operator::exactly("$ne", 2, |call| boolean(order(call)?.is_ne())),
    Operator::exactly("$gt", 2, |call| boolean(order(call)?.is_gt())),
    Operator::exactly("$gte", 2, |call| boolean(order(call)?.is_ge())),
    Operator::exactly("$lt", 2, |call| boolean(order(call)?.is_lt())),
    Operator::exactly("$lte", 2, |call| boolean(order(call)?.is_le())),
    Operator::variadic("$and", |call| boolean(!any_is(call, false)?)).folding(Folding::DecidedBy(false)),
    Operator::variadic("$or", |call| boolean(any_is(call, true)?)).folding(Folding::DecidedBy(true)),
    Operator::exactly("$not", 1, |call| boolean(!is_true(call.get(0)?))),
    Operator::custom("$cond", parse_cond, |call| call.get(if is_true(call.get(0)?) { 1 } else { 2 })),
    Operator::counted("$ifNull", 2, usize::MAX, 1257300, if_null),
    Operator::custom("$switch", parse_switch, switch),
];

#[inline]
fn order(call: &Call<'_, '_>) -> Result<Ordering> {
    let (a, b) = call.pair()?;
    Ok(call.compare(a, b))
}

fn any_is(call: &Call<'_, '_>, truth: bool) -> Result<bool> {
    for value in call.values() {
        if is_true(value?) == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn parse_cond(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields = Fields::new(16020, 17083, &[("if", 17080), ("then", 17081), ("else", 17082)]);
    if spec.as_doc().is_some() { parser.named(name, spec, &FIELDS) } else { parser.positional(name, spec, 3, 3, 16020) }
}

fn if_null<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let mut last = None;
    for value in call.values() {
        last = value?;
        if present(last).is_some() {
            break;
        }
    }
    Ok(last)
}

/// Gives each branch's case and result in turn, and then the default.
fn parse_switch(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields = Fields::new(40060, 40067, &[("branches", 40068), ("default", OPTIONAL)]);
    const BRANCH: Fields = Fields::new(40062, 40063, &[("case", 40064), ("then", 40065)]);
    let [branches, default] = FIELDS.read(name, spec)?;
    let Some(branches) = branches.and_then(Value::as_array) else { bail!(40061, "$switch needs an array of branches") };
    ensure!(!Array::is_empty(branches), 40068, "$switch needs at least one branch");
    let mut arguments = Vec::new();
    for branch in branches {
        arguments.extend(parser.named("a branch of $switch", branch, &BRANCH)?);
    }
    let never_matches = arguments.iter().step_by(2).all(|case| case.as_constant().is_some_and(|case| !is_true(case)));
    ensure!(default.is_some() || !never_matches, 40069, "no branch of $switch can match, and it has no default");
    arguments.push(parser.optional(default)?);
    Ok(arguments)
}

fn switch<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let default = call.arguments().len() - 1;
    for case in (0..default).step_by(2) {
        if is_true(call.get(case)?) {
            return call.get(case + 1);
        }
    }
    ensure!(call.has(default), 40066, "no branch of $switch matched, and it has no default");
    call.get(default)
}
