//! Binds one `SELECT`, and stacks its operators in the order that SQL gives its clauses.

use sqlparser::ast::{self, Distinct, LimitClause, OrderByKind, OrderBySort, SelectItem};

use super::expr::unsupported;
use super::grouping::Grouping;
use super::{Binder, Clause, Columns, Query, Relation, Windowed};
use crate::datum::compare::Sorting;
use crate::error::refuse;
use crate::expr::{self, Expr, Slots};
use crate::plan::{Aggregate, Compute, FirstOfEach, Join, Limit, Node, Planner, Sort, SortKey, Source, Top, Window};
use crate::{Column, Datum, Error, Result, Type};

/// The clauses of a block, bound and not yet planned.
#[derive(Default)]
pub(super) struct Clauses {
    pub conditions: Vec<Expr>,
    pub grouping: Grouping,
    pub having: Option<Expr>,
    pub is_distinct: bool,
    pub distinct_on: Vec<SortKey>,
    pub order: Vec<SortKey>,
    pub limit: Option<Limit>,
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        tail: Option<&ast::Query>,
        only_counts_rows: bool,
    ) -> Result<Query> {
        let is_foreign = select.top.is_some()
            || select.exclude.is_some()
            || select.prewhere.is_some()
            || select.value_table_mode.is_some()
            || select.select_modifiers.is_some()
            || !(select.lateral_views.is_empty() && select.connect_by.is_empty())
            || !(select.cluster_by.is_empty() && select.distribute_by.is_empty() && select.sort_by.is_empty());
        refuse(&[
            (select.into.is_some(), "SELECT INTO"),
            (select.qualify.is_some(), "QUALIFY"),
            (is_foreign, "this clause of SELECT"),
        ])?;
        let source = self.from(&select.from)?;
        self.block().named_windows = select.named_window.clone();
        let is_bare_star = matches!(select.projection[..], [SelectItem::Wildcard(_)]) && select.distinct.is_none();
        if !(only_counts_rows && is_bare_star && tail.is_none_or(|tail| tail.order_by.is_none())) {
            self.block().outputs = self.in_clause(Clause::Windows, |binder| binder.outputs(&select.projection))?;
        }
        let mut clauses = Clauses { conditions: self.conditions(select.selection.as_ref())?, ..Clauses::default() };
        clauses.grouping = self.grouping(&select.group_by)?;
        clauses.having = self.in_clause(Clause::Aggregates, |binder| binder.exprs(&select.having))?.pop();
        match &select.distinct {
            Some(Distinct::On(keys)) => {
                let keys = keys.iter().map(|key| self.in_clause(Clause::Windows, |binder| binder.output_or_expr(key)));
                clauses.distinct_on = keys.map(|key| key.map(SortKey::ascending)).collect::<Result<_>>()?;
            }
            Some(Distinct::Distinct) => clauses.is_distinct = true,
            Some(Distinct::All) | None => {}
        }
        tail.map_or(Ok(()), |tail| self.tail(tail, &mut clauses))?;
        self.finish(source, clauses)
    }

    /// `ORDER BY` and `LIMIT` on a query that is not a plain `SELECT`.
    pub(super) fn ordered(&mut self, query: Query, tail: &ast::Query) -> Result<Query> {
        self.block().outputs = query.expressions().collect();
        let (source, mut clauses) = (self.add_query(query, None, None)?, Clauses::default());
        self.tail(tail, &mut clauses)?;
        self.finish(source, clauses)
    }

    /// For a statement that writes: `outputs` for each row of `source` that satisfies `condition`.
    pub fn rows(
        &mut self,
        source: Source,
        condition: Option<&ast::Expr>,
        outputs: Vec<(String, Expr)>,
    ) -> Result<Query> {
        let conditions = self.conditions(condition)?;
        self.block().outputs = outputs;
        self.finish(source, Clauses { conditions, ..Clauses::default() })
    }

    fn conditions(&mut self, condition: Option<&ast::Expr>) -> Result<Vec<Expr>> {
        Ok(self.exprs(condition)?.into_iter().flat_map(Expr::into_conjuncts).collect())
    }

    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        keys.iter().map(|key| Ok(SortKey { expr: self.expr(&key.expr)?, sorting: sorting(key)? })).collect()
    }

    /// For a count or an offset.
    pub(super) fn without_columns(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        let expr = self.in_clause(Clause::Plain, |binder| binder.expr(syntax))?;
        let is_fixed = expr.reads().is_disjoint(&self.input_slots());
        is_fixed
            .then_some(expr)
            .ok_or_else(|| self.locate(error!(INVALID_REFERENCE, "a count or offset must not read columns"), syntax))
    }

    fn tail(&mut self, tail: &ast::Query, clauses: &mut Clauses) -> Result<()> {
        match &tail.order_by {
            Some(ast::OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => {
                for key in keys {
                    let expr = self.in_clause(Clause::Windows, |binder| binder.output_or_expr(&key.expr))?;
                    clauses.order.push(SortKey { expr, sorting: sorting(key)? });
                }
            }
            Some(other) => return Err(unsupported(other)),
            None => {}
        }
        let (count, offset) = match &tail.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(other) => return Err(unsupported(other.to_string().trim())),
            None => (None, None),
        };
        let fetch = tail.fetch.as_ref();
        refuse(&[(
            fetch.is_some_and(|fetch| fetch.with_ties || fetch.percent || count.is_some()),
            "FETCH with TIES, PERCENT or LIMIT",
        )])?;
        if count.is_some() || offset.is_some() || fetch.is_some() {
            let mut bind = |syntax: Option<&ast::Expr>, default: Datum| {
                let expr = syntax.map_or(Ok(Expr::constant(default)), |syntax| self.without_columns(syntax));
                expr.inspect(|expr| self.expect(expr, Type::Int8))
            };
            let count = bind(
                count.or(fetch.and_then(|fetch| fetch.quantity.as_ref())),
                fetch.map_or(Datum::Null, |_| Datum::int(1)),
            )?;
            clauses.limit = Some(Limit { count, offset: bind(offset, Datum::Null)? });
        }
        Ok(())
    }

    fn finish(&mut self, source: Source, mut clauses: Clauses) -> Result<Query> {
        let grouped = self.group(&mut clauses)?;
        let block = self.block();
        let (outputs, windows, expansion) =
            (std::mem::take(&mut block.outputs), std::mem::take(&mut block.windows), block.expansion.take());
        let mut later: Vec<_> = outputs.iter().map(|(_, expr)| expr).chain(&clauses.having).collect();
        later.extend(clauses.order.iter().chain(&clauses.distinct_on).map(|key| &key.expr));
        later.extend(expansion.iter().flat_map(|expansion| &expansion.calls).flat_map(|(_, args, _)| args));
        for window in &windows {
            later.extend(
                window.partition.iter().chain(&window.order).map(|key| &key.expr).chain(window.call.expressions()),
            );
        }
        let later = expr::reads(later);
        let wanted = grouped.as_ref().map_or_else(|| later.clone(), |grouped| grouped.reads());

        if grouped.is_none() && windows.is_empty() && expansion.is_none() {
            self.offer_top(&clauses);
        }
        let mut planner = Planner {
            scans: &self.scans,
            run: &mut self.run(),
            wants_estimates: self.wants_estimates || self.blocks.len() > 2,
        };
        let (mut node, _) = planner.plan(source, clauses.conditions, &wanted)?;
        if let Some(grouped) = grouped {
            node = grouped.above(node).filtered(clauses.having.into_iter().flat_map(Expr::into_conjuncts));
        }
        node = with_windows(node, windows, &later);
        if let Some(expansion) = expansion {
            let inner = expansion.calls.iter().flat_map(|(_, _, slots)| slots).copied().collect();
            node = Node::new(Join { padded: None, inner }, [node, Node::new(expansion, [])]);
        }

        let (mut order, mut distinct_on) = (clauses.order, clauses.distinct_on);
        let leads = |(place, key): (usize, &SortKey)| {
            place >= distinct_on.len() || distinct_on.iter().any(|own| own.expr == key.expr)
        };
        ensure!(
            order.iter().enumerate().all(leads),
            INVALID_REFERENCE,
            "DISTINCT ON expressions must match the first of ORDER BY"
        );
        order.extend(
            distinct_on
                .iter()
                .skip(order.len())
                .cloned()
                .chain(distinct_on.iter().take(order.len()).cloned())
                .collect::<Vec<_>>(),
        );
        // Sort keys are computed with the outputs, so that each is computed once and only they need be carried.
        let (shown, mut columns) = (outputs.len(), outputs);
        let mut places = Vec::new();
        for key in order.iter().chain(&distinct_on) {
            places.push(columns.iter().position(|(_, expr)| *expr == key.expr).unwrap_or(columns.len()));
            columns.extend(
                (places.last() == Some(&columns.len())).then(|| (key.expr.print(&self.slot_names), key.expr.clone())),
            );
        }
        ensure!(
            !clauses.is_distinct || columns.len() == shown,
            INVALID_REFERENCE,
            "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
        );
        let Query { mut node, mut columns, mut slots } = self.project(node, columns)?;
        order
            .iter_mut()
            .chain(&mut distinct_on)
            .zip(places)
            .for_each(|(key, place)| key.expr = Expr::slot(slots[place], key.expr.kind));
        if clauses.is_distinct {
            node = node.then(Aggregate::distinct(slots.clone()));
        }
        if !order.is_empty() {
            let limit = clauses
                .limit
                .clone()
                .filter(|limit| distinct_on.is_empty() && !limit.count.is_volatile() && !limit.offset.is_volatile());
            node = node.then(Sort {
                keys: order,
                kept: slots[..if distinct_on.is_empty() { shown } else { slots.len() }].to_vec(),
                limit,
            });
        }
        if !distinct_on.is_empty() {
            node = node.then(FirstOfEach(distinct_on));
        }
        if let Some(limit) = clauses.limit {
            let most = limit
                .count
                .as_constant()
                .and_then(|count| count.integer().ok())
                .map_or(f64::MAX, |count| count.max(1) as f64);
            let rows = node.estimated_rows.min(most);
            node = node.then(limit).estimating(rows);
        }
        columns.truncate(shown);
        slots.truncate(shown);
        Ok(Query { node, columns, slots })
    }

    /// Tells a lone table, if it tests every condition itself, which of its rows are wanted.
    fn offer_top(&mut self, clauses: &Clauses) {
        let own = self.input_slots();
        let is_simple =
            !clauses.is_distinct && clauses.distinct_on.is_empty() && expr::reads(&clauses.conditions).is_subset(&own);
        if let ([Relation { columns: Columns::Open(scan), .. }], [first, ..], Some(limit)) =
            (&self.blocks[self.blocks.len() - 1].relations[..], &clauses.order[..], &clauses.limit)
            && is_simple
            && limit.count.as_constant().is_some_and(|count| !count.is_null())
            && limit.offset.as_constant().is_some()
        {
            let (sorting, is_only_key) = (first.sorting, clauses.order.len() == 1);
            self.scans[*scan].top =
                first.expr.as_slot().map(|slot| Top { slot, sorting, is_only_key, limit: limit.clone() });
        }
    }

    pub(super) fn project(&mut self, node: Node, outputs: Vec<(String, Expr)>) -> Result<Query> {
        let kind =
            |expr: &Expr| if matches!(expr.as_constant(), Some(Datum::Untyped(_))) { Type::Text } else { expr.kind };
        let columns = outputs.iter().map(|(name, expr)| Column::new(name, kind(expr))).collect();
        let computed: Vec<_> = outputs.into_iter().map(|(name, expr)| (self.new_slot(name), expr)).collect();
        let slots = computed.iter().map(|(slot, _)| *slot).collect();
        Ok(Query { node: node.then(Compute(computed)), columns, slots })
    }
}

fn sorting(key: &ast::OrderByExpr) -> Result<Sorting> {
    let descending = match &key.options.sort {
        None | Some(OrderBySort::Asc) if key.with_fill.is_none() => false,
        Some(OrderBySort::Desc) if key.with_fill.is_none() => true,
        _ => return Err(Error::unsupported("ORDER BY with USING or WITH FILL")),
    };
    Ok(Sorting { descending, nulls_first: key.options.nulls_first.unwrap_or(descending) })
}

/// One sort and one pass for each different window.
fn with_windows(mut node: Node, mut windows: Vec<Windowed>, wanted: &Slots) -> Node {
    while let Some((partition, order)) = windows.last().map(|last| (last.partition.clone(), last.order.clone())) {
        let pending: Slots = windows.iter().map(|window| window.slot).collect();
        let kept = Vec::from_iter(wanted - &pending);
        let alike = windows.extract_if(.., |window| window.partition == partition && window.order == order);
        let calls = alike.map(|window| (window.slot, window.call)).collect();
        let keys = [&partition[..], &order].concat();
        node = if keys.is_empty() { node } else { node.then(Sort { keys, kept: kept.clone(), limit: None }) };
        node = node.then(Window { partition, order, calls, kept });
    }
    node
}
