//! Plans that read a geospatial index.

use skink_value::Result;

use super::Selection;
use super::candidate::Candidate;
use super::hint::Hint;
use crate::Context;

/// The only way to run the selection, if its filter or its hint needs a geospatial index.
pub(super) fn required<'s>(
    _selection: &Selection<'_>,
    _hint: Option<&Hint<'s>>,
    _context: &Context<'s>,
) -> Result<Option<Candidate<'s>>> {
    Ok(None)
}

/// Ways to run the selection that compete with the others on cost.
pub(super) fn candidates<'s>(_selection: &Selection<'_>, _context: &Context<'s>) -> Result<Vec<Candidate<'s>>> {
    Ok(Vec::new())
}
