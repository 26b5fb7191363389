//! The compiled tree and its evaluation.

use bumpalo::Bump;
use skink_value::{Array, ArrayWriter, BString, Collation, Doc, FieldPath, Result, Value, ValueBuf};
use smallvec::SmallVec;

use super::Reads;
use super::call::{Application, Call};
use crate::Row;

/// What an expression gives. `None` is "missing".
pub(super) type Outcome<'a> = Result<Option<Value<'a>>>;

pub(super) const NULL: Outcome<'static> = Ok(Some(Value::Null));

#[derive(Debug)]
pub(super) enum Node {
    /// An optional argument that was left out.
    Absent,
    Constant(Option<ValueBuf>),
    /// A top-level field of the row, which is by far the commonest path.
    Field(BString),
    Root,
    /// The local variable that was bound this many bindings before the newest.
    Local(usize),
    Path(Box<Node>, FieldPath),
    Array(Vec<Node>),
    Document(Vec<(BString, Node)>),
    Apply(Box<Application>),
}

/// Everything that evaluation can see. Values live for `'a`, and local variables, which are on the stack, for `'e`.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a, 'e> {
    pub row: Row<'a>,
    pub arena: &'a Bump,
    pub collation: &'a Collation,
    /// The memory held by enclosing operators that gave this one an arena of its own.
    pub held_outside: usize,
    locals: Option<&'e Locals<'a, 'e>>,
}

struct Locals<'a, 'e> {
    values: &'e [Option<Value<'a>>],
    outer: Option<&'e Locals<'a, 'e>>,
}

impl<'a> Environment<'a, '_> {
    #[inline]
    pub fn new(row: Row<'a>, arena: &'a Bump, collation: &'a Collation) -> Self {
        Self { row, arena, collation, held_outside: 0, locals: None }
    }

    /// Evaluates `body` with more local variables, in the order in which the parser declared them.
    pub fn evaluate_with(&self, values: &[Option<Value<'a>>], body: &'a Node) -> Outcome<'a> {
        body.evaluate(&Environment { locals: Some(&Locals { values, outer: self.locals }), ..*self })
    }

    fn local(&self, mut distance: usize) -> Option<Value<'a>> {
        let mut locals = self.locals?;
        while distance >= locals.values.len() {
            distance -= locals.values.len();
            locals = locals.outer?;
        }
        locals.values[locals.values.len() - 1 - distance]
    }
}

impl Node {
    pub fn constant(value: Value<'_>) -> Self {
        Node::Constant(Some(ValueBuf::new(value)))
    }

    pub fn as_constant(&self) -> Option<Option<Value<'_>>> {
        match self {
            Node::Absent => Some(None),
            Node::Constant(value) => Some(value.as_ref().map(ValueBuf::get)),
            _ => None,
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Node::Absent | Node::Constant(_))
    }

    #[inline]
    pub fn evaluate<'a>(&'a self, environment: &Environment<'a, '_>) -> Outcome<'a> {
        match self {
            Node::Field(name) => Ok(environment.row.get(name)),
            Node::Constant(value) => Ok(value.as_ref().map(ValueBuf::get)),
            _ => self.evaluate_compound(environment),
        }
    }

    fn evaluate_compound<'a>(&'a self, environment: &Environment<'a, '_>) -> Outcome<'a> {
        match self {
            Node::Field(_) | Node::Constant(_) => self.evaluate(environment),
            Node::Absent => Ok(None),
            Node::Root => Ok(Some(Value::Document(environment.row.document))),
            Node::Local(distance) => Ok(environment.local(*distance)),
            Node::Path(base, path) if matches!(**base, Node::Root) => {
                follow(environment.row.get(&path.parts()[0]), &path.parts()[1..], environment)
            }
            Node::Path(base, path) => follow(base.evaluate(environment)?, path.parts(), environment),
            Node::Array(elements) => environment.array_of(evaluate_all(elements.iter(), environment)?),
            Node::Document(fields) => {
                let values = evaluate_all(fields.iter().map(|(_, node)| node), environment)?;
                environment.document_of(fields.iter().map(|(name, _)| name).zip(values))
            }
            Node::Apply(application) => (application.operator.evaluate)(&Call { application, environment }),
        }
    }

    pub fn add_reads(&self, reads: &mut Reads) {
        match self {
            Node::Absent | Node::Constant(_) | Node::Local(_) => {}
            Node::Field(name) => reads.add(FieldPath::new(name)),
            Node::Root => reads.add_everything(),
            Node::Path(base, path) if matches!(**base, Node::Root) => reads.add(path.clone()),
            Node::Path(base, _) => base.add_reads(reads),
            Node::Array(elements) => elements.iter().for_each(|node| node.add_reads(reads)),
            Node::Document(fields) => fields.iter().for_each(|(_, node)| node.add_reads(reads)),
            Node::Apply(application) => application.arguments.iter().for_each(|node| node.add_reads(reads)),
        }
    }
}

/// Evaluating every part before building the whole keeps half-built values from piling up outside the arena's limit.
pub(super) fn evaluate_all<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    environment: &Environment<'a, '_>,
) -> Result<SmallVec<[Option<Value<'a>>; 8]>> {
    let mut values = SmallVec::new();
    for node in nodes {
        values.push(node.evaluate(environment)?);
    }
    Ok(values)
}

/// A path maps over each array on its way, and a number in it is only ever a field name.
fn follow<'a>(value: Option<Value<'a>>, parts: &[BString], environment: &Environment<'a, '_>) -> Outcome<'a> {
    match descend(value, parts) {
        (value, []) => Ok(value),
        (Some(Value::Array(array)), rest) => environment.build_array(|output| {
            follow_each(array, rest, output);
            Ok(())
        }),
        _ => Ok(None),
    }
}

/// Walks down through documents, and returns where it stopped with the parts that are left.
fn descend<'a, 'p>(mut value: Option<Value<'a>>, mut parts: &'p [BString]) -> (Option<Value<'a>>, &'p [BString]) {
    while let (Some(Value::Document(document)), [first, rest @ ..]) = (value, parts) {
        (value, parts) = (Doc::get(document, first), rest);
    }
    (value, parts)
}

fn follow_each(array: &Array, parts: &[BString], output: &mut ArrayWriter<'_>) {
    for element in array.iter().filter(|element| element.as_doc().is_some()) {
        match descend(Some(element), parts) {
            (Some(value), []) => _ = output.push(value),
            (Some(Value::Array(inner)), rest) => follow_each(inner, rest, &mut output.array()),
            _ => {}
        }
    }
}
