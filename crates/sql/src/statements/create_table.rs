//! `CREATE TABLE`. Its columns become a `$jsonSchema` validator, and its keys unique indexes.

use skink_value::{ArrayBuf, DocBuf, doc};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, Ident, IndexColumn, NullsDistinctOption, TableConstraint};

use super::define::index_spec;
use super::document::Assignee;
use super::insert::Insertion;
use crate::bind::{Binder, folded, is_named, table_name, target_of};
use crate::datum::cast::Target;
use crate::error::refuse;
use crate::rows::MOST_COLUMNS;
use crate::table::{DEFAULT_PREFIX, Declared, SCHEMA_TITLE, Table};
use crate::{Action, Error, Outcome, Result, Type};

/// A unique key, by its index's name and its columns.
struct Key<'s> {
    name: Option<&'s Ident>,
    columns: Vec<Ident>,
    is_primary: bool,
    nulls_collide: bool,
}

pub fn create_table(binder: &mut Binder<'_>, create: &ast::CreateTable) -> Result<Outcome> {
    let plain = CreateTableBuilder::new(create.name.clone())
        .if_not_exists(create.if_not_exists)
        .columns(create.columns.clone());
    let plain = plain.constraints(create.constraints.clone()).query(create.query.clone()).build();
    let has_both = create.query.is_some() && !create.columns.is_empty();
    refuse(&[
        (create.temporary, "a temporary table"),
        (has_both || plain.to_string() != create.to_string(), "this form of CREATE TABLE"),
    ])?;
    let (store, name) = (binder.store, table_name(&create.name, binder.store)?);
    if let Some(existing) = store.table_for(Action::CreateCollection, &name.value, name.quote_style.is_some())? {
        ensure!(create.if_not_exists, DUPLICATE_TABLE, "relation \"{}\" already exists", existing.name());
        return Ok(
            Outcome::done("CREATE TABLE").noting(format!("relation \"{}\" already exists, skipping", existing.name()))
        );
    }
    let table = Table::absent(store.namespace(&name.value)?);
    let operation = store.operation(&table.namespace);
    if let Some(query) = &create.query {
        store.permit(Action::Insert, Some(table.name()))?;
        let query = binder.query(query)?;
        let assignee =
            |column: &crate::Column| Assignee { path: vec![column.name.clone()], declared: None, is_exact: true };
        let (assignees, rows) = (Vec::from_iter(query.columns.iter().map(assignee)), super::collect(binder, &query)?);
        super::document::check_distinct(&assignees)?;
        store.call.db.create_collection(operation, Default::default())?;
        Insertion::of(assignees).run(binder, &table, &rows, &mut |_| Ok(()))?;
        return Ok(Outcome::done(format!("SELECT {}", rows.len())));
    }

    ensure!(create.columns.len() <= MOST_COLUMNS, LIMIT_EXCEEDED, "a table can declare at most {MOST_COLUMNS} columns");
    let (mut columns, mut keys) = (Vec::<Declared>::new(), Vec::new());
    for column in &create.columns {
        let is_new = columns.iter().all(|other| other.name != column.name.value);
        ensure!(is_new, DUPLICATE_COLUMN, "column \"{}\" specified more than once", column.name.value);
        columns.push(declare(binder, column, &mut keys).map_err(|error| binder.locate(error, column))?);
    }
    for constraint in &create.constraints {
        keys.push(key_of(constraint).map_err(|error| binder.locate(error, constraint))?);
    }
    ensure!(keys.iter().filter(|key| key.is_primary).count() <= 1, SYNTAX, "a table can have only one primary key");
    // The primary key first, for it makes its columns required.
    keys.sort_by_key(|key| !key.is_primary);
    let indexes = keys.iter().map(|key| key.index(table.name(), &mut columns)).collect::<Result<Vec<_>>>()?;
    store.call.db.create_collection(operation, &validator(&columns))?;
    for index in indexes.iter().flatten() {
        store.permit(Action::CreateIndex, Some(table.name()))?;
        store.call.db.create_indexes(operation, &[index], false)?;
    }
    Ok(Outcome::done("CREATE TABLE"))
}

