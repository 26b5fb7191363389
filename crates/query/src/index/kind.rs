//! How an index makes keys from a document.

use crate::geo::GeoIndex;

#[derive(Debug)]
pub(crate) enum IndexKind {
    /// The values of its fields.
    Plain,
    Geo(GeoIndex),
}
