//! `$indexStats`.

use skink_db::IndexReport;
use skink_value::{Doc, DocBuf, Namespace, Result, Value, doc, ensure};

use super::{date, host};
use crate::request::Call;

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    ensure!(argument.as_doc().is_some_and(Doc::is_empty), 28803, "$indexStats takes an empty object");
    let host = host(call);
    let describe = |index: IndexReport| {
        doc! {
            "name": index.spec.get("name"),
            "key": index.spec.get("key"),
            "host": host,
            "accesses": doc! { "ops": index.uses as i64, "since": date(index.since) },
            "spec": index.spec,
        }
    };
    Ok(call.db().index_reports(namespace)?.into_iter().map(describe).collect())
}