fn declare<'s>(binder: &mut Binder<'_>, column: &'s ast::ColumnDef, keys: &mut Vec<Key<'s>>) -> Result<Declared> {
    let name = column.name.value.clone();
    ensure!(
        !name.contains(['.', '\0']) && !name.starts_with('$'),
        INVALID_NAME,
        "a column's name cannot have a dot, or begin with $"
    );
    let mut declared = Declared { name, target: target_of(&column.data_type)?, is_required: false, default: None };
    for option in &column.options {
        let key = |is_primary, nulls_collide| Key {
            name: option.name.as_ref(),
            columns: vec![column.name.clone()],
            is_primary,
            nulls_collide,
        };
        match &option.option {
            ColumnOption::Null => {}
            ColumnOption::NotNull => declared.is_required = true,
            ColumnOption::Default(default) => declared.default = Some(default.to_string()),
            ColumnOption::PrimaryKey(primary) if primary.characteristics.is_none() => keys.push(key(true, true)),
            ColumnOption::Unique(unique) if unique.characteristics.is_none() => {
                keys.push(key(false, unique.nulls_distinct == NullsDistinctOption::NotDistinct))
            }
            other => return Err(Error::unsupported(format_args!("the constraint {other}"))),
        }
    }
    if let Some(default) = Assignee::declared(&declared).bind(binder, None)?.as_constant() {
        declared.target.assign(default)?;
    }
    Ok(declared)
}

fn key_of(constraint: &TableConstraint) -> Result<Key<'_>> {
    let (name, columns, is_primary, nulls_collide) = match constraint {
        TableConstraint::PrimaryKey(key) if key.characteristics.is_none() && key.include.is_empty() => {
            (&key.name, &key.columns, true, true)
        }
        TableConstraint::Unique(key) if key.characteristics.is_none() && key.include.is_empty() => {
            (&key.name, &key.columns, false, key.nulls_distinct == NullsDistinctOption::NotDistinct)
        }
        other => return Err(Error::unsupported(format_args!("the constraint {other}"))),
    };
    let ident = |column: &IndexColumn| match &column.column.expr {
        ast::Expr::Identifier(name) => Ok(name.clone()),
        _ => Err(Error::unsupported("a key that is not of columns")),
    };
    Ok(Key {
        name: name.as_ref(),
        columns: columns.iter().map(ident).collect::<Result<_>>()?,
        is_primary,
        nulls_collide,
    })
}

impl Key<'_> {
    /// `None` for `_id`, which is unique already.
    fn index(&self, table: &str, declared: &mut [Declared]) -> Result<Option<DocBuf>> {
        let (mut pattern, mut names) = (DocBuf::new(), Vec::new());
        for name in &self.columns {
            let column = declared.iter_mut().find(|column| is_named(&column.name, name));
            let column = column
                .ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{}\" named in key does not exist", name.value))?;
            column.is_required |= self.is_primary;
            pattern.push(&column.name, 1);
            names.push(column.name.clone());
        }
        let suffix = if self.is_primary { "pkey".to_owned() } else { format!("{}_key", names.join("_")) };
        let name = self.name.map_or_else(|| format!("{table}_{suffix}"), folded);
        Ok((names != ["_id"]).then(|| index_spec(&name, &pattern, Some(self.nulls_collide), declared)))
    }
}

fn validator(columns: &[Declared]) -> DocBuf {
    let mut properties = DocBuf::new();
    for column in columns {
        let mut property = doc! { "title": column.target.name() };
        column
            .default
            .iter()
            .for_each(|default| _ = property.push("description", format!("{DEFAULT_PREFIX}{default}")));
        let types: &[&str] = match (&column.target, column.target.kind()) {
            (Target::ObjectId, _) => &["objectId"],
            (Target::Array(_), _) => &["array"],
            (_, Type::Bool) => &["bool"],
            (_, Type::Int4 | Type::Int8) => &["int", "long"],
            (_, Type::Float8 | Type::Numeric) => &["number"],
            (_, Type::Text | Type::Time | Type::Interval) => &["string"],
            (_, Type::Bytea | Type::Uuid) => &["binData"],
            (_, Type::Date | Type::Timestamp | Type::TimestampTz) => &["date"],
            (_, Type::Jsonb | Type::Unknown) => &[],
        };
        if !types.is_empty() {
            property
                .push("bsonType", types.iter().chain((!column.is_required).then_some(&"null")).collect::<ArrayBuf>());
        }
        match column.target {
            Target::SmallInt => _ = property.push("minimum", i32::from(i16::MIN)).push("maximum", i32::from(i16::MAX)),
            Target::Plain(Type::Int4) => _ = property.push("minimum", i32::MIN).push("maximum", i32::MAX),
            Target::Varchar(length) => _ = property.push("maxLength", length as i32),
            _ => {}
        }
        properties.push(&column.name, property);
    }
    let mut schema = doc! { "title": SCHEMA_TITLE, "properties": properties };
    let required: ArrayBuf = columns.iter().filter(|column| column.is_required).map(|column| &column.name).collect();
    if !required.is_empty() {
        schema.push("required", required);
    }
    doc! { "validator": doc! { "$jsonSchema": schema } }
}
