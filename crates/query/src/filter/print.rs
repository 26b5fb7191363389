//! Writes a tree back as a filter, for `explain`.

use skink_value::{ArrayBuf, DocBuf, Encode, array, doc};

use super::element::ElementTest;
use super::{Comparison, Node, Predicate, Test};

pub(super) fn conjunction(clauses: &[&Node]) -> DocBuf {
    match clauses {
        [] => doc! {},
        [only] => filter(only),
        _ => doc! { "$and": clauses.iter().copied().map(filter).collect::<ArrayBuf>() },
    }
}

fn filter(node: &Node) -> DocBuf {
    let each = |nodes: &[Node]| nodes.iter().map(filter).collect::<ArrayBuf>();
    match node {
        Node::And(clauses) => conjunction(&clauses.iter().collect::<Vec<_>>()),
        Node::Or(branches) if branches.is_empty() => doc! { "$alwaysFalse": 1 },
        Node::Or(branches) => doc! { "$or": each(branches) },
        Node::Not(inner) => match &**inner {
            Node::Path(Predicate { path, .. }) => field(path.dotted(), operators(node)),
            Node::Or(branches) if !branches.is_empty() => doc! { "$nor": each(branches) },
            other => doc! { "$nor": array![filter(other)] },
        },
        Node::Path(Predicate { path, test }) => field(path.dotted(), operator(test)),
        Node::Expr { spec, .. } => doc! { "$expr": spec },
        Node::Schema { spec, .. } => doc! { "$jsonSchema": spec },
        Node::Text(query) => doc! { "$text": query.to_doc() },
        Node::Sample(rate) => doc! { "$sampleRate": rate },
    }
}

/// A tree whose predicates share a path, without that path.
fn operators(node: &Node) -> DocBuf {
    match node {
        Node::And(nodes) => DocBuf::build(|all| nodes.iter().for_each(|node| _ = all.push_all(&operators(node)))),
        Node::Not(inner) => doc! { "$not": operators(inner) },
        Node::Path(predicate) => operator(&predicate.test),
        other => filter(other),
    }
}

fn operator(test: &Test) -> DocBuf {
    match test {
        Test::Compare(Comparison::Lte, operand) => doc! { "$lte": operand },
        Test::Compare(Comparison::Lt, operand) => doc! { "$lt": operand },
        Test::Compare(Comparison::Eq, operand) => doc! { "$eq": operand },
        Test::Compare(Comparison::Gt, operand) => doc! { "$gt": operand },
        Test::Compare(Comparison::Gte, operand) => doc! { "$gte": operand },
        Test::In(set) => {
            let patterns = set.patterns.iter().map(|pattern| pattern.as_value());
            doc! { "$in": set.values.iter().map(|value| value.get()).chain(patterns).collect::<ArrayBuf>() }
        }
        Test::Exists => doc! { "$exists": true },
        Test::Type(kinds) => doc! { "$type": kinds.iter().map(|&kind| i32::from(kind as i8)).collect::<ArrayBuf>() },
        Test::Size(size) => doc! { "$size": *size as i32 },
        Test::Mod { divisor, remainder } => doc! { "$mod": array![divisor, remainder] },
        Test::Regex(pattern) => doc! { "$regex": pattern.as_value() },
        Test::Bits(bits) => field(bits.name(), &bits.operand),
        Test::Geo(test) => test.spec.clone(),
        Test::Near(near) => near.spec.clone(),
        Test::ElemMatch(test) => match &**test {
            ElementTest::Value(node) => doc! { "$elemMatch": operators(node) },
            ElementTest::Fields(node) => doc! { "$elemMatch": filter(node) },
        },
    }
}

fn field(name: impl AsRef<[u8]>, value: impl Encode) -> DocBuf {
    DocBuf::build(|document| _ = document.push(name, value))
}
