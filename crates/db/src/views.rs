//! Creating, changing, dropping and listing views.
//!
//! Invariants: no view shares its name with a collection, none reads itself, and views that read one another have one
//! collation. Every change takes its turn on `system.views`, so that two changes cannot break these between them.

use skink_query::pipeline::Pipeline;
use skink_query::{Interrupt, Scope, Source};
use skink_store::{Snapshot, TableId};
use skink_value::key::Direction;
use skink_value::{Array, Doc, Namespace, Result, Value, bail, doc, ensure};

use crate::catalog::{CollectionOptions, DEEPEST_VIEW, ViewDefinition, system_views};
use crate::changes::note;
use crate::collections::check_new_name;
use crate::error::Coded;
use crate::read::{IdKey, View};
use crate::transaction::Step;
use crate::write::{Writer, check_limits};
use crate::{Db, Operation};

impl Db {
    /// In order of creation.
    pub fn views(&self, database: &str) -> Result<Vec<ViewDefinition>> {
        self.views_at(&self.snapshot(), database)
    }

    fn views_at(&self, snapshot: &Snapshot, database: &str) -> Result<Vec<ViewDefinition>> {
        let Some(stored) = self.catalog.get(snapshot, &system_views(database)?)? else { return Ok(Vec::new()) };
        let mut records = View::of(&stored, snapshot, &self.catalog).scan(Direction::Ascending, None);
        let mut views = Vec::new();
        while records.advance()? {
            views.push(ViewDefinition::decode(records.document())?);
        }
        Ok(views)
    }

    pub fn is_view(&self, namespace: &Namespace) -> Result<bool> {
        Ok(self.catalog.view(&self.snapshot(), namespace)?.is_some())
    }

    pub(crate) fn create_view(&self, view: &ViewDefinition) -> Result<()> {
        let namespace = &view.namespace;
        // Checked first as well, so that a view that is refused does not leave `system.views` behind.
        self.check_view(&self.snapshot(), view)?;
        let (views, interrupt) = (system_views(namespace.database())?, Interrupt::attached());
        self.create_if_missing(Operation::new(&views, &interrupt), &CollectionOptions::default())?;
        let replace = |old: Option<ViewDefinition>| match old.map(|old| old.options()) {
            Some(old) if old != view.options() => bail!(NamespaceExists, "{namespace} is already the view {old}"),
            _ => Ok(Some(view.clone())),
        };
        self.redefine_view(namespace, replace).map(drop)
    }

    /// Stores what `change` makes of the definition, and returns whether there was one.
    pub(crate) fn redefine_view(
        &self,
        namespace: &Namespace,
        change: impl Fn(Option<ViewDefinition>) -> Result<Option<ViewDefinition>>,
    ) -> Result<bool> {
        self.transact(&Interrupt::attached(), |mut transaction| {
            let snapshot = transaction.snapshot().clone();
            let views = self.existing(&snapshot, &system_views(namespace.database())?)?;
            let mut stored = Vec::new();
            let id = IdKey::for_name(namespace).fetch(&View::of(&views, &snapshot, &self.catalog), &mut stored)?;
            let old = id.map(|id| (id, Doc::from_trusted(&stored)));
            let new = change(old.map(|(_, old)| ViewDefinition::decode(old)).transpose()?)?;
            new.iter().try_for_each(|new| self.check_view(&snapshot, new))?;

            transaction.take_turn(views.records, &[]).coded()?;
            // Conflicts with the making of a collection by this name.
            transaction.take_turn(TableId::CATALOG, namespace.as_str().as_bytes()).coded()?;
            let (kind, details) = match &new {
                Some(new) if old.is_some() => ("modify", doc! { "operationDescription": new.options() }),
                Some(new) => ("create", doc! { "operationDescription": new.options(), "nsType": "view" }),
                None => ("drop", doc! {}),
            };
            note::event(&mut transaction, kind, namespace.as_str(), None, &details);
            let mut writer = Writer::new(Step::Whole(transaction), views)?;
            match (old, new.map(|new| new.encode())) {
                (Some((id, old)), Some(new)) if *old != *new => writer.update(id, old, &new, Value::Document(&new))?,
                (Some((id, old)), None) => writer.remove(id, old)?,
                (None, Some(new)) => writer.insert(&new, 1)?,
                _ => {}
            }
            writer.commit().map(|()| old.is_some())
        })
    }

