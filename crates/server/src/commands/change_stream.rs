//! An `aggregate` that starts with `$changeStream`.

use skink_db::internal::{Cursor, Images, Operation, Start, Subscription, Watched, Within};
use skink_value::{Array, ArrayBuf, Doc, Result, Timestamp, Value, bail, ensure};

use crate::request::{Arguments, Call, Switch, arguments};

pub const STAGE: &str = "$changeStream";

arguments! {
    struct Options<'a> {
        b"fullDocument" => after: Optional<&'a str>,
        b"fullDocumentBeforeChange" => before: Optional<&'a str>,
        b"resumeAfter" => resume_after: Optional<&'a Doc>,
        b"startAfter" => start_after: Optional<&'a Doc>,
        b"startAtOperationTime" => start_at: Optional<Timestamp>,
        b"allChangesForCluster" => everything: Optional<bool>,
        b"showExpandedEvents" => expanded: Optional<bool>,
    }
}

/// The stage's argument, if the pipeline is a change stream.
pub fn starting(pipeline: &Array) -> Result<Option<Value<'_>>> {
    let mut stages = pipeline.iter().map(|stage| stage.as_doc()?.get(STAGE));
    let first = stages.next().flatten();
    let splits = |stage: Value<'_>| stage.as_doc().is_some_and(|stage| stage.contains("$changeStreamSplitLargeEvent"));
    ensure!(
        first.is_some() || !pipeline.iter().any(splits),
        IllegalOperation,
        "only a change stream has events to split"
    );
    ensure!(stages.all(|stage| stage.is_none()), 40602, "{STAGE} must be the first stage");
    Ok(first)
}

pub fn open(call: &Call<'_>, operation: Operation<'_>, argument: Value<'_>, pipeline: &Array) -> Result<Cursor> {
    let Value::Document(options) = argument else { bail!(6188500, "{STAGE} takes an object") };
    let options = Options::from_document(STAGE, options)?;
    let is_alone = matches!(operation.within, Within::Nothing);
    ensure!(is_alone, OperationNotSupportedInTransaction, "{STAGE} cannot be part of a transaction or a snapshot read");
    let is_majority = call.read_level.is_none_or(|level| level == "majority");
    ensure!(is_majority, InvalidOptions, "{STAGE} takes only the readConcern level 'majority'");
    let start = match (options.resume_after, options.start_after, options.start_at) {
        (None, None, None) => Start::Now,
        (Some(token), None, None) => Start::ResumeAfter(token),
        (None, Some(token), None) => Start::After(token),
        (None, None, Some(time)) => Start::At(time),
        (Some(_), Some(_), _) => bail!(50865, "{STAGE} takes resumeAfter or startAfter, not both"),
        _ => bail!(40674, "{STAGE} takes a token or startAtOperationTime, not both"),
    };
    let subscription = Subscription {
        watched: watched(operation, options.everything.is_on())?,
        after: images("fullDocument", options.after, &[("default", Images::None), ("updateLookup", Images::Current)])?,
        before: images("fullDocumentBeforeChange", options.before, &[("off", Images::None)])?,
        shows_expanded_events: options.expanded.is_on(),
    };
    call.db().watch(operation, subscription, start, &pipeline.iter().skip(1).collect::<ArrayBuf>())
}

fn watched(Operation { namespace, .. }: Operation<'_>, everything: bool) -> Result<Watched> {
    let (database, collection) = (namespace.database(), namespace.collection());
    let is_whole = collection == "$cmd.aggregate";
    if everything {
        ensure!(
            is_whole && database == "admin",
            InvalidOptions,
            "allChangesForCluster needs {{aggregate: 1}} on admin"
        );
        return Ok(Watched::Everything);
    }
    let is_internal = ["admin", "config", "local"].contains(&database) || collection.starts_with("system.");
    ensure!(!is_internal, InvalidNamespace, "{STAGE} cannot watch {namespace}, which is internal");
    Ok(if is_whole { Watched::Database(database.to_owned()) } else { Watched::Collection(namespace.clone()) })
}

fn images(option: &str, given: Option<&str>, own: &[(&str, Images)]) -> Result<Images> {
    let Some(given) = given else { return Ok(Images::None) };
    let mut choices = own.iter().chain(&[("whenAvailable", Images::WhenAvailable), ("required", Images::Required)]);
    match choices.find(|(name, _)| *name == given) {
        Some(&(_, images)) => Ok(images),
        None => bail!(BadValue, "'{given}' is not a value of {option}"),
    }
}
