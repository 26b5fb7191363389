//! Creating, dropping, renaming and describing collections. Each change is one transaction.

use std::sync::Arc;

use skink_query::Interrupt;
use skink_query::index::{Index, IndexSpec};
use skink_store::{Compressor, Snapshot, TableId, TableKind, Transaction};
use skink_value::{Doc, DocBuf, Namespace, Result, Value, doc, ensure, error};

use crate::catalog::{
    Cap, Catalog, Collection, CollectionOptions, Entry, SYSTEM_VIEWS, ValidatorOptions, ViewDefinition,
};
use crate::changes::{namespace_to_doc, note};
use crate::{Db, Operation, Within};

const LONGEST_NAMESPACE: usize = 255;

#[derive(Clone, Debug)]
pub struct CollectionInfo {
    pub namespace: Namespace,
    pub uuid: [u8; 16],
    /// As `listCollections` shows them.
    pub options: DocBuf,
    pub cap: Option<Cap>,
    pub compressor: Compressor,
    pub count: u64,
    /// The documents' total size as BSON.
    pub data_size: u64,
    /// What the documents took up in the data file at the last checkpoint. Until one has written any, it is what
    /// they take up in the journal.
    pub storage_size: u64,
    /// `_id_` first.
    pub indexes: Vec<IndexInfo>,
}

#[derive(Clone, Debug)]
pub struct IndexInfo {
    pub name: String,
    /// As `listIndexes` shows it.
    pub spec: DocBuf,
    pub prefix_compression: bool,
    pub storage_size: u64,
}

impl IndexInfo {
    /// A specification that gives this index whatever the collection's default collation.
    pub fn spec_with_collation(&self) -> DocBuf {
        let mut spec = self.spec.clone();
        if !spec.contains("collation") {
            spec.push("collation", doc! { "locale": "simple" });
        }
        spec
    }
}

impl Db {
    /// `options` holds the `create` command's own fields. Creating a collection again with the same ones succeeds.
    pub fn create_collection(&self, operation: Operation<'_>, options: &Doc) -> Result<()> {
        let (namespace, options) = (operation.namespace, CollectionOptions::parse(options)?);
        let is_plain = options.listed.is_empty() || namespace.collection() != SYSTEM_VIEWS;
        ensure!(is_plain, InvalidOptions, "{SYSTEM_VIEWS} takes no options");
        if let Some((view_on, pipeline)) = options.view {
            let is_alone = !matches!(operation.within, Within::Transaction(_));
            ensure!(is_alone, OperationNotSupportedInTransaction, "a view cannot be created in a transaction");
            let (namespace, collation) = (namespace.clone(), options.collation);
            return self.create_view(&ViewDefinition { namespace, view_on, pipeline, collation });
        }
        ensure!(!self.is_view(namespace)?, NamespaceExists, "{namespace} already exists, and is a view");
        let Some(existing) = self.create_if_missing(operation, &options)? else { return Ok(()) };
        ensure!(!matches!(operation.within, Within::Transaction(_)), NamespaceExists, "{namespace} already exists");
        let listed = &existing.options;
        ensure!(*listed == options.listed, NamespaceExists, "{namespace} already exists with other options: {listed}");
        Ok(())
    }

    /// Returns the collection if it was there already.
    pub(crate) fn create_if_missing(
        &self,
        operation: Operation<'_>,
        options: &CollectionOptions,
    ) -> Result<Option<Arc<Collection>>> {
        self.in_step(operation, |mut step| match self.catalog.get(step.snapshot(), operation.namespace)? {
            None => {
                self.create_in(&mut step, operation.namespace, options).and_then(|()| step.finish(None)).map(|()| None)
            }
            existing => Ok(existing),
        })
    }

    /// The transaction's snapshot has no such collection.
    pub(crate) fn create_in(
        &self,
        transaction: &mut Transaction,
        namespace: &Namespace,
        options: &CollectionOptions,
    ) -> Result<()> {
        self.check_replicable(namespace)?;
        check_new_name(transaction.snapshot(), namespace)?;
        self.refuse_view(transaction.snapshot(), namespace)?;
        ValidatorOptions::parse(&options.listed)?.check(namespace)?;
        let default = TableKind::DefaultRecords(self.options.compressor);
        let records = transaction.create_table(options.storage.compressor.map_or(default, TableKind::Records));
        let spec = Arc::new(IndexSpec::for_id(options.collation.clone()));
        let mut description = options.listed.clone();
        description.push("idIndex", spec.as_doc());
        let id = transaction.create_table(self.index_kind(&spec, options)?).0;
        let indexes = vec![Index { id, spec, multikey: Default::default() }];
        let (options, is_temporary) = (options.listed.clone(), options.is_temporary);
        let entry = Entry { uuid: random_uuid(), options, records, indexes, is_temporary };
        entry.insert(transaction, namespace)?;
        note::event(
            transaction,
            "create",
            namespace.as_str(),
            Some(&entry.uuid),
            &doc! { "operationDescription": description, "nsType": "collection" },
        );
        Ok(())
    }

