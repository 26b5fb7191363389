//! The keys of an index that a scan must visit.
//!
//! Leading fields that hold points multiply out into ranges, together with the field after them. Intervals on later
//! fields are checked key by key, and a key that fails says where the next one that might pass is.

mod constraints;
mod intervals;
mod predicate;
mod print;

use std::ops::Range;

use skink_value::key::{Direction, KeyReader};
use skink_value::{Result, Value, error};

pub(super) use constraints::Constraints;
pub(super) use intervals::Intervals;
use intervals::{Interval, successor};
pub(super) use predicate::{Arrays, Translator};

use crate::KeyRange;
use crate::index::IndexSpec;

/// The most ranges that fields multiply into, and the most key bytes that they repeat in doing so. Past either,
/// checking each key does the same job in no memory.
const MAX_RANGES: usize = 4096;
const MAX_REPEATED_BYTES: usize = 1024 * 1024;

#[derive(Clone, Debug)]
pub(super) struct Bounds {
    /// Ascending, disjoint and none empty.
    pub ranges: Vec<KeyRange>,
    /// In stored keys, so inverted for a descending field.
    fields: Vec<Option<Intervals>>,
    /// The fields to check in each key that the ranges hold.
    checked: Range<usize>,
    /// Whether each range is one whole key, which is its start.
    pub are_whole_keys: bool,
}

