//! Reads of a view, each of which becomes a pipeline that goes on from the view's own.

use skink_query::plan::{Count, Find};
use skink_value::{ArrayBuf, Doc, DocBuf, Result, Value, doc, ensure};

/// The stages and the hint.
pub fn find<'a>(find: &Find<'a>) -> Result<(ArrayBuf, Option<Value<'a>>)> {
    let is_plain = find.min.is_empty() && find.max.is_empty() && !find.return_key && !find.show_record_id;
    ensure!(is_plain, InvalidPipelineOperator, "a find on a view takes no min, max, returnKey or showRecordId");
    let (sort, hint) = if find.sort.contains("$natural") {
        (Doc::EMPTY, Some(Value::Document(find.sort)))
    } else {
        (find.sort, find.hint)
    };
    let stages = [stage("$match", find.filter), stage("$sort", sort)]
        .into_iter()
        .chain(window(find.skip, find.limit))
        .chain([stage("$project", find.projection)]);
    Ok((stages.flatten().collect(), hint))
}

/// Its one result, if anything matches, is `{n: <count>}`.
pub fn count(count: &Count<'_>) -> ArrayBuf {
    let stages = [stage("$match", count.filter)].into_iter().chain(window(count.skip, count.limit));
    stages.flatten().chain([doc! { "$count": "n" }]).collect()
}

pub fn matching(filter: &Doc) -> ArrayBuf {
    stage("$match", filter).into_iter().collect()
}

fn stage(name: &str, spec: &Doc) -> Option<DocBuf> {
    (!spec.is_empty()).then(|| doc! { name: spec })
}

fn window(skip: u64, limit: Option<u64>) -> [Option<DocBuf>; 2] {
    let long = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
    [(skip > 0).then(|| doc! { "$skip": long(skip) }), limit.map(|limit| doc! { "$limit": long(limit) })]
}
