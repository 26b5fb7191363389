//! A relay whose morsels are a collection's records.

use std::ops::Range;
use std::sync::Arc;

use skink_value::{Result, error};

use super::{Errand, Morsels, Relay, Turn};
use crate::{Context, Interrupt, Workspace};

/// It pins the snapshot for as long as it lives.
pub(crate) struct SpreadScan<R> {
    morsels: Morsels,
    pub relay: Relay<Range<u64>, R>,
}

impl<R: Send + 'static> SpreadScan<R> {
    /// What `work` reads in its context counts as no operation's effort, since it may be thrown away.
    pub fn new(
        morsels: Morsels,
        workspace: &Arc<Workspace>,
        work: impl Fn(Range<u64>, &Context<'_>, &mut Errand<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Option<Self> {
        let shared = Arc::clone(morsels.source());
        let relay = Relay::new(workspace, move |ids: &Range<u64>, errand| {
            let mut result = None;
            shared.read(&mut |source| {
                let context = Context { source, interrupt: errand.interrupt, workspace: errand.workspace };
                result = Some(work(ids.clone(), &context, errand));
            });
            result.unwrap_or_else(|| Err(error!(InternalError, "a shared source was not read")))
        })?;
        Some(Self { morsels, relay })
    }

    #[must_use]
    pub fn starting_slowly(self) -> Self {
        Self { relay: self.relay.starting_slowly(), ..self }
    }

    pub fn next(&mut self, interrupt: &Interrupt) -> Result<Option<Turn<Range<u64>, R>>> {
        self.relay.next(interrupt, || self.morsels.next())
    }
}
