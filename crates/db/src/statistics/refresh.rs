//! The maintenance job that samples a collection when an index is new, or enough of its keys have changed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use skink_query::index::Index;
use skink_query::plan::LARGE_COLLECTION;
use skink_query::statistics::Sampler;
use skink_store::Totals;
use skink_value::{Namespace, Result};

use super::sample::Sample;
use super::{IndexActivity, Sampled};
use crate::Db;
use crate::maintenance::Pace;

/// Statistics are stale once there has been a change for every this many documents.
const DOCUMENTS_PER_CHANGE: u64 = 5;

/// Bounds the memory that sampling takes.
const MOST_INDEXES_AT_ONCE: usize = 8;

pub(crate) fn refresh(db: &Db, pace: &Pace) -> Result<()> {
    // One damaged collection must not keep the others from their turns.
    let mut outcome = Ok(());
    for collection in db.catalog.in_use() {
        pace.rest()?;
        collection.activity.indexes.forget_dropped();
        outcome = outcome.and(refresh_collection(db, &collection.namespace, pace));
    }
    outcome
}

fn refresh_collection(db: &Db, namespace: &Namespace, pace: &Pace) -> Result<()> {
    let snapshot = db.snapshot();
    let Some(collection) = db.catalog.get(&snapshot, namespace)? else { return Ok(()) };
    let totals = snapshot.totals(collection.records);
    drop(snapshot);
    let indexes = collection.indexes.iter().zip(&collection.index_activities);
    // The planner has no hard choice to make in a small collection, or with only the index on `_id`.
    if (totals.entries as u64) < LARGE_COLLECTION || collection.indexes.len() == 1 {
        collection.index_activities.iter().for_each(|activity| activity.forget_sample());
        return Ok(());
    }
    let stale: Vec<_> =
        indexes.filter(|(index, activity)| Sampler::suits(&index.spec) && is_stale(activity, totals)).collect();
    let sample = Sample { db, collection: &collection, totals, pace };
    stale.chunks(MOST_INDEXES_AT_ONCE).try_for_each(|indexes| resample(&sample, indexes))
}

fn resample(sample: &Sample<'_>, indexes: &[(&Index, &Arc<IndexActivity>)]) -> Result<()> {
    let start = |(index, activity): &(&Index, &Arc<IndexActivity>)| {
        (Sampler::new(Arc::clone(&index.spec)), activity.key_updates.load(Ordering::Relaxed))
    };
    let mut samplers: Vec<_> = indexes.iter().map(start).collect();
    sample.draw(&mut |document| samplers.iter_mut().try_for_each(|(sampler, _)| sampler.add(document)))?;
    for ((sampler, key_updates), (_, activity)) in samplers.into_iter().zip(indexes) {
        let statistics = Arc::new(sampler.finish(sample.totals.entries as u64));
        let sampled = Sampled { statistics, time: SystemTime::now(), totals: sample.totals, key_updates };
        activity.sampled.store(Some(Arc::new(sampled)));
    }
    Ok(())
}

/// Inserts and deletes show in the table's totals, so writers need count only updates.
fn is_stale(activity: &IndexActivity, now: Totals) -> bool {
    activity.sampled.load().as_ref().is_none_or(|then| {
        let inserted = now.watermark.saturating_sub(then.totals.watermark);
        let deleted = inserted.saturating_add_signed(then.totals.entries - now.entries);
        let updated = activity.key_updates.load(Ordering::Relaxed).saturating_sub(then.key_updates);
        inserted + deleted + updated > then.totals.entries as u64 / DOCUMENTS_PER_CHANGE
    })
}
