//! Polygons on the sphere.
//!
//! Invariant: every ring runs with the polygon on its left, so the polygon is what lies to the left of all of them.

use std::f64::consts::{PI, TAU};

use skink_value::{Result, ensure};

use super::TOUCH;
use super::chain::{Arc, Chain};
use super::vector::{Extent, Vector};
use crate::Interrupt;

/// A point's side of a ring is found by counting crossings on the way here. It is an arbitrary spot in the South
/// Pacific, with no round number in its longitude or latitude for a ring to run through.
const LANDMARK: Vector = Vector([-0.362_748_195_037_261_4, -0.548_301_726_493_817_2, -0.753_511_090_642_406]);

/// Which side of a ring belongs to its polygon.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Smaller,
    Larger,
    Left,
}

#[derive(Debug)]
pub(super) struct Ring {
    chain: Chain,
    landmark_is_left: bool,
    smaller_is_left: bool,
    /// Around the smaller side.
    smaller: Extent,
}

impl Ring {
    /// The last vertex is the first, and no other is the same as its neighbour.
    pub fn new(mut vertices: Vec<Vector>, keep: Keep) -> Result<Self> {
        ensure!(vertices.len() > 3, BadValue, "a polygon's ring needs at least 3 different points");
        let mut sorted: Vec<_> =
            vertices[1..].iter().map(|vertex| vertex.0.map(|part| (part + 0.0).to_bits())).collect();
        sorted.sort_unstable();
        ensure!(sorted.windows(2).all(|pair| pair[0] != pair[1]), BadValue, "a polygon's ring visits a point twice");

        let area = signed_area(&vertices);
        let area_on_left = if area < 0.0 { area + 4.0 * PI } else { area };
        let smaller_is_left = area_on_left <= TAU + TOUCH;
        let reverses = match keep {
            Keep::Smaller => !smaller_is_left,
            Keep::Larger => smaller_is_left,
            Keep::Left => false,
        };
        if reverses {
            vertices.reverse();
        }
        let chain = Chain::new(vertices);
        let crosses_itself = chain.arcs().any(|arc| chain.any_near(arc, |other| arc.clearly_crosses(other)));
        ensure!(!crosses_itself, BadValue, "a polygon's ring crosses itself");
        let (landmark_is_left, smaller_is_left) = ((area < 0.0) != reverses, smaller_is_left != reverses);
        let mut ring = Self { smaller: chain.extent(), chain, landmark_is_left, smaller_is_left };
        // A region reaches farther along an axis than its outline only if the axis comes out within it.
        for axis in [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(Vector) {
            for tip in [axis, -axis] {
                if ring.counts_as_left(tip) == smaller_is_left {
                    ring.smaller = ring.smaller.union(Extent::at(tip).grown(TOUCH));
                }
            }
        }
        Ok(ring)
    }

    /// For a point that does not touch the ring.
    fn has_on_left(&self, point: Vector) -> bool {
        if self.smaller.holds(point) { self.counts_as_left(point) } else { !self.smaller_is_left }
    }

    fn counts_as_left(&self, point: Vector) -> bool {
        let path = Arc { from: point, to: LANDMARK };
        let (normal, mut is_left) = (path.normal(), self.landmark_is_left);
        let count = |arc: Arc| {
            is_left ^= arc.through_plane(normal).is_some_and(|crossing| path.is_abreast_of(crossing, normal));
            false
        };
        self.chain.any(|run| run.meets_plane(normal), count);
        is_left
    }
}

/// The area to the left of a ring, less that of the whole sphere if the landmark is there. It is the sum of the
/// triangles that the arcs make with the point opposite the landmark.
fn signed_area(vertices: &[Vector]) -> f64 {
    let apex = -LANDMARK;
    let triangle = |a: Vector, b: Vector| 2.0 * apex.dot(a.normal_with(b)).atan2(1.0 + apex.dot(a + b) + a.dot(b));
    vertices.windows(2).map(|ends| triangle(ends[0], ends[1])).sum()
}

/// Where a stretch of a chain lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lie {
    Inside,
    Outside,
    /// On a ring, and in its direction.
    Along,
    /// On a ring, and against its direction.
    Against,
}

