//! What a pipeline needs: to read and write every collection that it names, at any depth.
//!
//! Every field of every stage is looked at, wherever it stands, so nothing depends on what the parser will refuse.
//! The recursion is as deep as the command, which has a limit.

use skink_db::internal::out_to_files;
use skink_value::{Array, Doc, Field, Result, Value};

use super::check::name_in;
use super::needs::write;
use super::{Actions, Check, Resource, actions};
use crate::reports;

/// For a pipeline on a collection of the command's database. The name is empty if it has none.
pub fn require<'a>(check: &mut Check<'a>, collection: &'a str, stages: &'a Array) -> Result<()> {
    let first = stages.get(0).and_then(Value::as_doc).filter(|stage| stage.iter().count() == 1).and_then(Doc::first);
    let makes_own_documents = first.is_some_and(|first| {
        reports::named(first.name()).is_some() || (collection.is_empty() && first.is_named(b"$documents"))
    });
    if !makes_own_documents {
        check.require(actions!("find"), Resource::Data(check.database, collection))?;
    }
    require_within(check, collection, stages)
}

fn require_within<'a>(check: &mut Check<'a>, collection: &'a str, stages: &'a Array) -> Result<()> {
    stages.iter().filter_map(Value::as_doc).flatten().try_for_each(|stage| require_stage(check, collection, stage))
}

fn require_stage<'a>(check: &mut Check<'a>, collection: &'a str, stage: Field<'a>) -> Result<()> {
    let (spec, options) = (stage.value(), stage.value().as_doc().unwrap_or_default());
    match stage.keyword() {
        "$lookup" | "$graphLookup" => join(check, check.field(options, "from")?, options),
        "$unionWith" => join(check, check.field(options, "coll")?.or(spec.as_str().map(|_| spec)), options),
        "$facet" => options
            .iter()
            .filter_map(|branch| branch.value().as_array())
            .try_for_each(|branch| require_within(check, collection, branch)),
        "$out" if let Some(files) = out_to_files(spec) => {
            let needed = |name, action| if files.contains(name) { action } else { Actions::NONE };
            let needed = needed("s3", actions!("outToS3")).with(needed("file", actions!("outToFile")));
            check.require(needed, Resource::Cluster)
        }
        "$out" => write(check, actions!("insert remove"), target(check, spec)?),
        "$merge" => {
            let inserts = !matches!(name_in(check.field(options, "whenNotMatched")?), "discard" | "fail");
            let updates = name_in(check.field(options, "whenMatched")?) != "fail";
            let needed = if inserts || !updates { actions!("insert") } else { Actions::NONE };
            let needed = if updates { needed.with(actions!("update")) } else { needed };
            write(check, needed, target(check, check.field(options, "into")?.unwrap_or(spec))?)
        }
        "$changeStream" => {
            let is_everything = check.is_on(options, "allChangesForCluster")?;
            let watched =
                if is_everything { Resource::EVERY_DATABASE } else { Resource::Data(check.database, collection) };
            check.require(actions!("changeStream find"), watched)
        }
        _ => {
            let Some(report) = reports::named(stage.name()) else { return Ok(()) };
            let outer = (check.body, check.collection);
            (check.body, check.collection) = (options, collection);
            let outcome = check.meet(report.need);
            (check.body, check.collection) = outer;
            outcome
        }
    }
}

fn join<'a>(check: &mut Check<'a>, from: Option<Value<'a>>, options: &'a Doc) -> Result<()> {
    if let Some(elsewhere) = from.filter(|from| from.as_doc().is_some()) {
        check.require(actions!("find"), target(check, elsewhere)?)?;
    }
    let stages = check.field(options, "pipeline")?.and_then(Value::as_array);
    require(check, name_in(from), stages.unwrap_or(Array::EMPTY))
}

/// Reads a collection's name, or `{db, coll}`.
fn target<'a>(check: &Check<'a>, spec: Value<'a>) -> Result<Resource<&'a str>> {
    let Value::Document(spec) = spec else { return Ok(Resource::Data(check.database, name_in(Some(spec)))) };
    let database = Some(name_in(check.field(spec, "db")?)).filter(|name| !name.is_empty());
    Ok(Resource::Data(database.unwrap_or(check.database), name_in(check.field(spec, "coll")?)))
}
