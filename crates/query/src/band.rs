//! A rough test of one field, which a source may apply from what it has cached instead of reading each document.
//!
//! Invariant: a band rules a document out only if its path leads, through no array, to one number or date that lies outside.
//! Rounding to `f32` keeps order but for ties, and the bounds are inclusive, so it never rules out too much.

use skink_value::{Doc, FieldPath, Value};

use crate::filter::Comparison;

#[derive(Clone, Debug)]
pub struct Band {
    /// The scale's tag, and then the dotted path.
    name: Vec<u8>,
    path: FieldPath,
    scale: Scale,
    low: f32,
    high: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scale {
    Number,
    Date,
}

#[inline]
fn rounded(value: Value<'_>) -> Option<(Scale, f32)> {
    match value {
        Value::Int32(number) => Some((Scale::Number, number as f32)),
        Value::Int64(number) => Some((Scale::Number, number as f32)),
        Value::Double(number) => Some((Scale::Number, number as f32)),
        Value::Date(millis) => Some((Scale::Date, millis as f32)),
        _ => None,
    }
}

impl Band {
    /// Holds every value that compares so with `operand`, or with something within a rounding error of it.
    pub(crate) fn new(path: &FieldPath, comparison: Comparison, operand: Value<'_>) -> Option<Self> {
        let (scale, bound) = rounded(operand).filter(|(_, bound)| !bound.is_nan())?;
        let (low, high) = match comparison {
            Comparison::Lt | Comparison::Lte => (f32::NEG_INFINITY, bound.next_up()),
            Comparison::Eq => (bound.next_down(), bound.next_up()),
            Comparison::Gt | Comparison::Gte => (bound.next_down(), f32::INFINITY),
        };
        Some(Self { name: [&[scale as u8][..], path.dotted().as_ref()].concat(), path: path.clone(), scale, low, high })
    }

    /// Bands of one name measure alike.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn bounds(&self) -> (f32, f32) {
        (self.low, self.high)
    }

    /// NaN if the document must be looked at.
    pub fn measure(&self, document: &Doc) -> f32 {
        let value = self.path.parts().iter().try_fold(Value::Document(document), |value, part| match value {
            Value::Document(inner) => inner.get(part),
            _ => None,
        });
        value.and_then(rounded).filter(|&(scale, _)| scale == self.scale).map_or(f32::NAN, |(_, number)| number)
    }

    /// Adds this to bands that must all hold.
    pub(crate) fn add_to(self, bands: &mut Vec<Band>) {
        match bands.iter_mut().find(|known| known.name == self.name) {
            Some(known) => (known.low, known.high) = (known.low.max(self.low), known.high.min(self.high)),
            None => bands.push(self),
        }
    }
}
