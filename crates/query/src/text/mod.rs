//! Text search.

use skink_value::{Doc, DocBuf, Error, Result, Value};

/// The operand of `$text`.
#[derive(Debug)]
pub(crate) struct TextQuery;

impl TextQuery {
    pub fn parse(_operand: Value<'_>) -> Result<Self> {
        Err(Error::unsupported("the $text operator"))
    }

    pub fn matches(&self, _document: &Doc) -> Result<bool> {
        Err(Error::unsupported("the $text operator"))
    }

    /// The operand in normal form.
    pub fn to_doc(&self) -> DocBuf {
        DocBuf::new()
    }
}
