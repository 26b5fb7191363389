//! Changes to a document: by operators, by replacement or by a pipeline.

use skink_value::{Array, Doc, DocBuf, Result, Value};

use crate::Scope;
use crate::filter::Filter;

/// A compiled update. It is made for each statement, so it borrows its operands.
pub struct Update<'a> {
    _change: Value<'a>,
}

impl<'a> Update<'a> {
    /// `change` is a document of operators, a replacement or an array of stages.
    pub fn parse(_change: Value<'a>, _array_filters: Option<&'a Array>, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    pub fn is_replacement(&self) -> bool {
        todo!()
    }

    /// Replaces the contents of `output` with the updated document, whose `_id` is first and has not changed.
    /// The caller compares bytes to learn whether anything did, and checks the size and the depth.
    ///
    /// `filter` is the statement's, for the positional `$`; it is `None` when it names only the `_id`.
    pub fn apply(&self, _document: &Doc, _filter: Option<&Filter>, _output: &mut Vec<u8>) -> Result<()> {
        todo!()
    }

    /// The document that an upsert inserts. It may lack an `_id`, or have it anywhere.
    pub fn upsert(&self, _filter: &Filter) -> Result<DocBuf> {
        todo!()
    }
}
