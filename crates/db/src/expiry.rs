//! Deletes the documents that TTL indexes say have expired.

use skink_query::Scope;
use skink_query::index::IndexSpec;
use skink_value::{ArrayBuf, Namespace, Result, Value, doc};

use crate::catalog::Collection;
use crate::maintenance::Pace;
use crate::{Db, Delete, Operation};

const DOCUMENTS_BETWEEN_RESTS: u64 = 2000;

/// A collection that fails does not hold up the others.
pub fn delete_expired(db: &Db, pace: &Pace) -> Result<()> {
    let (now, mut outcome) = (Scope::default().now(), Ok(()));
    let collections = db.catalog.list(&db.store.snapshot(), None)?;
    for collection in collections {
        for index in &collection.indexes {
            let expired = expire(db, &collection.namespace, &index.spec, now, pace);
            outcome = outcome.and(expired.map_err(|error| error.context(&collection.namespace)));
        }
        pace.rest()?;
    }
    outcome
}

fn expire(db: &Db, namespace: &Namespace, spec: &IndexSpec, now: i64, pace: &Pace) -> Result<()> {
    let field = spec.key_pattern().first().filter(|field| field.kind().is_number()).map(|field| field.name());
    let (Some(seconds), Some(field)) = (spec.expire_after_seconds(), field) else { return Ok(()) };
    let expired = doc! { field: doc! { "$lte": Value::Date(now - seconds * 1000) } };
    let conditions = [Some(Value::Document(&expired)), spec.as_doc().get("partialFilterExpression")];
    let filter = doc! { "$and": conditions.into_iter().flatten().collect::<ArrayBuf>() };
    let simple = doc! { "locale": "simple" };
    let collation = Some(spec.collation().as_doc().unwrap_or(&simple));
    let operation = Operation { collation, ..Operation::new(namespace, &pace.interrupt) };
    let hint = (!spec.is_hidden()).then(|| Value::string(spec.name()));
    // The index may be changed or dropped at any time, and then what it said no longer holds.
    let still_holds = |now: &Collection| now.indexes.iter().any(|index| index.spec.as_doc() == spec.as_doc());
    let delete = Delete { filter: &filter, hint, multi: true, ..Delete::default() };
    while db.delete_some(operation, delete, DOCUMENTS_BETWEEN_RESTS, still_holds)? > 0 {
        pace.rest()?;
    }
    Ok(())
}
