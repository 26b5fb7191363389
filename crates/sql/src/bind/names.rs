//! What a name means. Collections have no list of columns, so a name that nothing else claims is a field, perhaps missing.
//!
//! A name without quotes means the field of exactly that spelling or, failing that, one that differs only in case.

use std::rc::Rc;

use sqlparser::ast::{self, Ident, ObjectName};

use super::{Binder, Clause, Columns, Relation};
use crate::expr::{Expr, Op};
use crate::plan::{Field, Origin, Step};
use crate::store::Store;
use crate::table::{Table, guessed_type};
use crate::{Datum, Error, Result, Type};

/// An alias as PostgreSQL would keep it.
pub fn folded(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

pub fn is_named(name: &str, ident: &Ident) -> bool {
    name == ident.value || (ident.quote_style.is_none() && name.eq_ignore_ascii_case(&ident.value))
}

fn idents(name: &ObjectName) -> Result<Vec<&Ident>> {
    name.0.iter().map(|part| part.as_ident().ok_or_else(|| Error::unsupported("a computed name"))).collect()
}

/// Without the database's name or `public` before it. Any other dots belong to the collection's name.
pub fn table_name(name: &ObjectName, store: &Store<'_>) -> Result<Ident> {
    let mut parts = &idents(name)?[..];
    for qualifier in [store.database, "public"] {
        if let [first, rest @ ..] = parts
            && !rest.is_empty()
            && is_named(qualifier, first)
        {
            parts = rest;
        }
    }
    let value = Vec::from_iter(parts.iter().map(|part| &*part.value)).join(".");
    parts
        .last()
        .map(|last| Ident { value, ..(*last).clone() })
        .ok_or_else(|| error!(SYNTAX, "a table's name is missing"))
}

/// A relation, by the places of its block and of itself.
type Place = (usize, usize);

impl Binder<'_> {
    fn relation(&self, (block, relation): Place) -> &Relation {
        &self.blocks[block].relations[relation]
    }

    fn places_in(&self, block: usize) -> impl Iterator<Item = Place> + Clone + use<> {
        (0..self.blocks[block].relations.len()).map(move |relation| (block, relation))
    }

    pub(super) fn relation_named(&self, ident: &Ident) -> Option<Place> {
        let mut places = (0..self.blocks.len()).rev().flat_map(|block| self.places_in(block));
        places.find(|place| self.relation(*place).name.as_ref().is_some_and(|name| is_named(name, ident)))
    }

    /// A column, perhaps after its relation's name, and then a path within it.
    pub(super) fn column(&mut self, mut idents: &[Ident]) -> Result<Expr> {
        let is_schema =
            |name| ["public", "pg_catalog", "information_schema"].iter().any(|schema| is_named(schema, name));
        if idents.len() > 2 && is_schema(&idents[0]) && self.relation_named(&idents[1]).is_some() {
            idents = &idents[1..];
        }
        let (root, path) = match (idents, idents.first().and_then(|first| self.relation_named(first))) {
            ([_, name, path @ ..], Some(place)) => (self.column_of(place, name)?, path),
            ([name, path @ ..], _) => (self.unqualified(name)?, path),
            ([], _) => bail!(SYNTAX, "a column's name is missing"),
        };
        let column = path.iter().try_fold(root, |parent, name| self.member(parent, name))?;
        self.exact_numbers += usize::from(column.kind == Type::Numeric);
        Ok(column)
    }

    fn unqualified(&mut self, name: &Ident) -> Result<Expr> {
        let innermost = self.blocks.len() - 1;
        if let Some(place) = self.owner_in(innermost, 0.., name, false)? {
            return self.column_of(place, name);
        }
        let everywhere = (0..=innermost).rev().flat_map(|block| self.places_in(block));
        let open: Vec<_> =
            everywhere.clone().filter(|place| matches!(self.relation(*place).columns, Columns::Open(_))).collect();
        let alias = self.blocks[innermost].outputs.iter().position(|(own, expr)| {
            is_named(own, name)
                && expr.as_slot().is_none_or(|slot| !self.slot_names[slot].ends_with(&format!(".{own}")))
        });
        if let Some(place) = self.relation_named(name) {
            return self.whole_row(place);
        } else if let Some(alias) = alias.filter(|_| self.blocks[innermost].clause != Clause::Plain) {
            let expr = self.block().outputs[alias].1.clone();
            return self.copy(&expr);
        } else if let ([only], 1, None) = (&open[..], everywhere.count(), alias) {
            return self.column_of(*only, name);
        }
        // A field that the sample lacks may still exist, and would then take the name from anything further out.
        for block in (0..=innermost).rev() {
            if let Some(place) = self.owner(block, 0.., name)? {
                return self.column_of(place, name);
            }
        }
        match (open.first(), alias) {
            (Some(place), None) => self.column_of(*place, name),
            (_, None) => bail!(UNDEFINED_COLUMN, "column \"{}\" does not exist", name.value),
            _ => bail!(UNDEFINED_COLUMN, "column \"{}\" does not exist: an alias cannot be used here", name.value),
        }
    }

    pub(super) fn is_input(&mut self, name: &Ident) -> Result<bool> {
        Ok(self.owner_in(self.blocks.len() - 1, 0.., name, false)?.is_some())
    }

    /// By the samples if they tell, and otherwise by every document.
    pub(super) fn owner(
        &self,
        block: usize,
        among: impl std::ops::RangeBounds<usize> + Clone,
        name: &Ident,
    ) -> Result<Option<Place>> {
        self.owner_in(block, among.clone(), name, false)?
            .map_or_else(|| self.owner_in(block, among, name, true), |place| Ok(Some(place)))
    }

    fn owner_in(
        &self,
        block: usize,
        among: impl std::ops::RangeBounds<usize>,
        name: &Ident,
        reads_all: bool,
    ) -> Result<Option<Place>> {
        let mut owner = None;
        for place in self.places_in(block).filter(|(_, relation)| among.contains(relation)) {
            let relation = self.relation(place);
            let has_it = match &relation.columns {
                _ if relation.hidden.iter().any(|hidden| is_named(hidden, name)) => false,
                Columns::Listed(columns) => columns.iter().any(|(own, _)| is_named(own, name)),
                Columns::Open(_) if is_named("_id", name) => true,
                Columns::Open(scan) if reads_all => {
                    self.scans[*scan].table.columns(self.store, true)?.iter().any(|column| is_named(&column.name, name))
                }
                Columns::Open(scan) => self.scans[*scan].table.spelling(self.store, &[], name)?.is_some(),
            };
            ensure!(
                !has_it || owner.replace(place).is_none(),
                AMBIGUOUS_COLUMN,
                "column reference \"{}\" is ambiguous",
                name.value
            );
        }
        Ok(owner)
    }

    pub(super) fn column_of(&mut self, place: Place, name: &Ident) -> Result<Expr> {
        let columns = match &self.relation(place).columns {
            Columns::Open(scan) => return self.field_within(*scan, Vec::new(), name),
            Columns::Listed(columns) => Rc::clone(columns),
        };
        let has_exact = columns.iter().any(|(own, _)| *own == name.value);
        let mut found =
            columns.iter().filter(|(own, _)| if has_exact { *own == name.value } else { is_named(own, name) });
        match (found.next(), found.next()) {
            (Some((_, expr)), None) => self.copy(expr),
            (Some(_), Some(_)) => bail!(AMBIGUOUS_COLUMN, "column reference \"{}\" is ambiguous", name.value),
            // In `UNNEST(items) AS item`, the alias names the column too, and so `item.price` is a path.
            (None, _)
                if let [(own, only)] = &columns[..]
                    && self.relation(place).name.as_ref() == Some(own) =>
            {
                self.member(only.clone(), name)
            }
            (None, _) => bail!(UNDEFINED_COLUMN, "column \"{}\" does not exist", name.value),
        }
    }

    fn field_within(&mut self, scan: usize, mut path: Vec<Step>, name: &Ident) -> Result<Expr> {
        path.push(Step::Name(
            self.scans[scan].table.spelling(self.store, &path, name)?.unwrap_or_else(|| name.value.clone()),
        ));
        self.field(scan, path)
    }

    pub fn field(&mut self, scan: usize, path: Vec<Step>) -> Result<Expr> {
        let table = Rc::clone(&self.scans[scan].table);
        let declared = if let [Step::Name(name)] = &path[..] { table.declaration(name) } else { None };
        let mut field =
            Field { path, slot: 0, declared: declared.map(|column| column.target.kind()).unwrap_or_default() };
        let kind = match field.declared {
            Type::Unknown => {
                let values = table.small_sample(self.store)?.iter().filter_map(|document| field.find(document));
                values.map(guessed_type).fold(Type::Unknown, Type::unite)
            }
            declared => declared,
        };
        if let Some(known) = self.scans[scan].fields.iter().find(|known| known.path == field.path) {
            return Ok(Expr::slot(known.slot, kind));
        }
        let print = |step: &Step| match step {
            Step::Name(name) => format!(".{name}"),
            Step::Index(index) => format!("[{index}]"),
        };
        field.slot = self.new_slot(self.scans[scan].alias.clone() + &String::from_iter(field.path.iter().map(print)));
        let expr = Expr::slot(field.slot, kind);
        self.scans[scan].fields.push(field);
        Ok(expr)
    }

    /// The table and path that `expr` is, if it is nothing more.
    pub(super) fn path_of(&self, expr: &Expr) -> Option<(usize, Vec<Step>)> {
        let is_json_of = matches!(expr.op, Op::Call(function) if function.name() == "to_jsonb");
        let slot = if is_json_of { &expr.args[0] } else { expr }.as_slot()?;
        // A table whose block has been planned can be given no more fields.
        let mut open =
            self.blocks.iter().flat_map(|block| &block.relations).filter_map(|relation| match relation.columns {
                Columns::Open(scan) => Some(scan),
                Columns::Listed(_) => None,
            });
        open.find_map(|scan| Some((scan, self.scans[scan].field(slot)?.path.clone())))
    }

    /// The dotted path that an index's column stands for.
    pub fn path_in(&mut self, table: &Rc<Table>, syntax: &ast::Expr) -> Result<String> {
        self.in_block(|binder| {
            let scan = binder.add_table(Rc::clone(table), Origin::Stored, &Ident::new(""))?;
            let expr = binder.expr(syntax)?;
            let is_unwrapping =
                matches!(expr.op, Op::Call(function) if matches!(function.name(), "json_unquote" | "to_jsonb"));
            let slot = if is_unwrapping { &expr.args[0] } else { &expr }.as_slot();
            let path = slot.and_then(|slot| binder.scans[scan].field(slot)?.dotted());
            path.ok_or_else(|| binder.locate(Error::unsupported("an index on anything but a path"), syntax))
        })
    }

    pub(super) fn member(&mut self, parent: Expr, name: &Ident) -> Result<Expr> {
        match self.path_of(&parent) {
            Some((scan, path)) => self.field_within(scan, path, name),
            None => self.element(parent, Expr::constant(Datum::text(&*name.value))),
        }
    }

    /// `parent[key]`. Within a table it is a path, which an index can serve.
    pub(super) fn element(&mut self, parent: Expr, key: Expr) -> Result<Expr> {
        let step = match key.as_constant() {
            Some(Datum::Text(name) | Datum::Untyped(name)) => Some(Step::Name(name.to_string())),
            Some(index @ Datum::Number(_)) => Some(Step::Index(index.integer()?)),
            _ => None,
        };
        if let Some(((scan, mut path), step)) = self.path_of(&parent).zip(step) {
            path.push(step);
            return self.field(scan, path);
        }
        let parent = if let Some(Datum::Untyped(text)) = parent.as_constant() {
            Expr::constant(Datum::parse(text, Type::Jsonb)?)
        } else {
            parent
        };
        Ok(Expr { kind: Type::Jsonb, ..self.call("element", vec![parent, key])? })
    }

    pub(super) fn whole_row(&mut self, place: Place) -> Result<Expr> {
        match &self.relation(place).columns {
            Columns::Open(scan) => self.field(*scan, Vec::new()),
            Columns::Listed(columns) => {
                let pairs =
                    columns.iter().flat_map(|(name, expr)| [Expr::constant(Datum::text(&**name)), expr.clone()]);
                self.call("jsonb_build_object", pairs.collect())
            }
        }
    }

    /// What `*` stands for in one relation. A sample may lack a field, so the scan is made to watch for others.
    pub(super) fn all_columns(&mut self, place: Place, shows_hidden: bool) -> Result<Vec<(String, Expr)>> {
        let mut columns = match &self.relation(place).columns {
            Columns::Listed(columns) => columns.to_vec(),
            &Columns::Open(scan) => {
                let table = Rc::clone(&self.scans[scan].table);
                let columns = table.columns(self.store, self.store.is_thorough)?;
                let listed = columns.iter().map(|column| column.name.clone().into_bytes()).collect();
                self.scans[scan].listed = (!self.store.is_thorough).then_some(listed);
                let shown = columns.iter().filter(|column| !(column.name == "_id" && table.hides_id()));
                let bound = shown
                    .map(|column| Ok((column.name.clone(), self.field(scan, vec![Step::Name(column.name.clone())])?)));
                bound.collect::<Result<_>>()?
            }
        };
        columns.retain(|(name, _)| {
            shows_hidden || !self.relation(place).hidden.iter().any(|hidden| hidden.eq_ignore_ascii_case(name))
        });
        self.exact_numbers += columns.iter().filter(|(_, expr)| expr.kind == Type::Numeric).count();
        Ok(columns)
    }
}
