//! `collMod`: changes to a collection's options, to one of its indexes, or to a view.

use std::sync::Arc;

use skink_query::index::{Index, IndexSpec};
use skink_query::{Interrupt, KeyRange, Source};
use skink_value::key::Direction;
use skink_value::{ArrayBuf, Doc, DocBuf, Namespace, Result, Value, ValueBuf, doc, ensure, error};

use crate::catalog::{Collection, IndexChange, Modification, ViewDefinition};
use crate::changes::note;
use crate::read::View;
use crate::{Db, index_build, indexes};

/// Of the `_id`s that are reported when an index cannot be made unique.
const MOST_VIOLATION_BYTES: usize = 4 << 20;

impl Db {
    /// `asked` holds the `collMod` command's own fields. Returns the reply's.
    pub fn modify_collection(&self, namespace: &Namespace, asked: &Doc, interrupt: &Interrupt) -> Result<DocBuf> {
        let modification = Modification::parse(asked)?;
        if self.is_view(namespace)? {
            return self.modify_view(namespace, &modification).map(|()| DocBuf::new());
        }
        let mut reply = DocBuf::new();
        let collection = self.existing(&self.snapshot(), namespace)?;
        let is_for_views = modification.view_on.is_some() || modification.pipeline.is_some();
        ensure!(!is_for_views, InvalidOptions, "viewOn and pipeline apply to views, and {namespace} is a collection");
        modification.validator.check(namespace)?;
        modification.applied_to(&collection.options)?;
        if let Some(change) = modification.index.filter(|change| change.make_unique) {
            if self.make_unique(namespace, change.which, modification.is_dry_run, interrupt)? {
                reply.push("unique_new", true);
            }
            if modification.is_dry_run {
                return Ok(reply);
            }
        }
        self.transact(interrupt, |mut transaction| {
            let (collection, mut reply) = (self.existing(transaction.snapshot(), namespace)?, reply.clone());
            let options = modification.applied_to(&collection.options)?;
            let mut indexes = collection.indexes.clone();
            if let Some(change) = modification.index {
                let place = indexes::find(&collection, change.which)?;
                indexes[place].spec = changed(&indexes[place].spec, change, place == 0, &mut reply)?;
            }
            if modification.changes_options() || modification.index.is_some() {
                collection.change(&mut transaction, |entry| (entry.options, entry.indexes) = (options, indexes))?;
            }
            let mut before = doc! { "uuid": Value::Binary { subtype: 4, bytes: &collection.uuid } };
            before.writer().push_all(&collection.options);
            let before = doc! { "collectionOptions": before };
            collection.announce(
                &mut transaction,
                "modify",
                &doc! { "operationDescription": asked, "stateBeforeChange": before },
            );
            note::commit(transaction, Doc::EMPTY).map(|()| reply)
        })
    }

    fn modify_view(&self, namespace: &Namespace, modification: &Modification<'_>) -> Result<()> {
        let suits_view = !modification.changes_options() && modification.index.is_none();
        ensure!(suits_view, InvalidOptions, "{namespace} is a view, which takes only viewOn and pipeline");
        let change = |old: Option<ViewDefinition>| {
            let mut view = old.ok_or_else(|| error!(NamespaceNotFound, "the view {namespace} was dropped"))?;
            modification.view_on.inspect(|name| view.view_on = (*name).to_owned());
            modification.pipeline.inspect(|stages| view.pipeline = (*stages).to_owned());
            Ok(Some(view))
        };
        self.redefine_view(namespace, change).map(drop)
    }

    /// A unique index is laid out differently, so this builds one and puts it in the other's place.
    fn make_unique(
        &self,
        namespace: &Namespace,
        which: Value<'_>,
        is_dry_run: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        self.as_only_build(namespace, interrupt, |collection| {
            let index = &collection.indexes[indexes::find(collection, which)?];
            if index.spec.is_unique() {
                return Ok(false);
            }
            ensure!(is_dry_run || index.spec.prepares_unique(), InvalidOptions, "set prepareUnique on the index first");
            let spec = index.spec.with_option("prepareUnique", Value::Bool(false))?;
            let spec = Arc::new(spec.with_option("unique", Value::Bool(true))?);
            self.check_no_duplicates(collection, index, interrupt)?;
            if !is_dry_run {
                index_build::build(self, collection, &[spec], Some(index.id), interrupt)?;
            }
            Ok(!is_dry_run)
        })
    }

    fn check_no_duplicates(&self, collection: &Arc<Collection>, index: &Index, interrupt: &Interrupt) -> Result<()> {
        let snapshot = self.snapshot();
        let source = View::of(collection, &snapshot, &self.catalog);
        let mut entries =
            source.scan_index(index, KeyRange { start: Vec::new(), end: vec![0xFF] }, Direction::Ascending);
        let (mut groups, mut size) = (Vec::<Vec<ValueBuf>>::new(), 0);
        let (mut key, mut unreported, mut document) = (Vec::new(), None, Vec::new());
        while size < MOST_VIOLATION_BYTES && entries.advance()? {
            interrupt.tick()?;
            if key != entries.key() {
                entries.key().clone_into(&mut key);
                unreported = Some(entries.id());
                continue;
            }
            groups.extend(unreported.map(|_| Vec::new()));
            for id in unreported.take().into_iter().chain([entries.id()]) {
                let found = source.fetch(id, &mut document)?.then(|| Doc::from_trusted(&document).first()).flatten();
                if let Some((id, group)) = found.zip(groups.last_mut()) {
                    size += id.payload().len() + 32;
                    group.push(ValueBuf::new(id.value()));
                }
            }
        }
        if groups.is_empty() {
            return Ok(());
        }
        let violations: ArrayBuf = groups.iter().map(|ids| doc! { "ids": ids.iter().collect::<ArrayBuf>() }).collect();
        let error = error!(CannotConvertIndexToUnique, "documents share keys of the index {}", index.spec.name());
        Err(error.with_details(doc! { "violations": violations }))
    }
}

fn changed(old: &Arc<IndexSpec>, change: IndexChange<'_>, is_id: bool, reply: &mut DocBuf) -> Result<Arc<IndexSpec>> {
    let mut spec = Arc::clone(old);
    if let Some(seconds) = change.expire_after_seconds {
        let may_expire = !is_id && old.key_pattern().iter().count() == 1;
        ensure!(may_expire, InvalidOptions, "only an index on one field, other than _id, can have expireAfterSeconds");
        old.expire_after_seconds().inspect(|before| _ = reply.push("expireAfterSeconds_old", before));
        reply.push("expireAfterSeconds_new", seconds);
        spec = Arc::new(spec.with_option("expireAfterSeconds", Value::Int64(seconds))?);
    }
    let flags = [
        ("hidden", old.is_hidden(), change.hidden),
        ("prepareUnique", old.prepares_unique(), change.prepare_unique.filter(|_| !old.is_unique())),
    ];
    for (name, before, after) in flags {
        ensure!(!is_id || after.is_none(), BadValue, "the _id index cannot be {name}");
        if after == Some(!before) {
            reply.push(format!("{name}_old"), before).push(format!("{name}_new"), !before);
            spec = Arc::new(spec.with_option(name, Value::Bool(!before))?);
        }
    }
    Ok(spec)
}
