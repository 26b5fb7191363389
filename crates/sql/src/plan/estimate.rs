//! How many rows a scan gives and how many values a field has: from the query planner where an index tells, and
//! otherwise from a sample of the documents.

use foldhash::HashMap;
use skink_query::Description;

use super::{Field, HashTable, Origin, Run, Scan};
use crate::expr::{Expr, all_hold};
use crate::{Datum, Result};

/// The share of rows that passes a condition about which nothing is known.
pub const GUESSED_SELECTIVITY: f64 = 0.3;

#[derive(Clone, Copy)]
pub struct Estimate {
    /// Documents that must be read.
    pub read: f64,
    pub rows: f64,
}

impl Scan {
    pub(super) fn documents(&self) -> f64 {
        if matches!(self.origin, Origin::Stored) { self.table.outline.documents.max(1) as f64 } else { 1.0 }
    }

    /// Its conditions must read no outer column.
    pub(super) fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let documents = self.documents();
        if self.conditions.is_empty() || documents == 1.0 {
            return Ok(Estimate { read: documents, rows: documents });
        }
        let read = self.access(run)?.as_ref().and_then(index_entries).map_or(documents, |entries| entries.max(1.0));
        if read == 1.0 {
            return Ok(Estimate { read, rows: read });
        }
        let (untried, tried): (Vec<_>, Vec<_>) = self.conditions.iter().cloned().partition(Expr::has_subquery);
        let sample = self.table.large_sample(run.store)?;
        let passes = |document: &&skink_value::DocBuf| {
            self.fields.iter().for_each(|field| run.slots[field.slot] = field.convert(field.find(document)));
            all_hold(&tried, run).unwrap_or(false)
        };
        let share = (sample.iter().filter(passes).count() as f64).max(0.5) / sample.len().max(1) as f64;
        let rows = (documents * share).min(read) * GUESSED_SELECTIVITY.powi(untried.len() as i32);
        Ok(Estimate { read, rows: rows.max(1.0) })
    }

    fn indexes_on(&self, field: &Field) -> impl Iterator<Item = &skink_query::index::IndexSpec> {
        let path = field.dotted().filter(|_| matches!(self.origin, Origin::Stored));
        self.table.indexes().filter(move |index| {
            let first =
                index.key_pattern().first().filter(|first| first.value().as_str().is_none_or(|kind| kind == "hashed"));
            !index.is_hidden() && first.zip(path.as_ref()).is_some_and(|(first, path)| first.is_named(path.as_bytes()))
        })
    }

    pub(super) fn is_indexed(&self, field: &Field) -> bool {
        self.indexes_on(field).next().is_some()
    }

    pub(super) fn distinct_values(&self, field: &Field, run: &Run<'_>) -> Result<f64> {
        let is_unique = |index: &skink_query::index::IndexSpec| index.fields().len() == 1 && index.is_unique();
        if self.documents() == 1.0 || field.dotted().as_deref() == Some("_id") || self.indexes_on(field).any(is_unique)
        {
            return Ok(self.documents());
        }
        let sample = self.table.large_sample(run.store)?;
        let mut hashes: Vec<_> =
            sample.iter().filter_map(|document| HashTable::hash(&[Datum::from_bson(field.find(document)?)])).collect();
        // The sample is of neighbours, so a run of one value is one sighting.
        hashes.dedup();
        let mut sightings = HashMap::<u64, u32>::default();
        hashes.iter().for_each(|hash| *sightings.entry(*hash).or_default() += 1);
        let (seen, fraction) = (hashes.len().max(1) as f64, (sample.len().max(1) as f64 / self.documents()).min(1.0));
        let seen_once = sightings.values().filter(|count| **count == 1).count() as f64;
        // The first-order jackknife of Haas and Stokes.
        Ok((sightings.len() as f64 / (1.0 - (1.0 - fraction) * seen_once / seen)).max(1.0))
    }
}

/// `None` if the plan reads the whole collection.
fn index_entries(plan: &Description) -> Option<f64> {
    match plan.stage {
        "COLLSCAN" => None,
        _ if plan.inputs.is_empty() => Some(plan.estimated_rows.unwrap_or(1) as f64),
        _ => plan.inputs.iter().map(index_entries).sum(),
    }
}
