//! `INSERT`, with `ON CONFLICT`.

use std::rc::Rc;

use skink_db::internal::Insert;
use skink_query::index::IndexSpec;
use skink_value::{ByteSlice, Doc, DocBuf, ObjectId, Value, doc};
use sqlparser::ast::{self, ConflictTarget, Ident, OnConflictAction, OnInsert, SetExpr, TableObject};

use super::document::{self, Assignee};
use super::update::{self, Note};
use super::{Change, Given, Write};
use crate::bind::{Binder, Query, table_name};
use crate::error::refuse;
use crate::expr::Expr;
use crate::plan::{Origin, RowStore, Source};
use crate::store::Store;
use crate::table::Table;
use crate::{Action, Datum, Error, Result, Type};

const BATCH_BYTES: usize = 1 << 20;

pub struct Insertion {
    /// Empty if each row is one whole document.
    assignees: Vec<Assignee>,
    /// For the declared columns that are left out.
    defaults: Vec<(Assignee, Expr)>,
    conflict: Option<Conflict>,
}

struct Conflict {
    /// The paths of each unique index that is watched.
    keys: Vec<Vec<String>>,
    update: Option<ConflictUpdate>,
}

struct ConflictUpdate {
    existing: Given,
    excluded: Given,
    /// As an `UPDATE` has them.
    values: Query,
    assignees: Vec<Assignee>,
}

pub fn bind<'s>(binder: &mut Binder<'_>, insert: &'s ast::Insert) -> Result<Write<'s>> {
    let is_foreign = insert.or.is_some()
        || insert.ignore
        || insert.by_name
        || insert.overwrite
        || insert.replace_into
        || insert.priority.is_some()
        || insert.partitioned.is_some()
        || insert.output.is_some()
        || insert.overriding.is_some()
        || insert.insert_alias.is_some()
        || !(insert.assignments.is_empty() && insert.after_columns.is_empty());
    let (TableObject::TableName(name), false) = (&insert.table, is_foreign) else {
        return Err(Error::unsupported("this form of INSERT"));
    };
    let (store, ident) = (binder.store, table_name(name, binder.store)?);
    let table = match store.table_for(Action::Insert, &ident.value, ident.quote_style.is_some())? {
        Some(table) => table,
        None => Rc::new(Table::absent(store.namespace(&ident.value)?)),
    };
    let alias = insert.table_alias.as_ref().map_or(ident, |alias| alias.alias.clone());
    let mut assignees =
        insert.columns.iter().map(|name| Assignee::named(binder, &table, name)).collect::<Result<Vec<_>>>()?;
    let source = bind_source(binder, &table, insert.source.as_deref(), &mut assignees)?;
    document::check_distinct(&assignees)?;
    let mut defaults = Vec::new();
    for declared in table
        .declared
        .iter()
        .filter(|declared| declared.default.is_some() || (declared.is_required && declared.name != "_id"))
    {
        if assignees.iter().all(|assignee| assignee.path[0] != declared.name) {
            let mut assignee = Assignee::declared(declared);
            defaults.push(assignee.bind(binder, None).map(|default| (assignee, default))?);
        }
    }
    let conflict = match &insert.on {
        None => None,
        Some(OnInsert::OnConflict(conflict)) => Some(bind_conflict(binder, &table, &alias, conflict)?),
        Some(_) => return Err(Error::unsupported("ON DUPLICATE KEY")),
    };
    let change = Change::Insert(Box::new(Insertion { assignees, defaults, conflict }));
    Ok(Write { verb: "INSERT 0", table, alias, returning: insert.returning.as_deref(), source, change })
}