/// Cuts the chain wherever it meets the rings, and says whether `wanted` accepts any stretch.
fn any_stretch(chain: &Chain, rings: &[Ring], wanted: impl Fn(Lie) -> bool) -> bool {
    let mut cuts = Vec::new();
    chain.arcs().any(|arc| {
        cuts.clear();
        cuts.extend([arc.from, arc.to]);
        for ring in rings {
            ring.chain.any_near(arc, |edge| {
                cuts.extend(arc.crossing(edge).into_iter().chain(arc.touches(edge.from).then_some(edge.from)));
                false
            });
        }
        cuts.sort_by(|&a, &b| arc.from.angle_to(a).total_cmp(&arc.from.angle_to(b)));
        // A stretch so short that its middle touches its ends would seem to run along whatever cut it.
        cuts.dedup_by(|next, kept| (*next - *kept).length() <= 4.0 * TOUCH);
        let mut middles = cuts.windows(2).map(|ends| (ends[0] + ends[1]).unit());
        let is_wanted = |point| wanted(lie_at(point, arc, rings));
        if cuts.len() == 1 { is_wanted(arc.from) } else { middles.any(is_wanted) }
    })
}

fn lie_at(point: Vector, arc: Arc, rings: &[Ring]) -> Lie {
    let mut touched = None;
    for ring in rings {
        ring.chain.any(|run| run.holds(point), |edge| edge.touches(point) && touched.replace(edge).is_none());
    }
    match touched {
        Some(edge) if edge.normal().dot(arc.normal()) > 0.0 => Lie::Along,
        Some(_) => Lie::Against,
        None if rings.iter().all(|ring| ring.has_on_left(point)) => Lie::Inside,
        None => Lie::Outside,
    }
}

#[derive(Debug)]
pub(super) struct Polygon {
    /// The outline and then the holes.
    rings: Vec<Ring>,
}

impl Polygon {
    pub fn new(outline: Ring) -> Self {
        Self { rings: vec![outline] }
    }

    /// The hole keeps its larger side.
    pub fn cut_out(&mut self, hole: Ring) -> Result<()> {
        Interrupt::with_attached(Interrupt::check)?;
        let strays = |ring: &Ring, from| any_stretch(&ring.chain, from, |lie| lie != Lie::Inside);
        let mut neighbours = self.rings[1..].iter().filter(|other| other.smaller.overlaps(&hole.smaller));
        let fits = !strays(&hole, &self.rings) && !neighbours.any(|other| strays(other, std::slice::from_ref(&hole)));
        ensure!(fits, BadValue, "a polygon's holes must lie within its first ring, and share no edge or area");
        self.rings.push(hole);
        Ok(())
    }

    pub fn extent(&self) -> Extent {
        let outline = &self.rings[0];
        if outline.smaller_is_left { outline.smaller } else { Extent::at(Vector([0.0; 3])).grown(1.0 + TOUCH) }
    }

    fn chains(&self) -> impl Iterator<Item = &Chain> {
        self.rings.iter().map(|ring| &ring.chain)
    }

    fn has_edge_that(&self, other: &Polygon, wanted: impl Fn(Lie) -> bool) -> bool {
        self.chains().any(|chain| any_stretch(chain, &other.rings, &wanted))
    }

    /// Its edges count as part of it.
    pub fn holds_point(&self, point: Vector) -> bool {
        self.rings.iter().all(|ring| ring.has_on_left(point) || ring.chain.touches(point))
    }

    pub fn holds_line(&self, line: &Chain) -> bool {
        !any_stretch(line, &self.rings, |lie| lie == Lie::Outside)
    }

    pub fn holds_polygon(&self, other: &Polygon) -> bool {
        !other.has_edge_that(self, |lie| matches!(lie, Lie::Outside | Lie::Against))
            && !self.has_edge_that(other, |lie| lie == Lie::Inside)
    }

    /// As in MongoDB, touching at a point is not enough.
    pub fn meets_line(&self, line: &Chain) -> bool {
        any_stretch(line, &self.rings, |lie| lie != Lie::Outside)
    }

    /// As in MongoDB, the two must share some area.
    pub fn meets_polygon(&self, other: &Polygon) -> bool {
        other.has_edge_that(self, |lie| matches!(lie, Lie::Inside | Lie::Along))
            || self.has_edge_that(other, |lie| lie == Lie::Inside)
    }

    pub fn distance_to(&self, point: Vector) -> f64 {
        if self.holds_point(point) {
            return 0.0;
        }
        self.chains().map(|chain| chain.distance_to(point)).fold(f64::INFINITY, f64::min)
    }
}
