//! What a plan needs from outside while it produces one batch.

use std::sync::Arc;

use crate::{Interrupt, Source, Workspace};

/// Each batch of a cursor runs in a new context, on a newer snapshot.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub source: &'a dyn Source,
    pub interrupt: &'a Interrupt,
    pub workspace: &'a Arc<Workspace>,
}
