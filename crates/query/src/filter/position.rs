//! Which array position the positional `$` stands for.
//!
//! Only clauses that must hold count, so nothing under `$or` or a negation does. When several name a position, MongoDB
//! takes the last in its own order of clauses, which is by operator and then by path.

use skink_value::{Collation, Doc, Result, Value};

use super::element::ElementTest;
use super::{Node, Predicate, Test, traverse};

pub(super) fn find(clauses: &[Node], document: &Doc, collation: &Collation) -> Result<Option<usize>> {
    let mut last = None;
    for clause in clauses {
        let Node::Path(predicate) = clause else { continue };
        if matches!(predicate.test, Test::Near(_)) {
            continue;
        }
        let place = (precedence(&predicate.test), predicate.path.dotted());
        if last.is_none_or(|(last_place, _)| place >= last_place)
            && let Some(position) = position_of(predicate, document, collation)?
        {
            last = Some((place, position));
        }
    }
    Ok(last.map(|(_, position)| position))
}

fn position_of(Predicate { path, test }: &Predicate, document: &Doc, collation: &Collation) -> Result<Option<usize>> {
    let mut found = None;
    traverse::any(Some(Value::Document(document)), path.parts(), test.applies_to_elements(), &mut |value, outer| {
        let passes = test.passes(value, collation)?;
        found = match (test, value) {
            _ if !passes => None,
            (Test::ElemMatch(test), Some(Value::Array(array))) => outer.or(test.first_match(array, collation)?),
            _ => outer,
        };
        Ok(passes)
    })?;
    Ok(found)
}

fn precedence(test: &Test) -> u8 {
    match test {
        Test::ElemMatch(test) => matches!(**test, ElementTest::Value(_)).into(),
        Test::Size(_) => 2,
        Test::Compare(comparison, _) => 3 + *comparison as u8,
        Test::Regex(_) => 8,
        Test::Mod { .. } => 9,
        Test::Exists => 10,
        Test::In(_) => 11,
        Test::Bits(_) => 12,
        Test::Type(_) => 13,
        Test::Geo(_) | Test::Near(_) => 14,
    }
}
