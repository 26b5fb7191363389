//! Lists and clears a collection's plan cache. The cache is part of the parsed catalog entry, so it starts empty
//! whenever that changes, as it does with the set of indexes.

use skink_query::filter::Filter;
use skink_query::plan::{CachedShape, Selection, Shape};
use skink_value::{Doc, Namespace, Result};

use crate::{Db, Operation};

impl Db {
    /// Each shape with the names of the indexes that could serve it, or `None` if there is no such collection.
    pub fn cached_shapes(&self, namespace: &Namespace) -> Result<Option<Vec<ShapeReport>>> {
        let Some(collection) = self.catalog.get(&self.snapshot(), namespace)? else { return Ok(None) };
        let report = |cached: CachedShape| {
            let indexes = cached.relevant(&collection.indexes).map(|index| index.spec.name().to_owned()).collect();
            ShapeReport { cached, indexes }
        };
        Ok(Some(collection.plan_cache.shapes().into_iter().map(report).collect()))
    }

    /// Forgets the shape of one filter and sort, or every shape.
    pub fn clear_plan_cache(&self, operation: Operation<'_>, only: Option<(&Doc, &Doc)>) -> Result<()> {
        let Some(collection) = self.catalog.get(&self.snapshot(), operation.namespace)? else { return Ok(()) };
        let scope = operation.scope(&self.collation_for_writing(operation)?)?;
        let shape =
            |(filter, sort)| Ok(Shape::of(&Selection::new(Filter::parse(filter, &scope)?).sorted_by(sort, &scope)?));
        collection.plan_cache.clear(only.map(shape).transpose()?);
        Ok(())
    }
}

/// A shape as `$planCacheStats` shows it.
#[derive(Clone, Debug)]
pub struct ShapeReport {
    pub cached: CachedShape,
    pub indexes: Vec<String>,
}
