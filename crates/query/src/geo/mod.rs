//! Geospatial tests and indexes.
//!
//! `geojson` reads a value into a [`Location`]. On the sphere it is made of `shape`s, whose points are unit vectors and
//! whose edges are arcs of great circles, so the poles and the antimeridian are places like any other. `test` and `near`
//! are the query operators, and `index` files locations under the cells of a `grid`.

mod chain;
mod flat;
mod geojson;
mod grid;
mod index;
mod near;
mod polygon;
mod position;
mod shape;
mod test;
mod vector;

use geojson::Location;
pub(crate) use grid::{Cell, CellId};
pub(crate) use index::GeoIndex;
pub(crate) use near::Near;
pub(crate) use test::GeoTest;

/// Things on the sphere that are closer than this, in radians, touch. On the Earth it is 3 mm.
const TOUCH: f64 = 5e-10;
