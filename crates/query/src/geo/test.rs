//! `$geoWithin` and `$geoIntersects`.

use skink_value::{Doc, DocBuf, Field, Result, Value, bail, ensure, error};

use super::flat::{FlatRegion, extent_of};
use super::geojson::Reader;
use super::grid::Grid;
use super::position::{Position, as_f64, as_list, native};
use super::shape::Shape;
use super::vector::Vector;
use super::{Cell, Location};

/// More cells fit a region more closely, and each costs a seek.
const MAX_CELLS: usize = 32;

/// So that a circle holds the points on its edge whichever way their distances round.
const ROUNDING: f64 = 1e-15;

#[derive(Debug)]
pub(crate) struct GeoTest {
    region: Region,
    is_within: bool,
    /// The operator and its operand.
    pub spec: DocBuf,
}

#[derive(Debug)]
enum Region {
    Flat(FlatRegion),
    /// The radius is in radians.
    Cap {
        center: Vector,
        radius: f64,
    },
    Shapes(Vec<Shape>),
}

impl GeoTest {
    /// `spec` is the document that holds the operator.
    pub fn parse(spec: &Doc) -> Result<Self> {
        let Some(operator) = spec.first().filter(|_| spec.iter().count() == 1) else {
            bail!(BadValue, "$geoWithin and $geoIntersects cannot share a document with other operators: use $and")
        };
        let (name, is_within) = (operator.keyword(), !operator.is_named(b"$geoIntersects"));
        // Old drivers send `$uniqueDocs`, and each document is returned once in any case.
        let fields = operator.value().as_doc().unwrap_or_default().iter();
        let mut shapes = fields.skip_while(|field| field.is_named(b"$uniqueDocs"));
        let (Some(shape), None) = (shapes.next(), shapes.next()) else {
            bail!(BadValue, "{name} takes one of $geometry, $box, $polygon, $center and $centerSphere")
        };
        let region = Region::parse(shape)?;
        match &region {
            Region::Flat(_) => ensure!(is_within, BadValue, "{name} takes a $geometry, not {}", shape.name()),
            Region::Shapes(shapes) if is_within => {
                let has_area = shapes.iter().any(|shape| matches!(shape, Shape::Polygon(_)));
                ensure!(has_area, BadValue, "the $geometry of {name} must have a polygon");
            }
            _ => {}
        }
        Ok(Self { region, is_within, spec: spec.to_owned() })
    }

    pub fn matches(&self, value: Value<'_>) -> bool {
        let Some(location) = (Reader { trigonometry: native, is_query: false }).recognise(value) else { return false };
        match &self.region {
            Region::Flat(region) => matches!(location, Location::Point(point) if region.holds(point)),
            // MongoDB takes a circle in `$geoIntersects`, and finds nothing.
            Region::Cap { center, radius } => {
                self.is_within && location.passes(true, native, |shape| shape.reach_from(*center) <= radius + ROUNDING)
            }
            Region::Shapes(ours) => {
                let relation = if self.is_within { Shape::contains } else { Shape::intersects };
                location.passes(self.is_within, native, |theirs| ours.iter().any(|ours| relation(ours, theirs)))
            }
        }
    }

    /// Cells that hold some part of every location that matches, if the grid suits the region.
    pub(super) fn cells(&self, grid: &Grid) -> Option<Vec<Cell>> {
        let cover = |may_meet: &dyn Fn(Cell) -> bool| grid.cover(|_| MAX_CELLS, may_meet);
        match &self.region {
            Region::Flat(region) if grid.is_flat() => Some(cover(&|cell| region.may_meet(&grid.extent(cell)))),
            Region::Cap { center, radius } => Some(cover(&|cell| grid.angles_from(*center, cell).0 <= *radius)),
            Region::Shapes(shapes) if !grid.is_flat() => {
                let extents: Vec<_> = shapes.iter().map(Shape::extent).collect();
                Some(cover(&|cell| {
                    let cell = grid.extent(cell);
                    extents.iter().any(|extent| extent.overlaps(&cell))
                }))
            }
            _ => None,
        }
    }
}

impl Region {
    fn parse(shape: Field<'_>) -> Result<Self> {
        let (name, operand) = (shape.keyword(), shape.value());
        let takes = |expected| error!(BadValue, "{name} takes {expected}");
        let members = as_list(operand).ok_or_else(|| takes("an array or a document"))?.as_array();
        let corners = |most| members.iter().take(most).map(Position::parse).collect::<Result<Vec<_>>>();
        let circle = || match (members.get(0), members.get(1).and_then(as_f64), members.get(2)) {
            (Some(center), Some(radius @ 0.0..), None) => Ok((Position::parse(center)?, radius)),
            _ => Err(takes("a point and a radius, 0 or more")),
        };
        Ok(match name {
            "$geometry" => {
                Region::Shapes(match (Reader { trigonometry: native, is_query: true }).location(operand)? {
                    Location::Point(point) => vec![Shape::Point(point.check_on_earth()?.on_sphere(native))],
                    Location::Shapes(shapes) => shapes,
                })
            }
            "$box" => match corners(2)?[..] {
                [first, second] => Region::Flat(FlatRegion::Box(extent_of(&[first, second]))),
                _ => return Err(takes("two opposite corners")),
            },
            "$polygon" => match corners(usize::MAX)? {
                few if few.len() < 3 => return Err(takes("at least 3 points")),
                corners => Region::Flat(FlatRegion::Polygon { extent: extent_of(&corners), corners }),
            },
            "$center" => circle().map(|(center, radius)| Region::Flat(FlatRegion::Circle { center, radius }))?,
            "$centerSphere" => {
                let (center, radius) = circle()?;
                Region::Cap { center: center.check_on_earth()?.on_sphere(native), radius }
            }
            _ => bail!(BadValue, "unknown geospatial shape: {name}"),
        })
    }
}
