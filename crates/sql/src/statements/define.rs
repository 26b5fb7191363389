//! `CREATE INDEX`, `DROP` and `TRUNCATE`.

use skink_db::internal::{Delete, Operation};
use skink_query::index::IndexSpec;
use skink_value::{ArrayBuf, ByteSlice, Doc, DocBuf, Namespace, Value, doc};
use sqlparser::ast::{self, Ident, IndexColumn, IndexType, ObjectType, OrderBySort};

use crate::bind::{Binder, folded, is_named, table_name};
use crate::error::refuse;
use crate::store::Store;
use crate::table::Declared;
use crate::{Action, Error, Outcome, Result};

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

/// `unique` says whether NULLs collide.
pub(super) fn index_spec(name: &str, pattern: &Doc, unique: Option<bool>, declared: &[Declared]) -> DocBuf {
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
