//! Evaluation. `None` as a truth value is SQL's unknown.

use smallvec::SmallVec;

use super::{Expr, Op};
use crate::datum::compare::Comparison;
use crate::plan::Run;
use crate::{Datum, Result};

impl Expr {
    pub fn eval(&self, run: &mut Run<'_>) -> Result<Datum> {
        let args = &self.args[..];
        match &self.op {
            Op::Constant(datum) => Ok(datum.clone()),
            Op::Parameter(_) => Ok(Datum::Null),
            Op::Slot(slot) => Ok(run.slots[*slot].clone()),
            Op::Compare(_) | Op::And | Op::Or | Op::Not | Op::IsNull | Op::In | Op::Any(_) => {
                self.truth(run).map(Datum::truth)
            }
            Op::Arithmetic(operator) => self.with_operands(run, |a, b| operator.apply(a, b))?,
            Op::Case => {
                for branch in args.chunks(2) {
                    if branch.len() == 1 || branch[0].holds(run)? {
                        return branch[branch.len() - 1].eval(run).map(Datum::settled);
                    }
                }
                Ok(Datum::Null)
            }
            Op::Switch => {
                let subject = args[0].eval(run)?;
                for branch in args[1..].chunks(2) {
                    let value = branch[0].eval(run)?;
                    match branch.get(1) {
                        None => return Ok(value.settled()),
                        Some(result) if Comparison::Equal.test(&subject, &value) == Some(true) => {
                            return result.eval(run).map(Datum::settled);
                        }
                        Some(_) => {}
                    }
                }
                Ok(Datum::Null)
            }
            Op::Coalesce => {
                let mut values = args.iter().map(|arg| arg.eval(run));
                values.find(|value| !matches!(value, Ok(Datum::Null))).unwrap_or(Ok(Datum::Null)).map(Datum::settled)
            }
            Op::Cast(target) => target.cast(&args[0].eval(run)?),
            Op::Call(function) => function.call(&eval_all(args, run)?),
            Op::Inquiry(_, inquiry) => inquiry(&eval_all(args, run)?, run.store),
            Op::Subquery(subquery) => subquery.eval(&eval_all(args, run)?, run),
        }
    }

    #[inline]
    pub fn holds(&self, run: &mut Run<'_>) -> Result<bool> {
        Ok(self.truth(run)? == Some(true))
    }

    fn truth(&self, run: &mut Run<'_>) -> Result<Option<bool>> {
        let args = &self.args[..];
        match &self.op {
            Op::Compare(comparison) => self.with_operands(run, |a, b| comparison.test(a, b)),
            Op::And => any(args.iter().map(|arg| arg.truth(run).map(not))).map(not),
            Op::Or => any(args.iter().map(|arg| arg.truth(run))),
            Op::Not => args[0].truth(run).map(not),
            Op::IsNull => Ok(Some(args[0].eval(run)?.is_null())),
            Op::In => {
                let needle = args[0].eval(run)?;
                any(args[1..].iter().map(|arg| match arg.as_constant() {
                    Some(constant) => Ok(Comparison::Equal.test(&needle, constant)),
                    None => Ok(Comparison::Equal.test(&needle, &arg.eval(run)?)),
                }))
            }
            Op::Any(comparison) => self.with_operands(run, |needle, array| match array.elements() {
                Ok(elements) => any(elements.iter().map(|element| Ok(comparison.test(needle, element)))),
                Err(malformed) if matches!(array, Datum::Untyped(_)) => Err(malformed),
                Err(_) => Ok(None),
            })?,
            _ => self.eval(run)?.condition(),
        }
    }

    /// Most operands are slots and constants, which need no copying.
    #[inline]
    fn with_operands<T>(&self, run: &mut Run<'_>, body: impl FnOnce(&Datum, &Datum) -> T) -> Result<T> {
        Ok(match (self.args[0].at_hand(run), self.args[1].at_hand(run)) {
            (Some(a), Some(b)) => body(a, b),
            _ => body(&self.args[0].eval(run)?, &self.args[1].eval(run)?),
        })
    }

    #[inline]
    fn at_hand<'a>(&'a self, run: &'a Run<'_>) -> Option<&'a Datum> {
        match &self.op {
            Op::Constant(datum) => Some(datum),
            Op::Slot(slot) => Some(&run.slots[*slot]),
            _ => None,
        }
    }
}

pub fn eval_all<'a>(exprs: impl IntoIterator<Item = &'a Expr>, run: &mut Run<'_>) -> Result<SmallVec<[Datum; 3]>> {
    let mut values = SmallVec::new();
    for expr in exprs {
        values.push(expr.eval(run)?);
    }
    Ok(values)
}

#[inline]
pub fn all_hold(conditions: &[Expr], run: &mut Run<'_>) -> Result<bool> {
    for condition in conditions {
        if !condition.holds(run)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

/// Stops at the first that is true.
pub(super) fn any(truths: impl Iterator<Item = Result<Option<bool>>>) -> Result<Option<bool>> {
    let mut outcome = Some(false);
    for truth in truths {
        match truth? {
            Some(true) => return Ok(Some(true)),
            Some(false) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}
