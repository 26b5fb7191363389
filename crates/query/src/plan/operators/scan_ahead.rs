//! The workers' side of a long collection scan: they test the filter, and copy out the documents that pass.

use skink_value::key::Direction;
use skink_value::{Doc, Layout, Result};

use super::record_row;
use crate::filter::Filter;
use crate::parallel::{Morsels, SpreadScan};
use crate::{Context, RecordId, Row};

/// The scan of the records past `after`, unless that is better done on one thread.
pub(super) fn spread(
    filter: &Filter,
    direction: Direction,
    after: RecordId,
    context: &Context<'_>,
) -> Option<SpreadScan<Matches>> {
    let (filter, mut morsels) = (filter.clone(), Morsels::of(context.source, context.workspace, direction)?);
    morsels.skip_through(after);
    let scan = SpreadScan::new(morsels, context.workspace, move |ids, context, errand| {
        let (mut records, mut matches) = (context.source.scan_part(ids, direction), Matches::default());
        let (mut layout, bands) = (Layout::default(), filter.bands());
        while records.advance()? {
            context.interrupt.tick()?;
            matches.examined_since += 1;
            if filter.matches_next(records.document(), &mut layout)? {
                errand.hold(matches.size() + records.document().size())?;
                matches.push(records.id(), records.document());
            }
            if !bands.is_empty() {
                matches.examined_since += records.skip(&bands);
            }
        }
        Result::Ok(matches)
    });
    scan.map(SpreadScan::starting_slowly)
}

/// What one morsel holds for the filter. Starts before its first document.
#[derive(Default)]
pub(super) struct Matches {
    documents: Vec<u8>,
    found: Vec<Found>,
    taken: usize,
    /// The documents after the last match.
    examined_since: u64,
}

struct Found {
    id: RecordId,
    start: usize,
    end: usize,
    /// This document, and those between it and the match before.
    examined: u64,
}

impl Matches {
    fn size(&self) -> usize {
        self.documents.len() + size_of_val(&*self.found)
    }

    fn push(&mut self, id: RecordId, document: &Doc) {
        let (start, examined) = (self.documents.len(), std::mem::take(&mut self.examined_since));
        self.documents.extend_from_slice(document.as_bytes());
        self.found.push(Found { id, start, end: self.documents.len(), examined });
    }

    /// Whether there is another, and how many documents a scan would have examined to learn that.
    pub fn advance(&mut self) -> (bool, u64) {
        let Some(next) = self.found.get(self.taken) else { return (false, self.examined_since) };
        self.taken += 1;
        (true, next.examined)
    }

    pub fn row(&self) -> Row<'_> {
        let Found { id, start, end, .. } = self.found[self.taken - 1];
        record_row(&self.documents[start..end], id)
    }
}
