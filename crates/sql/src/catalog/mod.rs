//! The tables, functions and types by which PostgreSQL's tools learn what a database holds.

use crate::store::Store;
use crate::{Column, Datum, Result, Type};

pub(crate) type Inquiry = fn(&[Datum], &Store<'_>) -> Result<Datum>;

pub(crate) struct Relation {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Datum>>,
}

pub(crate) fn relation(schema: Option<&str>, name: &str, store: &Store<'_>) -> Result<Option<Relation>> {
    if !matches!((schema, name), (None | Some("pg_catalog"), "pg_tables")) {
        return Ok(None);
    }
    let columns = vec![Column::new("schemaname", Type::Text), Column::new("tablename", Type::Text)];
    let rows = store.table_names()?.into_iter().map(|name| vec![Datum::text("public"), Datum::text(name)]).collect();
    Ok(Some(Relation { columns, rows }))
}

pub(crate) fn function(name: &str) -> Option<Inquiry> {
    match name {
        "current_database" | "current_catalog" => Some(|_, store| Ok(Datum::text(store.database))),
        "current_user" | "session_user" | "user" => Some(|_, store| Ok(Datum::text(store.user))),
        "current_setting" => Some(|arguments, store| {
            let name = arguments.first().unwrap_or(&Datum::Null).string()?;
            store.settings.show(&name).map(Datum::text)
        }),
        _ => None,
    }
}

pub(crate) fn cast(type_name: &str) -> Option<Inquiry> {
    (type_name == "oid").then_some(|arguments, _| arguments[0].cast(Type::Int8))
}
