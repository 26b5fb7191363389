//! Arcs of great circles, and chains of them.
//!
//! A chain keeps a tree of boxes over runs of its arcs, so that a question about one place looks at few of them.

use std::ops::Range;

use super::TOUCH;
use super::vector::{Extent, Vector};

const ARCS_PER_LEAF: usize = 8;

/// The shorter way between two points of the unit sphere.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arc {
    pub from: Vector,
    pub to: Vector,
}

impl Arc {
    /// Of unit length, and on the left.
    pub fn normal(self) -> Vector {
        self.from.normal_with(self.to).unit()
    }

    /// Holds all that touches the arc, which strays from its chord by no more than it does in the middle.
    pub fn extent(self) -> Extent {
        let bulge = 1.0 - (self.from + self.to).length() / 2.0;
        Extent::at(self.from).union(Extent::at(self.to)).grown(bulge + 2.0 * TOUCH)
    }

    /// Whether the nearest point of the whole great circle is within the arc.
    pub fn is_abreast_of(self, point: Vector, normal: Vector) -> bool {
        normal.cross(self.from).dot(point) > 0.0 && self.to.cross(normal).dot(point) > 0.0
    }

    pub fn distance_to(self, point: Vector) -> f64 {
        let normal = self.normal();
        if self.is_abreast_of(point, normal) {
            normal.dot(point).abs().atan2(normal.cross(point).length())
        } else {
            point.angle_to(self.from).min(point.angle_to(self.to))
        }
    }

    pub fn touches(self, point: Vector) -> bool {
        let normal = self.normal();
        let is_at = |end: Vector| (end - point).length() <= TOUCH;
        normal.dot(point).abs() <= TOUCH && (self.is_abreast_of(point, normal) || is_at(self.from) || is_at(self.to))
    }

    /// Where the arc passes through the plane with this normal. An end in the plane counts as being behind it, so of
    /// two arcs that meet there, one passes through exactly if the chain does.
    pub fn through_plane(self, normal: Vector) -> Option<Vector> {
        let (from, to) = (normal.dot(self.from), normal.dot(self.to));
        ((from > 0.0) != (to > 0.0)).then(|| (self.from * to.abs() + self.to * from.abs()).unit())
    }

    pub fn crossing(self, other: Arc) -> Option<Vector> {
        let normal = self.normal();
        other.through_plane(normal).filter(|&point| self.is_abreast_of(point, normal))
    }

    /// Whether the two cross by more than rounding could account for.
    pub fn clearly_crosses(self, other: Arc) -> bool {
        let is_clear_of =
            |arc: Arc, ends: Arc| [ends.from, ends.to].iter().all(|&end| arc.normal().dot(end).abs() > 1e-15);
        self.crossing(other).is_some() && is_clear_of(self, other) && is_clear_of(other, self)
    }

    pub fn meets(self, other: Arc) -> bool {
        let touches_an_end = |arc: Arc, ends: Arc| arc.touches(ends.from) || arc.touches(ends.to);
        self.crossing(other).is_some() || touches_an_end(self, other) || touches_an_end(other, self)
    }
}

#[derive(Debug)]
pub(super) struct Chain {
    /// At least two.
    vertices: Vec<Vector>,
    /// Box `n` holds boxes `2n + 1` and `2n + 2`, which each have half of its arcs.
    boxes: Vec<Extent>,
}

fn halves(node: usize, arcs: Range<usize>) -> Option<[(usize, Range<usize>); 2]> {
    let middle = arcs.start.midpoint(arcs.end);
    (arcs.len() > ARCS_PER_LEAF).then_some([(2 * node + 1, arcs.start..middle), (2 * node + 2, middle..arcs.end)])
}

impl Chain {
    pub fn new(vertices: Vec<Vector>) -> Self {
        let arcs = vertices.len() - 1;
        let boxes = vec![Extent::EMPTY; 2 * arcs.div_ceil(ARCS_PER_LEAF).next_power_of_two() - 1];
        let mut chain = Self { vertices, boxes };
        chain.enclose(0, 0..arcs);
        chain
    }

    fn enclose(&mut self, node: usize, arcs: Range<usize>) -> Extent {
        self.boxes[node] = match halves(node, arcs.clone()) {
            Some([first, second]) => self.enclose(first.0, first.1).union(self.enclose(second.0, second.1)),
            None => arcs.map(|position| self.arc(position).extent()).fold(Extent::EMPTY, Extent::union),
        };
        self.boxes[node]
    }

    fn arc(&self, position: usize) -> Arc {
        Arc { from: self.vertices[position], to: self.vertices[position + 1] }
    }

    pub fn arcs(&self) -> impl Iterator<Item = Arc> {
        (0..self.vertices.len() - 1).map(|position| self.arc(position))
    }

    pub fn extent(&self) -> Extent {
        self.boxes[0]
    }

    /// Offers `accepts` the arcs in the boxes that are `relevant`, until it takes one.
    pub fn any(&self, relevant: impl Fn(&Extent) -> bool, mut accepts: impl FnMut(Arc) -> bool) -> bool {
        self.search(0, 0..self.vertices.len() - 1, &relevant, &mut accepts)
    }

    fn search(
        &self,
        node: usize,
        mut arcs: Range<usize>,
        relevant: &impl Fn(&Extent) -> bool,
        accepts: &mut impl FnMut(Arc) -> bool,
    ) -> bool {
        relevant(&self.boxes[node])
            && match halves(node, arcs.clone()) {
                Some(halves) => halves.into_iter().any(|(node, arcs)| self.search(node, arcs, relevant, accepts)),
                None => arcs.any(|position| accepts(self.arc(position))),
            }
    }

    /// As [`Self::any`], for the arcs that may meet `arc`.
    pub fn any_near(&self, arc: Arc, accepts: impl FnMut(Arc) -> bool) -> bool {
        let (extent, normal) = (arc.extent(), arc.normal());
        self.any(|run| run.overlaps(&extent) && run.meets_plane(normal), accepts)
    }

    pub fn touches(&self, point: Vector) -> bool {
        self.any(|run| run.holds(point), |arc| arc.touches(point))
    }

    pub fn meets(&self, other: &Chain) -> bool {
        self.arcs().any(|ours| other.any_near(ours, |theirs| ours.meets(theirs)))
    }

    pub fn distance_to(&self, point: Vector) -> f64 {
        self.arcs().map(|arc| arc.distance_to(point)).fold(f64::INFINITY, f64::min)
    }
}
