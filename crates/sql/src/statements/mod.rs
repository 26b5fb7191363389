//! Runs the statements that read or change data and schema. Each runs within the transaction that it is given.

mod create_table;
pub mod define;
mod document;
mod insert;
mod update;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use sqlparser::ast::{self, AnalyzeFormat, AnalyzeFormatKind, Ident, SetExpr, Statement};

pub use self::create_table::create_table;
use crate::bind::{Binder, Parameters, Query};
use crate::error::refuse;
use crate::plan::{Origin, RowStore, Source};
use crate::rows::Spool;
use crate::table::Table;
use crate::{Action, Column, Datum, Error, Outcome, Result, Rows, Type};

/// A statement that is bound, and so can be described, explained or run.
pub enum Prepared<'s> {
    Select(Query),
    Explain(Query, bool),
    Write(Write<'s>),
}

pub struct Write<'s> {
    /// The start of the command's tag.
    verb: &'static str,
    table: Rc<Table>,
    alias: Ident,
    returning: Option<&'s [ast::SelectItem]>,
    /// A row for each document to write. All are computed before any is written.
    source: Query,
    change: Change,
}

enum Change {
    Insert(Box<insert::Insertion>),
    Update(Vec<document::Assignee>),
    Delete,
}

pub fn prepare<'s>(binder: &mut Binder<'_>, statement: &'s Statement) -> Result<Prepared<'s>> {
    Ok(match statement {
        Statement::Query(query) => match &*query.body {
            SetExpr::Insert(write) | SetExpr::Update(write) | SetExpr::Delete(write) => {
                refuse(&[(query.order_by.is_some() || query.limit_clause.is_some(), "ORDER BY or LIMIT on a write")])?;
                binder.define(query).and_then(|()| prepare(binder, write))?
            }
            _ => Prepared::Select(binder.query(query)?),
        },
        Statement::Insert(insert) => Prepared::Write(insert::bind(binder, insert)?),
        Statement::Update(update) => Prepared::Write(binder.in_block(|binder| update::bind_update(binder, update))?),
        Statement::Delete(delete) => Prepared::Write(binder.in_block(|binder| update::bind_delete(binder, delete))?),
        Statement::Explain {
            analyze,
            verbose: _,
            query_plan: false,
            estimate: false,
            statement,
            format,
            options,
            ..
        } => {
            let (is_text, mut analyzes) =
                (matches!(format, None | Some(AnalyzeFormatKind::Keyword(AnalyzeFormat::TEXT))), *analyze);
            refuse(&[(!is_text, "EXPLAIN in a format other than text")])?;
            for option in options.iter().flatten().map(|option| option.to_string().to_lowercase()) {
                let is_known =
                    ["analyze", "analyze true", "analyze false", "verbose", "format text"].contains(&&*option);
                refuse(&[(!is_known, &format!("the EXPLAIN option {option}"))])?;
                analyzes |= option == "analyze" || option == "analyze true";
            }
            binder.wants_estimates = true;
            match prepare(binder, statement)? {
                Prepared::Select(query) => Prepared::Explain(query, analyzes),
                Prepared::Write(write) if !analyzes => Prepared::Explain(write.source, false),
                _ => return Err(Error::unsupported("EXPLAIN ANALYZE of anything but a query")),
            }
        }
        other => {
            let words = other.to_string();
            let keywords =
                words.split(' ').take(2).take_while(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()));
            return Err(Error::unsupported(format_args!("this {} statement", Vec::from_iter(keywords).join(" "))));
        }
    })
}

