//! The tree of a filter, and its evaluation.
//!
//! Invariant: the constructors keep the tree flat, so the planner sees every conjunct side by side.

use std::cell::Cell;

use bumpalo::Bump;
use skink_value::{Collation, Doc, FieldPath, Layout, Result, Value, ValueBuf, compare_documents};

use super::schema::Schema;
use super::set::ValueSet;
use super::{Comparison, Test, print, traverse};
use crate::expression::Expression;
use crate::text::TextQuery;

#[derive(Debug)]
pub(crate) enum Node {
    /// True when empty.
    And(Vec<Node>),
    /// False when empty.
    Or(Vec<Node>),
    Not(Box<Node>),
    Path(Predicate),
    Expr {
        expression: Box<Expression>,
        spec: ValueBuf,
    },
    Schema {
        schema: Schema,
        spec: ValueBuf,
    },
    Text(Box<TextQuery>),
    /// True with this probability.
    Sample(f64),
}

/// Holds if any value at the path passes the test.
#[derive(Debug)]
pub(crate) struct Predicate {
    pub path: FieldPath,
    pub test: Test,
}

/// What a tree is asked about.
pub(super) enum Subject<'a> {
    /// Neighbouring predicates often read one field, as the two ends of a range do, so the last lookup is kept.
    Document { document: &'a Doc, last: Option<(&'a [u8], Option<Value<'a>>)> },
    /// A document of a scan, whose layout keeps every lookup.
    Scanned(&'a Doc, &'a Layout),
    /// The value of the first part of every path.
    Field(Value<'a>),
    /// The value of every whole path. An array here is not looked into.
    Element(Value<'a>),
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn document(document: &'a Doc) -> Self {
        Subject::Document { document, last: None }
    }
}

impl Node {
    pub const ALWAYS: Node = Node::And(Vec::new());
    pub const NEVER: Node = Node::Or(Vec::new());

    /// Adds this node to a conjunction.
    pub(super) fn add_to(self, clauses: &mut Vec<Node>) {
        match self {
            Node::And(inner) => clauses.extend(inner),
            other => clauses.push(other),
        }
    }

    pub(super) fn all(clauses: Vec<Node>) -> Node {
        <[Node; 1]>::try_from(clauses).map_or_else(Node::And, |[only]| only)
    }

    pub(super) fn any(nodes: Vec<Node>, collation: &Collation) -> Node {
        let mut branches = Vec::with_capacity(nodes.len());
        for node in nodes {
            match node {
                Node::Or(inner) => branches.extend(inner),
                other => branches.push(other),
            }
        }
        <[Node; 1]>::try_from(branches)
            .map_or_else(|branches| Self::as_set(&branches, collation).unwrap_or(Node::Or(branches)), |[only]| only)
    }

    /// Equalities on one path are an `$in`.
    fn as_set(branches: &[Node], collation: &Collation) -> Option<Node> {
        let (path, _) = branches.first()?.as_equality()?;
        let values = branches.iter().map(|branch| {
            let (other, value) = branch.as_equality()?;
            (other == path && !matches!(value, Value::Regex { .. })).then(|| ValueBuf::new(value))
        });
        let set = ValueSet::new(values.collect::<Option<_>>()?, Vec::new(), collation);
        Some(set.into_node(path.clone()))
    }

    pub(super) fn negated(self) -> Node {
        Node::Not(Box::new(self))
    }

    pub fn as_equality(&self) -> Option<(&FieldPath, Value<'_>)> {
        match self {
            Node::Path(Predicate { path, test: Test::Compare(Comparison::Eq, value) }) => Some((path, value.get())),
            _ => None,
        }
    }

    /// Whether the two are spelled alike, once in normal form.
    pub fn is_same_as(&self, other: &Node) -> bool {
        compare_documents(&print::conjunction(&[self]), &print::conjunction(&[other]), Collation::simple()).is_eq()
    }

    pub fn is_never(&self) -> bool {
        matches!(self, Node::Or(branches) if branches.is_empty())
    }

    /// Whether testing a document might be an error. It errs towards yes.
    pub(super) fn can_fail(&self) -> bool {
        match self {
            Node::And(nodes) | Node::Or(nodes) => nodes.iter().any(Node::can_fail),
            Node::Not(node) => node.can_fail(),
            Node::Path(Predicate { test, .. }) => matches!(test, Test::In(_) | Test::Regex(_) | Test::ElemMatch(_)),
            Node::Expr { .. } | Node::Schema { .. } | Node::Text(_) | Node::Sample(_) => true,
        }
    }

    /// The nodes that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Node] {
        if let Node::And(clauses) = self { clauses } else { std::slice::from_ref(self) }
    }

    /// Returns false if the node needs the whole document.
    pub(super) fn collect_paths<'a>(&'a self, paths: &mut Vec<&'a FieldPath>) -> bool {
        match self {
            Node::And(nodes) | Node::Or(nodes) => return nodes.iter().all(|node| node.collect_paths(paths)),
            Node::Not(node) => return node.collect_paths(paths),
            Node::Expr { .. } | Node::Schema { .. } | Node::Text(_) => return false,
            Node::Path(predicate) => paths.push(&predicate.path),
            Node::Sample(_) => {}
        }
        true
    }

    #[inline]
    pub(super) fn matches<'a>(&'a self, subject: &mut Subject<'a>, collation: &Collation) -> Result<bool> {
        match self {
            Node::Path(predicate) => predicate.matches(subject, collation),
            _ => self.matches_compound(subject, collation),
        }
    }

    fn matches_compound<'a>(&'a self, subject: &mut Subject<'a>, collation: &Collation) -> Result<bool> {
        match self {
            Node::And(nodes) | Node::Or(nodes) => {
                let decisive = matches!(self, Node::Or(_));
                for node in nodes {
                    if node.matches(subject, collation)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Node::Not(node) => Ok(!node.matches(subject, collation)?),
            Node::Path(predicate) => predicate.matches(subject, collation),
            Node::Expr { expression, .. } => match subject {
                Subject::Document { document, .. } | Subject::Scanned(document, _) => is_truthy(expression, document),
                Subject::Field(_) | Subject::Element(_) => Ok(false),
            },
            Node::Schema { schema, .. } => match subject {
                Subject::Document { document, .. } | Subject::Scanned(document, _) => {
                    schema.accepts(Value::Document(document))
                }
                Subject::Field(_) | Subject::Element(_) => Ok(false),
            },
            Node::Text(query) => match subject {
                Subject::Document { document, .. } | Subject::Scanned(document, _) => query.matches(document),
                Subject::Field(_) | Subject::Element(_) => Ok(false),
            },
            Node::Sample(rate) => Ok(fastrand::f64() < *rate),
        }
    }
}

