//! Serves a sort by reading an index in order.

use skink_value::FieldPath;
use skink_value::key::Direction;

use crate::index::{Index, KeyField};
use crate::plan::bounds::Bounds;

/// The direction of scan that gives `sort`, if either does.
pub(in crate::plan) fn direction(index: &Index, bounds: &Bounds, sort: &[KeyField]) -> Option<Direction> {
    let fields = index.spec.fields();
    let is_constant = |path: &FieldPath| {
        let position = fields.iter().position(|field| field.path == *path);
        position.is_some_and(|field| bounds.pins(field) && !index.multikey.in_field(field))
    };
    let mut varying = fields.iter().enumerate().filter(|&(field, _)| !bounds.pins(field));
    let mut scan = None;
    for wanted in sort.iter().filter(|wanted| !is_constant(&wanted.path)) {
        let (position, field) = varying.next().filter(|(_, field)| field.path == wanted.path)?;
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
    !index.spec.is_sparse() && !has_min_or_max && constrained.all(|field| !index.multikey.in_field(field))
}
