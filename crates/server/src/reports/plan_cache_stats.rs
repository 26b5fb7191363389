//! `$planCacheStats`. What is cached for a shape is the indexes that could serve it, and not one plan.

use skink_db::internal::ShapeReport;
use skink_value::{ArrayBuf, DocBuf, Namespace, Result, Value, bail, doc, ensure};

use super::{date, host};
use crate::request::Call;

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    let Value::Document(options) = argument else { bail!(FailedToParse, "$planCacheStats takes an object") };
    for option in options {
        let all_hosts = option.value().as_bool().filter(|_| option.is_named(b"allHosts"));
        let Some(all_hosts) = all_hosts else { bail!(FailedToParse, "$planCacheStats takes only allHosts, a boolean") };
        ensure!(!all_hosts, 4503200, "allHosts of $planCacheStats needs a sharded cluster");
    }
    let Some(shapes) = call.db().cached_shapes(namespace)? else {
        bail!(50933, "the collection {namespace} does not exist")
    };
    let host = host(call);
    let describe = |ShapeReport { cached, indexes }| {
        let mut report = doc! { "version": "1" };
        cached.shape.write(&mut report.writer());
        report.push("isActive", true).push("timeOfCreation", date(cached.created));
        if let Some(example) = cached.example {
            report.push("createdFromQuery", example);
        }
        report.push("candidateIndexes", indexes.iter().collect::<ArrayBuf>());
        report.push("indexFilterSet", false).push("host", &host);
        report
    };
    Ok(shapes.into_iter().map(describe).collect())
}