impl Predicate {
    #[inline]
    fn matches<'a>(&'a self, subject: &mut Subject<'a>, collation: &Collation) -> Result<bool> {
        let (first, mut rest) = (self.path.parts()[0].as_slice(), &self.path.parts()[1..]);
        let mut value = match subject {
            Subject::Document { last: Some((name, value)), .. } if *name == first => *value,
            Subject::Document { document, last } => last.insert((first, document.get(first))).1,
            Subject::Scanned(document, layout) => layout.get(document, first),
            Subject::Field(value) => Some(*value),
            Subject::Element(value) => return self.test.passes(Some(*value), collation),
        };
        while let (Some(Value::Document(inner)), [part, beyond @ ..]) = (value, rest) {
            (value, rest) = (inner.get(part), beyond);
        }
        if rest.is_empty() && !matches!(value, Some(Value::Array(_))) {
            return self.test.passes(value, collation);
        }
        traverse::any(value, rest, self.test.applies_to_elements(), &mut |value, _| self.test.passes(value, collation))
    }
}

fn is_truthy(expression: &Expression, document: &Doc) -> Result<bool> {
    /// An arena that one large value has inflated is not kept for the life of the thread.
    const LARGEST_KEPT: usize = 64 * 1024;
    thread_local!(static ARENA: Cell<Option<Bump>> = const { Cell::new(None) });
    let mut arena = ARENA.take().unwrap_or_default();
    let outcome = expression.evaluate(document.into(), &arena).map(|value| value.is_some_and(Value::is_truthy));
    if arena.allocated_bytes() <= LARGEST_KEPT {
        arena.reset();
        ARENA.set(Some(arena));
    }
    outcome
}
