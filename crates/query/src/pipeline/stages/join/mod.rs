//! The stages that read another collection: `$lookup`, `$graphLookup` and `$unionWith`.
//!
//! They read it at the snapshot of the batch being produced, so a batch is consistent across collections. The
//! exception is a hash that has spilled, which costs too much to build again and serves the later batches too.

mod correlation;
mod equality;
pub(super) mod graph_lookup;
mod joining;
pub(super) mod lookup;
mod table;
pub(super) mod union_with;

use skink_value::{Array, ArrayBuf, BString, Code, Error, Namespace, Result, Value, array_index, ensure};

use super::documents::NO_COLLECTION;
use crate::pipeline::Pipeline;
use crate::{Context, Description, Plan, Scope};

/// Checks a pipeline within `stage`, which refuses one that writes with `code`.
fn check_inner(stage: &str, stages: &Array, scope: &Scope, code: i32) -> Result<()> {
    let mut names = stages.iter().filter_map(|inner| Some(inner.as_doc()?.first()?.keyword()));
    match names.find(|name| matches!(*name, "$out" | "$merge")) {
        Some(name) => Err(Error::new(Code(code), format!("{name} cannot be used within {stage}"))),
        None => Pipeline::parse(stages, scope).map(drop),
    }
}

/// Checks the name of the collection that a stage reads. A pipeline that makes its own documents needs none.
fn collection_for(stage: &str, name: Option<&str>, stages: Option<&Array>) -> Result<String> {
    let first = stages.and_then(|stages| stages.get(0)?.as_doc()?.first());
    if first.is_some_and(|first| first.is_named(b"$documents")) {
        ensure!(name.is_none(), InvalidNamespace, "{stage} takes a collection or $documents, not both");
        return Ok(NO_COLLECTION.to_owned());
    }
    ensure!(name.is_some(), FailedToParse, "{stage} needs a collection, or a pipeline that starts with $documents");
    Ok(Namespace::new("db", name.unwrap_or_default())?.collection().to_owned())
}

/// Plans a pipeline on the collection or view that `context` is on.
fn plan_on<'a>(
    context: &Context<'a>,
    stages: impl IntoIterator<Item = Value<'a>>,
    scope: &Scope,
    allow_disk_use: bool,
) -> Result<Plan> {
    let view = context.source.view();
    let agrees = view.is_none_or(|view| view.collation == *scope.collation());
    ensure!(agrees, OptionNotSupportedOnView, "a pipeline cannot read a view that has another collation");
    let stages: ArrayBuf = view.into_iter().flat_map(|view| view.stages.iter()).chain(stages).collect();
    Pipeline::parse(&stages, scope)?.plan(None, allow_disk_use, context)
}

/// The values at a path, with an array at its end giving its elements.
fn values_at<'a>(value: Value<'a>, path: &[BString], values: &mut Vec<Value<'a>>) {
    let (next, rest) = match (value, path.split_first()) {
        (Value::Array(elements), None) => return values.extend(elements),
        (_, None) => return values.push(value),
        (Value::Document(document), Some((name, rest))) => (document.get(name), rest),
        (Value::Array(elements), Some((name, rest))) => match array_index(name) {
            Some(position) => (elements.get(position), rest),
            None => {
                let documents = elements.iter().filter(|element| element.as_doc().is_some());
                return documents.for_each(|document| values_at(document, path, values));
            }
        },
        _ => return,
    };
    if let Some(next) = next {
        values_at(next, rest, values);
    }
}

/// Adds the work of a finished plan to a stage's own.
fn add_work(total: &mut Description, plan: &Description) {
    total.keys_examined += plan.keys_examined;
    total.documents_examined += plan.documents_examined;
    plan.inputs.iter().for_each(|input| add_work(total, input));
}
