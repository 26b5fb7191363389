//! Binds calls: of plain functions, of aggregates, of window functions, and of functions that give rows.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::expr::unsupported;
use super::window::window_function;
use super::{Binder, Clause, folded};
use crate::datum::time::DAY;
use crate::error::refuse;
use crate::expr::{self, Demand, Expr, Op};
use crate::functions::Function;
use crate::functions::aggregate::AggregateFunction;
use crate::functions::generator::Generator;
use crate::plan::{Aggregation, Expand, WindowFunction};
use crate::{Datum, Result, Type, catalog};

/// Without `pg_catalog.`.
pub(super) fn function_name(name: &ast::ObjectName) -> String {
    let parts: Vec<_> = name.0.iter().map(|part| part.as_ident().map_or_else(|| part.to_string(), folded)).collect();
    parts.join(".").trim_start_matches("pg_catalog.").to_owned()
}

impl Binder<'_> {
    pub(super) fn call(&mut self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let function =
            Function::named(name).ok_or_else(|| error!(UNDEFINED_FUNCTION, "function {name} does not exist"))?;
        let mut kind = function.signature.check(name, &Vec::from_iter(args.iter().map(|arg| arg.kind)))?;
        match function.name() {
            "||" if !matches!(kind, Type::Jsonb | Type::Bytea) => kind = Type::Text,
            "greatest" | "least" => kind = self.unify(args.iter_mut().collect()),
            "jsonb_build_array" | "jsonb_build_object" | "array_append" if self.exact_numbers == 0 => {
                args.iter_mut().for_each(|arg| {
                    *arg = arg.as_constant().map_or_else(|| arg.clone(), |value| Expr::constant(value.as_literal()))
                });
            }
            _ => {}
        }
        Ok(self.folded(Expr::new(Op::Call(function), args, kind)))
    }

    pub(super) fn arguments(&mut self, args: &[FunctionArg]) -> Result<Vec<Expr>> {
        let bind = |arg: &FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(syntax)) => self.expr(syntax),
            FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                self.qualifier(name).and_then(|place| self.whole_row(place))
            }
            other => Err(unsupported(other)),
        };
        args.iter().map(bind).collect()
    }

    pub(super) fn function(&mut self, syntax: &ast::Function) -> Result<Expr> {
        let name = function_name(&syntax.name);
        refuse(&[
            (syntax.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (syntax.uses_odbc_syntax || syntax.parameters != FunctionArguments::None, "this form of call"),
        ])?;
        let none = ast::FunctionArgumentList { duplicate_treatment: None, args: Vec::new(), clauses: Vec::new() };
        let list = match &syntax.args {
            FunctionArguments::List(list) => list,
            FunctionArguments::None => &none,
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.subquery(Demand::Array, query, Vec::new());
            }
            FunctionArguments::Subquery(_) => return Err(unsupported(syntax)),
        };
        match (AggregateFunction::named(&name), &syntax.over) {
            (Some(function), None) => return self.aggregate(function, &name, syntax, list),
            (Some(function), Some(over)) => {
                let (aggregation, kind) = self.in_window(|binder| binder.aggregation(function, &name, syntax, list))?;
                refuse(&[(
                    aggregation.is_distinct || !aggregation.order.is_empty(),
                    "DISTINCT or ORDER BY within a window function",
                )])?;
                return self.window(WindowFunction::Aggregate(aggregation), Vec::new(), over, &name, kind);
            }
            (None, _) => {}
        }
        let is_plain = list.duplicate_treatment.is_none()
            && list.clauses.is_empty()
            && syntax.filter.is_none()
            && syntax.within_group.is_empty();
        ensure!(is_plain, WRONG_OBJECT, "{name} is not an aggregate function");
        match (window_function(&name), &syntax.over) {
            (Some((function, arity, kind)), Some(over)) => {
                let args = self.in_window(|binder| binder.arguments(&list.args))?;
                ensure!(
                    arity.contains(&args.len()),
                    UNDEFINED_FUNCTION,
                    "function {name} does not take {} arguments",
                    args.len()
                );
                let kind = kind.or(args.first().map(|arg| arg.kind).unwrap_or_default());
                self.window(function, args, over, &name, kind)
            }
            (Some(_), None) => bail!(WRONG_OBJECT, "window function {name} requires an OVER clause"),
            (None, Some(_)) => bail!(WRONG_OBJECT, "{name} is not a window function nor an aggregate function"),
            (None, None) => self.arguments(&list.args).and_then(|args| self.scalar(&name, args)),
        }
    }

    pub(super) fn scalar(&mut self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let now = self.store.now;
        let today = Datum::Date(now.div_euclid(DAY) as i32);
        Ok(match (name, args.len()) {
            ("now" | "current_timestamp" | "transaction_timestamp", 0) => {
                Expr::constant(Datum::Timestamp { millis: now, zoned: true })
            }
            ("localtimestamp", 0) => Expr::constant(Datum::Timestamp { millis: now, zoned: false }),
            ("current_time" | "localtime", 0) => Expr::constant(Datum::Time(now.rem_euclid(DAY))),
            ("current_date", 0) => Expr::constant(today),
            ("age", 1) => self.call(name, vec![Expr::constant(today), args.remove(0)])?,
            ("timezone", 2) => self.call("at_time_zone", args.into_iter().rev().collect())?,
            ("objectid", 1) => self.cast_to(args.remove(0), crate::datum::cast::Target::ObjectId)?,
            ("coalesce", 1..) => {
                let kind = self.unify(args.iter_mut().collect());
                Expr::new(Op::Coalesce, args, kind)
            }
            ("grouping", 1..=31) => {
                ensure!(
                    self.block().clause >= Clause::Aggregates,
                    GROUPING,
                    "grouping operations are not allowed here"
                );
                let slot = self.new_slot(name);
                self.block().groupings.push((slot, args));
                Expr::slot(slot, Type::Int4)
            }
            _ => match (Generator::named(name), catalog::function(name)) {
                (Some(generator), _) => self.expansion(generator, name, args)?,
                (_, Some(inquiry)) => Expr::new(Op::Inquiry(name.into(), inquiry), args, Type::Unknown),
                _ => self.call(name, args)?,
            },
        })
    }

    fn expansion(&mut self, generator: &'static Generator, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let kind = generator.signature.check(name, &Vec::from_iter(args.iter().map(|arg| arg.kind)))?;
        let (slot, block) = (self.new_slot(name), self.block());
        let expansion = block.expansion.get_or_insert_with(|| Expand { calls: Vec::new(), ordinality: None });
        let is_nested = expansion.calls.iter().any(|(_, _, slots)| expr::reads(&args).contains(&slots[0]));
        let is_in_place = block.clause == Clause::Windows && generator.columns.len() < 2 && !is_nested;
        ensure!(is_in_place, UNSUPPORTED, "{name} gives rows, and is not supported here: put it in FROM");
        if let Some((_, _, slots)) =
            expansion.calls.iter().find(|(other, own, _)| other.name() == generator.name() && *own == args)
        {
            return Ok(Expr::slot(slots[0], kind));
        }
        expansion.calls.push((generator, args, vec![slot]));
        Ok(Expr::slot(slot, kind))
    }

    fn aggregation(
        &mut self,
        function: &'static AggregateFunction,
        name: &str,
        syntax: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<(Aggregation, Type)> {
        let mut args = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" => {
                vec![Expr::constant(Datum::Bool(true))]
            }
            args => self.arguments(args)?,
        };
        let order = match &list.clauses[..] {
            [] => &syntax.within_group,
            [FunctionArgumentClause::OrderBy(order)] if syntax.within_group.is_empty() => order,
            [other, ..] => return Err(unsupported(other)),
        };
        let order = self.sort_keys(order)?;
        let wanted = usize::from(function.is_within_group());
        ensure!(
            syntax.within_group.len() == wanted,
            WRONG_OBJECT,
            "{name} takes {wanted} expression(s) in WITHIN GROUP"
        );
        args.splice(0..0, order.iter().take(wanted).map(|key| key.expr.clone()));
        let kind = match (name, function.signature.check(name, &Vec::from_iter(args.iter().map(|arg| arg.kind)))?) {
            ("avg", _) if matches!(args[0].kind, Type::Float8 | Type::Interval) => args[0].kind,
            ("sum", Type::Int4) => Type::Int8,
            (_, kind) => kind,
        };
        let filter = syntax.filter.as_ref().map(|filter| self.expr(filter)).transpose()?;
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        Ok((Aggregation { function, args, is_distinct, filter, order }, kind))
    }

    fn aggregate(
        &mut self,
        function: &'static AggregateFunction,
        name: &str,
        syntax: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<Expr> {
        ensure!(self.block().clause >= Clause::Aggregates, GROUPING, "aggregate functions are not allowed here");
        let (aggregation, kind) =
            self.in_clause(Clause::Plain, |binder| binder.aggregation(function, name, syntax, list))?;
        // In SQL such a call would belong to the outer query.
        let read = expr::reads(&aggregation.args);
        refuse(&[(
            !read.is_empty() && read.is_disjoint(&self.input_slots()),
            "an aggregate of an outer query's columns alone",
        )])?;
        if let Some((slot, _)) = self.block().aggregations.iter().find(|(_, other)| *other == aggregation) {
            return Ok(Expr::slot(*slot, kind));
        }
        let slot = self.new_slot(name);
        self.block().aggregations.push((slot, aggregation));
        Ok(Expr::slot(slot, kind))
    }
}