/// Where no columns are named, it adds the declared ones, or else those of the query.
fn bind_source(
    binder: &mut Binder<'_>,
    table: &Table,
    source: Option<&ast::Query>,
    assignees: &mut Vec<Assignee>,
) -> Result<Query> {
    let Some(source) = source else { return binder.table_of(vec![Vec::new()]) };
    let fit = |assignees: &mut Vec<Assignee>, width: usize| {
        if assignees.is_empty() {
            assignees.extend(table.declared.iter().take(width).map(Assignee::declared));
        }
        let is_whole_document = assignees.is_empty() && width == 1;
        ensure!(
            is_whole_document || !assignees.is_empty(),
            SYNTAX,
            "\"{}\" declares no columns: name them, or give one JSON document",
            table.name()
        );
        ensure!(
            is_whole_document || assignees.len() == width,
            SYNTAX,
            "INSERT has {width} expressions for {} columns",
            assignees.len()
        );
        Ok(())
    };
    match &*source.body {
        SetExpr::Values(values)
            if source.with.is_none()
                && source.order_by.is_none()
                && source.limit_clause.is_none()
                && source.fetch.is_none() =>
        {
            let mut rows = Vec::new();
            for row in &values.rows {
                let is_as_wide = row.content.len() == values.rows[0].content.len();
                ensure!(is_as_wide, SYNTAX, "VALUES lists must all be the same length");
                fit(assignees, row.content.len())?;
                let bind = |(place, value): (usize, &ast::Expr)| match assignees.get_mut(place) {
                    Some(assignee) => assignee.bind(binder, Some(value)),
                    None => binder.expr(value),
                };
                rows.push(row.content.iter().enumerate().map(bind).collect::<Result<_>>()?);
            }
            binder.table_of(rows)
        }
        _ => {
            let (before, query) = (binder.exact_numbers, binder.query(source)?);
            if assignees.is_empty() && table.declared.is_empty() {
                let named = query
                    .columns
                    .iter()
                    .map(|column| Assignee::new(binder, table, &[&Ident::with_quote('"', &column.name)]));
                *assignees = named.collect::<Result<_>>()?;
            }
            fit(assignees, query.columns.len())?;
            // A sample cannot show that no stored value is a decimal.
            assignees
                .iter_mut()
                .for_each(|assignee| assignee.is_exact = binder.exact_numbers > before || binder.reads_tables());
            Ok(query)
        }
    }
}

fn bind_conflict(
    binder: &mut Binder<'_>,
    table: &Rc<Table>,
    alias: &Ident,
    conflict: &ast::OnConflict,
) -> Result<Conflict> {
    binder.store.permit(Action::Find, Some(table.name()))?;
    let paths = |index: &IndexSpec| {
        Vec::from_iter(index.key_pattern().iter().map(|field| field.name().to_str_lossy().into_owned()))
    };
    let mut keys: Vec<_> = table.indexes().filter(|index| index.is_unique() && index.name() != "_id_").collect();
    if let Some(ConflictTarget::OnConstraint(name)) = &conflict.conflict_target {
        let name = table_name(name, binder.store)?;
        keys.retain(|index| crate::bind::is_named(index.name(), &name));
    }
    refuse(&[(
        keys.iter().any(|index| !super::define::is_plain_unique(index)),
        "ON CONFLICT with a partial or collated unique index",
    )])?;
    let mut keys: Vec<_> = keys.into_iter().map(paths).collect();
    match &conflict.conflict_target {
        None => keys.push(vec!["_id".to_owned()]),
        Some(ConflictTarget::Columns { columns, predicate: None }) => {
            keys.push(vec!["_id".to_owned()]);
            let is_listed = |path: &String| columns.iter().any(|name| crate::bind::is_named(path, name));
            keys.retain(|key| key.len() == columns.len() && key.iter().all(is_listed));
        }
        Some(ConflictTarget::Columns { .. }) => return Err(Error::unsupported("ON CONFLICT with a predicate")),
        Some(ConflictTarget::OnConstraint(_)) => {}
    }
    ensure!(!keys.is_empty(), INVALID_REFERENCE, "there is no unique index that matches ON CONFLICT");
    let OnConflictAction::DoUpdate(update) = &conflict.action else { return Ok(Conflict { keys, update: None }) };
    ensure!(conflict.conflict_target.is_some(), SYNTAX, "ON CONFLICT DO UPDATE needs columns or a constraint");
    binder.store.permit(Action::Update, Some(table.name()))?;
    let (existing, excluded) = (Given::default(), Given::default());
    // `excluded` is in an outer block, so that a bare name means the existing row's column.
    let (values, assignees) = binder.in_block(|binder| {
        let new = binder.add_table(Rc::clone(table), Origin::Given(Rc::clone(&excluded)), &Ident::new("excluded"))?;
        binder.in_block(|binder| {
            let old = binder.add_table(Rc::clone(table), Origin::Given(Rc::clone(&existing)), alias)?;
            let source = Source::Inner(vec![Source::Table(new), Source::Table(old)], Vec::new());
            update::bind_assignments(binder, (table, old), source, &update.assignments, update.selection.as_ref())
        })
    })?;
    Ok(Conflict { keys, update: Some(ConflictUpdate { existing, excluded, values, assignees }) })
}

