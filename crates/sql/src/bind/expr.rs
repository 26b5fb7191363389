//! Binds expressions. Much syntax is only another spelling of a function, and becomes a call of it.

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Subscript, TrimWhereField, UnaryOperator,
};

use super::Binder;
use super::predicate::comparison;
use crate::datum::arithmetic::Arithmetic;
use crate::datum::compare::Comparison;
use crate::expr::{Demand, Expr, Op};
use crate::{Datum, Error, Result, Type};

/// Of syntax that an error quotes.
const LONGEST_QUOTED: usize = 60;

pub(super) fn unsupported(syntax: impl ToString) -> Error {
    Error::unsupported(format_args!("\"{}\"", String::from_iter(syntax.to_string().chars().take(LONGEST_QUOTED))))
}

impl Binder<'_> {
    pub fn expr(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        self.bind_expr(syntax).map_err(|error| self.locate(error, syntax))
    }

    pub(super) fn exprs<'e>(&mut self, list: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        list.into_iter().map(|syntax| self.expr(syntax)).collect()
    }

    pub(super) fn apply<'e>(&mut self, name: &str, args: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.call(name, args)
    }

    fn bind_expr(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        match syntax {
            Identifier(name) => self.column(std::slice::from_ref(name)),
            CompoundIdentifier(names) => self.column(names),
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Value(value) => self.literal(&value.value),
            Nested(inner) => self.expr(inner),
            TypedString(typed) => self.literal(&typed.value.value).and_then(|text| self.cast(text, &typed.data_type)),
            Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                self.expr(expr).and_then(|subject| self.cast(subject, data_type))
            }
            Interval(interval) => self.interval(interval),
            Function(function) => self.function(function),
            BinaryOp { left, op, right } => self.binary(left, op, right),
            UnaryOp { op: UnaryOperator::Not, expr } => Ok(self.expr(expr)?.negated_if(true)),
            UnaryOp { op: UnaryOperator::Minus, expr } => self.apply("negate", [&**expr]),
            UnaryOp { op: UnaryOperator::Plus, expr } => self.expr(expr),
            UnaryOp { op: UnaryOperator::PGAbs, expr } => self.apply("abs", [&**expr]),
            IsNull(subject) | IsUnknown(subject) => Ok(Expr::test(Op::IsNull, [self.expr(subject)?])),
            IsNotNull(subject) | IsNotUnknown(subject) => {
                Ok(Expr::test(Op::IsNull, [self.expr(subject)?]).negated_if(true))
            }
            IsTrue(subject) | IsFalse(subject) | IsNotTrue(subject) | IsNotFalse(subject) => {
                let subject = self.expr(subject)?.negated_if(matches!(syntax, IsFalse(_) | IsNotFalse(_)));
                let holds =
                    Expr::test(Op::Coalesce, [Expr::test(Op::And, [subject]), Expr::constant(Datum::Bool(false))]);
                Ok(holds.negated_if(matches!(syntax, IsNotTrue(_) | IsNotFalse(_))))
            }
            IsDistinctFrom(a, b) => self.apply("is_distinct_from", [&**a, b]),
            IsNotDistinctFrom(a, b) => Ok(self.apply("is_distinct_from", [&**a, b])?.negated_if(true)),
            Between { expr, negated, low, high } => {
                let (subject, low, high) = (self.expr(expr)?, self.expr(low)?, self.expr(high)?);
                let above = self.copy(&subject).map(|subject| self.compare(Comparison::AtLeast, subject, low))?;
                Ok(Expr::test(Op::And, [above, self.compare(Comparison::AtMost, subject, high)]).negated_if(*negated))
            }
            In { expr, target, negated, global: false } => Ok(self.membership(expr, target)?.negated_if(*negated)),
            AnyOp { left, compare_op, right, is_some: _ } => self.quantified(left, compare_op, right, false),
            AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            Like { negated, any: false, expr, pattern, escape_char } => {
                self.matching("like", expr, pattern, escape_char.as_deref(), *negated)
            }
            ILike { negated, any: false, expr, pattern, escape_char } => {
                self.matching("ilike", expr, pattern, escape_char.as_deref(), *negated)
            }
            SimilarTo { negated, expr, pattern, escape_char } => {
                self.matching("similar_to", expr, pattern, escape_char.as_deref(), *negated)
            }
            Case { operand, conditions, else_result, .. } => {
                let mut args = self.exprs(operand.as_deref())?;
                let first = args.len();
                args.extend(
                    self.exprs(
                        conditions
                            .iter()
                            .flat_map(|branch| [&branch.condition, &branch.result])
                            .chain(else_result.as_deref()),
                    )?,
                );
                let last = args.len() - 1;
                let results = args
                    .iter_mut()
                    .enumerate()
                    .skip(first)
                    .filter(|(place, _)| (place - first) % 2 == 1 || *place == last);
                let kind = self.unify(results.map(|(_, result)| result).collect());
                Ok(Expr::new(if operand.is_some() { Op::Switch } else { Op::Case }, args, kind))
            }
            Exists { subquery, negated } => {
                Ok(self.subquery(Demand::Exists, subquery, Vec::new())?.negated_if(*negated))
            }
            Subquery(query) => self.subquery(Demand::Value, query, Vec::new()),
            Array(array) => self.apply("jsonb_build_array", &array.elem),
            AtTimeZone { timestamp, time_zone } => self.apply("at_time_zone", [&**timestamp, time_zone]),
            Extract { field, expr, .. } => {
                let args = vec![Expr::constant(Datum::text(field.to_string().replace('\'', ""))), self.expr(expr)?];
                self.call("extract", args)
            }
            Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.apply("ceil", [&**expr])
            }
            Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.apply("floor", [&**expr])
            }
            Position { expr, r#in } => self.apply("strpos", [&**r#in, expr]),
            Substring { expr, substring_from, substring_for, .. } => {
                let start =
                    substring_from.as_ref().map_or(Ok(Expr::constant(Datum::int(1))), |start| self.expr(start))?;
                let args = [vec![self.expr(expr)?, start], self.exprs(substring_for.as_deref())?].concat();
                self.call("substring", args)
            }
            Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "btrim",
                };
                self.apply(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                )
            }
            Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                self.apply("overlay", [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()))
            }
            // Text always compares by its bytes, which is what these ask for.
            Collate { expr, collation }
                if collation
                    .0
                    .last()
                    .and_then(|part| part.as_ident())
                    .is_some_and(|name| ["C", "POSIX", "default", "ucs_basic"].contains(&&*name.value)) =>
            {
                self.expr(expr)
            }
            other => Err(unsupported(other)),
        }
    }

    fn access(&mut self, root: &ast::Expr, mut chain: &[AccessExpr]) -> Result<Expr> {
        let mut names = match root {
            ast::Expr::Identifier(name) => vec![name.clone()],
            ast::Expr::CompoundIdentifier(names) => names.clone(),
            _ => Vec::new(),
        };
        while let ([AccessExpr::Dot(ast::Expr::Identifier(name)), rest @ ..], false) = (chain, names.is_empty()) {
            names.push(name.clone());
            chain = rest;
        }
        let root = if names.is_empty() { self.expr(root)? } else { self.column(&names)? };
        chain.iter().try_fold(root, |parent, access| match access {
            AccessExpr::Dot(ast::Expr::Identifier(name)) => self.member(parent, name),
            AccessExpr::Subscript(Subscript::Index { index }) => {
                self.expr(index).and_then(|key| self.element(parent, key))
            }
            other => Err(unsupported(other)),
        })
    }

    fn binary(&mut self, left: &ast::Expr, operator: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        use BinaryOperator::*;
        if let Some(comparison) = comparison(operator) {
            let (left, right) = (self.row(left)?, self.row(right)?);
            return self.compare_rows(comparison, left, right);
        }
        let symbol = match operator {
            And | Or => {
                // A long chain leans left, and is walked without recursion.
                let (mut parts, mut rest) = (vec![right], left);
                while let ast::Expr::BinaryOp { left, op, right } = rest
                    && op == operator
                {
                    parts.push(right);
                    rest = left;
                }
                let parts = self.exprs([rest].into_iter().chain(parts.into_iter().rev()))?;
                return Ok(Expr::test(if *operator == And { Op::And } else { Op::Or }, parts));
            }
            PGCustomBinaryOperator(path) => path.last().cloned().unwrap_or_default(),
            other => other.to_string(),
        };
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        if let Some(operator) =
            [Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply, Arithmetic::Divide, Arithmetic::Remainder]
                .into_iter()
                .find(|operator| operator.symbol() == symbol)
        {
            for (parameter, other) in [(&left, &right), (&right, &left)] {
                self.expect(parameter, if other.kind.is_instant() { Type::Interval } else { other.kind });
            }
            let kind = operator.result(left.kind, right.kind);
            return Ok(self.folded(Expr::new(Op::Arithmetic(operator), [left, right], kind)));
        }
        let (is_negated, symbol) = symbol.strip_prefix('!').map_or((false, &symbol[..]), |symbol| (true, symbol));
        let bound = match symbol {
            "=" => Ok(self.compare(Comparison::Equal, left, right)),
            "->" => self.element(left, right).and_then(|element| self.call("to_jsonb", vec![element])),
            "->>" => self.element(left, right).and_then(|element| self.call("json_unquote", vec![element])),
            "<@" => self.call("@>", vec![right, left]),
            "^" => self.call("power", vec![left, right]),
            "^@" => self.call("starts_with", vec![left, right]),
            "~" => self.call("regexp_like", vec![left, right]),
            "~*" => self.call("regexp_like", vec![left, right, Expr::constant(Datum::text("i"))]),
            "~~" => self.call("like", vec![left, right]),
            "~~*" => self.call("ilike", vec![left, right]),
            "||" | "@>" | "&&" | "?" | "?|" | "?&" | "#>" | "#>>" | "&" | "|" | "#" | "<<" | ">>" => {
                self.call(symbol, vec![left, right])
            }
            _ => Err(Error::unsupported(format_args!("the operator {operator}"))),
        };
        Ok(bound?.negated_if(is_negated))
    }

    /// The type of a choice among `results`. Literals among them become times if the others are.
    pub(super) fn unify(&mut self, results: Vec<&mut Expr>) -> Type {
        let kind = results.iter().fold(Type::Unknown, |kind, result| kind.unite(result.kind));
        let mut united = kind;
        for result in results {
            self.expect(result, kind);
            if let Some(literal @ Datum::Untyped(_)) = result.as_constant() {
                let is_readable =
                    kind.is_instant() || kind.is_number() || matches!(kind, Type::Interval | Type::Time | Type::Bool);
                match literal.cast(kind).ok().filter(|_| is_readable) {
                    Some(read) => *result = Expr::constant(read),
                    None => united = united.unite(Type::Text),
                }
            }
        }
        united
    }
}
