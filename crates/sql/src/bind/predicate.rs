//! Binds comparisons: of values, of rows, with lists and subqueries, and with patterns.

use std::rc::Rc;

use sqlparser::ast::{self, BinaryOperator, InTarget};

use super::Binder;
use crate::datum::compare::Comparison;
use crate::expr::{Demand, Expr, Op, Subquery};
use crate::{Error, Result, Type};

pub(super) fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::AtMost,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::AtLeast,
        _ => return None,
    })
}

fn opposite(comparison: Comparison) -> Comparison {
    use Comparison::*;
    [NotEqual, Equal, AtLeast, Greater, AtMost, Less][comparison as usize]
}

impl Binder<'_> {
    pub(super) fn row(&mut self, syntax: &ast::Expr) -> Result<Vec<Expr>> {
        if let ast::Expr::Tuple(parts) = syntax { self.exprs(parts) } else { self.exprs([syntax]) }
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Expr, b: Expr) -> Expr {
        self.expect(&a, b.kind);
        self.expect(&b, a.kind);
        self.folded(Expr::test(Op::Compare(comparison), [a, b]))
    }

    pub(super) fn compare_rows(&mut self, comparison: Comparison, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
        ensure!(left.len() == right.len(), SYNTAX, "unequal number of entries in row expressions");
        let strictly = if matches!(comparison, Comparison::Less | Comparison::AtMost) {
            Comparison::Less
        } else {
            Comparison::Greater
        };
        let mut rest = None;
        ensure!(left.len() <= 100, TOO_COMPLEX, "rows that are compared can have at most 100 entries");
        for (a, b) in left.into_iter().zip(right).rev() {
            rest = Some(match (rest, comparison) {
                (None, _) => self.compare(comparison, a, b),
                (Some(rest), Comparison::Equal) => Expr::test(Op::And, [self.compare(comparison, a, b), rest]),
                (Some(rest), Comparison::NotEqual) => Expr::test(Op::Or, [self.compare(comparison, a, b), rest]),
                (Some(rest), _) => {
                    let tie = Expr::test(Op::Compare(Comparison::Equal), [self.copy(&a)?, self.copy(&b)?]);
                    Expr::test(Op::Or, [self.compare(strictly, a, b), Expr::test(Op::And, [tie, rest])])
                }
            });
        }
        rest.ok_or_else(|| error!(SYNTAX, "a row cannot be empty"))
    }

    pub(super) fn membership(&mut self, needle: &ast::Expr, target: &InTarget) -> Result<Expr> {
        let mut needle = self.row(needle)?;
        match target {
            InTarget::Subquery(query) => self.subquery(Demand::Any(Comparison::Equal), query, needle),
            InTarget::Unnest(array) if needle.len() == 1 => {
                Ok(Expr::test(Op::Any(Comparison::Equal), [needle.remove(0), self.expr(array)?]))
            }
            InTarget::List(list) if needle.len() == 1 => {
                needle.extend(self.exprs(list)?);
                needle.iter().for_each(|item| self.expect(item, needle[0].kind));
                Ok(Expr::test(Op::In, needle))
            }
            InTarget::List(list) => {
                let equals = |row: &ast::Expr| {
                    let (needle, row) =
                        (needle.iter().map(|part| self.copy(part)).collect::<Result<_>>()?, self.row(row)?);
                    self.compare_rows(Comparison::Equal, needle, row)
                };
                Ok(Expr::test(Op::Or, list.iter().map(equals).collect::<Result<Vec<_>>>()?))
            }
            _ => Err(Error::unsupported("this form of IN")),
        }
    }

    /// To hold for all is to fail for none.
    pub(super) fn quantified(
        &mut self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
        is_all: bool,
    ) -> Result<Expr> {
        let asked =
            comparison(operator).ok_or_else(|| Error::unsupported(format_args!("{operator} with ANY or ALL")))?;
        let comparison = if is_all { opposite(asked) } else { asked };
        let any = match (right, self.row(left)?) {
            (ast::Expr::Subquery(query), needle) if needle.len() == 1 || comparison == comparison.mirrored() => {
                self.subquery(Demand::Any(comparison), query, needle)?
            }
            (array, mut needle) if needle.len() == 1 => {
                let array = self.expr(array)?;
                // A list is taken apart once, and not for each row.
                match array
                    .as_constant()
                    .and_then(|array| array.elements().ok())
                    .filter(|_| comparison == Comparison::Equal)
                {
                    Some(items) => Expr::test(
                        Op::In,
                        Vec::from_iter(needle.into_iter().chain(items.into_iter().map(Expr::constant))),
                    ),
                    None => Expr::test(Op::Any(comparison), [needle.remove(0), array]),
                }
            }
            _ => return Err(Error::unsupported("this comparison of rows")),
        };
        Ok(any.negated_if(is_all))
    }

    pub(super) fn matching(
        &mut self,
        name: &str,
        subject: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
        is_negated: bool,
    ) -> Result<Expr> {
        let subject = self.expr(subject)?;
        let pattern =
            if let Some(escape) = escape { self.apply("like_escape", [pattern, escape]) } else { self.expr(pattern) }?;
        self.expect(&pattern, Type::Text);
        Ok(self.call(name, vec![subject, pattern])?.negated_if(is_negated))
    }

    pub(super) fn subquery(&mut self, demand: Demand, syntax: &ast::Query, needle: Vec<Expr>) -> Result<Expr> {
        let query = self.query_for(syntax, demand == Demand::Exists)?;
        let is_as_wide = demand == Demand::Exists || query.slots.len() == needle.len().max(1);
        ensure!(
            is_as_wide,
            SYNTAX,
            "the subquery must return {} column(s), and not {}",
            needle.len().max(1),
            query.slots.len()
        );
        let kind = match demand {
            Demand::Value => query.columns[0].kind,
            Demand::Array => Type::Jsonb,
            Demand::Exists | Demand::Any(_) => Type::Bool,
        };
        Ok(Expr::new(Op::Subquery(Rc::new(Subquery::new(demand, query.node, query.slots))), needle, kind))
    }
}