impl Insertion {
    pub fn of(assignees: Vec<Assignee>) -> Self {
        Self { assignees, defaults: Vec::new(), conflict: None }
    }

    pub fn run(&self, binder: &Binder<'_>, table: &Table, rows: &RowStore, note: Note<'_>) -> Result<()> {
        let (store, mut run, mut batch, mut bytes) = (binder.store, binder.run(), Vec::new(), 0);
        for place in 0..rows.len() {
            store.call.interrupt.tick()?;
            let document = self.document(&rows.get(place)?, &mut run)?;
            match self.conflict.as_ref().map(|conflict| conflict.find(store, table, &document)).transpose()?.flatten() {
                None => {
                    note(&document)?;
                    bytes += document.size();
                    batch.push(document);
                }
                Some(existing) => {
                    for update in self.conflict.iter().flat_map(|conflict| &conflict.update) {
                        update.existing.replace(Datum::wrap(&existing));
                        update.excluded.replace(Datum::wrap(&document));
                        update::change_each(
                            store,
                            table,
                            &super::collect(binder, &update.values)?,
                            Some(&update.assignees),
                            note,
                        )?;
                    }
                }
            }
            if bytes >= BATCH_BYTES || self.conflict.is_some() || place + 1 == rows.len() {
                bytes = 0;
                insert(store, table, &std::mem::take(&mut batch))?;
            }
        }
        Ok(())
    }

    fn document(&self, row: &[Datum], run: &mut crate::plan::Run<'_>) -> Result<DocBuf> {
        let document = match (&self.assignees[..], row) {
            ([], [whole]) => {
                let whole = whole.cast(Type::Jsonb)?;
                whole
                    .ordered()
                    .as_doc()
                    .ok_or_else(|| error!(TYPE_MISMATCH, "a row without columns must be a JSON object"))?
                    .to_owned()
            }
            _ => {
                let mut fields = Vec::new();
                for (assignee, value) in self.assignees.iter().zip(row) {
                    fields.push((&assignee.path[..], assignee.stored(value, &Datum::Null)?));
                }
                for (assignee, default) in &self.defaults {
                    fields.push((&assignee.path[..], assignee.stored(&default.eval(run)?, &Datum::Null)?));
                }
                document::build(&fields)?
            }
        };
        let id = document.get("_id").unwrap_or_else(|| Value::ObjectId(ObjectId::generate()));
        let mut with_id = doc! { "_id": id };
        document
            .iter()
            .filter(|field| !field.is_named(b"_id"))
            .for_each(|field| _ = with_id.writer().push_field(field));
        Ok(with_id)
    }
}

fn insert(store: &Store<'_>, table: &Table, batch: &[DocBuf]) -> Result<()> {
    let documents: Vec<&Doc> = batch.iter().map(|document| &**document).collect();
    let insert =
        Insert { documents: &documents, unordered: false, keep_empty_timestamps: true, bypass_validation: false };
    let errors = if batch.is_empty() {
        Vec::new()
    } else {
        store.call.db.insert(store.operation(&table.namespace), insert).errors
    };
    errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error.into()))
}

impl Conflict {
    fn find(&self, store: &Store<'_>, table: &Table, new: &Doc) -> Result<Option<DocBuf>> {
        let mut found = None;
        for key in &self.keys {
            let value =
                |path: &str| path.split('.').try_fold(Value::Document(new), |value, name| value.as_doc()?.get(name));
            let values =
                key.iter().map(|path| value(path).filter(|value| !value.is_nullish())).collect::<Option<Vec<_>>>();
            if let Some(values) = values.filter(|_| found.is_none()) {
                let filter = DocBuf::build(|filter| {
                    key.iter().zip(values).for_each(|(path, value)| _ = filter.document(path).push("$eq", value))
                });
                store.read(&mut store.find(&table.namespace, &filter)?, &mut |existing| {
                    Ok(found.replace(existing.to_owned()).is_some())
                })?;
            }
        }
        Ok(found)
    }
}
