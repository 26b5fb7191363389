//! Where `$near` may stand. It asks for an order, so it can only be one top-level clause of a command's own filter.

use skink_value::{Doc, Result, Value, ensure};

use super::{Node, Predicate, Test};
use crate::geo::Near;

/// The position of the `$near` among the clauses, if there is one.
pub(super) fn find(clauses: &[Node]) -> Result<Option<usize>> {
    let mut uses = clauses.iter().enumerate().filter(|(_, clause)| is_in(clause));
    let Some((position, clause)) = uses.next() else { return Ok(None) };
    let is_at_top = matches!(clause, Node::Path(Predicate { test: Test::Near(_), .. }));
    ensure!(is_at_top, BadValue, "$near cannot be within $or, $nor, $not or $elemMatch");
    ensure!(uses.next().is_none(), BadValue, "a filter can have only one $near");
    let has_text = clauses.iter().any(|clause| matches!(clause, Node::Text(_)));
    ensure!(!has_text, BadValue, "a filter cannot have both $near and $text");
    Ok(Some(position))
}

pub(super) fn is_in(node: &Node) -> bool {
    match node {
        Node::Path(Predicate { test: Test::ElemMatch(test), .. }) => is_in(test.node()),
        Node::Path(Predicate { test, .. }) => matches!(test, Test::Near(_)),
        Node::And(nodes) | Node::Or(nodes) => nodes.iter().any(is_in),
        Node::Not(node) => is_in(node),
        _ => false,
    }
}

/// For a filter that only tests, and so can give no order.
pub(super) fn refuse_if(is_present: bool) -> Result<()> {
    ensure!(
        !is_present,
        5626500,
        "$geoNear, $near, and $nearSphere are not allowed in this context: use $geoWithin, or the $geoNear stage"
    );
    Ok(())
}

/// Refuses a `$match` whose filter has a `$near` where a `find` could.
pub fn refuse_near(spec: &Doc) -> Result<()> {
    spec.iter().try_for_each(|field| match (field.keyword(), field.value()) {
        ("$and" | "$or" | "$nor", Value::Array(branches)) => {
            branches.iter().filter_map(Value::as_doc).try_for_each(refuse_near)
        }
        (name, Value::Document(condition)) => refuse_if(!name.starts_with('$') && Near::is_spelled_by(condition)),
        _ => Ok(()),
    })
}