/// Why a key is not wanted.
pub(super) enum Miss<'k> {
    /// No key that starts with these whole parts is.
    Prefix(&'k [u8]),
    /// The part that follows `leading` lies in a gap between its field's intervals.
    Gap { leading: &'k [u8], field: usize, intervals_before: usize },
}

impl Bounds {
    /// Whether the value's key depends on the collation.
    pub fn is_collated(value: Value<'_>) -> bool {
        predicate::COLLATED.contains(&value.kind())
    }

    /// Whether a key within the bounds may have a string in the field, at any depth.
    pub fn may_hold_strings(&self, spec: &IndexSpec, field: usize) -> bool {
        let Some(Some(allowed)) = self.fields.get(field) else { return true };
        let mut collated: Intervals = predicate::COLLATED.into_iter().map(intervals::Interval::of_kind).collect();
        if spec.fields()[field].direction == Direction::Descending {
            collated.invert();
        }
        !allowed.intersection(&collated).is_empty()
    }

    pub fn new(spec: &IndexSpec, mut fields: Vec<Option<Intervals>>) -> Self {
        for (intervals, field) in fields.iter_mut().zip(spec.fields()) {
            if let (Some(intervals), Direction::Descending) = (intervals, field.direction) {
                intervals.invert();
            }
        }
        Self::from_stored(fields)
    }

    fn from_stored(fields: Vec<Option<Intervals>>) -> Self {
        let mut ranges = vec![KeyRange { start: Vec::new(), end: successor(Vec::new()) }];
        let (mut ranged, mut are_points) = (0, true);
        while are_points && let Some(Some(intervals)) = fields.get(ranged) {
            let repeated = ranges.iter().map(|range| range.start.len()).sum::<usize>() * intervals.len();
            let multiplies = ranges.len() > 1 && intervals.len() > 1;
            if (multiplies && ranges.len() * intervals.len() > MAX_RANGES) || repeated > MAX_REPEATED_BYTES {
                break;
            }
            let within = |leading: &[u8], Interval { start, end, .. }: &Interval| {
                Some(KeyRange { start: start.position(leading), end: end.position(leading) })
                    .filter(|range| range.start < range.end)
            };
            ranges = (ranges.iter())
                .flat_map(|range| intervals.iter().filter_map(|interval| within(&range.start, interval)))
                .collect();
            (ranged, are_points) = (ranged + 1, intervals.are_points());
        }
        if fields.iter().flatten().any(|intervals| intervals.is_empty()) {
            ranges.clear();
        }
        let constrained = fields.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Self { ranges, checked: ranged..constrained, are_whole_keys: are_points && ranged == fields.len(), fields }
    }

    /// The keys in any of `ranges`, which may overlap and come in any order.
    pub fn from_ranges(spec: &IndexSpec, mut ranges: Vec<KeyRange>) -> Self {
        ranges.retain(|range| range.start < range.end);
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches && next.end > kept.end {
                kept.end = std::mem::take(&mut next.end);
            }
            touches
        });
        Self { ranges, fields: vec![None; spec.fields().len()], checked: 0..0, are_whole_keys: false }
    }

    /// How many combinations of values the first `leading` fields allow, if they hold only points.
    pub fn combinations(&self, leading: usize) -> Option<usize> {
        self.fields[..leading].iter().try_fold(1_usize, |product, intervals| {
            product.checked_mul(intervals.as_ref().filter(|intervals| intervals.are_points())?.len())
        })
    }

    /// Bounds for each of those combinations, with the size of its values in a key.
    pub fn split(&self, leading: usize) -> impl Iterator<Item = (Bounds, usize)> {
        (0..self.combinations(leading).unwrap_or(0)).map(move |mut combination| {
            let (mut fields, mut size) = (Vec::new(), 0);
            for points in self.fields[..leading].iter().flatten() {
                let point = &points[combination % points.len()];
                combination /= points.len();
                size += point.start.prefix.len();
                fields.push(Some(Intervals::from(point.clone())));
            }
            fields.extend_from_slice(&self.fields[leading..]);
            (Self::from_stored(fields), size)
        })
    }

    /// In all fields. It says how much memory a copy takes.
    pub fn interval_bytes(&self) -> usize {
        let intervals = self.fields.iter().flatten().flat_map(|intervals| intervals.iter());
        intervals.map(|interval| size_of::<Interval>() + interval.start.prefix.len() + interval.end.prefix.len()).sum()
    }

    pub fn constrains(&self, field: usize) -> bool {
        self.fields[field].is_some()
    }

    pub fn pins(&self, field: usize) -> bool {
        self.fields[field].as_ref().is_some_and(Intervals::is_one_point)
    }

    pub fn covers_whole_index(&self) -> bool {
        matches!(&self.ranges[..], [only] if only.start.is_empty() && only.end == [0xFF])
    }

    /// The fields that turn away keys which the ranges hold, with the stored keys that each allows.
    pub fn checked_fields(&self) -> impl Iterator<Item = (usize, &Intervals)> {
        self.checked.clone().filter_map(|field| Some((field, self.fields[field].as_ref()?)))
    }

    /// Tests a key that lies in one of the ranges.
    #[inline]
    pub fn check<'k>(&self, spec: &IndexSpec, key: &'k [u8]) -> Result<Option<Miss<'k>>> {
        if self.checked.is_empty() {
            return Ok(None);
        }
        let (mut parts, mut offset) = (KeyReader::new(key, &[]), 0);
        for (field, intervals) in self.fields[..self.checked.end].iter().enumerate() {
            let part = parts.skip(spec.fields()[field].direction).ok_or_else(|| malformed_key(spec))?;
            if let Some(intervals) = intervals.as_ref().filter(|_| field >= self.checked.start)
                && let Err(intervals_before) = intervals.locate(part)
            {
                return Ok(Some(Miss::Gap { leading: &key[..offset], field, intervals_before }));
            }
            offset += part.len();
        }
        Ok(None)
    }

    /// The position at which a scan in `direction` can carry on without passing over a key in the bounds.
    pub fn position_past(&self, miss: &Miss<'_>, direction: Direction) -> Vec<u8> {
        let (leading, (before, after)) = match *miss {
            Miss::Prefix(prefix) => (prefix, Default::default()),
            Miss::Gap { leading, field, intervals_before } => {
                (leading, self.fields[field].as_deref().unwrap_or_default().split_at(intervals_before))
            }
        };
        let whole = Interval::everything();
        let cut = match direction {
            Direction::Ascending => after.first().map_or(&whole.end, |next| &next.start),
            Direction::Descending => before.last().map_or(&whole.start, |next| &next.end),
        };
        cut.position(leading)
    }

    pub fn contains(&self, spec: &IndexSpec, key: &[u8]) -> Result<bool> {
        let range = self.ranges.get(self.ranges.partition_point(|range| *range.end <= *key));
        Ok(range.is_some_and(|range| *range.start <= *key) && self.check(spec, key)?.is_none())
    }
}

pub(super) fn malformed_key(spec: &IndexSpec) -> skink_value::Error {
    error!(DataCorruptionDetected, "the index {} holds a malformed key", spec.name())
}
