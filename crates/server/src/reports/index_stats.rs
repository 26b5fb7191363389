//! `$indexStats`. The field `statistics` is Skink's own.

use skink_db::internal::IndexReport;
use skink_value::{Doc, DocBuf, Namespace, Result, Value, doc, ensure};

use super::{date, host};
use crate::request::Call;

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    ensure!(argument.as_doc().is_some_and(Doc::is_empty), 28803, "$indexStats takes an empty object");
    let host = host(call);
    let describe = |index: IndexReport| {
        let mut report = doc! {
            "name": index.spec.get("name"),
            "key": index.spec.get("key"),
            "host": host,
            "accesses": doc! { "ops": index.uses as i64, "since": date(index.since) },
            "spec": index.spec,
        };
        if let Some((statistics, time)) = index.statistics {
            report.writer().document("statistics").push("sampledAt", date(time)).push_all(&statistics);
        }
        report
    };
    Ok(call.db().index_reports(namespace)?.into_iter().map(describe).collect())
}