impl Prepared<'_> {
    pub fn columns(self, binder: &mut Binder<'_>) -> Result<Option<Vec<Column>>> {
        Ok(match self {
            Self::Select(query) => Some(query.columns),
            Self::Explain(..) => Some(vec![Column::new("QUERY PLAN", Type::Text)]),
            Self::Write(write) => write.returning(binder, Rc::clone(&write.table))?.map(|(query, _)| query.columns),
        })
    }

    pub fn run(self, binder: &mut Binder<'_>) -> Result<Outcome> {
        let (store, mut run) = (binder.store, binder.run());
        match self {
            Self::Select(query) => {
                let mut spool = Spool::new(query.columns, store.workspace());
                query.node.run(&mut run, &mut |run| {
                    spool.push(query.slots.iter().map(|slot| &run.slots[*slot])).map(|()| true)
                })?;
                let rows = spool.finish(store.call.interrupt)?;
                Ok(Outcome::with_rows(format!("SELECT {}", rows.remaining()), rows))
            }
            Self::Explain(query, analyzes) => {
                let began = Instant::now();
                let time = analyzes
                    .then(|| query.node.run(&mut run, &mut |_| Ok(true)).map(|_| began.elapsed()))
                    .transpose()?;
                let mut lines = query.node.explain(&mut run, &binder.slot_names, analyzes)?;
                lines.extend(time.map(|time| format!("Execution Time: {:.3} ms", time.as_secs_f64() * 1e3)));
                let rows = Rows::of_text(&["QUERY PLAN"], lines.into_iter().map(|line| vec![line]), store.call)?;
                Ok(Outcome::with_rows("EXPLAIN", rows))
            }
            Self::Write(write) => write.run(binder),
        }
    }
}

/// Every row of a query, before anything that it reads is changed.
fn collect(binder: &Binder<'_>, query: &Query) -> Result<RowStore> {
    let mut rows = RowStore::new(query.slots.len(), binder.store.workspace());
    query.node.run(&mut binder.run(), &mut |run| rows.push(run.values(&query.slots)).map(|()| true))?;
    rows.finish()
}

type Given = Rc<RefCell<Datum>>;

impl Write<'_> {
    fn returning(&self, binder: &mut Binder<'_>, table: Rc<Table>) -> Result<Option<(Query, Given)>> {
        let (Some(items), given) = (self.returning, Given::default()) else { return Ok(None) };
        binder.store.permit(Action::Find, Some(self.table.name()))?;
        let query = binder.in_block(|binder| {
            let source = Source::Table(binder.add_table(table, Origin::Given(Rc::clone(&given)), &self.alias)?);
            binder.outputs(items).and_then(|outputs| binder.rows(source, None, outputs))
        });
        Ok(Some((query?, given)))
    }

    fn run(self, binder: &mut Binder<'_>) -> Result<Outcome> {
        debug_assert!(matches!(binder.parameters, Parameters::Values(_)));
        let (store, rows) = (binder.store, collect(binder, &self.source)?);
        let (mut written, mut count) = (RowStore::new(1, store.workspace()), 0u64);
        let mut note = |document: &skink_value::Doc| {
            count += 1;
            if self.returning.is_some() { written.push([Datum::wrap(document)]) } else { Ok(()) }
        };
        match &self.change {
            Change::Insert(insertion) => insertion.run(binder, &self.table, &rows, &mut note)?,
            Change::Update(assignees) => update::change_each(store, &self.table, &rows, Some(assignees), &mut note)?,
            Change::Delete => update::change_each(store, &self.table, &rows, None, &mut note)?,
        }
        let tag = format!("{} {count}", self.verb);
        let Some((query, given)) = self.returning(binder, Rc::new(self.table.holding(&written)?))? else {
            return Ok(Outcome::done(tag));
        };
        let (mut spool, mut run) = (Spool::new(query.columns, store.workspace()), binder.run());
        for place in 0..written.len() {
            given.replace(written.get(place)?[0].clone());
            query.node.run(&mut run, &mut |run| {
                spool.push(query.slots.iter().map(|slot| &run.slots[*slot])).map(|()| true)
            })?;
        }
        Ok(Outcome::with_rows(tag, spool.finish(store.call.interrupt)?))
    }
}
