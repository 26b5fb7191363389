//! Deletes the documents that TTL indexes say have expired.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use skink_query::Scope;
use skink_query::index::IndexSpec;
use skink_value::{ArrayBuf, Namespace, Result, Value, doc};

use crate::catalog::Collection;
use crate::maintenance::Pace;
use crate::{Db, Delete, Operation};

const DOCUMENTS_BETWEEN_RESTS: u64 = 2000;

/// The job's settings, which may be changed at any time, and what it has done.
pub struct Expiry {
    pub is_enabled: AtomicBool,
    pub interval_seconds: AtomicU32,
    pub passes: AtomicU64,
    pub deleted: AtomicU64,
}

impl Default for Expiry {
    fn default() -> Self {
        Self { is_enabled: true.into(), interval_seconds: 60.into(), passes: 0.into(), deleted: 0.into() }
    }
}

impl Expiry {
    pub(crate) fn interval(&self) -> Duration {
        Duration::from_secs(self.interval_seconds.load(Ordering::Relaxed).into())
    }
}

/// A collection that fails does not hold up the others.
pub fn delete_expired(db: &Db, pace: &Pace) -> Result<()> {
    if !pace.expiry.is_enabled.load(Ordering::Relaxed) || !db.takes_writes() {
        return Ok(());
    }
    let (now, mut outcome) = (Scope::default().now(), Ok(()));
    let collections = db.catalog.list(&db.snapshot(), None)?;
    for collection in collections {
        for index in &collection.indexes {
            let expired = expire(db, &collection.namespace, &index.spec, now, pace);
            outcome = outcome.and(expired.map_err(|error| error.context(&collection.namespace)));
        }
        pace.rest()?;
    }
    pace.expiry.passes.fetch_add(1, Ordering::Relaxed);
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
    while pace.expiry.is_enabled.load(Ordering::Relaxed)
        && let deleted @ 1.. = db.delete_some(operation, delete, DOCUMENTS_BETWEEN_RESTS, still_holds)?
    {
        pace.expiry.deleted.fetch_add(deleted, Ordering::Relaxed);
        pace.rest()?;
    }
    Ok(())
}
