//! Views, which are documents of their database's `system.views` collection, as in MongoDB:
//!
//! ```text
//! {_id: "database.name", viewOn, pipeline, collation}
//! ```

use skink_query::ViewStages;
use skink_store::Snapshot;
use skink_value::{Array, ArrayBuf, Collation, Doc, DocBuf, Namespace, Result, Value, doc, ensure};

use super::Catalog;
use crate::error::malformed;
use crate::read::{IdKey, View};

pub const SYSTEM_VIEWS: &str = "system.views";

/// Counting the collection at the bottom.
pub const DEEPEST_VIEW: usize = 20;

#[derive(Clone, Debug)]
pub struct ViewDefinition {
    pub namespace: Namespace,
    /// A collection or view of the same database.
    pub view_on: String,
    pub pipeline: ArrayBuf,
    pub collation: Collation,
}

impl ViewDefinition {
    pub(crate) fn decode(stored: &Doc) -> Result<Self> {
        let read = || {
            let collation = stored.get("collation").and_then(Value::as_doc).map(Collation::parse);
            Some(Self {
                namespace: Namespace::parse(stored.get("_id")?.as_str()?).ok()?,
                view_on: stored.get("viewOn")?.as_str()?.to_owned(),
                pipeline: stored.get("pipeline")?.as_array()?.to_owned(),
                collation: collation.transpose().ok()?.unwrap_or_default(),
            })
        };
        read().ok_or_else(|| malformed("the definition of a view"))
    }

    pub(crate) fn encode(&self) -> DocBuf {
        let mut stored = doc! { "_id": self.namespace.as_str() };
        stored.writer().push_all(&self.options());
        stored
    }

    /// As `listCollections` shows them.
    pub fn options(&self) -> DocBuf {
        let mut options = doc! { "viewOn": self.view_on, "pipeline": self.pipeline };
        if let Some(collation) = self.collation.as_doc() {
            options.push("collation", collation);
        }
        options
    }
}

pub fn system_views(database: &str) -> Result<Namespace> {
    Namespace::new(database, SYSTEM_VIEWS)
}

impl Catalog {
    pub fn view(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<Option<ViewDefinition>> {
        let Some(views) = self.get(snapshot, &system_views(namespace.database())?)? else { return Ok(None) };
        let mut stored = Vec::new();
        let found = IdKey::for_name(namespace).fetch(&View::of(&views, snapshot, self), &mut stored)?;
        found.map(|_| ViewDefinition::decode(Doc::from_trusted(&stored))).transpose()
    }

    /// If `namespace` is a view, the collection beneath all its layers and the stages that lead up from there.
    pub fn resolve(&self, snapshot: &Snapshot, namespace: &Namespace) -> Result<Option<(Namespace, ViewStages)>> {
        let (mut base, mut layers) = (namespace.clone(), Vec::new());
        while let Some(view) = self.view(snapshot, &base)? {
            ensure!(
                layers.len() < DEEPEST_VIEW,
                ViewDepthLimitExceeded,
                "{namespace} is over {DEEPEST_VIEW} views deep"
            );
            base = Namespace::new(namespace.database(), &view.view_on)?;
            layers.push(view);
        }
        let stages = layers.iter().rev().flat_map(|view| Array::iter(&view.pipeline)).collect();
        Ok(layers.first().map(|top| (base, ViewStages { stages, collation: top.collation.clone() })))
    }
}
