//! What a plan needs from outside while it produces one batch.

use std::sync::Arc;

use skink_value::Result;

use crate::{Interrupt, Source, Workspace};

/// Each batch of a cursor runs in a new context, on a newer snapshot.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub source: &'a dyn Source,
    pub interrupt: &'a Interrupt,
    pub workspace: &'a Arc<Workspace>,
}

impl Context<'_> {
    /// Runs `body` in a context on another collection of the same database.
    pub(crate) fn on<T: Default>(&self, collection: &str, body: impl FnOnce(&Context<'_>) -> Result<T>) -> Result<T> {
        let (mut body, mut result) = (Some(body), T::default());
        self.source.with_sibling(collection, &mut |source| {
            body.take().map_or(Ok(()), |body| body(&Context { source, ..*self }).map(|value| result = value))
        })?;
        Ok(result)
    }
}
