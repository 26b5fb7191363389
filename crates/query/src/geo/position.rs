//! A pair of coordinates, which is a point on a plane or a longitude and a latitude.

use skink_value::{Doc, Number, Result, Value, bail, ensure};

use super::vector::Vector;

/// Both are finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Position {
    pub x: f64,
    pub y: f64,
}

/// Gives the sine and the cosine of an angle in degrees.
pub(super) type Trigonometry = fn(f64) -> (f64, f64);

/// The platform's, as MongoDB uses, so that distances agree with it to the last digit.
pub(super) fn native(degrees: f64) -> (f64, f64) {
    degrees.to_radians().sin_cos()
}

/// For index keys. It is Taylor's series in basic arithmetic, which rounds alike on every platform.
pub(super) fn reproducible(degrees: f64) -> (f64, f64) {
    let quarters = (degrees / 90.0).round();
    let angle = (degrees - quarters * 90.0) * (std::f64::consts::PI / 180.0);
    let (mut sine, mut cosine) = (1.0, 1.0);
    for term in (1..=9).rev().map(|term| f64::from(2 * term)) {
        sine = 1.0 - sine * angle * angle / (term * (term + 1.0));
        cosine = 1.0 - cosine * angle * angle / (term * (term - 1.0));
    }
    sine *= angle;
    match quarters as i64 & 3 {
        0 => (sine, cosine),
        1 => (cosine, -sine),
        2 => (-sine, -cosine),
        _ => (-cosine, sine),
    }
}

/// Coordinates come in arrays and in documents alike, whose names then mean nothing.
pub(super) fn as_list(value: Value<'_>) -> Option<&Doc> {
    value.as_doc().or_else(|| Some(value.as_array()?.as_doc()))
}

pub(super) fn as_f64(value: Value<'_>) -> Option<f64> {
    value.as_number().map(Number::to_f64)
}

impl Position {
    /// The first two members of a list, whatever follows them.
    pub fn leading(list: &Doc) -> Option<Self> {
        let mut numbers = list.as_array().iter().map(|member| as_f64(member).filter(|number| number.is_finite()));
        Some(Self { x: numbers.next()??, y: numbers.next()?? })
    }

    /// Two numbers and no more.
    pub fn parse(value: Value<'_>) -> Result<Self> {
        match as_list(value).filter(|list| list.iter().nth(2).is_none()).and_then(Self::leading) {
            Some(position) => Ok(position),
            None => bail!(BadValue, "a point is two finite numbers, not {value}"),
        }
    }

    pub fn is_on_earth(self) -> bool {
        self.x.abs() <= 180.0 && self.y.abs() <= 90.0
    }

    pub fn check_on_earth(self) -> Result<Self> {
        ensure!(
            self.is_on_earth(),
            BadValue,
            "[{}, {}] is not a longitude (-180 to 180) followed by a latitude (-90 to 90)",
            self.x,
            self.y
        );
        Ok(self)
    }

    pub fn on_sphere(self, trigonometry: Trigonometry) -> Vector {
        let ((sin_x, cos_x), (sin_y, cos_y)) = (trigonometry(self.x), trigonometry(self.y));
        Vector([cos_x * cos_y, sin_x * cos_y, sin_y])
    }

    pub fn on_plane(self) -> Vector {
        Vector([self.x, self.y, 0.0])
    }

    pub fn distance_on_plane(self, other: Self) -> f64 {
        (self.on_plane() - other.on_plane()).length()
    }
}