    /// Returns how many indexes the collection had, if it existed. A view has none.
    pub fn drop_collection(&self, namespace: &Namespace) -> Result<Option<usize>> {
        if self.is_view(namespace)? {
            return Ok(self.redefine_view(namespace, |_| Ok(None))?.then_some(0));
        }
        let dropped =
            self.drop_all(None, |snapshot| Ok(self.catalog.get(snapshot, namespace)?.into_iter().collect()))?;
        Ok(dropped.first().map(|collection| collection.indexes.len()))
    }

    pub fn drop_database(&self, database: &str) -> Result<()> {
        Namespace::check_database(database)?;
        ensure!(database != "admin", IllegalOperation, "the 'admin' database cannot be dropped");
        self.drop_all(Some(database), |snapshot| self.catalog.list(snapshot, Some(database))).map(drop)
    }

    /// Drops what a crash has left of the collections that `$out` fills.
    pub(crate) fn drop_temporary_collections(&self) -> Result<()> {
        self.drop_all(None, |snapshot| {
            Ok(self.catalog.list(snapshot, None)?.into_iter().filter(|found| found.is_temporary).collect())
        })
        .map(drop)
    }

    /// `database` is given if these are all of its collections.
    fn drop_all(
        &self,
        database: Option<&str>,
        find: impl Fn(&Snapshot) -> Result<Vec<Arc<Collection>>>,
    ) -> Result<Vec<Arc<Collection>>> {
        self.transact(&Interrupt::attached(), |mut transaction| {
            let collections = find(transaction.snapshot())?;
            for collection in &collections {
                collection.drop_with_tables(&mut transaction)?;
                collection.announce(&mut transaction, "drop", Doc::EMPTY);
            }
            if let Some(database) = database.filter(|_| !collections.is_empty()) {
                note::event(&mut transaction, "dropDatabase", database, None, Doc::EMPTY);
            }
            note::commit(transaction, Doc::EMPTY)?;
            collections.iter().for_each(|collection| self.catalog.forget(collection));
            Ok(collections)
        })
    }

    pub fn rename_collection(&self, from: &Namespace, to: &Namespace, drop_target: bool) -> Result<()> {
        ensure!(from != to, IllegalOperation, "a collection cannot be renamed to itself");
        let is_reserved = [from, to].iter().any(|name| name.collection() == SYSTEM_VIEWS);
        ensure!(!is_reserved, IllegalOperation, "{SYSTEM_VIEWS} cannot be renamed or replaced");
        self.transact(&Interrupt::attached(), |mut transaction| {
            let source = self.existing(transaction.snapshot(), from)?;
            self.check_replicable(to)?;
            check_new_name(transaction.snapshot(), to)?;
            let is_free = self.catalog.view(transaction.snapshot(), to)?.is_none();
            ensure!(is_free, NamespaceExists, "the target {to} is a view");
            let target = self.catalog.get(transaction.snapshot(), to)?;
            if let Some(target) = &target {
                ensure!(drop_target, NamespaceExists, "the target {to} exists; pass dropTarget to replace it");
                target.drop_with_tables(&mut transaction)?;
            }
            source.unlink(&mut transaction)?;
            Entry { is_temporary: false, ..Entry::clone(&source) }.insert(&mut transaction, to)?;
            let mut description = doc! { "to": namespace_to_doc(to.as_str()) };
            let mut details = description.clone();
            target.as_ref().inspect(|target| {
                _ = description.push("dropTarget", Value::Binary { subtype: 4, bytes: &target.uuid })
            });
            source.announce(&mut transaction, "rename", details.push("operationDescription", description));
            note::commit(transaction, Doc::EMPTY)?;
            target.iter().for_each(|target| self.catalog.forget(target));
            self.catalog.forget_name(from);
            Ok(())
        })
    }

    pub fn collection(&self, namespace: &Namespace) -> Result<Option<CollectionInfo>> {
        if self.is_oplog(namespace) {
            return self.oplog_info().map(Some);
        }
        let snapshot = self.snapshot();
        Ok(self.find_collection(&snapshot, namespace)?.map(|collection| describe(&collection, &snapshot)))
    }

