//! `CREATE`, `DROP` and `TRUNCATE`. A table's columns become a `$jsonSchema` validator, and its keys unique indexes.

use skink_db::internal::{Delete, Operation};
use skink_query::index::IndexSpec;
use skink_value::{ArrayBuf, ByteSlice, Doc, DocBuf, Namespace, Value, doc};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{
    self, ColumnOption, Ident, IndexColumn, IndexType, NullsDistinctOption, ObjectType, OrderBySort, TableConstraint,
};

use super::document::Assignee;
use super::insert::Insertion;
use crate::bind::{Binder, folded, is_named, table_name, target_of};
use crate::datum::cast::Target;
use crate::error::refuse;
use crate::rows::MOST_COLUMNS;
use crate::store::Store;
use crate::table::{DEFAULT_PREFIX, Declared, SCHEMA_TITLE, Table};
use crate::{Action, Error, Outcome, Result, Type};

/// In SQL, rows with a NULL in a unique key never collide, so such an index holds only these types.
const NOT_NULL: [&str; 11] =
    ["number", "string", "symbol", "object", "array", "binData", "objectId", "bool", "date", "timestamp", "regex"];

/// A change that no transaction can hold.
pub enum Lasting {
    CreateIndex(Namespace, DocBuf),
    DropIndex(Namespace, String),
    DropTable(Namespace),
}

impl Lasting {
    /// Whether no statement could tell if it were made later.
    pub fn can_wait(&self) -> bool {
        matches!(self, Self::CreateIndex(_, spec) if !spec.contains("unique"))
    }

    pub fn apply(&self, call: crate::Call<'_>) -> Result<()> {
        Ok(match self {
            Self::CreateIndex(namespace, spec) => {
                call.db.create_indexes(Operation::new(namespace, call.interrupt), &[spec], false).map(drop)
            }
            Self::DropIndex(namespace, name) => call.db.drop_indexes(namespace, Value::string(name)).map(drop),
            Self::DropTable(namespace) => call.db.drop_collection(namespace).map(drop),
        }?)
    }
}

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

/// `unique` says whether NULLs collide.
fn index_spec(name: &str, pattern: &Doc, unique: Option<bool>, declared: &[Declared]) -> DocBuf {
    let mut spec = doc! { "key": pattern, "name": name };
    let is_required = |path: &[u8]| {
        path == b"_id" || declared.iter().any(|column| column.is_required && column.name.as_bytes() == path)
    };
    let mut filter = DocBuf::new();
    for field in pattern.iter().filter(|field| unique == Some(false) && !is_required(field.name())) {
        filter.push(field.name(), doc! { "$type": NOT_NULL.iter().collect::<ArrayBuf>() });
    }
    unique.iter().for_each(|_| _ = spec.push("unique", true));
    if !filter.is_empty() {
        spec.push("partialFilterExpression", filter);
    }
    spec
}

