//! The stages that read another collection: `$lookup`, `$graphLookup` and `$unionWith`.
//!
//! They read it at the snapshot of the batch being produced, so a batch is consistent across collections.

mod equality;
pub(super) mod graph_lookup;
pub(super) mod lookup;
pub(super) mod union_with;

use skink_value::{Array, ArrayBuf, BString, Doc, DocWriter, FieldPath, Namespace, Result, Value, array_index, ensure};

use super::documents::NO_COLLECTION;
use super::unwind::replace;
use crate::expression::{check_depth_within, check_size};
use crate::pipeline::Pipeline;
use crate::{Context, Description, Operator, Plan, Row, Scope};

/// Checks the name of the collection that a stage reads. A pipeline that makes its own documents needs none.
fn collection_for(stage: &str, name: Option<&str>, stages: Option<&Array>) -> Result<String> {
    let first = stages.and_then(|stages| stages.get(0)?.as_doc()?.first());
    if first.is_some_and(|first| first.is_named(b"$documents")) {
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

/// Finds the documents that go with a row.
trait Partners: Send + 'static {
    const STAGE: &'static str;

    fn find(&mut self, row: Row<'_>, context: &Context<'_>, found: &mut dyn FnMut(&Doc) -> Result<()>) -> Result<()>;

    /// Forgets what was read from the snapshot.
    fn release(&mut self);

    /// The stage's details and work so far.
    fn describe(&self) -> Description;
}

/// Sets a field of each row to the array of its partners.
struct Joining<P> {
    input: Plan,
    partners: P,
    output_path: FieldPath,
    array: Vec<u8>,
    output: Vec<u8>,
}

fn join(input: Plan, partners: impl Partners, output_path: FieldPath) -> Plan {
    Box::new(Joining { input, partners, output_path, array: Vec::new(), output: Vec::new() })
}

impl<P: Partners> Operator for Joining<P> {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        if !self.input.advance(context)? {
            return Ok(false);
        }
        let row = self.input.row();
        self.array.clear();
        let mut array = skink_value::ArrayWriter::new(&mut self.array);
        let mut add = |partner: &Doc| check_size(row.document.size() + array.push(partner).size());
        self.partners.find(row, context, &mut add)?;
        drop(array);

        let (path, array) = (self.output_path.parts(), Value::Array(Doc::from_trusted(&self.array).as_array()));
        check_depth_within(path.len(), array)?;
        self.output.clear();
        replace(row.document, path, Some(array), &mut DocWriter::new(&mut self.output));
        Ok(true)
    }

    fn row(&self) -> Row<'_> {
        Row { document: Doc::from_trusted(&self.output), ..self.input.row() }
    }

    fn release(&mut self) {
        self.input.release();
        self.partners.release();
    }

    fn describe(&self) -> Description {
        let input = self.input.describe();
        let Description { estimated_rows, rows, .. } = input;
        Description { stage: P::STAGE, estimated_rows, rows, inputs: vec![input], ..self.partners.describe() }
    }
}

/// Adds the work of a finished plan to a stage's own.
fn add_work(total: &mut Description, plan: &Description) {
    total.keys_examined += plan.keys_examined;
    total.documents_examined += plan.documents_examined;
    plan.inputs.iter().for_each(|input| add_work(total, input));
}
