//! `$bucket`, which is short for a `$group` by a `$switch` over the boundaries, and a `$sort`.

use skink_value::{ArrayBuf, Encode, Result, Value, ValueBuf, array, bail, compare, doc, ensure, error};

use super::{Stage, group, sort};
use crate::Scope;
use crate::expression::{Expression, Fields, OPTIONAL};

const FIELDS: Fields = Fields::new(
    40201,
    40197,
    &[("groupBy", 40198), ("boundaries", 40198), ("default", OPTIONAL), ("output", OPTIONAL)],
);

pub(super) fn is_expression(key: &Value<'_>) -> bool {
    match key {
        Value::String(path) => path.starts_with(b"$"),
        _ => key.as_doc().and_then(|key| key.first()).is_some_and(|first| first.name().starts_with(b"$")),
    }
}

pub(super) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let [key, boundaries, default, output] = FIELDS.read("$bucket", spec)?;
    let Some(key) = key.filter(is_expression) else { bail!(40202, "groupBy must be a path with '$', or an operator") };
    let constant =
        |spec| -> Result<_> { Ok(Expression::parse(spec, scope)?.as_constant().flatten().map(ValueBuf::new)) };
    let order = |a: &ValueBuf, b: &ValueBuf| compare(a.get(), b.get(), scope.collation());

    let Some(boundaries) = boundaries.and_then(Value::as_array) else { bail!(40200, "boundaries must be an array") };
    let boundaries =
        boundaries.iter().map(|spec| constant(spec)?.ok_or_else(|| error!(40191, "{spec} is not a constant")));
    let boundaries: Vec<ValueBuf> = boundaries.collect::<Result<_>>()?;
    let [lowest, .., highest] = &boundaries[..] else { bail!(40192, "$bucket needs at least two boundaries") };
    let mut branches = ArrayBuf::new();
    for (low, high) in boundaries.iter().zip(&boundaries[1..]) {
        ensure!(low.get().kind().rank() == high.get().kind().rank(), 40193, "boundaries must all be of one type");
        ensure!(order(low, high).is_lt(), 40194, "boundaries must ascend, and {high} follows {low}");
        let (low, high) = (doc! { "$literal": low }, doc! { "$literal": high });
        let is_within = array![doc! { "$gte": array!["$$key", low] }, doc! { "$lt": array!["$$key", high] }];
        branches.push(doc! { "case": doc! { "$and": is_within }, "then": low });
    }

    let mut choice = doc! { "branches": branches };
    if let Some(default) = default {
        let default = constant(default)?.ok_or_else(|| error!(40195, "the default of $bucket must be a constant"))?;
        let is_outside = order(&default, lowest).is_lt() || order(&default, highest).is_ge();
        ensure!(is_outside, 40199, "the default of $bucket must lie outside its boundaries");
        choice.push("default", doc! { "$literal": default });
    }
    let key = doc! { "$let": doc! { "vars": doc! { "key": key }, "in": doc! { "$switch": choice } } };
    let mut grouping = doc! { "_id": key };
    match output {
        None => _ = grouping.push("count", doc! { "$sum": 1 }),
        Some(Value::Document(output)) => _ = grouping.writer().push_all(output),
        Some(other) => bail!(40196, "the output of $bucket must be an object, not {}", other.kind()),
    }
    group::parse(grouping.as_value(), scope, stages)?;
    sort::parse(doc! { "_id": 1 }.as_value(), scope, stages)
}
