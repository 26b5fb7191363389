//! `UPDATE` and `DELETE`: a query finds the documents, and each is then changed by its `_id`.

use std::rc::Rc;

use skink_db::internal::{Delete, Returning, Update};
use skink_value::{Doc, DocBuf, Value, doc};
use sqlparser::ast::{self, AssignmentTarget, FromTable, Ident, TableFactor, UpdateTableFromKind};

use super::document::{Assignee, check_distinct};
use super::{Change, Write};
use crate::bind::{Binder, Query, table_name};
use crate::error::refuse;
use crate::plan::{Origin, RowStore, Source, Step};
use crate::store::Store;
use crate::table::Table;
use crate::{Action, Error, Result};

/// Is told of each document that was written or removed.
pub type Note<'a> = &'a mut dyn FnMut(&Doc) -> Result<()>;

struct Target {
    table: Rc<Table>,
    alias: Ident,
    scan: usize,
    /// It, and the other tables that the statement names.
    source: Source,
}

fn bind_target(
    binder: &mut Binder<'_>,
    target: &ast::TableWithJoins,
    others: &[ast::TableWithJoins],
    action: Action,
) -> Result<Target> {
    let (TableFactor::Table { name, alias, args: None, sample: None, .. }, []) = (&target.relation, &target.joins[..])
    else {
        return Err(binder.locate(Error::unsupported("changing anything but one table"), target));
    };
    let table = binder.existing_table(name, action)?;
    binder.store.permit(Action::Find, Some(table.name()))?;
    ensure!(!table.outline.is_view, WRONG_OBJECT, "\"{}\" is a view, and cannot be changed", table.name());
    let alias = alias.as_ref().map_or_else(|| table_name(name, binder.store), |alias| Ok(alias.name.clone()))?;
    let scan = binder.add_table(Rc::clone(&table), Origin::Stored, &alias)?;
    Ok(Target {
        table,
        alias,
        scan,
        source: Source::Inner(vec![Source::Table(scan), binder.from(others)?], Vec::new()),
    })
}

pub fn bind_update<'s>(binder: &mut Binder<'_>, update: &'s ast::Update) -> Result<Write<'s>> {
    let is_foreign =
        update.or.is_some() || update.output.is_some() || update.on_cluster.is_some() || update.settings.is_some();
    refuse(&[
        (update.limit.is_some() || !update.order_by.is_empty(), "ORDER BY or LIMIT on UPDATE"),
        (is_foreign, "this form of UPDATE"),
    ])?;
    let others = match &update.from {
        Some(UpdateTableFromKind::BeforeSet(others) | UpdateTableFromKind::AfterSet(others)) => &others[..],
        None => &[],
    };
    let Target { table, alias, scan, source } = bind_target(binder, &update.table, others, Action::Update)?;
    let (source, assignees) =
        bind_assignments(binder, (&table, scan), source, &update.assignments, update.selection.as_ref())?;
    Ok(Write {
        verb: "UPDATE",
        table,
        alias,
        returning: update.returning.as_deref(),
        source,
        change: Change::Update(assignees),
    })
}

pub fn bind_delete<'s>(binder: &mut Binder<'_>, delete: &'s ast::Delete) -> Result<Write<'s>> {
    let is_foreign = !delete.tables.is_empty()
        || delete.output.is_some()
        || delete.on_cluster.is_some()
        || delete.settings.is_some();
    refuse(&[
        (delete.limit.is_some() || !delete.order_by.is_empty(), "ORDER BY or LIMIT on DELETE"),
        (is_foreign, "this form of DELETE"),
    ])?;
    let (FromTable::WithFromKeyword(targets) | FromTable::WithoutKeyword(targets)) = &delete.from;
    let [target] = &targets[..] else { return Err(Error::unsupported("deleting from several tables")) };
    let Target { table, alias, scan, source } =
        bind_target(binder, target, delete.using.as_deref().unwrap_or_default(), Action::Remove)?;
    let (source, _) = bind_assignments(binder, (&table, scan), source, &[], delete.selection.as_ref())?;
    Ok(Write { verb: "DELETE", table, alias, returning: delete.returning.as_deref(), source, change: Change::Delete })
}

/// The query's rows have an `_id`, and then the old and the new value of each assignee.
pub fn bind_assignments(
    binder: &mut Binder<'_>,
    (table, scan): (&Table, usize),
    source: Source,
    assignments: &[ast::Assignment],
    condition: Option<&ast::Expr>,
) -> Result<(Query, Vec<Assignee>)> {
    let (mut outputs, mut assignees) = (vec![binder.field(scan, vec![Step::Name("_id".to_owned())])?], Vec::new());
    for ast::Assignment { target, value } in assignments {
        let pairs: Vec<_> = match (target, value) {
            (AssignmentTarget::ColumnName(name), _) => vec![(name, value)],
            (AssignmentTarget::Tuple(names), ast::Expr::Tuple(values)) if names.len() == values.len() => {
                names.iter().zip(values).collect()
            }
            _ => {
                return Err(binder
                    .locate(Error::unsupported("setting several columns from anything but as many values"), value));
            }
        };
        for (name, value) in pairs {
            let mut assignee = Assignee::named(binder, table, name)?;
            let is_odd = assignee.path.iter().any(|name| name.contains('.') || name.starts_with('$'));
            refuse(&[(is_odd, "setting a field whose name has a dot, or begins with $,")])
                .map_err(|error| binder.locate(error, name))?;
            let old = binder.field(scan, assignee.path.iter().cloned().map(Step::Name).collect())?;
            let new = assignee.bind(binder, Some(value))?;
            binder.expect(&new, old.kind);
            outputs.extend([old, new]);
            assignees.push(assignee);
        }
    }
    check_distinct(&assignees)?;
    Ok((binder.rows(source, condition, outputs.into_iter().map(|expr| (String::new(), expr)).collect())?, assignees))
}

/// Removes the documents if there are no assignees. One that a join has found twice is changed once.
pub fn change_each(
    store: &Store<'_>,
    table: &Table,
    rows: &RowStore,
    assignees: Option<&[Assignee]>,
    note: Note<'_>,
) -> Result<()> {
    let (db, operation, whole) = (store.call.db, store.operation(&table.namespace), <&Doc>::default());
    let mut changed = foldhash::HashSet::default();
    for place in 0..rows.len() {
        store.call.interrupt.tick()?;
        let row = rows.get(place)?;
        let filter = doc! { "_id": row[0].to_bson() };
        let document = match assignees {
            None => {
                db.find_and_delete(operation, Delete { filter: &filter, hint: None, sort: whole, multi: false }, whole)?
            }
            Some(assignees) if changed.insert(filter.as_bytes().to_vec()) => {
                let mut fields = DocBuf::new();
                for (assignee, values) in assignees.iter().zip(row[1..].chunks(2)) {
                    fields.push(assignee.path.join("."), assignee.stored(&values[1], &values[0])?);
                    crate::datum::check_size(fields.size())?;
                }
                let change = doc! { "$set": fields };
                let update = Update { keep_empty_timestamps: true, ..Update::new(&filter, Value::Document(&change)) };
                db.find_and_update(operation, update, Returning { new: true, projection: whole })?.1
            }
            Some(_) => None,
        };
        document.map_or(Ok(()), |document| note(&document))?;
    }
    Ok(())
}
