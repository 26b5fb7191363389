//! `$meta`, which reads what travels with a row.
//!
//! Whatever reads a score or a distance says so with a reserved path among the paths that it reads. No index holds
//! such a path, and the planner refuses a query that cannot supply it.

use skink_value::{BStr, Error, FieldPath, Result, Value, bail};

use super::call::Call;
use super::node::{Node, Outcome};
use super::parse::Parser;
use crate::Metadata;

const RESERVED_PREFIX: &str = "$meta.";

/// Metadata that only some queries give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    TextScore,
    GeoDistance,
    /// Rows do not carry it, so the planner refuses it even where MongoDB has it.
    GeoPoint,
}

impl Measure {
    pub fn named(name: &[u8]) -> Option<Self> {
        [Self::TextScore, Self::GeoDistance, Self::GeoPoint]
            .into_iter()
            .find(|measure| name == measure.name().as_bytes())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::TextScore => "textScore",
            Self::GeoDistance => "geoNearDistance",
            Self::GeoPoint => "geoNearPoint",
        }
    }

    pub fn path(self) -> FieldPath {
        FieldPath::new([RESERVED_PREFIX, self.name()].concat())
    }

    #[inline]
    pub fn at_path(dotted: &BStr) -> Option<Self> {
        Self::named(dotted.strip_prefix(RESERVED_PREFIX.as_bytes())?)
    }

    pub fn of(self, metadata: Metadata) -> Option<Value<'static>> {
        match self {
            Self::TextScore => metadata.text_score,
            Self::GeoDistance => metadata.geo_distance,
            Self::GeoPoint => None,
        }
        .map(Value::Double)
    }
}

/// Gives a measure as its path, the record id as a constant, and no argument for metadata that no row has.
pub(super) fn parse(_: &mut Parser<'_>, _: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    let Some(name) = spec.as_str() else { bail!(17307, "$meta needs a string, but found {}", spec.kind()) };
    match name {
        _ if let Some(measure) = Measure::named(name.as_bytes()) => {
            Ok(vec![Node::Field(measure.path().dotted().into())])
        }
        "recordId" => Ok(vec![Node::constant(spec)]),
        "searchScore"
        | "searchHighlights"
        | "searchScoreDetails"
        | "searchSequenceToken"
        | "vectorSearchScore"
        | "randVal" => Ok(Vec::new()),
        "indexKey" | "sortKey" => Err(Error::unsupported(format_args!("{{$meta: \"{name}\"}}"))),
        _ => bail!(17308, "$meta knows no '{name}'"),
    }
}

pub(super) fn evaluate<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let metadata = call.row.metadata;
    Ok(match call.application.arguments.first() {
        Some(Node::Field(path)) => Measure::at_path(path.as_ref()).and_then(|measure| measure.of(metadata)),
        Some(_) => metadata.record_id.map(|id| Value::Int64(id.0.cast_signed())),
        None => None,
    })
}
