//! Cuts a range of record ids into morsels.
//!
//! Ids are nearly dense, so most collections are cut at equal steps, with no reading. Where deletes have left holes,
//! each cut is found from estimates. A cut within a leaf is drawn back to its edge, or two morsels would each read and
//! decompress it. Whatever the cuts, the morsels cover every id of the range once, in order.
//!
//! A morsel is cut a few turns before it is read, so that is when the disk is asked for it.

use std::ops::Range;
use std::sync::Arc;

use skink_value::key::Direction;

use crate::{RecordId, SharedSource, Source, Workspace};

/// What a document costs besides its bytes, in bytes.
const DOCUMENT_OVERHEAD: u64 = 128;

/// Less work than this is over before a worker would have woken.
const FEWEST_MORSELS: u64 = 3;

/// A collection is dense if it still has one in this many of the ids that it gave out.
const DENSE: u64 = 4;

pub struct Morsels {
    source: Arc<dyn SharedSource>,
    documents_each: u64,
    /// Ids from here on should not exist. They cost nothing to scan, so no answer has to rest on that.
    unused_from: u64,
    is_dense: bool,
    direction: Direction,
    rest: Range<u64>,
}

impl Morsels {
    /// All of a collection, unless there are no workers or it is too small for them.
    pub fn of(source: &dyn Source, workspace: &Workspace, direction: Direction) -> Option<Self> {
        let morsel_size = workspace.morsel_size()? as u64;
        let extent = source.extent()?;
        let documents_each = (morsel_size / (extent.bytes.checked_div(extent.documents)? + DOCUMENT_OVERHEAD)).max(1);
        if extent.documents < FEWEST_MORSELS * documents_each {
            return None;
        }
        let (unused_from, rest) = (extent.last_id.0 + 1, 0..RecordId::END.0);
        let is_dense = unused_from / DENSE <= extent.documents;
        Some(Self { source: source.share()?, documents_each, unused_from, is_dense, direction, rest })
    }

    pub fn source(&self) -> &Arc<dyn SharedSource> {
        &self.source
    }

    /// How many ids a morsel spans, if it has no holes.
    pub fn documents_each(&self) -> u64 {
        self.documents_each
    }

    /// From now on it cuts up these ids instead.
    pub fn restart(&mut self, ids: Range<u64>) {
        self.rest = ids;
    }

    /// Leaves out `id` and all that come before it.
    pub fn skip_through(&mut self, RecordId(id): RecordId) {
        match self.direction {
            Direction::Ascending => self.rest.start = id + 1,
            Direction::Descending => self.rest.end = id,
        }
    }

    /// The next morsel, for a caller who sees to its readahead.
    pub fn cut(&mut self) -> Option<Range<u64>> {
        let span = match self.span_left() {
            _ if self.rest.is_empty() => return None,
            most if self.is_dense || most <= self.documents_each => most.min(self.documents_each),
            most => self.span_over_holes(most),
        };
        let morsel;
        (morsel, self.rest) = self.split(self.in_whole_leaves(span));
        Some(morsel)
    }

    /// Shortens a span to end between two leaves, unless that would leave nothing of it.
    fn in_whole_leaves(&self, span: u64) -> u64 {
        let (start, left) = (self.rest.start, self.span_left());
        let shorter = match self.direction {
            _ if span == left => 0,
            Direction::Ascending => self.source.leaf_around(start + span).start.saturating_sub(start),
            Direction::Descending => {
                (start + left).saturating_sub(self.source.leaf_around(start + left - span - 1).end)
            }
        };
        if (1..span).contains(&shorter) { shorter } else { span }
    }

    /// How many of the ids that are left may be in use.
    fn span_left(&self) -> u64 {
        self.rest.end.min(self.unused_from).saturating_sub(self.rest.start)
    }

    /// The next `span` of those, and the rest. The unused ids go with the highest.
    fn split(&self, span: u64) -> (Range<u64>, Range<u64>) {
        let (Range { start, end }, left) = (self.rest.clone(), self.span_left());
        match self.direction {
            _ if span == left => (start..end, end..end),
            Direction::Ascending => (start..start + span, start + span..end),
            Direction::Descending => (start + left - span..end, start..start + left - span),
        }
    }

    /// Gallops over holes, and then bisects, until a span holds from half a morsel to two.
    fn span_over_holes(&self, most: u64) -> u64 {
        let (mut short, mut long, mut span) = (0, None, self.documents_each);
        loop {
            let documents = self.source.estimate(self.split(span).0);
            if documents > 2 * self.documents_each {
                long = Some(span);
            } else if 2 * documents >= self.documents_each || span == most {
                return span;
            } else {
                short = span;
            }
            span = match long {
                None => span.saturating_mul(4).min(most),
                Some(long) if long - short <= self.documents_each => return long,
                Some(long) => short.midpoint(long),
            };
        }
    }
}

impl Iterator for Morsels {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        self.cut().inspect(|morsel| self.source.read_ahead(morsel.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Leaves of ten ids. The last starts at 50, and stands for the ids after it, which are still in memory.
    struct Tens;

    impl SharedSource for Tens {
        fn read(&self, _: &mut dyn FnMut(&dyn Source)) {}

        fn estimate(&self, ids: Range<u64>) -> u64 {
            ids.end - ids.start
        }

        fn leaf_around(&self, id: u64) -> Range<u64> {
            if id < 50 { id / 10 * 10..id / 10 * 10 + 10 } else { 50..RecordId::END.0 }
        }

        fn read_ahead(&self, _: Range<u64>) {}
    }

    fn cut(rest: Range<u64>, documents_each: u64, direction: Direction) -> Vec<Range<u64>> {
        Morsels { source: Arc::new(Tens), documents_each, unused_from: 100, is_dense: true, direction, rest }.collect()
    }

    #[test]
    fn a_morsel_ends_between_leaves_unless_it_lies_within_one() {
        assert_eq!(cut(3..200, 25, Direction::Ascending), [3..20, 20..40, 40..50, 50..75, 75..200]);
        assert_eq!(cut(3..98, 25, Direction::Descending), [73..98, 50..73, 30..50, 10..30, 3..10]);
        assert_eq!(cut(0..14, 4, Direction::Ascending), [0..4, 4..8, 8..10, 10..14]);
    }
}
