//! The stages that a selection is built from.
//!
//! Invariant: between batches a stage holds keys and no snapshot. It then returns nothing twice and misses nothing,
//! except documents that were written in between.

mod collection_scan;
mod covered;
mod fetch;
mod index_scan;
mod merge;
mod nothing;
mod return_key;
mod rewrite;
mod scan_ahead;
mod seen;
mod text_match;
mod union;
mod window;

use skink_value::key::Direction;
use skink_value::{DocBuf, doc};

pub(super) use collection_scan::CollectionScan;
pub(super) use covered::Covered;
pub(super) use fetch::{Fetch, Records};
pub(super) use index_scan::IndexScan;
pub(super) use merge::Merge;
pub(super) use nothing::Nothing;
pub(super) use return_key::ReturnKey;
pub(super) use rewrite::ShowRecordId;
pub(crate) use rewrite::{Rewrite, rewrite};
pub(super) use seen::Seen;
pub(super) use text_match::TextMatch;
pub(super) use union::Union;
pub(crate) use window::{limit, skip};

use crate::filter::Filter;
use crate::{Metadata, RecordId, Row};

pub(super) fn record_row(document: &[u8], id: RecordId) -> Row<'_> {
    Row::new(skink_value::Doc::from_trusted(document), Metadata { record_id: Some(id), ..Metadata::default() })
}

pub(super) fn filter_details(filter: &Filter) -> DocBuf {
    if filter.is_empty() {
        DocBuf::new()
    } else {
        doc! { "filter": filter.to_doc() }
    }
}

fn direction_name(direction: Direction) -> &'static str {
    if direction == Direction::Ascending { "forward" } else { "backward" }
}
