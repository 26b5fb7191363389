//! The document that an upsert starts from: what its filter says must be there.

use skink_value::{Collation, Doc, DocBuf, FieldPath, Kind, Result, Value, bail, ensure};

use super::action::{Action, Edit};
use super::operators::sort_and_find_conflict;
use super::rewrite::Rewrite;
use super::{Target, path};
use crate::filter::Filter;

/// For operators and pipelines.
pub fn fields(filter: &Filter) -> Result<DocBuf> {
    build(filter.equalities())
}

/// For a replacement, which takes only the `_id`.
pub fn id(filter: &Filter) -> Result<DocBuf> {
    let mut equalities = filter.equalities();
    equalities.retain(|(path, _)| path.parts()[0] == "_id");
    for (path, value) in &equalities {
        ensure!(path.parts().len() == 1, 111, "an upsert by replacement needs the whole _id, not '{}'", path.dotted());
        ensure!(value.kind() != Kind::Array, NotSingleValueField, "an upsert cannot take an array as its _id");
    }
    build(equalities)
}

fn build(equalities: Vec<(&FieldPath, Value<'_>)>) -> Result<DocBuf> {
    let mut edits = Vec::with_capacity(equalities.len());
    for (path, value) in equalities {
        let path = path.dotted();
        ensure!(!path.is_empty(), IllegalOperation, "an upsert cannot take a field with an empty name from its filter");
        path::check_depth(path)?;
        edits.push(Edit { path, action: Action::Set(value) });
    }
    if let Some((a, b)) = sort_and_find_conflict(&mut edits, false) {
        bail!(NotSingleValueField, "an upsert cannot take both '{a}' and '{b}' from its filter");
    }
    let (original, collation, mut output) = (Doc::EMPTY, Collation::simple(), Vec::new());
    Rewrite { original, target: Target::New, collation, array_filters: None, position: b"", touched: false.into() }
        .run(&edits, &mut output)?;
    Ok(DocBuf::from_trusted(output))
}
