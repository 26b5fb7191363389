//! From syntax to plans: finds what each name means, gives each column a slot, and plans one `SELECT` at a time.

mod call;
mod expr;
mod from;
mod grouping;
mod literal;
mod names;
mod outputs;
mod predicate;
mod query;
mod select;
mod types;
mod window;

use std::rc::Rc;

pub use names::{folded, is_named, table_name};
use sqlparser::ast::{self, Spanned};
pub use types::target_of;

use crate::error::refuse;
use crate::expr::{Expr, Slot};
use crate::parse::Parsed;
use crate::plan::{Aggregation, Expand, Node, Run, Scan, SortKey, WindowCall};
use crate::store::Store;
use crate::{Column, Datum, Error, Result, Type};

/// Tables, subqueries and arms of set operations in one statement.
const MOST_RELATIONS: usize = 1000;
/// `BETWEEN` and aliases copy expressions, and copies of copies would grow without bound.
const MOST_COPIED: usize = 1_000_000;

pub enum Parameters<'a> {
    Values(&'a [Datum]),
    /// The statement is only being described. Those that are unknown are filled in as they are met.
    Types(Vec<Type>),
}

pub struct Binder<'a> {
    pub store: &'a Store<'a>,
    statement: &'a Parsed,
    pub parameters: Parameters<'a>,
    pub wants_estimates: bool,
    /// For each slot, what `EXPLAIN` calls it.
    pub slot_names: Vec<String>,
    /// Counts the casts, parameters and columns of type `numeric` that have been bound.
    pub exact_numbers: usize,
    scans: Vec<Scan>,
    /// The outermost first.
    blocks: Vec<Block>,
    ctes: Vec<query::Cte>,
    relations: usize,
    copied: usize,
}

/// A plan, and the columns that it gives. Their slots are its own.
pub struct Query {
    pub node: Node,
    pub columns: Vec<Column>,
    pub slots: Vec<Slot>,
}

/// One `SELECT` while it is being bound.
#[derive(Default)]
struct Block {
    relations: Vec<Relation>,
    clause: Clause,
    outputs: Vec<(String, Expr)>,
    aggregations: Vec<(Slot, Aggregation)>,
    /// Calls of `grouping`.
    groupings: Vec<(Slot, Vec<Expr>)>,
    windows: Vec<Windowed>,
    named_windows: Vec<ast::NamedWindowDefinition>,
    /// Functions in the select list that give rows.
    expansion: Option<Expand>,
}

/// What the expression being bound may hold. Each allows what those before it do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Clause {
    #[default]
    Plain,
    Aggregates,
    Windows,
}

struct Windowed {
    slot: Slot,
    partition: Vec<SortKey>,
    order: Vec<SortKey>,
    call: WindowCall,
}

/// An item of `FROM`.
struct Relation {
    name: Option<String>,
    columns: Columns,
    /// Merged by `USING`, and so found only with the relation's name before them.
    hidden: Vec<String>,
}

enum Columns {
    /// A place in [`Binder::scans`]. It has any column that is asked for.
    Open(usize),
    Listed(Rc<[(String, Expr)]>),
}

impl<'a> Binder<'a> {
    pub fn new(store: &'a Store<'a>, statement: &'a Parsed, parameters: Parameters<'a>) -> Self {
        let (slot_names, scans, ctes) = Default::default();
        let (wants_estimates, exact_numbers, relations, copied) = Default::default();
        let blocks = vec![Block::default()];
        Self {
            store,
            statement,
            parameters,
            wants_estimates,
            slot_names,
            exact_numbers,
            scans,
            blocks,
            ctes,
            relations,
            copied,
        }
    }

    /// With room for all that has been bound.
    pub fn run(&self) -> Run<'a> {
        Run::new(self.store, self.slot_names.len())
    }

    pub fn reads_tables(&self) -> bool {
        !self.scans.is_empty()
    }

    /// A column's default, which can see no table and no parameter.
    pub fn default(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        let blocks = std::mem::replace(&mut self.blocks, vec![Block::default()]);
        let parameters = std::mem::replace(&mut self.parameters, Parameters::Values(&[]));
        let default = self.expr(syntax);
        (self.blocks, self.parameters) = (blocks, parameters);
        default.and_then(|default| refuse(&[(default.has_subquery(), "a subquery in a default")]).map(|()| default))
    }

    fn new_slot(&mut self, name: impl Into<String>) -> Slot {
        self.slot_names.push(name.into());
        self.slot_names.len() - 1
    }

    fn block(&mut self) -> &mut Block {
        let innermost = self.blocks.len() - 1;
        &mut self.blocks[innermost]
    }

    /// Runs `body` in a new block, whose outer blocks are those there are now.
    pub fn in_block<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.count_relation()?;
        self.blocks.push(Block::default());
        let result = body(self);
        self.blocks.pop();
        result
    }

    fn in_clause<T>(&mut self, clause: Clause, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.block().clause, clause);
        let result = body(self);
        self.block().clause = outer;
        result
    }

    fn count_relation(&mut self) -> Result<()> {
        self.relations += 1;
        ensure!(
            self.relations <= MOST_RELATIONS,
            TOO_COMPLEX,
            "a statement can have at most {MOST_RELATIONS} tables and subqueries"
        );
        Ok(())
    }

    fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        let is_too_much = expr.any(&mut |_| {
            self.copied += 1;
            self.copied > MOST_COPIED
        });
        ensure!(!is_too_much, TOO_COMPLEX, "the statement's expressions expand to more than {MOST_COPIED} parts");
        Ok(expr.clone())
    }

    /// Gives an error the position of `syntax`, unless it has one.
    pub fn locate(&self, error: Error, syntax: &impl Spanned) -> Error {
        if error.position.is_some() { error } else { error.at(self.statement.position(syntax.span().start)) }
    }
}

impl Query {
    fn expressions(&self) -> impl Iterator<Item = (String, Expr)> {
        self.columns.iter().zip(&self.slots).map(|(column, slot)| (column.name.clone(), Expr::slot(*slot, column.kind)))
    }
}
