//! Remembers, for each shape of query, which indexes could serve it.

use super::Selection;
use super::candidate::visible_indexes;
use crate::Context;
use crate::index::Index;

/// The indexes that are worth considering.
pub(super) fn relevant_indexes<'s>(
    _selection: &Selection<'_>,
    context: &Context<'s>,
) -> impl Iterator<Item = &'s Index> + use<'s> {
    visible_indexes(context.source)
}