    fn check_view(&self, snapshot: &Snapshot, view: &ViewDefinition) -> Result<()> {
        let namespace = &view.namespace;
        check_new_name(snapshot, namespace)?;
        ensure!(!namespace.collection().starts_with("system."), InvalidNamespace, "{namespace} cannot be a view");
        Namespace::new(namespace.database(), &view.view_on)?;
        ensure!(self.catalog.get(snapshot, namespace)?.is_none(), NamespaceExists, "{namespace} is a collection");
        check_limits(&view.encode(), "view")?;
        for stage in view.pipeline.iter().filter_map(|stage| stage.as_doc()?.first()) {
            let name = stage.keyword();
            ensure!(
                !["$out", "$merge", "$changeStream"].contains(&name),
                OptionNotSupportedOnView,
                "a view cannot use {name}"
            );
            ensure!(name != "$documents", InvalidNamespace, "a view reads a collection, so it cannot use $documents");
        }
        Pipeline::parse(&view.pipeline, &Scope::new(view.collation.clone(), None)?)?;

        let mut all = self.views_at(snapshot, namespace.database())?;
        all.retain(|other| other.namespace != *namespace);
        all.push(view.clone());
        check_graph(&all)
    }
}

/// Peels off the views that read no other, layer by layer.
fn check_graph(views: &[ViewDefinition]) -> Result<()> {
    let by_name: foldhash::HashMap<&str, &ViewDefinition> =
        views.iter().map(|view| (view.namespace.collection(), view)).collect();
    let mut left = foldhash::HashMap::<&str, Vec<&str>>::default();
    for (&name, view) in &by_name {
        let mut sources = vec![view.view_on.as_str()];
        add_sources(&view.pipeline, &mut sources);
        for other in sources.iter().filter_map(|source| by_name.get(source)) {
            let (ours, theirs) = (&view.namespace, &other.namespace);
            let agree = view.collation == other.collation;
            ensure!(agree, OptionNotSupportedOnView, "{ours} reads {theirs}, which has another collation");
        }
        left.insert(name, sources);
    }
    for depth in 1.. {
        let is_lowest = |sources: &[&str]| sources.iter().all(|source| !left.contains_key(source));
        let lowest: Vec<&str> = left.iter().filter(|(_, sources)| is_lowest(sources)).map(|(&name, _)| name).collect();
        let Some(name) = left.keys().next() else { break };
        ensure!(
            !lowest.is_empty(),
            GraphContainsCycle,
            "views would read one another in a circle, '{name}' among them or above"
        );
        ensure!(depth < DEEPEST_VIEW, ViewDepthLimitExceeded, "views can be stacked at most {} deep", DEEPEST_VIEW - 1);
        lowest.iter().for_each(|name| _ = left.remove(name));
    }
    Ok(())
}

/// Adds the other collections that a pipeline reads, at any depth.
pub fn add_sources<'a>(stages: &'a Array, sources: &mut Vec<&'a str>) {
    for stage in stages.iter().filter_map(|stage| stage.as_doc()?.first()) {
        let spec = stage.value().as_doc().unwrap_or_default();
        let inner = match stage.keyword() {
            "$lookup" | "$graphLookup" | "$unionWith" => {
                let names = [Some(stage.value()), spec.get("from"), spec.get("coll")];
                sources.extend(names.into_iter().flatten().filter_map(Value::as_str));
                spec.get("pipeline").into_iter().collect()
            }
            "$facet" => spec.iter().map(|facet| facet.value()).collect(),
            _ => Vec::new(),
        };
        inner.into_iter().filter_map(Value::as_array).for_each(|inner| add_sources(inner, sources));
    }
}