/// Whether equal keys without NULLs always collide in it.
pub(super) fn is_plain_unique(index: &IndexSpec) -> bool {
    let not_null = doc! { "$type": NOT_NULL.iter().collect::<ArrayBuf>() };
    let mut tests = index.as_doc().get("partialFilterExpression").and_then(Value::as_doc).into_iter().flatten();
    index.collation().is_simple()
        && tests.all(|test| {
            index.key_pattern().contains(test.name()) && test.value().is_identical(Value::Document(&not_null))
        })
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

pub fn create_index(binder: &mut Binder<'_>, create: &ast::CreateIndex) -> Result<(Outcome, Vec<Lasting>)> {
    let has_options = !(create.include.is_empty()
        && create.with.is_empty()
        && create.index_options.is_empty()
        && create.alter_options.is_empty());
    refuse(&[
        (create.predicate.is_some(), "an index with WHERE"),
        (!matches!(create.using, None | Some(IndexType::BTree)), "an index that is not a btree"),
        (has_options || create.r#async, "an index with INCLUDE or other options"),
    ])?;
    let (table, mut pattern) = (binder.existing_table(&create.table_name, Action::CreateIndex)?, DocBuf::new());
    for IndexColumn { column, operator_class } in &create.columns {
        refuse(&[(
            operator_class.is_some() || column.options.nulls_first.is_some(),
            "an operator class or NULLS in an index",
        )])?;
        let path = binder.path_in(&table, &column.expr)?;
        pattern.push(path, if column.options.sort == Some(OrderBySort::Desc) { -1 } else { 1 });
    }
    let name = match &create.name {
        Some(name) => folded(&table_name(name, binder.store)?),
        None => format!(
            "{}_{}_idx",
            table.name(),
            Vec::from_iter(pattern.iter().map(|field| field.name().to_str_lossy().replace('.', "_"))).join("_")
        ),
    };
    let done = Outcome::done("CREATE INDEX");
    if table.indexes().any(|index| index.name() == name) {
        ensure!(create.if_not_exists, DUPLICATE_TABLE, "relation \"{name}\" already exists");
        return Ok((done.noting(format!("relation \"{name}\" already exists, skipping")), Vec::new()));
    }
    let spec =
        index_spec(&name, &pattern, create.unique.then_some(create.nulls_distinct == Some(false)), &table.declared);
    IndexSpec::parse(&spec, false)?;
    // A table that this transaction has made, and that is still empty, gets its index within the transaction.
    if table.outline.documents == 0 && binder.store.call.db.collection(&table.namespace)?.is_none() {
        binder.store.call.db.create_indexes(binder.store.operation(&table.namespace), &[&spec], false)?;
        return Ok((done, Vec::new()));
    }
    Ok((done, vec![Lasting::CreateIndex(table.namespace.clone(), spec)]))
}

pub fn drop_objects(
    binder: &Binder<'_>,
    kind: ObjectType,
    names: &[ast::ObjectName],
    if_exists: bool,
) -> Result<(Outcome, Vec<Lasting>)> {
    let (store, mut outcome, mut changes) = (binder.store, Outcome::done(format!("DROP {kind}")), Vec::new());
    for syntax in names {
        let name = table_name(syntax, store)?;
        let change = match kind {
            ObjectType::Index => find_index(store, &name)?,
            ObjectType::Table | ObjectType::View => {
                let table = store.table_for(Action::DropCollection, &name.value, name.quote_style.is_some())?;
                let is_such = table.as_ref().is_none_or(|table| table.outline.is_view == (kind == ObjectType::View));
                ensure!(is_such, WRONG_OBJECT, "\"{}\" is not a {}", name.value, kind.to_string().to_lowercase());
                table.map(|table| Lasting::DropTable(table.namespace.clone()))
            }
            other => return Err(Error::unsupported(format_args!("DROP {other}"))),
        };
        let missing = format!("{} \"{}\" does not exist", kind.to_string().to_lowercase(), name.value);
        match change {
            Some(change) => changes.push(change),
            None if if_exists => outcome = outcome.noting(format!("{missing}, skipping")),
            None if kind == ObjectType::Index => {
                return Err(binder.locate(error!(UNDEFINED_OBJECT, "{missing}"), syntax));
            }
            None => return Err(binder.locate(error!(UNDEFINED_TABLE, "{missing}"), syntax)),
        }
    }
    Ok((outcome, changes))
}

/// Each collection names its own indexes, so the name may need its table's before it.
fn find_index(store: &Store<'_>, name: &Ident) -> Result<Option<Lasting>> {
    let mut found = Vec::new();
    for collection in store.call.db.collections(Some(store.database))? {
        let table = collection.namespace.collection();
        let is_it = |index: &str| is_named(index, name) || is_named(&format!("{table}.{index}"), name);
        for index in collection.indexes.iter().filter(|index| is_it(&index.name)) {
            store.permit(Action::DropIndex, Some(table))?;
            found.push(Lasting::DropIndex(collection.namespace.clone(), index.name.clone()));
        }
    }
    ensure!(
        found.len() <= 1,
        AMBIGUOUS_COLUMN,
        "several tables have an index \"{}\": put the table's name before it",
        name.value
    );
    Ok(found.pop())
}

pub fn truncate(binder: &Binder<'_>, truncate: &ast::Truncate) -> Result<Outcome> {
    refuse(&[(
        truncate.partitions.is_some() || truncate.if_exists || truncate.on_cluster.is_some(),
        "this form of TRUNCATE",
    )])?;
    for target in &truncate.table_names {
        let (table, everything) = (binder.existing_table(&target.name, Action::Remove)?, Default::default());
        let delete = Delete { filter: everything, hint: None, sort: everything, multi: true };
        binder.store.call.db.delete(binder.store.operation(&table.namespace), delete)?;
    }
    Ok(Outcome::done("TRUNCATE TABLE"))
}
