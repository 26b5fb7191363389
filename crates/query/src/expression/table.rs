//! The table of operators: each one's name, syntax and function.

use std::sync::LazyLock;

use skink_value::{Code, Error, Result, Value};

use super::call::Call;
use super::node::{Node, Outcome};
use super::parse::Parser;
use super::{accumulate, arithmetic, array, binding, convert, date, hash, logic, math, object, regex, set, string};

const FAMILIES: &[&[Operator]] = &[
    accumulate::OPERATORS,
    arithmetic::OPERATORS,
    array::OPERATORS,
    binding::OPERATORS,
    convert::OPERATORS,
    date::OPERATORS,
    hash::OPERATORS,
    logic::OPERATORS,
    math::OPERATORS,
    object::OPERATORS,
    regex::OPERATORS,
    set::OPERATORS,
    string::OPERATORS,
];

type Evaluate = for<'a, 'e> fn(&Call<'a, 'e>) -> Outcome<'a>;
type Parse = fn(&mut Parser<'_>, &'static str, Value<'_>) -> Result<Vec<Node>>;

#[derive(Debug)]
pub(super) struct Operator {
    pub name: &'static str,
    pub syntax: Syntax,
    pub folding: Folding,
    pub evaluate: Evaluate,
}

#[derive(Debug)]
pub(super) enum Syntax {
    /// An array of arguments, or a lone one. `code` is the error for a wrong count.
    Positional {
        least: usize,
        most: usize,
        code: i32,
    },
    /// A document of arguments, which the function receives in the order listed.
    Named(Fields),
    Custom(Parse),
}

/// What the parser may compute ahead of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Folding {
    Never,
    WhenAllConstant,
    /// Also gathers the constant arguments into one at the end. That shows in which of two equal values is returned.
    Commutative,
    /// As `Commutative`, and a constant of this truth decides the result without the other arguments.
    DecidedBy(bool),
}

impl Operator {
    const fn new(name: &'static str, syntax: Syntax, evaluate: Evaluate) -> Self {
        Self { name, syntax, folding: Folding::WhenAllConstant, evaluate }
    }

    pub const fn exactly(name: &'static str, count: usize, evaluate: Evaluate) -> Self {
        Self::new(name, Syntax::Positional { least: count, most: count, code: 16020 }, evaluate)
    }

    pub const fn between(name: &'static str, least: usize, most: usize, evaluate: Evaluate) -> Self {
        Self::new(name, Syntax::Positional { least, most, code: 28667 }, evaluate)
    }

    pub const fn variadic(name: &'static str, evaluate: Evaluate) -> Self {
        Self::between(name, 0, usize::MAX, evaluate)
    }

    pub const fn counted(name: &'static str, least: usize, most: usize, code: i32, evaluate: Evaluate) -> Self {
        Self::new(name, Syntax::Positional { least, most, code }, evaluate)
    }

    pub const fn named(name: &'static str, fields: Fields, evaluate: Evaluate) -> Self {
        Self::new(name, Syntax::Named(fields), evaluate)
    }

    pub const fn custom(name: &'static str, parse: Parse, evaluate: Evaluate) -> Self {
        Self::new(name, Syntax::Custom(parse), evaluate)
    }

    pub const fn folding(mut self, folding: Folding) -> Self {
        self.folding = folding;
        self
    }

    pub fn find(name: &str) -> Option<&'static Operator> {
        static BY_NAME: LazyLock<foldhash::HashMap<&str, &Operator>> =
            LazyLock::new(|| FAMILIES.iter().copied().flatten().map(|operator| (operator.name, operator)).collect());
        BY_NAME.get(name).copied()
    }
}

/// Every expression operator that Skink implements.
pub fn operator_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().copied().flatten().map(|operator| operator.name).chain(["$literal", "$const"])
}

/// In [`Fields`], stands where a required field has the error code for leaving it out.
pub(crate) const OPTIONAL: i32 = 0;

/// The syntax of a document of named arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fields {
    not_object: i32,
    unknown: i32,
    fields: &'static [(&'static str, i32)],
}

impl Fields {
    /// Takes the error codes for an argument that is no document, for an unknown field and for each absent one.
    pub const fn new(not_object: i32, unknown: i32, fields: &'static [(&'static str, i32)]) -> Self {
        Self { not_object, unknown, fields }
    }

    /// The arguments of the operator `name`, in the order listed.
    pub fn read_all<'v>(&self, name: &str, spec: Value<'v>) -> Result<Vec<Option<Value<'v>>>> {
        let fail = |code, problem: String| Error::new(Code(code), format!("{name} {problem}"));
        let spec =
            spec.as_doc().ok_or_else(|| fail(self.not_object, format!("takes an object, not {}", spec.kind())))?;
        let mut values = vec![None; self.fields.len()];
        for field in spec {
            let position = self.fields.iter().position(|(known, _)| field.name() == known);
            let position = position.ok_or_else(|| fail(self.unknown, format!("has no option '{}'", field.name())))?;
            values[position] = Some(field.value());
        }
        match self.fields.iter().zip(&values).find(|((_, code), value)| *code != OPTIONAL && value.is_none()) {
            Some(((field, code), _)) => Err(fail(*code, format!("needs the field '{field}'"))),
            None => Ok(values),
        }
    }

    /// As [`Self::read_all`], in a form that a pattern can take apart.
    pub fn read<'v, const N: usize>(&self, name: &str, spec: Value<'v>) -> Result<[Option<Value<'v>>; N]> {
        let values = self.read_all(name, spec)?;
        Ok(std::array::from_fn(|position| values.get(position).copied().flatten()))
    }
}
