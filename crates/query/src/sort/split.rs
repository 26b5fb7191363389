//! Sorts on every core. The request's thread does a quicksort's first levels, and the pieces go to the workers.

use std::ops::Range;
use std::sync::Arc;

use skink_value::Result;

use super::buffer::Entry;
use crate::parallel::{Relay, Turn};
use crate::{Interrupt, Workspace};

/// Sorting an entry costs about as much as scanning this many bytes.
const BYTES_PER_ENTRY: usize = 128;

const PIVOT_SAMPLE: usize = 31;

/// Where a piece starts, and a copy of it. A worker that is given up on may go on reading that.
type Piece = (usize, Arc<[Entry]>);

pub(super) fn sort(
    entries: &mut [Entry],
    bytes: &Arc<Vec<u8>>,
    workspace: &Arc<Workspace>,
    interrupt: &Interrupt,
) -> Result<()> {
    let piece_size = workspace.morsel_size().map_or(usize::MAX, |size| (size / BYTES_PER_ENTRY).max(PIVOT_SAMPLE));
    let is_large = entries.len() / 2 > piece_size && !entries.is_sorted_by(|a, b| a.compare(b, bytes).is_le());
    let Some(mut relay) = is_large.then(|| sorting_relay(Arc::clone(bytes), workspace)).flatten() else {
        sort_here(entries, bytes);
        return Ok(());
    };
    // The leftmost is last.
    let mut unsplit = Vec::from_iter(Some(0..entries.len()));
    while let Some(turn) = relay.next(interrupt, || next_piece(entries, bytes, &mut unsplit, piece_size))? {
        match turn {
            Turn::Own((start, piece)) => sort_here(&mut entries[start..][..piece.len()], bytes),
            Turn::Done((start, _), sorted) => entries[start..][..sorted.len()].copy_from_slice(&sorted),
        }
    }
    Ok(())
}

fn sort_here(entries: &mut [Entry], bytes: &[u8]) {
    entries.sort_unstable_by(|a, b| a.compare(b, bytes));
}

fn sorting_relay(bytes: Arc<Vec<u8>>, workspace: &Arc<Workspace>) -> Option<Relay<Piece, Vec<Entry>>> {
    Relay::new(workspace, move |(_, piece): &Piece, errand| {
        errand.hold(2 * size_of_val(&**piece))?;
        let mut sorted = piece.to_vec();
        sort_here(&mut sorted, &bytes);
        Ok(sorted)
    })
}

fn next_piece(entries: &mut [Entry], bytes: &[u8], unsplit: &mut Vec<Range<usize>>, most: usize) -> Option<Piece> {
    let mut range = unsplit.pop()?;
    while range.len() > most {
        let middle = range.start + partition(&mut entries[range.clone()], bytes);
        // Only pairs with no bytes at all can be equal.
        if middle == range.start {
            break;
        }
        unsplit.push(middle..range.end);
        range.end = middle;
    }
    Some((range.start, entries[range].into()))
}

/// Moves about half of the entries, the lesser ones, to the front, and returns how many.
fn partition(entries: &mut [Entry], bytes: &[u8]) -> usize {
    // At random, so that no order of the input is slow.
    let mut sample: [Entry; PIVOT_SAMPLE] = std::array::from_fn(|_| entries[fastrand::usize(..entries.len())]);
    let pivot = *sample.select_nth_unstable_by(PIVOT_SAMPLE / 2, |a, b| a.compare(b, bytes)).1;
    let mut lesser = 0;
    for position in 0..entries.len() {
        // Swapping every entry costs less than the branch that would avoid it.
        let is_less = entries[position].compare(&pivot, bytes).is_lt();
        entries.swap(lesser, position);
        lesser += usize::from(is_less);
    }
    lesser
}
