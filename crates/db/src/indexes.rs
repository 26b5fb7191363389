//! Creating and dropping indexes.

use std::sync::Arc;

use skink_query::Interrupt;
use skink_query::index::{Index, IndexSpec};
use skink_store::{TableId, TableKind};
use skink_value::{Collation, Doc, Namespace, Result, Value, bail, compare_documents, ensure, error};

use crate::catalog::{Collection, CollectionOptions, StorageChoices};
use crate::error::Coded;
use crate::{Db, Operation, index_build};

const MOST_INDEXES: usize = 64;

#[derive(Debug)]
pub struct IndexesCreated {
    pub before: usize,
    pub after: usize,
    pub created_collection: bool,
}

impl Db {
    /// Builds those of the indexes that do not exist yet, all or none. Reads and writes go on meanwhile.
    pub fn create_indexes(
        &self,
        operation: Operation<'_>,
        specs: &[&Doc],
        ignore_unknown_options: bool,
    ) -> Result<IndexesCreated> {
        ensure!(!specs.is_empty(), BadValue, "createIndexes needs at least one index");
        let parse = |spec: &&Doc| {
            let spec = IndexSpec::parse(spec, ignore_unknown_options)?;
            storage_choices(&spec).map(|_| Arc::new(spec))
        };
        let specs: Vec<Arc<IndexSpec>> = specs.iter().map(parse).collect::<Result<_>>()?;
        let created_collection = self.create_if_missing(operation.namespace, &CollectionOptions::default())?.is_none();

        let activity = Arc::clone(&self.existing(&self.store.snapshot(), operation.namespace)?.activity);
        let _only_build = activity.index_build.lock();
        // The build that was waited for may have added the same indexes.
        let collection = self.existing(&self.store.snapshot(), operation.namespace)?;
        ensure!(Arc::ptr_eq(&activity, &collection.activity), IndexBuildAborted, "the collection was dropped");
        let mut all: Vec<Arc<IndexSpec>> = collection.indexes.iter().map(|index| Arc::clone(&index.spec)).collect();
        let before = all.len();
        for spec in specs {
            if !all.iter().try_fold(false, |found, other| Ok(found || spec.is_satisfied_by(other)?))? {
                all.push(spec);
                ensure!(
                    all.len() <= MOST_INDEXES,
                    CannotCreateIndex,
                    "a collection has at most {MOST_INDEXES} indexes"
                );
            }
        }
        if all.len() > before {
            index_build::build(self, &collection, &all[before..], operation.interrupt)?;
        }
        Ok(IndexesCreated { before, after: all.len(), created_collection })
    }

    /// `which` is the command's `index`: a name, `"*"`, an array of names or a key pattern.
    /// Returns how many indexes there were.
    pub fn drop_indexes(&self, namespace: &Namespace, which: Value<'_>) -> Result<usize> {
        self.transact(&Interrupt::default(), |mut transaction| {
            let collection = self.existing(transaction.snapshot(), namespace)?;
            let doomed: Vec<u64> = match which {
                Value::String(all) if all == "*" => collection.indexes[1..].iter().map(|index| index.id).collect(),
                Value::Array(names) => names.iter().map(|name| named(&collection, name)).collect::<Result<_>>()?,
                Value::Document(pattern) => vec![with_pattern(&collection, pattern)?],
                name => vec![named(&collection, name)?],
            };
            ensure!(!doomed.contains(&collection.id_index().id), InvalidOptions, "the _id index cannot be dropped");
            if !doomed.is_empty() {
                collection
                    .change(&mut transaction, |entry| entry.indexes.retain(|index| !doomed.contains(&index.id)))?;
                doomed.iter().for_each(|&id| transaction.drop_table(TableId(id)));
            }
            transaction.commit().coded().map(|_| collection.indexes.len())
        })
    }

    /// An index's own choice comes first, then its collection's default, then the server's.
    pub(crate) fn index_kind(&self, spec: &IndexSpec, options: &CollectionOptions) -> Result<TableKind> {
        let chosen = storage_choices(spec)?.prefix_compression.or(options.index_defaults.prefix_compression);
        Ok(TableKind::Index { prefix_compression: chosen.unwrap_or(self.options.index_prefix_compression) })
    }

    /// Drops the tables that no collection refers to. Only a crash during an index build leaves any.
    pub(crate) fn drop_unfinished_indexes(&self) -> Result<()> {
        let mut transaction = self.store.begin();
        let mut orphans: foldhash::HashSet<TableId> = transaction.snapshot().tables().collect();
        orphans.remove(&TableId::CATALOG);
        for collection in self.catalog.list(transaction.snapshot(), None)? {
            collection.tables().for_each(|table| _ = orphans.remove(&table));
        }
        orphans.into_iter().for_each(|table| transaction.drop_table(table));
        transaction.commit().coded().map(drop)
    }
}

fn storage_choices(spec: &IndexSpec) -> Result<StorageChoices> {
    let option = spec.as_doc().get("storageEngine").and_then(Value::as_doc);
    option.map_or_else(|| Ok(StorageChoices::default()), StorageChoices::parse_for_index)
}

fn named(collection: &Collection, name: Value<'_>) -> Result<u64> {
    let Value::String(name) = name else {
        bail!(TypeMismatch, "'index' must be a name, an array of names or a key pattern, not of type {}", name.kind())
    };
    let index = collection.indexes.iter().find(|index| name == index.spec.name());
    index.map(|index| index.id).ok_or_else(|| error!(IndexNotFound, "index not found with name [{name}]"))
}

fn with_pattern(collection: &Collection, pattern: &Doc) -> Result<u64> {
    let matches = |index: &&Index| compare_documents(index.spec.key_pattern(), pattern, Collation::simple()).is_eq();
    match collection.indexes.iter().filter(matches).collect::<Vec<_>>()[..] {
        [] => Err(error!(IndexNotFound, "can't find index with key: {pattern}")),
        [index] => Ok(index.id),
        _ => Err(error!(181, "several indexes have the key {pattern}: name the one to drop")),
    }
}
