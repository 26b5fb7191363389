//! Geospatial tests and indexes.

use skink_value::{Doc, DocWriter, Error, Result};

use crate::index::{IndexKeys, IndexSpec, KeyField};

/// What a 2d or 2dsphere index knows beside its fields.
#[derive(Debug)]
pub(crate) struct GeoIndex;

impl GeoIndex {
    /// Reads a specification whose key pattern names `2d` or `2dsphere`, and lists the options particular to it.
    pub fn parse(_spec: &Doc, _key_pattern: &Doc, _listed: &mut DocWriter<'_>) -> Result<(Self, Vec<KeyField>)> {
        Err(Error::unsupported("geospatial indexes"))
    }

    pub fn keys(&self, _spec: &IndexSpec, _document: &Doc, _keys: &mut IndexKeys) -> Result<()> {
        Err(Error::unsupported("geospatial indexes"))
    }
}
