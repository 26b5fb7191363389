//! Binds calls: of plain functions, of aggregates, of window functions, and of functions that give rows.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, NamedWindowExpr,
    WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::expr::unsupported;
use super::{Binder, Clause, Windowed, folded};
use crate::datum::time::DAY;
use crate::error::refuse;
use crate::expr::{self, Demand, Expr, Op};
use crate::functions::Function;
use crate::functions::aggregate::AggregateFunction;
use crate::functions::generator::Generator;
use crate::plan::{Aggregation, Bound, Expand, Frame, SortKey, Units, WindowCall, WindowFunction};
use crate::{Datum, Error, Result, Type, catalog};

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

    fn in_window<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.block().clause == Clause::Windows, WINDOWING, "window functions are not allowed here");
        self.in_clause(Clause::Aggregates, body)
    }

    /// A window may name an earlier one, and add to it.
    fn window_spec(&mut self, over: &WindowType) -> Result<WindowSpec> {
        let named = |name: &ast::Ident| WindowSpec {
            window_name: Some(name.clone()),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            window_frame: None,
        };
        let mut spec = match over {
            WindowType::WindowSpec(spec) => spec.clone(),
            WindowType::NamedWindow(name) => named(name),
        };
        for ast::NamedWindowDefinition(name, definition) in self.block().named_windows.iter().rev() {
            if spec.window_name.as_ref().is_some_and(|wanted| folded(wanted) == folded(name)) {
                let base = match definition {
                    NamedWindowExpr::WindowSpec(base) => base.clone(),
                    NamedWindowExpr::NamedWindow(name) => named(name),
                };
                let only_adds = spec.partition_by.is_empty() && (spec.order_by.is_empty() || base.order_by.is_empty());
                ensure!(only_adds, WINDOWING, "cannot override the partition or order of window \"{}\"", name.value);
                let order_by = if spec.order_by.is_empty() { base.order_by } else { spec.order_by };
                spec = WindowSpec { order_by, window_frame: spec.window_frame.or(base.window_frame), ..base };
            }
        }
        spec.window_name
            .as_ref()
            .map_or(Ok(()), |name| Err(error!(UNDEFINED_OBJECT, "window \"{}\" does not exist", name.value)))?;
        Ok(spec)
    }

    fn window(
        &mut self,
        function: WindowFunction,
        args: Vec<Expr>,
        over: &WindowType,
        name: &str,
        kind: Type,
    ) -> Result<Expr> {
        let spec = self.window_spec(over)?;
        let partition =
            self.in_window(|binder| binder.exprs(&spec.partition_by))?.into_iter().map(SortKey::ascending).collect();
        let order = self.in_window(|binder| binder.sort_keys(&spec.order_by))?;
        let frame = match &spec.window_frame {
            None => Frame { units: Units::Range, start: Bound::Unbounded, end: Bound::Current },
            Some(frame) => Frame {
                units: match frame.units {
                    WindowFrameUnits::Rows => Units::Rows,
                    WindowFrameUnits::Range => Units::Range,
                    WindowFrameUnits::Groups => Units::Groups,
                },
                start: self.bound(&frame.start_bound, false)?,
                end: self.bound(frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow), true)?,
            },
        };
        let windowed =
            Windowed { slot: self.new_slot(name), partition, order, call: WindowCall { function, args, frame } };
        let is_same = |other: &&Windowed| {
            (&other.partition, &other.order, &other.call) == (&windowed.partition, &windowed.order, &windowed.call)
        };
        let slot = self.block().windows.iter().find(is_same).unwrap_or(&windowed).slot;
        self.block().windows.extend((slot == windowed.slot).then_some(windowed));
        Ok(Expr::slot(slot, kind))
    }

    fn bound(&mut self, bound: &WindowFrameBound, is_end: bool) -> Result<Bound> {
        Ok(match (bound, is_end) {
            (WindowFrameBound::CurrentRow, _) => Bound::Current,
            (WindowFrameBound::Preceding(None), false) | (WindowFrameBound::Following(None), true) => Bound::Unbounded,
            (WindowFrameBound::Preceding(Some(distance)), _) => Bound::Preceding(self.without_columns(distance)?),
            (WindowFrameBound::Following(Some(distance)), _) => Bound::Following(self.without_columns(distance)?),
            _ => {
                return Err(Error::new(
                    crate::State::WINDOWING,
                    format!("a frame cannot {} at {bound}", if is_end { "end" } else { "start" }),
                ));
            }
        })
    }
}

fn window_function(name: &str) -> Option<(WindowFunction, std::ops::RangeInclusive<usize>, Type)> {
    Some(match name {
        "row_number" => (WindowFunction::RowNumber, 0..=0, Type::Int8),
        "rank" => (WindowFunction::Rank, 0..=0, Type::Int8),
        "dense_rank" => (WindowFunction::DenseRank, 0..=0, Type::Int8),
        "percent_rank" => (WindowFunction::PercentRank, 0..=0, Type::Float8),
        "cume_dist" => (WindowFunction::CumeDist, 0..=0, Type::Float8),
        "ntile" => (WindowFunction::Ntile, 1..=1, Type::Int4),
        "lag" => (WindowFunction::Lag, 1..=3, Type::Unknown),
        "lead" => (WindowFunction::Lead, 1..=3, Type::Unknown),
        "first_value" => (WindowFunction::FirstValue, 1..=1, Type::Unknown),
        "last_value" => (WindowFunction::LastValue, 1..=1, Type::Unknown),
        "nth_value" => (WindowFunction::NthValue, 2..=2, Type::Unknown),
        _ => return None,
    })
}
