//! Creating and dropping indexes.

use std::sync::Arc;

use skink_query::Interrupt;
use skink_query::index::{Index, IndexSpec};
use skink_store::{TableId, TableKind, Transaction};
use skink_value::{Collation, Doc, Namespace, Result, Value, bail, doc, ensure, error};

use crate::catalog::{Collection, CollectionOptions, StorageChoices};
use crate::changes::note;
use crate::error::Coded;
use crate::transaction::Step;
use crate::{Db, Operation, Within, index_build};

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
        let namespace = operation.namespace;
        let parse_all = |collation: &Collation| -> Result<Vec<Arc<IndexSpec>>> {
            specs.iter().map(|spec| parse(spec, collation, ignore_unknown_options)).collect()
        };
        let is_missing = self.find_collection(&self.snapshot_for(operation), namespace)?.is_none();
        if is_missing {
            parse_all(Collation::simple())?;
        }
        let created_collection =
            is_missing && self.create_if_missing(operation, &CollectionOptions::default())?.is_none();
        let add = |collection: &Collection, build: &mut dyn FnMut(&[Arc<IndexSpec>]) -> Result<()>| {
            let mut all: Vec<Arc<IndexSpec>> = collection.indexes.iter().map(|index| Arc::clone(&index.spec)).collect();
            let before = all.len();
            for spec in parse_all(collection.collation())? {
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
                build(&all[before..])?;
            }
            Ok(IndexesCreated { before, after: all.len(), created_collection })
        };
        if let Within::Transaction(transaction) = operation.within {
            let collection = self.existing(&self.snapshot_for(operation), namespace)?;
            return add(&collection, &mut |specs| self.add_empty_indexes(transaction.step(), &collection, specs));
        }
        self.as_only_build(namespace, operation.interrupt, |collection| {
            add(collection, &mut |specs| index_build::build(self, collection, specs, None, operation.interrupt))
        })
    }

    /// Within a transaction there is no building, so only a collection that it has just created can get an index.
    fn add_empty_indexes(&self, mut step: Step<'_>, collection: &Collection, specs: &[Arc<IndexSpec>]) -> Result<()> {
        let snapshot = step.snapshot();
        ensure!(
            snapshot.kind(collection.records).is_none() && snapshot.totals(collection.records).entries == 0,
            OperationNotSupportedInTransaction,
            "in a transaction, only a collection that it has created and that is still empty can get a new index"
        );
        let indexes = self.new_indexes(&mut step, collection, specs)?;
        collection.announce_indexes(&mut step, "createIndexes", &indexes);
        collection.change(&mut step, |entry| entry.indexes.extend(indexes))?;
        step.finish(None)
    }

    /// Creates their tables.
    pub(crate) fn new_indexes(
        &self,
        transaction: &mut Transaction,
        collection: &Collection,
        specs: &[Arc<IndexSpec>],
    ) -> Result<Vec<Index>> {
        let options = CollectionOptions::parse(&collection.options)?;
        let new_index = |spec: &Arc<IndexSpec>| {
            let id = transaction.create_table(self.index_kind(spec, &options)?).0;
            Ok(Index { id, spec: Arc::clone(spec), multikey: Default::default() })
        };
        specs.iter().map(new_index).collect()
    }

    /// Waits for the collection's index build, if it has one, and keeps others out while `body` runs.
    pub(crate) fn as_only_build<T>(
        &self,
        namespace: &Namespace,
        interrupt: &Interrupt,
        body: impl FnOnce(&Arc<Collection>) -> Result<T>,
    ) -> Result<T> {
        let activity = Arc::clone(&self.existing(&self.snapshot(), namespace)?.activity);
        let _only_build = loop {
            match activity.index_build.try_lock_for(Interrupt::LONGEST_WAIT) {
                Some(turn) => break turn,
                None => interrupt.check()?,
            }
        };
        // The build that was waited for has changed the entry.
        let collection = self.existing(&self.snapshot(), namespace)?;
        ensure!(Arc::ptr_eq(&activity, &collection.activity), IndexBuildAborted, "the collection was dropped");
        body(&collection)
    }

    /// `which` is the command's `index`: a name, `"*"`, an array of names or a key pattern.
    /// Returns how many indexes there were.
    pub fn drop_indexes(&self, namespace: &Namespace, which: Value<'_>) -> Result<usize> {
        self.transact(&Interrupt::attached(), |mut transaction| {
            let collection = self.existing(transaction.snapshot(), namespace)?;
            let id_of = |which| Ok(collection.indexes[find(&collection, which)?].id);
            let doomed: Vec<u64> = match which {
                Value::String(all) if all == "*" => collection.indexes[1..].iter().map(|index| index.id).collect(),
                Value::Array(names) if names.iter().all(|name| name.as_string().is_some()) => {
                    names.iter().map(id_of).collect::<Result<_>>()?
                }
                which => vec![id_of(which)?],
            };
            ensure!(!doomed.contains(&collection.id_index().id), InvalidOptions, "the _id index cannot be dropped");
            if !doomed.is_empty() {
                collection
                    .change(&mut transaction, |entry| entry.indexes.retain(|index| !doomed.contains(&index.id)))?;
                doomed.iter().for_each(|&id| transaction.drop_table(TableId(id)));
                let dropped = collection.indexes.iter().filter(|index| doomed.contains(&index.id));
                collection.announce_indexes(&mut transaction, "dropIndexes", dropped);
            }
            note::commit(transaction, Doc::EMPTY).map(|()| collection.indexes.len())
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

/// An index takes its collection's collation unless it names one, or is of a kind that cannot have any.
fn parse(spec: &Doc, default: &Collation, ignore_unknown_options: bool) -> Result<Arc<IndexSpec>> {
    let mut parsed = IndexSpec::parse(spec, ignore_unknown_options)?;
    let is_version_1 = parsed.as_doc().get("v").is_some_and(|version| matches!(version, Value::Int32(1)));
    let has_own_order = parsed.key_pattern().iter().any(|field| matches!(field.value().as_str(), Some("text" | "2d")));
    if let Some(collation) = default.as_doc().filter(|_| !spec.contains("collation") && !is_version_1 && !has_own_order)
    {
        parsed = parsed.with_option("collation", Value::Document(collation))?;
    }
    let agrees = !parsed.has_key_pattern(&doc! { "_id": 1 }) || parsed.collation() == default;
    ensure!(agrees, BadValue, "the _id index must have its collection's collation");
    storage_choices(&parsed).map(|_| Arc::new(parsed))
}

/// The place of the index that has this name or key pattern.
pub fn find(collection: &Collection, which: Value<'_>) -> Result<usize> {
    let places = |matches: &dyn Fn(&IndexSpec) -> bool| -> Vec<usize> {
        (0..collection.indexes.len()).filter(|&place| matches(&collection.indexes[place].spec)).collect()
    };
    match which {
        Value::String(name) => (places(&|spec| name == spec.name()).pop())
            .ok_or_else(|| error!(IndexNotFound, "index not found with name [{name}]")),
        Value::Document(pattern) => match places(&|spec| spec.has_key_pattern(pattern))[..] {
            [] => Err(error!(IndexNotFound, "can't find index with key: {pattern}")),
            [place] => Ok(place),
            _ => Err(error!(181, "several indexes have the key {pattern}: name the one you mean")),
        },
        _ => bail!(
            TypeMismatch,
            "'index' must be a name, an array of names or a key pattern, not of type {}",
            which.kind()
        ),
    }
}