    /// The collections of one database or of all, in order of namespace.
    pub fn collections(&self, database: Option<&str>) -> Result<Vec<CollectionInfo>> {
        let snapshot = self.snapshot();
        let mut all: Vec<_> =
            self.catalog.list(&snapshot, database)?.iter().map(|collection| describe(collection, &snapshot)).collect();
        if self.options.is_member && database.is_none_or(|database| database == "local") {
            let oplog = self.oplog_info()?;
            all.insert(all.partition_point(|other| other.namespace.as_str() < oplog.namespace.as_str()), oplog);
        }
        Ok(all)
    }

    /// A member keeps its `local` database in a folder of its own.
    pub(crate) fn check_replicable(&self, namespace: &Namespace) -> Result<()> {
        ensure!(!self.is_oplog(namespace), IllegalOperation, "{namespace} is a view of the log, and cannot be written");
        ensure!(
            !self.options.is_member || namespace.database() != "local",
            IllegalOperation,
            "{namespace} is not replicated, so it can be made only by a command on the database local"
        );
        Ok(())
    }

    pub(crate) fn existing(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<Arc<Collection>> {
        let collection = self.find_collection(snapshot, namespace)?;
        collection.ok_or_else(|| error!(NamespaceNotFound, "ns not found: the collection {namespace} does not exist"))
    }

    /// For what cannot be done to a view.
    #[inline]
    pub(crate) fn find_collection(
        &self,
        snapshot: &Snapshot,
        namespace: &Namespace,
    ) -> Result<Option<Arc<Collection>>> {
        match self.catalog.get(snapshot, namespace)? {
            None => self.refuse_view(snapshot, namespace).map(|()| None),
            found => Ok(found),
        }
    }

    fn refuse_view(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<()> {
        let is_view = self.catalog.view(snapshot, namespace)?.is_some();
        ensure!(!is_view, CommandNotSupportedOnView, "{namespace} is a view, not a collection");
        Ok(())
    }
}

pub(crate) fn check_new_name(snapshot: &Snapshot, namespace: &Namespace) -> Result<()> {
    let (database, collection) = (namespace.database(), namespace.collection());
    let length = namespace.as_str().len();
    ensure!(
        length <= LONGEST_NAMESPACE,
        InvalidNamespace,
        "{namespace} has {length} bytes; the limit is {LONGEST_NAMESPACE}"
    );
    ensure!(!namespace.as_str().contains('$'), InvalidNamespace, "a new name cannot contain '$': {namespace}");
    let may_be_created = match collection.strip_prefix("system.") {
        None | Some("js" | "profile" | "users" | "views") => true,
        Some("version" | "roles" | "keys" | "new_users" | "backup_users") => database == "admin",
        Some("replset" | "healthlog") => database == "local",
        Some(_) => false,
    };
    ensure!(may_be_created, InvalidNamespace, "names that start with 'system.' are reserved: {namespace}");
    let mut others = Catalog::databases(snapshot)?.into_iter().filter(|other| other != database);
    match others.find(|other| other.eq_ignore_ascii_case(database)) {
        Some(other) => Err(error!(DatabaseDifferCase, "the database '{database}' differs only in case from '{other}'")),
        None => Ok(()),
    }
}

/// Version 4.
fn random_uuid() -> [u8; 16] {
    let mut uuid = [0; 16];
    if getrandom::fill(&mut uuid).is_err() {
        fastrand::fill(&mut uuid);
    }
    uuid[6] = uuid[6] & 0x0F | 0x40;
    uuid[8] = uuid[8] & 0x3F | 0x80;
    uuid
}

fn describe(collection: &Collection, snapshot: &Snapshot) -> CollectionInfo {
    let describe_index = |index: &Index| IndexInfo {
        name: index.spec.name().to_owned(),
        spec: index.spec.as_doc().to_owned(),
        prefix_compression: snapshot.kind(TableId(index.id)) == Some(TableKind::Index { prefix_compression: true }),
        storage_size: snapshot.stored_bytes(TableId(index.id)),
    };
    let totals = snapshot.totals(collection.records);
    CollectionInfo {
        namespace: collection.namespace.clone(),
        uuid: collection.uuid,
        options: collection.options.clone(),
        cap: collection.cap,
        compressor: snapshot.kind(collection.records).and_then(TableKind::compressor).unwrap_or(Compressor::None),
        count: totals.entries as u64,
        data_size: totals.value_bytes as u64,
        storage_size: match snapshot.stored_bytes(collection.records) {
            0 => totals.value_bytes as u64,
            stored => stored,
        },
        indexes: collection.indexes.iter().map(describe_index).collect(),
    }
}
