//! Changes to a document: by operators, by replacement or by a pipeline.
//!
//! `operators` reads `{$set: ...}` into a sorted list of edits, `rewrite` applies them all in one pass over the raw
//! document, and `action` and `arrays` say what each does to one value.

mod action;
mod array_filters;
mod arrays;
mod operators;
mod path;
mod replacement;
mod rewrite;
mod seed;

use skink_value::{Array, Doc, DocBuf, Error, Result, Value, bail, ensure, error};

use crate::Scope;
use crate::filter::Filter;
use crate::pipeline::Reshape;
use array_filters::ArrayFilters;
use operators::Operators;
pub use operators::operator_names;

/// A compiled update. It is made for each statement, so it borrows its operands.
pub struct Update<'a>(Form<'a>);

enum Form<'a> {
    Operators(Operators<'a>),
    Replacement(&'a Doc),
    Pipeline(Reshape),
}

/// Whether the document is stored already. MongoDB is stricter about names when it is.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Stored,
    New,
}

impl<'a> Update<'a> {
    /// `change` is a document of operators, a replacement or an array of stages.
    #[inline]
    pub fn parse(change: Value<'a>, array_filters: Option<&'a Array>, scope: &Scope) -> Result<Self> {
        let filters = ArrayFilters::parse(array_filters.unwrap_or(Array::EMPTY), scope)?;
        Ok(Self(match change {
            Value::Document(spec) if spec.first().is_some_and(|first| first.name().starts_with(b"$")) => {
                Form::Operators(Operators::parse(spec, filters, scope)?)
            }
            Value::Document(replacement) => Form::Replacement(replacement),
            Value::Array(stages) => {
                ensure!(filters.is_empty(), FailedToParse, "a pipeline update takes no arrayFilters");
                Form::Pipeline(Reshape::parse(stages, scope)?)
            }
            _ => bail!(FailedToParse, "an update must be an object or an array of stages"),
        }))
    }

    pub fn is_replacement(&self) -> bool {
        matches!(self.0, Form::Replacement(_))
    }

    /// Replaces the contents of `output` with the updated document, whose `_id` is first and equals the old one.
    /// The caller checks the size and the depth. Returns whether MongoDB counts the document as modified, which it does
    /// when the bytes differ, and also after some edits that leave them the same.
    ///
    /// `filter` is the statement's, for the positional `$`; it is `None` when it names only the `_id`.
    #[inline]
    pub fn apply(&self, document: &Doc, filter: Option<&Filter>, output: &mut Vec<u8>) -> Result<bool> {
        Ok(self.write(document, Target::Stored, filter, output)? || output != document.as_bytes())
    }

    /// The document that an upsert inserts. It may lack an `_id`, or have it anywhere.
    pub fn upsert(&self, filter: &Filter) -> Result<DocBuf> {
        let seed = if self.is_replacement() { seed::id(filter)? } else { seed::fields(filter)? };
        let mut output = Vec::new();
        self.write(&seed, Target::New, None, &mut output)?;
        Ok(DocBuf::from_trusted(output))
    }

    /// Returns whether the update counts as a change even if the bytes are the same.
    #[inline]
    fn write(&self, document: &Doc, target: Target, filter: Option<&Filter>, output: &mut Vec<u8>) -> Result<bool> {
        output.clear();
        match &self.0 {
            Form::Operators(operators) => operators.apply(document, target, filter, output),
            Form::Replacement(new) => {
                if target == Target::Stored {
                    replacement::check_names(new)?;
                }
                replacement::write(document, new, output)
            }
            Form::Pipeline(stages) => replacement::write(document, &stages.apply(document)?, output),
        }
    }
}

fn immutable_id() -> Error {
    error!(ImmutableField, "the update would change the immutable field '_id'")
}
