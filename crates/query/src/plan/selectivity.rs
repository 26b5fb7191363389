//! How much a test lets through: by the statistics of an index that has its field, and failing that by a guess.
//!
//! Fields are taken to be independent of one another.

use skink_value::FieldPath;
use skink_value::key::Direction;

use super::bounds::{Constraints, Intervals};
use super::candidate::IndexAccess;
use crate::Source;
use crate::filter::Filter;
use crate::statistics::{FieldStatistics, IndexStatistics, Mark};

const PASS_FILTER: f64 = 0.1;
const PASS_KEY_CHECK: f64 = 0.3;

/// The share of the keys in a scan's ranges that pass the checks on its later fields.
pub(super) fn of_key_checks(scan: &IndexAccess<'_>, statistics: Option<&IndexStatistics>) -> f64 {
    let passing = |(field, intervals): (usize, _)| {
        statistics.map_or(PASS_KEY_CHECK, |statistics| share_within(&statistics.fields[field], intervals))
    };
    scan.bounds.checked_fields().map(passing).product()
}

/// The share of the documents that `scans` lead to which pass `residual`.
pub(super) fn of_residual(residual: &Filter, scans: &[IndexAccess<'_>], source: &dyn Source) -> f64 {
    let mut counted: Vec<&FieldPath> = Vec::new();
    for scan in scans {
        let fields = scan.index.spec.fields().iter().enumerate();
        counted.extend(fields.filter(|&(place, _)| scan.bounds.constrains(place)).map(|(_, field)| &field.path));
    }
    let (mut unknown, mut share) = (residual.clone(), 1.0);
    for index in source.indexes().iter().filter(|index| index.spec.partial_filter().is_none()) {
        let Some(statistics) = source.statistics(index) else { continue };
        let constraints = Constraints::find(index, unknown.collation(), unknown.clauses());
        let Some(constraints) = constraints.filter(|found| !index.spec.is_sparse() || found.suit_sparse_index) else {
            continue;
        };
        for (place, (intervals, field)) in constraints.fields.into_iter().zip(index.spec.fields()).enumerate() {
            // A second test of an array may be met by another element, so it is not the same test again.
            let is_array = index.multikey.in_field(place);
            let Some(mut intervals) = intervals.filter(|_| is_array || !counted.contains(&&field.path)) else {
                continue;
            };
            if field.direction == Direction::Descending {
                intervals.invert();
            }
            let keys = if is_array { statistics.keys_per_document } else { statistics.share_indexed };
            share *= (share_within(&statistics.fields[place], &intervals) * keys).min(1.0);
            counted.push(&field.path);
        }
        unknown = unknown.without(constraints.settled);
    }
    if unknown.is_empty() { share } else { share * PASS_FILTER }
}

/// `intervals` are of stored keys.
fn share_within(field: &FieldStatistics, intervals: &Intervals) -> f64 {
    let is_within = |mark: &Mark| intervals.locate(&mark.key).is_ok();
    let hot = || field.hot.iter().filter(|(mark, _)| is_within(mark));
    let of_the_others = if intervals.are_points() {
        intervals.len().saturating_sub(hot().count()) as f64 / field.distinct_not_hot()
    } else {
        // A range that falls between two quantiles is given half of what lies there.
        let quantiles = field.quantiles.iter().filter(|mark| is_within(mark)).count();
        (quantiles as f64).max(0.5) / field.quantiles.len().max(1) as f64
    };
    (hot().map(|(_, share)| share).sum::<f64>() + of_the_others.min(1.0) * field.share_not_hot()).min(1.0)
}
