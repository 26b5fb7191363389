//! Points in space, and boxes around them.

use std::array;
use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Vector(pub [f64; 3]);

impl Vector {
    pub fn dot(self, other: Self) -> f64 {
        let ([x, y, z], [u, v, w]) = (self.0, other.0);
        x * u + y * v + z * w
    }

    pub fn cross(self, other: Self) -> Self {
        let ([x, y, z], [u, v, w]) = (self.0, other.0);
        Self([y * w - z * v, z * u - x * w, x * v - y * u])
    }

    /// The cross product of two unit vectors, in a form that keeps its precision when they are close or opposite.
    pub fn normal_with(self, other: Self) -> Self {
        (self + other).cross(other - self) * 0.5
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// Zero stays zero.
    pub fn unit(self) -> Self {
        self * self.length().max(f64::MIN_POSITIVE).recip()
    }

    pub fn angle_to(self, other: Self) -> f64 {
        self.cross(other).length().atan2(self.dot(other))
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|axis| self.0[axis] + other.0[axis]))
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(array::from_fn(|axis| self.0[axis] - other.0[axis]))
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|part| part * factor))
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

/// A box whose sides follow the axes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub low: Vector,
    pub high: Vector,
}

impl Extent {
    pub const EMPTY: Self = Self { low: Vector([f64::INFINITY; 3]), high: Vector([f64::NEG_INFINITY; 3]) };

    pub fn at(point: Vector) -> Self {
        Self { low: point, high: point }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: Vector(array::from_fn(|axis| self.low.0[axis].min(other.low.0[axis]))),
            high: Vector(array::from_fn(|axis| self.high.0[axis].max(other.high.0[axis]))),
        }
    }

    pub fn grown(self, margin: f64) -> Self {
        Self { low: self.low - Vector([margin; 3]), high: self.high + Vector([margin; 3]) }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        (0..3).all(|axis| self.low.0[axis] <= other.high.0[axis] && other.low.0[axis] <= self.high.0[axis])
    }

    pub fn holds(&self, point: Vector) -> bool {
        self.overlaps(&Self::at(point))
    }

    /// The straight distances from `point` to the nearest and the farthest part of the box.
    pub fn reach(&self, point: Vector) -> (f64, f64) {
        let (below, above) = ((self.low - point).0, (point - self.high).0);
        let nearest = Vector(array::from_fn(|axis| below[axis].max(above[axis]).max(0.0)));
        let farthest = Vector(array::from_fn(|axis| below[axis].min(above[axis])));
        (nearest.length(), farthest.length())
    }

    /// Whether the plane through the origin with this normal passes through the box.
    pub fn meets_plane(&self, normal: Vector) -> bool {
        let (center, half) = ((self.low + self.high) * 0.5, (self.high - self.low) * 0.5);
        center.dot(normal).abs() <= half.dot(Vector(normal.0.map(f64::abs)))
    }
}
