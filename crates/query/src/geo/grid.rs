//! Divides a square into four cells, or the cube around the unit sphere into eight, and so on within each.
//!
//! A cell's id is a stored format. It is 96 bits: for each level from the top, a bit for each axis (x, y and, on the
//! sphere, z) that is set for the upper half; then a one; then zeros. So the ids within a cell surround its own.

use std::array;
use std::ops::RangeInclusive;

use super::TOUCH;
use super::position::{Position, native};
use super::vector::{Extent, Vector};

const ID_BITS: u32 = 96;

/// A cell's id, with the high byte first.
pub(crate) type CellId = [u8; ID_BITS as usize / 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cell {
    level: u8,
    /// Counted in cells of this level.
    place: [u32; 3],
}

impl Cell {
    /// It also stands for what lies outside the grid.
    pub const ROOT: Self = Self { level: 0, place: [0; 3] };

    pub fn ancestors(self) -> impl Iterator<Item = Cell> {
        let above = move |level| self.place.map(|place| (u64::from(place) >> (self.level - level)) as u32);
        (0..self.level).map(move |level| Cell { level, place: above(level) })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Grid {
    axes: usize,
    low: f64,
    high: f64,
    /// The level of the smallest cells, from 1 to 32.
    depth: u8,
}

impl Grid {
    /// Its smallest cells are 6 mm wide on the Earth.
    pub(super) const SPHERE: Self = Self { axes: 3, low: -1.0, high: 1.0, depth: 31 };

    pub(super) fn flat(low: f64, high: f64, depth: u8) -> Self {
        Self { axes: 2, low, high, depth }
    }

    pub(super) fn is_flat(&self) -> bool {
        self.axes == 2
    }

    pub(super) fn holds(&self, position: Position) -> bool {
        [position.x, position.y].iter().all(|part| (self.low..=self.high).contains(part))
    }

    /// The smallest cell around a point of the grid.
    pub(super) fn cell_at(&self, point: Vector) -> Cell {
        let cells = (1_u64 << self.depth) as f64;
        let along = |part: f64| ((part - self.low) / (self.high - self.low) * cells).min(cells - 1.0) as u32;
        Cell {
            level: self.depth,
            place: array::from_fn(|axis| if axis < self.axes { along(point.0[axis]) } else { 0 }),
        }
    }

    pub fn is_smallest(&self, cell: Cell) -> bool {
        cell.level == self.depth
    }

    /// With a margin that outweighs any rounding in [`Self::cell_at`] or in a distance.
    pub(super) fn extent(&self, cell: Cell) -> Extent {
        let side = (self.high - self.low) / (1_u64 << cell.level) as f64;
        let corner = |step: f64| {
            let along = |axis: usize| self.low + (f64::from(cell.place[axis]) + step) * side;
            Vector(array::from_fn(|axis| if axis < self.axes { along(axis) } else { 0.0 }))
        };
        Extent { low: corner(0.0), high: corner(1.0) }.grown(1e-12 * self.low.abs().max(self.high.abs()))
    }

    /// Bounds on the angle from a point of the sphere to what the cell holds. A flat grid is read as degrees.
    pub(super) fn angles_from(&self, point: Vector, cell: Cell) -> (f64, f64) {
        let extent = self.extent(cell);
        let (least, most) = if self.is_flat() {
            let ([x, y, _], [width, height, _]) = (((extent.low + extent.high) * 0.5).0, (extent.high - extent.low).0);
            let (angle, radius) =
                (Position { x, y }.on_sphere(native).angle_to(point), (width + height).to_radians() / 2.0);
            (angle - radius, angle + radius)
        } else {
            let angle_of = |chord: f64| 2.0 * (chord / 2.0).min(1.0).asin();
            let (nearest, farthest) = extent.reach(point);
            (angle_of(nearest), angle_of(farthest))
        };
        (least - 2.0 * TOUCH, most + 2.0 * TOUCH)
    }

    /// Those that can hold anything, which in the cube are the ones that the sphere passes through.
    pub fn children(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        let count = if self.is_smallest(cell) { 0 } else { 1 << self.axes };
        let child = move |halves: u32| Cell {
            level: cell.level + 1,
            place: array::from_fn(|axis| cell.place[axis] << 1 | (halves >> axis & 1)),
        };
        (0..count)
            .map(child)
            .filter(|&child| self.is_flat() || matches!(self.extent(child).reach(Vector([0.0; 3])), (..=1.0, 1.0..)))
    }

    /// The cells that `may_meet` accepts, at the deepest level down to which they number no more than `most` allows.
    pub(super) fn cover(&self, most: impl Fn(u8) -> usize, may_meet: impl Fn(Cell) -> bool) -> Vec<Cell> {
        let (mut cells, mut finer) = (vec![Cell::ROOT], Vec::new());
        for level in 1..=self.depth {
            finer.clear();
            finer.extend(cells.iter().flat_map(|&cell| self.children(cell)).filter(|&cell| may_meet(cell)));
            if finer.len() > most(level) {
                break;
            }
            std::mem::swap(&mut cells, &mut finer);
        }
        cells
    }

    /// The id as a number, and the value of its last set bit.
    fn number(&self, cell: Cell) -> (u128, u128) {
        let mut path = 0;
        for level in (0..cell.level).rev() {
            for place in &cell.place[..self.axes] {
                path = path << 1 | u128::from(place >> level & 1);
            }
        }
        let marker = 1 << (ID_BITS - 1 - u32::from(cell.level) * self.axes as u32);
        ((path << 1 | 1) * marker, marker)
    }

    pub fn id(&self, cell: Cell) -> CellId {
        to_id(self.number(cell).0)
    }

    /// The ids of the cell and of all those within it.
    pub fn ids_within(&self, cell: Cell) -> RangeInclusive<CellId> {
        let (number, marker) = self.number(cell);
        to_id(number - (marker - 1))..=to_id(number + (marker - 1))
    }

    pub fn cell_with(&self, id: CellId) -> Option<Cell> {
        let number = id.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
        let bits = (ID_BITS - 1).checked_sub(number.trailing_zeros())? as usize;
        let level = u8::try_from(bits / self.axes).ok().filter(|&level| level <= self.depth)?;
        let mut place = [0; 3];
        for bit in 0..usize::from(level) * self.axes {
            let along = &mut place[bit % self.axes];
            *along = *along << 1 | (number >> (ID_BITS as usize - 1 - bit) & 1) as u32;
        }
        Some(Cell { level, place })
    }
}

fn to_id(number: u128) -> CellId {
    array::from_fn(|byte| (number >> (ID_BITS as usize - 8 * (byte + 1))) as u8)
}
