//! Binds `FROM`: adds its relations to the block, and describes how they are joined.

use std::rc::Rc;

use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, TableAlias, TableFactor};

use super::call::function_name;
use super::expr::unsupported;
use super::{Binder, Columns, Query, Relation, folded, table_name};
use crate::datum::compare::Comparison;
use crate::error::refuse;
use crate::expr::{Expr, Op, Slots};
use crate::functions::generator::Generator;
use crate::plan::{Expand, Node, Origin, Scan, Source, Values};
use crate::table::Table;
use crate::{Action, Column, Error, Result, Type, catalog};

const MOST_JOINED: usize = 64;
const GUESSED_ROWS_OF_FUNCTION: f64 = 5.0;

impl Binder<'_> {
    pub fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Source> {
        Ok(Source::Inner(items.iter().map(|item| self.joined(item)).collect::<Result<_>>()?, Vec::new()))
    }

    /// The slots of the block's relations.
    pub(super) fn input_slots(&self) -> Slots {
        let slots = |relation: &Relation| match &relation.columns {
            Columns::Open(scan) => self.scans[*scan].fields.iter().map(|field| field.slot).collect(),
            Columns::Listed(columns) => crate::expr::reads(columns.iter().map(|(_, expr)| expr)),
        };
        self.blocks.last().into_iter().flat_map(|block| &block.relations).flat_map(slots).collect()
    }

    fn joined(&mut self, item: &ast::TableWithJoins) -> Result<Source> {
        let first = self.block().relations.len();
        let start = self.factor(&item.relation)?;
        item.joins
            .iter()
            .try_fold(start, |left, join| self.join(left, first, join).map_err(|error| self.locate(error, join)))
    }

    fn join(&mut self, left: Source, first: usize, join: &ast::Join) -> Result<Source> {
        use JoinOperator::*;
        let (constraint, keeps_left, keeps_right) = match &join.join_operator {
            Join(constraint) | Inner(constraint) | CrossJoin(constraint) => (constraint, false, false),
            Left(constraint) | LeftOuter(constraint) => (constraint, true, false),
            Right(constraint) | RightOuter(constraint) => (constraint, false, true),
            FullOuter(constraint) => (constraint, true, true),
            _ => return Err(unsupported(join.to_string().trim())),
        };
        let middle = self.block().relations.len();
        let right = self.factor(&join.relation)?;
        let on = match constraint {
            JoinConstraint::On(condition) => self.expr(condition)?.into_conjuncts(),
            JoinConstraint::None if matches!(join.join_operator, CrossJoin(_)) => Vec::new(),
            JoinConstraint::None => bail!(SYNTAX, "a join needs ON or USING"),
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| table_name(name, self.store)).collect::<Result<Vec<_>>>()?;
                self.using(&names, [first, middle], keeps_left, keeps_right)?
            }
            JoinConstraint::Natural => {
                let end = self.block().relations.len();
                let (left, right) = (self.column_names(first..middle)?, self.column_names(middle..end)?);
                let common = left.into_iter().filter(|name| name != "_id" && right.contains(name));
                self.using(
                    &Vec::from_iter(common.map(|name| Ident::with_quote('"', name))),
                    [first, middle],
                    keeps_left,
                    keeps_right,
                )?
            }
            JoinConstraint::UsingAlias(..) => return Err(Error::unsupported("an alias for USING")),
        };
        Ok(match (keeps_left, keeps_right) {
            (false, false) => Source::Inner(vec![left, right], on),
            (true, false) => Source::Left(Box::new([left, right]), on),
            (false, true) => Source::Left(Box::new([right, left]), on),
            (true, true) => Source::Full(Box::new([left, right]), on),
        })
    }

    /// Those of every document, since a name that was missed would change which rows match.
    fn column_names(&self, relations: std::ops::Range<usize>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for relation in &self.blocks[self.blocks.len() - 1].relations[relations] {
            let own: Vec<_> = match &relation.columns {
                Columns::Listed(columns) => columns.iter().map(|(name, _)| name.clone()).collect(),
                Columns::Open(scan) => self.scans[*scan]
                    .table
                    .columns(self.store, true)?
                    .iter()
                    .map(|column| column.name.clone())
                    .collect(),
            };
            names.extend(own.into_iter().filter(|name| !relation.hidden.contains(name)));
        }
        Ok(names)
    }

    /// Each pair of columns becomes one, in a relation without a name that stands before both sides.
    fn using(
        &mut self,
        names: &[Ident],
        [first, middle]: [usize; 2],
        keeps_left: bool,
        keeps_right: bool,
    ) -> Result<Vec<Expr>> {
        let (block, end) = (self.blocks.len() - 1, self.block().relations.len());
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        for name in names {
            let mut side = |among: std::ops::Range<usize>| {
                let only = (among.len() == 1).then_some((block, among.start));
                let owner = if only.is_some() { only } else { self.owner(block, among, name)? };
                let place = owner
                    .ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{}\" of USING does not exist", name.value))?;
                self.block().relations[place.1].hidden.push(name.value.clone());
                self.column_of(place, name)
            };
            let (left, right) = (side(first..middle)?, side(middle..end)?);
            let column = match (keeps_left, keeps_right) {
                (true, true) => Expr::new(Op::Coalesce, [left.clone(), right.clone()], left.kind.unite(right.kind)),
                (false, true) => right.clone(),
                (_, false) => left.clone(),
            };
            merged.push((name.value.clone(), column));
            conditions.push(self.compare(Comparison::Equal, left, right));
        }
        self.block()
            .relations
            .insert(first, Relation { name: None, columns: Columns::Listed(merged.into()), hidden: Vec::new() });
        Ok(conditions)
    }

    fn factor(&mut self, factor: &TableFactor) -> Result<Source> {
        self.bind_factor(factor).map_err(|error| self.locate(error, factor))
    }

    fn bind_factor(&mut self, factor: &TableFactor) -> Result<Source> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance: _,
            } => {
                let is_hinted = !(with_hints.is_empty() && partitions.is_empty() && index_directives.is_empty());
                refuse(&[
                    (sample.is_some(), "TABLESAMPLE"),
                    (is_hinted || version.is_some() || json_path.is_some(), "a hint or version for a table"),
                ])?;
                match args {
                    None => self.named(name, alias.as_ref()),
                    Some(args) => self
                        .arguments(&args.args)
                        .and_then(|args| self.rows_of(&function_name(name), args, *with_ordinality, alias.as_ref())),
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => self
                .arguments(args)
                .and_then(|args| self.rows_of(&function_name(name), args, *with_ordinality, alias.as_ref())),
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset: false,
                with_offset_alias: None,
                with_ordinality,
            } => self
                .exprs(array_exprs)
                .and_then(|arrays| self.rows_of("unnest", arrays, *with_ordinality, alias.as_ref())),
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let unseen = (!lateral).then(|| std::mem::take(&mut self.block().relations));
                let query = self.query(subquery);
                self.block().relations.extend(unseen.into_iter().flatten());
                self.add_query(query?, None, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.joined(table_with_joins),
            other => Err(unsupported(other)),
        }
    }

    fn named(&mut self, name: &ast::ObjectName, alias: Option<&TableAlias>) -> Result<Source> {
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let (schema, last) = match parts[..] {
            [only] if let Some(query) = self.cte(only)? => return self.add_query(query, Some(folded(only)), alias),
            [.., schema, last] => (Some(folded(schema)), last),
            [only] => (None, only),
            [] => return Err(unsupported(name)),
        };
        if let Some(relation) = catalog::relation(schema.as_deref(), &folded(last), self.store)? {
            let slots: Vec<_> = relation.columns.iter().map(|column| self.new_slot(&column.name)).collect();
            let rows: Vec<_> =
                relation.rows.into_iter().map(|row| row.into_iter().map(Expr::constant).collect()).collect();
            let (count, values) = (rows.len() as f64, Values { rows, slots: slots.clone() });
            let query =
                Query { node: Node::new(values, []).estimating(count.max(1.0)), columns: relation.columns, slots };
            return self.add_query(query, Some(folded(last)), alias);
        }
        refuse(&[(
            alias.is_some_and(|alias| !alias.columns.is_empty()),
            "renaming a collection's columns by position",
        )])?;
        let table = self.existing_table(name, Action::Find)?;
        self.add_table(table, Origin::Stored, alias.map_or(last, |alias| &alias.name)).map(Source::Table)
    }

    pub fn existing_table(&self, name: &ast::ObjectName, action: Action) -> Result<Rc<Table>> {
        let ident = table_name(name, self.store)?;
        let table = self.store.table_for(action, &ident.value, ident.quote_style.is_some());
        let missing = || error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", ident.value);
        table.and_then(|table| table.ok_or_else(missing)).map_err(|error| self.locate(error, name))
    }

    /// Returns the place of its scan.
    pub fn add_table(&mut self, table: Rc<Table>, origin: Origin, alias: &Ident) -> Result<usize> {
        let (place, alias) = (self.scans.len(), alias.value.clone());
        self.scans.push(Scan {
            table,
            origin,
            alias: alias.clone(),
            fields: Vec::new(),
            conditions: Vec::new(),
            listed: None,
            top: None,
        });
        self.add_relation(Some(alias), Columns::Open(place)).map(|()| place)
    }

    fn add_relation(&mut self, name: Option<String>, columns: Columns) -> Result<()> {
        self.count_relation()?;
        let relations = &mut self.block().relations;
        ensure!(relations.len() < MOST_JOINED, TOO_COMPLEX, "one FROM clause can join at most {MOST_JOINED} relations");
        let twin = name.as_ref().filter(|_| relations.iter().any(|other| other.name == name));
        twin.map_or(Ok(()), |name| Err(error!(DUPLICATE_ALIAS, "table name \"{name}\" specified more than once")))?;
        relations.push(Relation { name, columns, hidden: Vec::new() });
        Ok(())
    }

    pub(super) fn add_query(
        &mut self,
        mut query: Query,
        name: Option<String>,
        alias: Option<&TableAlias>,
    ) -> Result<Source> {
        alias.map_or(Ok(()), |alias| query.rename(alias))?;
        self.add_relation(
            alias.map(|alias| folded(&alias.name)).or(name),
            Columns::Listed(query.expressions().collect()),
        )?;
        Ok(Source::Plan(query.node, query.slots))
    }

    /// A function in `FROM`, whose arguments may read the relations before it.
    fn rows_of(
        &mut self,
        name: &str,
        args: Vec<Expr>,
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Source> {
        let own_name = alias.map_or_else(|| name.to_owned(), |alias| folded(&alias.name));
        let Some(generator) = Generator::named(name) else {
            refuse(&[(with_ordinality, "WITH ORDINALITY on a function that gives one value")])?;
            let value = self.scalar(name, args)?;
            let query = self.project(Node::unit(), vec![(own_name.clone(), value)])?;
            return self.add_query(query, Some(own_name), alias);
        };
        let (mut columns, mut slots, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for args in if name == "unnest" { args.into_iter().map(|array| vec![array]).collect() } else { vec![args] } {
            let kind = generator.signature.check(name, &Vec::from_iter(args.iter().map(|arg| arg.kind)))?;
            let names = if generator.columns.is_empty() { &[&own_name[..]] } else { generator.columns };
            let own: Vec<_> = names.iter().map(|name| self.new_slot(*name)).collect();
            columns.extend(names.iter().map(|name| Column::new(*name, if *name == "key" { Type::Text } else { kind })));
            slots.extend(&own);
            calls.push((generator, args, own));
        }
        let ordinality = with_ordinality.then(|| self.new_slot("ordinality"));
        columns.extend(ordinality.map(|_| Column::new("ordinality", Type::Int8)));
        slots.extend(ordinality);
        let node = Node::new(Expand { calls, ordinality }, []).estimating(GUESSED_ROWS_OF_FUNCTION);
        self.add_query(Query { node, columns, slots }, Some(own_name), alias)
    }
}

impl Query {
    pub(super) fn rename(&mut self, alias: &TableAlias) -> Result<()> {
        refuse(&[(
            alias.at.is_some() || alias.columns.iter().any(|column| column.data_type.is_some()),
            "a type or AT in an alias",
        )])?;
        let (given, available) = (alias.columns.len(), self.columns.len());
        ensure!(
            given <= available,
            INVALID_REFERENCE,
            "\"{}\" has {available} columns, but {given} are named",
            alias.name.value
        );
        self.columns.iter_mut().zip(&alias.columns).for_each(|(column, new)| column.name = folded(&new.name));
        Ok(())
    }
}
