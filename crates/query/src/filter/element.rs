//! Conditions on one element of an array.

use skink_value::{Array, Collation, Doc, FieldPath, Result, Value, ValueBuf, compare};

use super::node::Subject;
use super::parse::{Parser, Place, starts_with_operator};
use super::{Node, near, operators};
use crate::Scope;

/// The operand of `$elemMatch`.
#[derive(Debug)]
pub(crate) enum ElementTest {
    /// Operators on the element itself. Their paths mean nothing.
    Value(Node),
    /// A filter on an element that is a document, or an array read as one.
    Fields(Node),
}

impl ElementTest {
    pub(super) fn parse(parser: Parser<'_>, spec: &Doc) -> Result<Self> {
        let parser = Parser { place: Place::Element, ..parser };
        Ok(if tests_the_value(spec) {
            ElementTest::Value(parser.operators(&FieldPath::new(""), spec)?)
        } else {
            ElementTest::Fields(Node::all(parser.clauses(spec)?))
        })
    }

    pub(super) fn node(&self) -> &Node {
        let (Self::Value(node) | Self::Fields(node)) = self;
        node
    }

    fn matches(&self, element: Value<'_>, collation: &Collation) -> Result<bool> {
        match (self, element) {
            (Self::Value(node), _) => node.matches(&mut Subject::Element(element), collation),
            (Self::Fields(node), Value::Document(fields)) => node.matches(&mut Subject::document(fields), collation),
            (Self::Fields(node), Value::Array(array)) => {
                node.matches(&mut Subject::document(array.as_doc()), collation)
            }
            (Self::Fields(_), _) => Ok(false),
        }
    }

    pub(super) fn first_match(&self, array: &Array, collation: &Collation) -> Result<Option<usize>> {
        for (position, element) in array.iter().enumerate() {
            if self.matches(element, collation)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

fn tests_the_value(spec: &Doc) -> bool {
    starts_with_operator(spec) && spec.first().is_some_and(|first| operators::exists(first.keyword()))
}

/// A compiled condition on array elements, for `$pull` and the `$elemMatch` projection. `Send + Sync`.
#[derive(Debug)]
pub struct ElementFilter {
    condition: Condition,
    collation: Collation,
}

#[derive(Debug)]
enum Condition {
    ElemMatch(ElementTest),
    Equals(ValueBuf),
    /// Operators, which treat the element as they would a field, and so look into an array.
    Field(Node),
    Document(Node),
}

impl ElementFilter {
    /// `spec` is the operand of `$elemMatch`.
    pub fn for_elem_match(spec: &Doc, scope: &Scope) -> Result<Self> {
        let test = ElementTest::parse(Parser { scope, place: Place::Element }, spec)?;
        near::refuse_if(near::is_in(test.node()))?;
        Ok(Self { condition: Condition::ElemMatch(test), collation: scope.collation().clone() })
    }

    /// `operand` is what `$pull` has for one field: a value, a pattern, operators or a filter.
    pub fn for_pull(operand: Value<'_>, scope: &Scope) -> Result<Self> {
        let parser = Parser { scope, place: Place::Restricted };
        let condition = match operand {
            Value::Document(spec) if !tests_the_value(spec) => Condition::Document(Node::all(parser.clauses(spec)?)),
            Value::Document(_) | Value::Regex { .. } => {
                Condition::Field(parser.condition(FieldPath::new(""), operand)?)
            }
            _ => Condition::Equals(ValueBuf::new(operand)),
        };
        near::refuse_if(matches!(&condition, Condition::Field(node) | Condition::Document(node) if near::is_in(node)))?;
        Ok(Self { condition, collation: scope.collation().clone() })
    }

    pub fn matches(&self, element: Value<'_>) -> Result<bool> {
        let collation = &self.collation;
        match (&self.condition, element) {
            (Condition::ElemMatch(test), _) => test.matches(element, collation),
            (Condition::Equals(value), _) => Ok(compare(element, value.get(), collation).is_eq()),
            (Condition::Field(node), _) => node.matches(&mut Subject::Field(element), collation),
            (Condition::Document(node), Value::Document(fields)) => {
                node.matches(&mut Subject::document(fields), collation)
            }
            (Condition::Document(_), _) => Ok(false),
        }
    }
}
