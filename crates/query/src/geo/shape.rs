//! The connected pieces that GeoJSON objects are made of, and how they relate.

use std::f64::consts::PI;

use super::TOUCH;
use super::chain::Chain;
use super::polygon::Polygon;
use super::vector::{Extent, Vector};

#[derive(Debug)]
pub(super) enum Shape {
    Point(Vector),
    Line(Chain),
    Polygon(Polygon),
}

impl Shape {
    /// Holds all that touches the shape.
    pub fn extent(&self) -> Extent {
        match self {
            Shape::Point(point) => Extent::at(*point).grown(2.0 * TOUCH),
            Shape::Line(line) => line.extent(),
            Shape::Polygon(polygon) => polygon.extent(),
        }
    }

    pub fn intersects(&self, other: &Shape) -> bool {
        use Shape::{Line, Point, Polygon};
        self.extent().overlaps(&other.extent())
            && match (self, other) {
                (Point(ours), Point(theirs)) => (*ours - *theirs).length() <= TOUCH,
                (Point(point), Line(line)) | (Line(line), Point(point)) => line.touches(*point),
                (Point(point), Polygon(area)) | (Polygon(area), Point(point)) => area.holds_point(*point),
                (Line(ours), Line(theirs)) => ours.meets(theirs),
                (Line(line), Polygon(area)) | (Polygon(area), Line(line)) => area.meets_line(line),
                (Polygon(ours), Polygon(theirs)) => ours.meets_polygon(theirs),
            }
    }

    /// Only a polygon contains anything.
    pub fn contains(&self, other: &Shape) -> bool {
        let Shape::Polygon(area) = self else { return false };
        match other {
            Shape::Point(point) => area.holds_point(*point),
            Shape::Line(line) => area.holds_line(line),
            Shape::Polygon(polygon) => area.holds_polygon(polygon),
        }
    }

    /// In radians, to the nearest part of the shape.
    pub fn distance_to(&self, point: Vector) -> f64 {
        match self {
            Shape::Point(ours) => ours.angle_to(point),
            Shape::Line(line) => line.distance_to(point),
            Shape::Polygon(polygon) => polygon.distance_to(point),
        }
    }

    /// In radians, to the farthest part of the shape.
    pub fn reach_from(&self, point: Vector) -> f64 {
        match self {
            Shape::Point(ours) => ours.angle_to(point),
            _ => PI - self.distance_to(-point),
        }
    }
}
