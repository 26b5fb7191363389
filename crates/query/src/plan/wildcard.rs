//! The scans that a wildcard index offers.
//!
//! For one path, it is a sparse index on that path that lacks the documents found there, whose fields are under longer
//! paths instead. So where a test may pass a document, or the path may select from an array by position, the scan
//! covers all that lies beneath.

use std::sync::Arc;

use skink_value::{BString, Collation, FieldPath, Kind, Value, array_index};

use super::bounds::{Bounds, Constraints};
use super::candidate::IndexAccess;
use super::rules::partial;
use crate::filter::{ElementTest, Node, Predicate, Test};
use crate::index::{Coverage, Index, WildcardIndex};

/// The paths of a filter past this many are not considered.
const MAX_PATHS: usize = 16;

/// Each meets every document for which the clauses hold.
pub(super) fn scans<'a, 'n>(
    index: &'a Index,
    wildcard: &Arc<WildcardIndex>,
    collation: &Collation,
    clauses: impl Iterator<Item = (usize, &'n Node)> + Clone,
) -> Vec<IndexAccess<'a>> {
    let known: Vec<_> = clauses.clone().map(|(_, clause)| clause).collect();
    if index.spec.partial_filter().is_some_and(|filter| !partial::is_implied(filter, &known, collation)) {
        return Vec::new();
    }
    let mut paths = Vec::new();
    known.iter().for_each(|clause| add_paths(clause, &[], wildcard, &mut paths));
    let view = |path: Option<&FieldPath>| {
        let spec = path.map_or_else(|| index.spec.clone(), |path| index.spec.at_path(wildcard, path).into());
        let view = Index { multikey: wildcard.arrays(&spec, &index.multikey), spec, ..index.clone() };
        let constraints = Constraints::find(&view, collation, clauses.clone());
        (constraints.unwrap_or_else(|| Constraints::none(&view)), view)
    };
    let (path_field, value_field) = (wildcard.path_field, wildcard.path_field + 1);
    let at_path = |path: &FieldPath| {
        let (mut constraints, narrow) = view(Some(path));
        if !constraints.requires_presence(value_field) {
            return None;
        }
        let parts = path.parts();
        let position = (1..parts.len())
            .find(|&part| narrow.multikey.at(value_field, part - 1) && array_index(&parts[part]).is_some());
        if position.is_none() && !constraints.allows(value_field, Kind::Document) {
            constraints.pin(path_field, Value::String(path.dotted()));
            return Some((constraints, narrow));
        }
        let root = bstr::join(".", &parts[..position.unwrap_or(parts.len())]);
        (wildcard.coverage(&root) == Coverage::Everything).then(|| {
            let (mut constraints, wide) = view(None);
            constraints.allow_paths_within(path_field, &root);
            (constraints, wide)
        })
    };
    let mut found: Vec<_> = paths.iter().filter_map(at_path).collect();
    if found.is_empty() && path_field > 0 {
        found.push(view(None));
    }
    let scan = |(constraints, view): (Constraints, Index)| {
        let bounds = Bounds::new(&view.spec, constraints.fields);
        IndexAccess { settled: constraints.settled, view: Some(Box::new(view)), ..IndexAccess::new(index, bounds) }
    };
    found.into_iter().filter(|(constraints, _)| constraints.fields[0].is_some()).map(scan).collect()
}

/// Adds the covered paths that `node` tests, which stands within an `$elemMatch` on `outer` unless that is empty.
fn add_paths(node: &Node, outer: &[BString], wildcard: &WildcardIndex, paths: &mut Vec<FieldPath>) {
    let Predicate { path, test } = match node {
        Node::Path(predicate) => predicate,
        Node::Not(inner) if let Node::Path(predicate) = &**inner => predicate,
        _ => return,
    };
    let path = FieldPath::new(bstr::join(".", outer.iter().chain(path.parts())));
    let is_whole = |operand: Value<'_>| {
        operand.as_doc().or(operand.as_array().map(|array| array.as_doc())).is_some_and(|fields| !fields.is_empty())
    };
    match test {
        Test::ElemMatch(test) if let ElementTest::Fields(inner) = &**test => {
            inner.conjuncts().iter().for_each(|conjunct| add_paths(conjunct, path.parts(), wildcard, paths));
        }
        Test::Compare(_, operand) if is_whole(operand.get()) => {}
        Test::In(set) if set.values.iter().any(|member| is_whole(member.get())) => {}
        _ if paths.len() == MAX_PATHS
            || paths.contains(&path)
            || path.parts().iter().any(|part| part == "$**" || part == "$_path") => {}
        _ if matches!(wildcard.coverage(path.dotted()), Coverage::Itself | Coverage::Everything) => paths.push(path),
        _ => {}
    }
}
