//! What one statement sees of the database: one snapshot, through its user's privileges.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use skink_db::internal::{Cursor, Db, Find, Interrupt, Operation, Within};
use skink_query::Workspace;
use skink_value::{Doc, Namespace};

use crate::catalog::Inventory;
use crate::table::Table;
use crate::{Result, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Find,
    Insert,
    Update,
    Remove,
    CreateCollection,
    DropCollection,
    CreateIndex,
    DropIndex,
    ListCollections,
    ListIndexes,
}

/// Says whether the caller may do something, here and now.
pub trait Gate {
    fn permit(&self, action: Action, database: &str, collection: Option<&str>) -> skink_value::Result<()>;
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub db: &'a Db,
    pub interrupt: &'a Interrupt,
    pub gate: &'a dyn Gate,
}

pub(crate) struct Store<'a> {
    pub call: Call<'a>,
    pub within: Within<'a>,
    pub database: &'a str,
    pub user: &'a str,
    pub settings: &'a Settings,
    /// When the transaction began, in milliseconds since 1970.
    pub now: i64,
    /// Whether `*` must stand for the fields of every document, and not those of a sample.
    pub is_thorough: bool,
    pub tables: RefCell<HashMap<String, Rc<Table>>>,
    pub inventory: OnceCell<Inventory>,
}

impl Store<'_> {
    pub fn permit(&self, action: Action, collection: Option<&str>) -> Result<()> {
        Ok(self.call.gate.permit(action, self.database, collection)?)
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        self.call.db.workspace()
    }

    pub fn namespace(&self, collection: &str) -> Result<Namespace> {
        Ok(Namespace::new(self.database, collection)?)
    }

    pub fn operation<'s>(&'s self, namespace: &'s Namespace) -> Operation<'s> {
        Operation { within: self.within, ..Operation::new(namespace, self.call.interrupt) }
    }

    /// Collections and views, in order.
    fn every_name(&self) -> Result<Vec<String>> {
        let collections = self.call.db.collections(Some(self.database))?.into_iter().map(|info| info.namespace);
        let views = self.call.db.views(self.database)?.into_iter().map(|view| view.namespace);
        let mut names: Vec<_> = collections.chain(views).map(|namespace| namespace.collection().to_owned()).collect();
        names.sort();
        Ok(names)
    }

    /// It checks no privilege.
    pub fn table(&self, name: &str) -> Result<Option<Rc<Table>>> {
        if let Some(known) = self.tables.borrow().get(name) {
            return Ok(Some(Rc::clone(known)));
        }
        let table = Table::open(self, self.namespace(name)?)?.map(Rc::new);
        self.tables.borrow_mut().extend(table.clone().map(|table| (name.to_owned(), table)));
        Ok(table)
    }

    /// The table of that spelling or, for a name without quotes, the only one that differs from it in case alone.
    /// The privilege is checked even if there is none, so that a refusal does not tell what exists.
    pub fn table_for(&self, action: Action, name: &str, is_quoted: bool) -> Result<Option<Rc<Table>>> {
        let mut table = self.table(name)?;
        if table.is_none() && !is_quoted {
            let mut alike = self.every_name()?;
            alike.retain(|other| other.eq_ignore_ascii_case(name) && self.permit(action, Some(other)).is_ok());
            table = if let [only] = &alike[..] { self.table(only)? } else { None };
        }
        self.permit(action, Some(table.as_ref().map_or(name, |table| table.name())))?;
        Ok(table)
    }

    pub fn find(&self, namespace: &Namespace, filter: &Doc) -> Result<Cursor> {
        Ok(self.call.db.find(self.operation(namespace), Find { filter, ..Find::default() })?)
    }

    /// Visits a cursor's documents until `visit` returns false, and returns whether it never did.
    pub fn read(&self, cursor: &mut Cursor, visit: &mut dyn FnMut(&Doc) -> Result<bool>) -> Result<bool> {
        let mut outcome = Ok(true);
        cursor.visit(self.call.db, self.call.interrupt, &mut |document| {
            outcome = visit(document);
            matches!(outcome, Ok(true))
        })?;
        outcome
    }
}
