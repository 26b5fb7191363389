//! Serves a sort by reading an index in order.

use skink_value::FieldPath;
use skink_value::key::Direction;

use crate::index::{Index, IndexKind, KeyField};
use crate::plan::bounds::Bounds;

/// The most scans to merge, and the most memory that their copies of the bounds may take.
const MAX_MERGED_SCANS: usize = 200;
const MAX_MERGED_BOUNDS: usize = 16 * 1024 * 1024;

/// How to read an index so that its records come sorted.
#[derive(Clone, Copy, Default)]
pub(in crate::plan) struct ScanOrder {
    pub direction: Direction,
    /// Unless it is zero, each combination of this many leading fields is in order by itself, and they are merged.
    pub merged_fields: usize,
}

pub(in crate::plan) fn find(index: &Index, bounds: &Bounds, sort: &[KeyField]) -> Option<ScanOrder> {
    let after =
        |merged_fields| Some(ScanOrder { direction: direction(index, bounds, merged_fields, sort)?, merged_fields });
    let can_merge = |&leading: &usize| {
        let scans = bounds.combinations(leading);
        scans.is_some_and(|scans| scans <= MAX_MERGED_SCANS && scans * bounds.interval_bytes() <= MAX_MERGED_BOUNDS)
    };
    after(0).or_else(|| (1..index.spec.fields().len()).take_while(can_merge).find_map(after))
}

/// The direction in which the fields after the first `skipped` give `sort`, if either does.
fn direction(index: &Index, bounds: &Bounds, skipped: usize, sort: &[KeyField]) -> Option<Direction> {
    let fields = index.spec.fields();
    let is_constant = |path: &FieldPath| {
        let position = fields.iter().position(|field| field.path == *path);
        position.is_some_and(|field| {
            bounds.pins(field) && index.spec.holds_values_of(field) && !index.multikey.in_field(field)
        })
    };
    let mut varying = fields.iter().enumerate().skip(skipped).filter(|&(field, _)| !bounds.pins(field));
    let mut scan = None;
    for wanted in sort.iter().filter(|wanted| !is_constant(&wanted.path)) {
        let (position, field) = varying
            .next()
            .filter(|&(position, field)| field.path == wanted.path && index.spec.holds_values_of(position))?;
        if index.multikey.in_field(position) && !meets_every_element(index, bounds) {
            return None;
        }
        let needed = if field.direction == wanted.direction { Direction::Ascending } else { Direction::Descending };
        if *scan.get_or_insert(needed) != needed {
            return None;
        }
    }
    Some(scan.unwrap_or_default())
}

/// A document sorts by the least of all its keys, so a scan that leaves some out may come to it too late.
fn meets_every_element(index: &Index, bounds: &Bounds) -> bool {
    let mut constrained = (0..index.spec.fields().len()).filter(|&field| bounds.constrains(field)).peekable();
    let has_min_or_max = constrained.peek().is_none() && !bounds.covers_whole_index();
    matches!(index.spec.kind(), IndexKind::Plain)
        && !index.spec.is_sparse()
        && !has_min_or_max
        && constrained.all(|field| !index.multikey.in_field(field))
}
