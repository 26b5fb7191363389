//! Expressions whose names are bound: an operation and its arguments, over slots.

mod eval;
mod print;
mod subquery;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use eval::{all_hold, eval_all};
pub use subquery::{Demand, Subquery};

use crate::catalog::Inquiry;
use crate::datum::arithmetic::Arithmetic;
use crate::datum::cast::Target;
use crate::datum::compare::Comparison;
use crate::functions::Function;
use crate::{Datum, Type};

/// A column's place among the values of a running statement.
pub type Slot = usize;
pub type Slots = BTreeSet<Slot>;

#[derive(Clone)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    /// A guess where it comes from a sample. No value depends on it.
    pub kind: Type,
}

#[derive(Clone)]
pub enum Op {
    Constant(Datum),
    /// Only in a statement that is being described. One that runs has constants instead.
    Parameter(usize),
    Slot(Slot),
    Compare(Comparison),
    Arithmetic(Arithmetic),
    And,
    Or,
    Not,
    IsNull,
    /// Conditions and results in turn, and last what stands for `ELSE`.
    Case,
    /// Like a case, after a first argument that each condition is compared with.
    Switch,
    Coalesce,
    /// Whether the first argument equals any other.
    In,
    /// Whether the first argument so compares with any element of the second.
    Any(Comparison),
    Cast(Target),
    Call(&'static Function),
    Inquiry(Rc<str>, Inquiry),
    Subquery(Rc<Subquery>),
}

impl Expr {
    pub fn new(op: Op, args: impl Into<Vec<Expr>>, kind: Type) -> Self {
        Self { op, args: args.into(), kind }
    }

    pub fn constant(datum: Datum) -> Self {
        let kind = datum.kind();
        Self::new(Op::Constant(datum), [], kind)
    }

    pub fn slot(slot: Slot, kind: Type) -> Self {
        Self::new(Op::Slot(slot), [], kind)
    }

    pub fn test(op: Op, args: impl Into<Vec<Expr>>) -> Self {
        Self::new(op, args, Type::Bool)
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self::test(Op::Not, [self]) } else { self }
    }

    pub fn as_slot(&self) -> Option<Slot> {
        if let Op::Slot(slot) = self.op { Some(slot) } else { None }
    }

    pub fn as_constant(&self) -> Option<&Datum> {
        if let Op::Constant(datum) = &self.op { Some(datum) } else { None }
    }

    pub fn any(&self, is_it: &mut impl FnMut(&Expr) -> bool) -> bool {
        is_it(self) || self.args.iter().any(|arg| arg.any(is_it))
    }

    pub fn reads(&self) -> Slots {
        reads([self])
    }

    pub fn is_volatile(&self) -> bool {
        self.any(&mut |part| matches!(part.op, Op::Call(function) if function.is_volatile))
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&mut |part| matches!(part.op, Op::Subquery(_)))
    }

    /// Replaces the outermost parts for which `replacement` has one.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(other) => *self = other,
            None => self.args.iter_mut().for_each(|arg| arg.replace(replacement)),
        }
    }

    /// The parts that must all be true. What every arm of an `OR` demands is one of them, for it may be a join's key.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.op {
            Op::And => self.args.into_iter().flat_map(Self::into_conjuncts).collect(),
            Op::Or => {
                let mut arms: Vec<_> = self.args.into_iter().map(Self::into_conjuncts).collect();
                let mut common = arms.first().cloned().unwrap_or_default();
                common.retain(|part| !part.is_volatile() && arms.iter().all(|arm| arm.contains(part)));
                arms.iter_mut().for_each(|arm| arm.retain(|part| !common.contains(part)));
                let joined = |mut arm: Vec<Expr>| if arm.len() == 1 { arm.remove(0) } else { Self::test(Op::And, arm) };
                common.push(Self::test(Op::Or, arms.into_iter().map(joined).collect::<Vec<_>>()));
                common
            }
            _ => vec![self],
        }
    }
}

pub fn reads<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Slots {
    let mut slots = Slots::new();
    for expr in exprs {
        expr.any(&mut |part| {
            match &part.op {
                Op::Slot(slot) => _ = slots.insert(*slot),
                Op::Subquery(subquery) => slots.extend(subquery.depends_on()),
                _ => {}
            }
            false
        });
    }
    slots
}

/// Whether two are written alike, as `GROUP BY` asks.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        let is_same_op = match (&self.op, &other.op) {
            (Op::Constant(a), Op::Constant(b)) => a.is_identical(b),
            (Op::Parameter(a), Op::Parameter(b)) | (Op::Slot(a), Op::Slot(b)) => a == b,
            (Op::Compare(a), Op::Compare(b)) | (Op::Any(a), Op::Any(b)) => a == b,
            (Op::Arithmetic(a), Op::Arithmetic(b)) => a == b,
            (Op::Cast(a), Op::Cast(b)) => a == b,
            (Op::Call(a), Op::Call(b)) => a.name() == b.name(),
            (Op::Inquiry(a, _), Op::Inquiry(b, _)) => a == b,
            (Op::Subquery(a), Op::Subquery(b)) => Rc::ptr_eq(a, b),
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
        };
        is_same_op && self.args == other.args
    }
}
