//! Query filters, as `find` and `$match` take them.

use skink_value::{Doc, FieldPath, Result, Value};

use crate::Scope;

/// A compiled filter. `Send + Sync`; clones share the compiled form.
#[derive(Clone, Debug)]
pub struct Filter {}

impl Filter {
    pub fn parse(_spec: &Doc, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    pub fn matches(&self, _document: &Doc) -> Result<bool> {
        todo!()
    }

    /// The array position through which `document` matches, which the positional `$` stands for.
    pub fn matched_position(&self, _document: &Doc) -> Result<Option<usize>> {
        todo!()
    }

    /// The fields that the filter pins to one value, which an upsert copies into its new document.
    pub fn equalities(&self) -> Vec<(&FieldPath, Value<'_>)> {
        todo!()
    }
}
