//! What an index is and which keys a document has in it.

use std::sync::Arc;

use skink_value::{Doc, DocBuf, Result};

/// An index of a [`crate::Source`].
#[derive(Clone, Debug)]
pub struct Index {
    /// Never reused, so a plan that resumes can tell whether its index is still there.
    pub id: u64,
    pub spec: Arc<IndexSpec>,
    pub multikey: Multikey,
}

#[derive(Debug)]
pub struct IndexSpec {}

impl IndexSpec {
    /// Checks and normalises one element of `createIndexes.indexes`. It also reads back what `as_doc` returns.
    pub fn parse(_spec: &Doc, _ignore_unknown_options: bool) -> Result<Self> {
        todo!()
    }

    /// The `_id_` index.
    pub fn for_id() -> Self {
        todo!()
    }

    /// As `listIndexes` shows it and the catalog stores it.
    pub fn as_doc(&self) -> &Doc {
        todo!()
    }

    pub fn name(&self) -> &str {
        todo!()
    }

    pub fn key_pattern(&self) -> &Doc {
        todo!()
    }

    /// True for `_id_` too.
    pub fn is_unique(&self) -> bool {
        todo!()
    }

    /// Whether asking for `self` where `existing` is means that there is nothing to do (true) or that the two can
    /// stand side by side (false). Otherwise they conflict, which is MongoDB's error.
    pub fn is_satisfied_by(&self, _existing: &IndexSpec) -> Result<bool> {
        todo!()
    }

    /// Replaces the contents of `keys`, reusing its buffers.
    pub fn keys(&self, _document: &Doc, _keys: &mut IndexKeys) -> Result<()> {
        todo!()
    }

    /// A key as the `keyValue` of a duplicate key error.
    pub fn key_value(&self, _key: IndexKey<'_>) -> DocBuf {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexKey<'a> {
    pub bytes: &'a [u8],
    pub type_bits: &'a [u8],
}

/// One document's keys in one index.
#[derive(Debug, Default)]
pub struct IndexKeys {}

impl IndexKeys {
    /// In ascending order of `bytes`, which never repeat.
    pub fn iter(&self) -> impl Iterator<Item = IndexKey<'_>> {
        std::iter::empty()
    }

    /// Where the document had arrays.
    pub fn multikey(&self) -> &Multikey {
        todo!()
    }
}

/// Which parts of an index's paths have ever held an array. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Multikey {}

impl Multikey {
    pub fn includes(&self, _other: &Multikey) -> bool {
        todo!()
    }

    pub fn add(&mut self, _other: &Multikey) {
        todo!()
    }

    /// As the catalog stores it.
    pub fn to_doc(&self) -> DocBuf {
        todo!()
    }

    pub fn from_doc(_stored: &Doc) -> Option<Self> {
        todo!()
    }
}
