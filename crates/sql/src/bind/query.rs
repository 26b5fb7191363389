//! Binds what is made of other queries: `WITH`, set operations and `VALUES`.

use std::rc::Rc;

use sqlparser::ast::{self, CteAsMaterialized, Ident, SetExpr, SetOperator, SetQuantifier};

use super::expr::unsupported;
use super::{Binder, Query, folded, is_named};
use crate::datum::arithmetic::Arithmetic;
use crate::error::refuse;
use crate::expr::{Expr, Op, Slot};
use crate::functions::aggregate::AggregateFunction;
use crate::functions::generator::Generator;
use crate::plan::{
    Aggregate, Aggregation, Append, Compute, Expand, Join, Materialized, Node, Recursive, Shared, Values, Working,
};
use crate::rows::MOST_COLUMNS;
use crate::{Column, Datum, Error, Result, Type};

pub(super) struct Cte {
    name: String,
    columns: Vec<Column>,
    rows: CteRows,
}

enum CteRows {
    /// Read once, so it takes the place of its name, where conditions can reach its tables.
    Inline(Option<Query>),
    Shared(Rc<Materialized>),
    /// Within its own definition.
    Working(Working),
}

impl Binder<'_> {
    pub fn query(&mut self, syntax: &ast::Query) -> Result<Query> {
        self.query_for(syntax, false)
    }

    /// If `only_counts_rows`, `*` need stand for nothing.
    pub(super) fn query_for(&mut self, syntax: &ast::Query, only_counts_rows: bool) -> Result<Query> {
        let known = self.ctes.len();
        let query = self.define(syntax).and_then(|()| match &*syntax.body {
            SetExpr::Select(select) => self.in_block(|binder| binder.select(select, Some(syntax), only_counts_rows)),
            body if syntax.order_by.is_none() && syntax.limit_clause.is_none() && syntax.fetch.is_none() => {
                self.body(body)
            }
            body => self.body(body).and_then(|query| self.in_block(|binder| binder.ordered(query, syntax))),
        });
        self.ctes.truncate(known);
        query.map_err(|error| self.locate(error, syntax))
    }

    /// Binds a query's `WITH`, after refusing its clauses that mean nothing here.
    pub fn define(&mut self, query: &ast::Query) -> Result<()> {
        let is_foreign = query.for_clause.is_some()
            || query.settings.is_some()
            || query.format_clause.is_some()
            || !query.pipe_operators.is_empty();
        refuse(&[(!query.locks.is_empty(), "locking rows with FOR UPDATE or FOR SHARE"), (is_foreign, "this clause")])?;
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let name = folded(&cte.alias.name);
            let (mut query, is_recursive) =
                match (query.with.as_ref().is_some_and(|with| with.recursive), &*cte.query.body) {
                    (true, SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right }) => {
                        self.recursive(cte, left, right, is_distinct(set_quantifier)?)?
                    }
                    _ => (self.query(&cte.query)?, false),
                };
            query.rename(&cte.alias)?;
            let is_read_once =
                self.statement.mentions(&name) <= 2 || (is_recursive && self.statement.mentions(&name) == 3);
            let columns = query.columns.clone();
            let rows = match is_read_once && cte.materialized != Some(CteAsMaterialized::Materialized) {
                true => CteRows::Inline(Some(query)),
                false => CteRows::Shared(Rc::new(Materialized::new(name.clone(), query.node, query.slots))),
            };
            self.ctes.push(Cte { name, columns, rows });
        }
        Ok(())
    }

    pub(super) fn cte(&mut self, name: &Ident) -> Result<Option<Query>> {
        let Some(place) = self.ctes.iter().rposition(|cte| is_named(&cte.name, name)) else { return Ok(None) };
        let columns = self.ctes[place].columns.clone();
        let slots = self.new_slots(&columns);
        let node = match &mut self.ctes[place].rows {
            CteRows::Inline(query) => {
                return query
                    .take()
                    .map(Some)
                    .ok_or_else(|| Error::unsupported("a subquery in a window that is used twice"));
            }
            CteRows::Shared(source) => Node::new(Shared { source: Rc::clone(source), slots: slots.clone() }, [])
                .estimating(source.plan.estimated_rows),
            CteRows::Working(working) => {
                Node::new(Working { slots: slots.clone(), ..working.clone() }, []).estimating(10.0)
            }
        };
        Ok(Some(Query { node, columns, slots }))
    }

    fn new_slots(&mut self, columns: &[Column]) -> Vec<Slot> {
        columns.iter().map(|column| self.new_slot(&column.name)).collect()
    }

    /// Also returns whether it does refer to itself.
    fn recursive(
        &mut self,
        cte: &ast::Cte,
        seed: &SetExpr,
        step: &SetExpr,
        is_distinct: bool,
    ) -> Result<(Query, bool)> {
        let ast::Query { with, order_by, limit_clause, fetch, locks, .. } = &*cte.query;
        let has_more =
            with.is_some() || order_by.is_some() || limit_clause.is_some() || fetch.is_some() || !locks.is_empty();
        refuse(&[(has_more, "WITH, ORDER BY or LIMIT on a recursive query")])?;
        let mut seed = self.body(seed)?;
        seed.rename(&cte.alias)?;
        let (columns, slots) = (seed.columns.clone(), self.new_slots(&seed.columns));
        let working = Working { rows: Rc::default(), round: self.new_slot("round"), slots: slots.clone() };
        self.ctes.push(Cte {
            name: folded(&cte.alias.name),
            columns: columns.clone(),
            rows: CteRows::Working(working.clone()),
        });
        let step = self.body(step);
        self.ctes.pop();
        let (seed, step) = (seed.into_slots(&slots)?, step?.into_slots(&slots)?);
        let is_recursive = step.depends_on().contains(&working.round);
        let node = match (is_recursive, is_distinct) {
            (true, _) => Node::new(Recursive { working, is_distinct }, [seed, step]),
            (false, true) => Node::new(Append, [seed, step]).then(Aggregate::distinct(slots.clone())),
            (false, false) => Node::new(Append, [seed, step]),
        };
        Ok((Query { node, columns, slots }, is_recursive))
    }

    fn body(&mut self, body: &SetExpr) -> Result<Query> {
        match body {
            SetExpr::Select(select) => self.in_block(|binder| binder.select(select, None, false)),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.in_block(|binder| binder.values(values)),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.count_relation()?;
                let (left, right) = (self.body(left)?, self.body(right)?);
                self.set_operation(left, *op, is_distinct(set_quantifier)?, right)
            }
            other => Err(unsupported(other)),
        }
    }

    fn values(&mut self, values: &ast::Values) -> Result<Query> {
        let mut rows = values.rows.iter().map(|row| self.exprs(&row.content)).collect::<Result<Vec<_>>>()?;
        let width = rows.first().map_or(0, Vec::len);
        ensure!(rows.iter().all(|row| row.len() == width), SYNTAX, "VALUES lists must all be the same length");
        let kinds: Vec<_> =
            (0..width).map(|place| self.unify(rows.iter_mut().map(|row| &mut row[place]).collect())).collect();
        let mut query = self.table_of(rows)?;
        query.columns.iter_mut().zip(kinds).for_each(|(column, kind)| column.kind = kind);
        Ok(query)
    }

    /// The rows must be equally long.
    pub fn table_of(&mut self, rows: Vec<Vec<Expr>>) -> Result<Query> {
        let width = rows.first().map_or(0, Vec::len);
        ensure!(width <= MOST_COLUMNS, LIMIT_EXCEEDED, "a row can have at most {MOST_COLUMNS} columns");
        let columns: Vec<_> = (1..=width).map(|number| Column::new(format!("column{number}"), Type::Unknown)).collect();
        let (slots, count) = (self.new_slots(&columns), rows.len() as f64);
        Ok(Query { node: Node::new(Values { rows, slots: slots.clone() }, []).estimating(count), columns, slots })
    }

    fn set_operation(&mut self, left: Query, operator: SetOperator, is_distinct: bool, right: Query) -> Result<Query> {
        let unite = |(own, other): (&Column, &Column)| Column::new(&own.name, own.kind.unite(other.kind));
        let (columns, slots) =
            (left.columns.iter().zip(&right.columns).map(unite).collect(), self.new_slots(&left.columns));
        let sides = [left.into_slots(&slots)?, right.into_slots(&slots)?];
        let node = match operator {
            SetOperator::Union if is_distinct => Node::new(Append, sides).then(Aggregate::distinct(slots.clone())),
            SetOperator::Union => Node::new(Append, sides),
            _ => self.by_counts(sides, &slots, operator == SetOperator::Intersect, is_distinct)?,
        };
        Ok(Query { node, columns, slots })
    }

    /// Counts each row on both sides, and gives it as many times as is due.
    fn by_counts(&mut self, sides: [Node; 2], slots: &[Slot], intersects: bool, is_distinct: bool) -> Result<Node> {
        let (Some(count), Some(series)) = (AggregateFunction::named("count"), Generator::named("generate_series"))
        else {
            bail!(INTERNAL, "a built-in function is missing")
        };
        let (is_left, one) = (self.new_slot("side"), Expr::constant(Datum::int(1)));
        let [left, right] = sides;
        let marked = [(left, true), (right, false)]
            .map(|(side, mark)| side.then(Compute(vec![(is_left, Expr::constant(Datum::Bool(mark)))])));
        let aggregations = [false, true].map(|is_right| {
            let filter = Some(Expr::slot(is_left, Type::Bool).negated_if(is_right));
            (
                self.new_slot("count"),
                Aggregation { function: count, args: vec![one.clone()], is_distinct: false, filter, order: Vec::new() },
            )
        });
        let mut counts = Vec::from_iter(aggregations.iter().map(|(slot, _)| Expr::slot(*slot, Type::Int8)));
        if is_distinct {
            counts[0] = self.call("least", vec![counts[0].clone(), one.clone()])?;
        }
        let copies = if intersects {
            self.call("least", counts)?
        } else {
            Expr::new(Op::Arithmetic(Arithmetic::Subtract), counts, Type::Int8)
        };
        let grouped = Node::new(Append, marked)
            .then(Aggregate { aggregations: aggregations.into(), ..Aggregate::distinct(slots.to_vec()) });
        let repeated = Node::new(Expand { calls: vec![(series, vec![one, copies], Vec::new())], ordinality: None }, []);
        Ok(Node::new(Join { padded: None, inner: Default::default() }, [grouped, repeated]))
    }
}

fn is_distinct(quantifier: &SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::None | SetQuantifier::Distinct => Ok(true),
        SetQuantifier::All => Ok(false),
        other => Err(unsupported(other)),
    }
}

impl Query {
    fn into_slots(self, slots: &[Slot]) -> Result<Node> {
        ensure!(
            self.slots.len() == slots.len(),
            SYNTAX,
            "each side of a set operation must have the same number of columns"
        );
        let copies = slots.iter().copied().zip(self.expressions().map(|(_, expr)| expr)).collect();
        Ok(self.node.then(Compute(copies)))
    }
}
