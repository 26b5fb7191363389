//! Reads and checks locations: GeoJSON objects, and bare pairs of coordinates.

use skink_value::{Array, Doc, Result, Value, bail, ensure, error};

use super::chain::Chain;
use super::polygon::{Keep, Polygon, Ring};
use super::position::{Position, Trigonometry, as_list};
use super::shape::Shape;
use super::vector::Vector;

const WGS84: [&str; 2] = ["EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"];
/// A polygon is what lies to the left of its ring, which may be more than half of the sphere.
const STRICT_WINDING: &str = "urn:x-mongodb:crs:strictwinding:EPSG:4326";

#[derive(Debug)]
pub(super) enum Location {
    /// A GeoJSON point is on the Earth. A bare pair may not be.
    Point(Position),
    /// At least one.
    Shapes(Vec<Shape>),
}

impl Location {
    /// Whether `test` accepts any of its shapes, or with `all` every one. A pair that is not on the Earth fails.
    pub fn passes(&self, all: bool, trigonometry: Trigonometry, mut test: impl FnMut(&Shape) -> bool) -> bool {
        match self {
            Location::Point(position) => {
                position.is_on_earth() && test(&Shape::Point(position.on_sphere(trigonometry)))
            }
            Location::Shapes(shapes) if all => shapes.iter().all(test),
            Location::Shapes(shapes) => shapes.iter().any(test),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub trigonometry: Trigonometry,
    /// Only a query may use strict winding.
    pub is_query: bool,
}

impl Reader {
    /// For values in documents, most of which are quickly seen not to be locations if they are not.
    pub fn recognise(self, value: Value<'_>) -> Option<Location> {
        match Position::leading(as_list(value)?) {
            Some(position) => Some(Location::Point(position)),
            None => self.location(value.as_doc().filter(|object| object.contains("type")).map(|_| value)?).ok(),
        }
    }

    pub fn location(self, value: Value<'_>) -> Result<Location> {
        let starts_with_number = |object: &Doc| object.first().is_some_and(|first| first.kind().is_number());
        match value {
            Value::Document(object) if !starts_with_number(object) => {
                if object.get("type").and_then(Value::as_str) == Some("Point") {
                    return point(object).map(Location::Point);
                }
                let mut shapes = Vec::new();
                self.add_object(object, false, &mut shapes)?;
                Ok(Location::Shapes(shapes))
            }
            _ if self.is_query => Position::parse(value).map(Location::Point),
            _ => position(value).map(Location::Point),
        }
    }

    fn add_object(self, object: &Doc, is_member: bool, shapes: &mut Vec<Shape>) -> Result<()> {
        let kind = object.get("type").and_then(Value::as_str).unwrap_or_default();
        let coordinates = object.get("coordinates").unwrap_or(Value::Undefined);
        let is_strict = has_strict_winding(object)?;
        let may_be_strict = self.is_query && kind == "Polygon" && !is_member;
        ensure!(!is_strict || may_be_strict, BadValue, "strict winding is only for a single Polygon in a query");
        let shape = |kind: &str, coordinates| match kind {
            "Point" => self.vertex(coordinates).map(Shape::Point),
            "LineString" => self.line(coordinates).map(Shape::Line),
            _ => self.polygon(coordinates, is_strict).map(Shape::Polygon),
        };
        match kind {
            "Point" => shapes.push(Shape::Point(point(object)?.on_sphere(self.trigonometry))),
            "LineString" | "Polygon" => shapes.push(shape(kind, coordinates)?),
            "MultiPoint" | "MultiLineString" | "MultiPolygon" => {
                for member in members(coordinates, "coordinates")? {
                    shapes.push(shape(kind.trim_start_matches("Multi"), member)?);
                }
            }
            "GeometryCollection" => {
                ensure!(!is_member, BadValue, "a GeometryCollection cannot hold another");
                for member in members(object.get("geometries").unwrap_or(Value::Undefined), "geometries")? {
                    let Value::Document(member) = member else { bail!(BadValue, "{member} is not a GeoJSON object") };
                    self.add_object(member, true, shapes)?;
                }
            }
            _ => bail!(BadValue, "'{kind}' is not a GeoJSON type"),
        }
        Ok(())
    }

    fn vertex(self, coordinates: Value<'_>) -> Result<Vector> {
        Ok(listed_position(coordinates)?.on_sphere(self.trigonometry))
    }

    /// Without repeats in a row.
    fn vertices(self, coordinates: Value<'_>) -> Result<Vec<Vector>> {
        let positions = members(coordinates, "coordinates")?.iter().map(listed_position);
        let mut positions = positions.collect::<Result<Vec<_>>>()?;
        positions.dedup();
        Ok(positions.into_iter().map(|position| position.on_sphere(self.trigonometry)).collect())
    }

    fn line(self, coordinates: Value<'_>) -> Result<Chain> {
        let vertices = self.vertices(coordinates)?;
        ensure!(vertices.len() > 1, BadValue, "a LineString needs at least 2 different points");
        Ok(Chain::new(vertices))
    }

    fn ring(self, coordinates: Value<'_>, keep: Keep) -> Result<Ring> {
        let vertices = self.vertices(coordinates)?;
        ensure!(
            vertices.first() == vertices.last(),
            BadValue,
            "a polygon's ring must end at the point where it starts"
        );
        Ring::new(vertices, keep)
    }

    fn polygon(self, coordinates: Value<'_>, is_strict: bool) -> Result<Polygon> {
        let mut rings = members(coordinates, "coordinates")?.iter();
        let keep = if is_strict { Keep::Left } else { Keep::Smaller };
        let mut polygon = Polygon::new(self.ring(rings.next().unwrap_or(Value::Undefined), keep)?);
        for hole in rings {
            ensure!(!is_strict, BadValue, "a polygon with strict winding cannot have holes");
            polygon.cut_out(self.ring(hole, Keep::Larger)?)?;
        }
        Ok(polygon)
    }
}

/// Reads a GeoJSON point. That of a near search may leave out its `type`.
pub(super) fn point(object: &Doc) -> Result<Position> {
    let kind = object.get("type").unwrap_or(Value::string("Point"));
    ensure!(kind.as_str() == Some("Point"), BadValue, "expected a GeoJSON Point, not the type {}", brief(kind));
    ensure!(!has_strict_winding(object)?, BadValue, "a Point cannot have strict winding");
    position(object.get("coordinates").unwrap_or(Value::Undefined))?.check_on_earth()
}

fn position(value: Value<'_>) -> Result<Position> {
    let position = as_list(value).and_then(Position::leading);
    position.ok_or_else(|| error!(BadValue, "a point must start with two finite numbers, unlike {}", brief(value)))
}

/// One of several, which must be an array.
fn listed_position(value: Value<'_>) -> Result<Position> {
    position(Value::Array(members(value, "coordinates")?))?.check_on_earth()
}

fn members<'a>(value: Value<'a>, name: &str) -> Result<&'a Array> {
    let members = value.as_array().filter(|members| !members.is_empty());
    members.ok_or_else(|| error!(BadValue, "GeoJSON '{name}' must be an array with members, not {}", brief(value)))
}

/// Enough of a value to recognise it by. A shape can run to megabytes.
pub(super) fn brief(value: Value<'_>) -> String {
    value.to_string().chars().take(200).collect()
}

fn has_strict_winding(object: &Doc) -> Result<bool> {
    let Some(system) = object.get("crs") else { return Ok(false) };
    let by_name = system.as_doc().filter(|system| system.get("type").and_then(Value::as_str) == Some("name"));
    match by_name.and_then(|system| system.get("properties")?.as_doc()?.get("name")?.as_str()) {
        Some(STRICT_WINDING) => Ok(true),
        Some(name) if WGS84.contains(&name) => Ok(false),
        _ => bail!(BadValue, "unknown coordinate reference system: {}", brief(system)),
    }
}
