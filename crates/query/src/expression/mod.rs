//! Aggregation expressions: compiled once to a tree, and evaluated for each row.
//!
//! A result borrows from the tree, the row or an arena, so evaluation copies only what it computes. `table` lists the
//! operators, whose families have a file each. Evaluation recurses no deeper than the command that was parsed, and
//! `arena` bounds the size and depth of what it builds.

mod accumulate;
mod arena;
mod arithmetic;
mod array;
mod binding;
mod call;
mod convert;
mod date;
mod decimal_math;
mod hash;
mod logic;
mod math;
mod meta;
mod node;
mod object;
mod parse;
mod reads;
mod regex;
mod set;
mod string;
mod table;
mod text;

use bumpalo::Bump;
use skink_value::{Collation, Doc, Result, Value};

pub(crate) use arena::{check_depth, check_depth_within, check_size, size_of};
pub(crate) use array::slice_of;
pub(crate) use date::unit_length;
pub(crate) use hash::hash as hash_value;
pub(crate) use meta::Measure;
use node::{Environment, Node};
pub(crate) use parse::{check_variable_name, parse_path};
pub use reads::Reads;
pub use table::operator_names;
pub(crate) use table::{Fields, OPTIONAL};

use crate::{Row, Scope};

/// A compiled expression. `Send + Sync`.
#[derive(Debug)]
pub struct Expression {
    root: Node,
    collation: Collation,
}

impl Expression {
    /// Parts that depend on no document are evaluated here, so their errors arise even if no row is ever read.
    pub fn parse(spec: Value<'_>, scope: &Scope) -> Result<Self> {
        Ok(Self { root: parse::Parser::new(scope).operand(spec)?, collation: scope.collation().clone() })
    }

    /// `None` is "missing". The result borrows from the expression, the row or the arena.
    ///
    /// What the arena holds counts against a limit, so reset it between rows.
    #[inline]
    pub fn evaluate<'a>(&'a self, row: Row<'a>, arena: &'a Bump) -> Result<Option<Value<'a>>> {
        self.root.evaluate(&Environment::new(row, arena, &self.collation))
    }

    /// For [`Self::evaluate_with_current`], and no other kind of evaluation.
    pub(crate) fn parse_with_current(spec: Value<'_>, scope: &Scope) -> Result<Self> {
        let root = parse::Parser::new(scope).with_locals(&["CURRENT".into()], Some(spec))?;
        Ok(Self { root, collation: scope.collation().clone() })
    }

    /// Field paths read `current`, while `$$ROOT` is still the row.
    pub(crate) fn evaluate_with_current<'a>(
        &'a self,
        row: Row<'a>,
        current: &'a Doc,
        arena: &'a Bump,
    ) -> Result<Option<Value<'a>>> {
        Environment::new(row, arena, &self.collation).evaluate_with(&[Some(Value::Document(current))], &self.root)
    }

    /// The expression's value, if that is the same for every row.
    pub fn as_constant(&self) -> Option<Option<Value<'_>>> {
        self.root.as_constant()
    }

    /// Notes which parts of a row the expression reads.
    pub fn add_reads(&self, reads: &mut Reads) {
        self.root.add_reads(reads);
    }
}
