//! Regions of the plane: `$box`, `$center` and `$polygon`.

use super::position::Position;
use super::vector::Extent;

#[derive(Debug)]
pub(super) enum FlatRegion {
    Box(Extent),
    Circle { center: Position, radius: f64 },
    Polygon { corners: Vec<Position>, extent: Extent },
}

pub(super) fn extent_of(corners: &[Position]) -> Extent {
    corners.iter().map(|corner| Extent::at(corner.on_plane())).fold(Extent::EMPTY, Extent::union)
}

impl FlatRegion {
    pub fn holds(&self, point: Position) -> bool {
        match self {
            FlatRegion::Box(extent) => extent.holds(point.on_plane()),
            FlatRegion::Circle { center, radius } => center.distance_on_plane(point) <= *radius,
            FlatRegion::Polygon { corners, extent } => extent.holds(point.on_plane()) && encloses(corners, point),
        }
    }

    pub fn may_meet(&self, cell: &Extent) -> bool {
        match self {
            FlatRegion::Box(extent) | FlatRegion::Polygon { extent, .. } => extent.overlaps(cell),
            FlatRegion::Circle { center, radius } => cell.reach(center.on_plane()).0 <= *radius,
        }
    }
}

/// Counts the edges that lie to the right of the point, or pass through it. So, as in MongoDB, a sloping edge belongs to
/// the polygon on its left. Corners, and edges that follow an axis, belong to both.
fn encloses(corners: &[Position], point: Position) -> bool {
    let mut is_inside = false;
    for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        let follows_axis = from.x == to.x || from.y == to.y;
        if point == from || (follows_axis && extent_of(&[from, to]).holds(point.on_plane())) {
            return true;
        }
        let leftward = (to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x);
        is_inside ^= (from.y >= point.y) != (to.y >= point.y) && leftward * (to.y - from.y).signum() >= 0.0;
    }
    is_inside
}
