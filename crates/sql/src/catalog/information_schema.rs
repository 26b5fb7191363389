//! The tables of `information_schema`, which the SQL standard defines.

use super::inventory::Inventory;
use super::types::PgType;
use super::{Definition, Rows, SCHEMAS, row};
use crate::Result;
use crate::datum::cast::Target;
use crate::store::Store;

#[rustfmt::skip]
pub static TABLES: &[Definition] = &[
    Definition {
        name: "columns",
        columns: "table_catalog table_schema table_name column_name ordinal_position:int column_default is_nullable data_type \
            character_maximum_length:int numeric_precision:int numeric_scale:int udt_name",
        constants: "udt_schema=pg_catalog is_identity=NO is_generated=NEVER collation_name",
        rows: columns,
    },
    Definition {
        name: "key_column_usage",
        columns: "constraint_catalog constraint_name table_catalog table_name column_name ordinal_position:int",
        constants: "constraint_schema=public table_schema=public position_in_unique_constraint",
        rows: key_columns,
    },
    Definition {
        name: "referential_constraints",
        columns: "constraint_catalog constraint_schema constraint_name unique_constraint_catalog unique_constraint_schema \
            unique_constraint_name match_option update_rule delete_rule",
        constants: "",
        rows: |_| Ok(Vec::new()),
    },
    Definition {
        name: "schemata",
        columns: "catalog_name schema_name schema_owner",
        constants: "",
        rows: |store| Ok(SCHEMAS.iter().map(|&(_, name)| row![store.database, name, store.user]).collect()),
    },
    Definition {
        name: "table_constraints",
        columns: "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name constraint_type",
        constants: "is_deferrable=NO initially_deferred=NO",
        rows: |store| {
            let (database, keys) = (store.database, Inventory::of(store)?.indexes().filter(|(_, index)| index.is_primary));
            Ok(keys.map(|(table, key)| row![database, "public", &*key.name, database, "public", table.name(), "PRIMARY KEY"]).collect())
        },
    },
    Definition {
        name: "tables",
        columns: "table_catalog table_schema table_name table_type is_insertable_into",
        constants: "",
        rows: |store| Ok(Inventory::of(store)?.tables.iter().map(|table| {
            let (kind, takes_rows) = if table.view.is_some() { ("VIEW", "NO") } else { ("BASE TABLE", "YES") };
            row![store.database, "public", table.name(), kind, takes_rows]
        }).collect()),
    },
    Definition {
        name: "views",
        columns: "table_catalog table_schema table_name view_definition",
        constants: "is_updatable=NO",
        rows: |store| {
            let views = Inventory::of(store)?.tables.iter().filter(|table| table.view.is_some());
            Ok(views.map(|view| row![store.database, "public", view.name(), view.view.as_deref()]).collect())
        },
    },
];

fn columns(store: &Store<'_>) -> Result<Rows> {
    let mut rows = Vec::new();
    for table in &Inventory::of(store)?.tables {
        for (place, column) in table.attributes(store)?.iter().enumerate() {
            let (length, precision, scale) = match column.target {
                Target::Varchar(length) => (Some(length), None, None),
                Target::Numeric { precision, scale } => (None, Some(precision), Some(scale)),
                _ => (None, None, None),
            };
            let (kind, is_nullable) =
                (PgType::describing(&column.target).0, if column.is_required { "NO" } else { "YES" });
            let mut row =
                row![store.database, "public", table.name(), &*column.name, place + 1, column.default.as_deref()];
            row.extend(row![is_nullable, kind.name, length, precision, scale, kind.short_name]);
            rows.push(row);
        }
    }
    Ok(rows)
}

fn key_columns(store: &Store<'_>) -> Result<Rows> {
    let (mut rows, database) = (Vec::new(), store.database);
    for (table, index) in Inventory::of(store)?.indexes().filter(|(_, index)| index.is_primary) {
        let keys = index.keys.iter().enumerate();
        rows.extend(
            keys.map(|(place, key)| row![database, &*index.name, database, table.name(), &*key.path, place + 1]),
        );
    }
    Ok(rows)
}
