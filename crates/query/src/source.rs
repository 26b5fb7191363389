//! What a query reads: one collection at one moment.

use std::ops::Range;
use std::sync::Arc;

use skink_value::key::Direction;
use skink_value::{ArrayBuf, Collation, Doc, Namespace, Result};

use crate::Band;
use crate::index::Index;
use crate::plan::{PlanCache, PlanNotes};
use crate::statistics::IndexStatistics;

/// A document's place in its collection. Ids only grow, so their order is the order of insertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub u64);

impl RecordId {
    /// Past every record's.
    pub const END: Self = Self(1 << 60);
}

/// The index entries at positions from `start` up to, and not including, `end`.
///
/// An entry's position is its key, perhaps followed by bytes of which the first is below `0xFF`. So the entries whose
/// keys start with the whole parts `p` are `p .. p + 0xFF`, and the whole index is `[] .. [0xFF]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

/// What turns a collection's documents into a view's.
#[derive(Clone, Debug)]
pub struct ViewStages {
    pub stages: ArrayBuf,
    pub collation: Collation,
}

/// How much a collection holds.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub documents: u64,
    pub bytes: u64,
    /// No record has a higher id.
    pub last_id: RecordId,
}

/// A snapshot of a collection and its indexes. A collection that does not exist is an empty source with no indexes.
pub trait Source {
    fn namespace(&self) -> &Namespace;

    /// Calls `body` with another collection of the same database, at the same moment.
    fn with_sibling(&self, collection: &str, body: &mut dyn FnMut(&dyn Source) -> Result<()>) -> Result<()>;

    /// For a sibling that is a view. All the other methods then speak of the collection beneath it.
    fn view(&self) -> Option<&ViewStages> {
        None
    }

    /// The indexes that are ready for use.
    fn indexes(&self) -> &[Index];

    /// Exact, and free to ask for.
    fn document_count(&self) -> u64;

    /// The documents in record order, starting past `after`.
    fn scan(&self, direction: Direction, after: Option<RecordId>) -> Box<dyn RecordCursor>;

    /// The documents whose record ids are in a range.
    fn scan_part(&self, ids: Range<u64>, direction: Direction) -> Box<dyn RecordCursor>;

    /// For a source that can be shared. Free to ask for.
    fn extent(&self) -> Option<Extent> {
        None
    }

    /// The same snapshot for other threads, in order to scan it.
    fn share(&self) -> Option<Arc<dyn SharedSource>> {
        None
    }

    /// Adds documents that were read through [`Self::share`] to the operation's effort.
    fn count_examined(&self, _documents: u64) {}

    /// Replaces the contents of `document` with a record's, or returns false if there is no such record.
    fn fetch(&self, id: RecordId, document: &mut Vec<u8>) -> Result<bool>;

    /// Says that the record of an index's entry is about to be fetched, and then probably those of the entries that follow.
    /// Returns for how many fetches it need not be told again.
    fn foresee(&self, _entries: &dyn IndexCursor) -> usize {
        usize::MAX
    }

    /// Says that an index and the documents have been found to disagree.
    fn note_inconsistency(&self) {}

    fn scan_index(&self, index: &Index, range: KeyRange, direction: Direction) -> Box<dyn IndexCursor>;

    /// The record under one whole key of a unique index. Cheaper than a scan.
    fn find_unique(&self, index: &Index, key: &[u8]) -> Result<Option<RecordId>>;

    /// About how many entries the range holds, for the price of two index lookups.
    fn estimate(&self, index: &Index, range: &KeyRange) -> u64;

    /// The latest that are at hand. Asking never waits.
    fn statistics(&self, _index: &Index) -> Option<Arc<IndexStatistics>> {
        None
    }

    /// One that has never served any other list of indexes.
    fn plan_cache(&self) -> Option<&PlanCache> {
        None
    }

    /// Whether each stage's count of rows will be shown.
    fn is_explained(&self) -> bool {
        false
    }

    /// Where the planner says what it considered, if the query is being explained.
    fn plan_notes(&self) -> Option<&PlanNotes> {
        None
    }
}

/// A [`Source`] that any thread may read. It pins its snapshot for as long as it lives.
pub trait SharedSource: Send + Sync {
    /// What `body` reads counts as no operation's effort.
    fn read(&self, body: &mut dyn FnMut(&dyn Source));

    /// About how many records have ids in the range, for the price of two lookups.
    fn estimate(&self, ids: Range<u64>) -> u64;

    /// The ids that are stored with this one, so that to read any is to read them all.
    fn leaf_around(&self, id: u64) -> Range<u64>;

    /// Says that the records in the range are about to be read.
    fn read_ahead(&self, ids: Range<u64>);
}

/// Starts before its first record. It pins its snapshot for as long as it lives.
pub trait RecordCursor: Send {
    fn advance(&mut self) -> Result<bool>;
    fn id(&self) -> RecordId;
    fn document(&self) -> &Doc;

    /// May pass over next records that lie outside one of the bands, and counts them. The next call must be to `advance`.
    /// From one call to the next, the bands may only narrow.
    fn skip(&mut self, _bands: &[Band]) -> u64 {
        0
    }
}

/// Starts before its first entry. It pins its snapshot for as long as it lives.
pub trait IndexCursor: Send {
    fn advance(&mut self) -> Result<bool>;
    fn id(&self) -> RecordId;
    fn key(&self) -> &[u8];
    fn type_bits(&self) -> &[u8];
    /// Visits the ids of some or none of the entries that are likely to come next, until `visit` returns false.
    fn peek(&self, _visit: &mut dyn FnMut(RecordId) -> bool) {}

    /// Unique within the index, so that a later scan can resume past it. See [`KeyRange`].
    fn position(&self) -> &[u8];
}
