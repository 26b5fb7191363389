//! Sets of values for one field, as intervals of encoded keys.

use std::cell::Cell;
use std::cmp::Ordering;

use skink_value::key::{self, Direction};
use skink_value::{Collation, Kind, Value};
use smallvec::{SmallVec, smallvec};

/// A place between keys: just before, or just after, all those that start with `prefix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::plan) struct Cut {
    pub prefix: SmallVec<[u8; 16]>,
    pub after: bool,
}

impl Cut {
    fn first() -> Self {
        Self { prefix: SmallVec::new(), after: false }
    }

    fn last() -> Self {
        Self { prefix: SmallVec::new(), after: true }
    }

    #[inline]
    fn precedes(&self, key: &[u8]) -> bool {
        if key.starts_with(&self.prefix) { !self.after } else { *key > *self.prefix }
    }

    /// The index position of this cut among the keys that start with the whole parts `leading`.
    pub fn position(&self, leading: &[u8]) -> Vec<u8> {
        let position = [leading, &self.prefix[..]].concat();
        if self.after { successor(position) } else { position }
    }

    fn invert(&mut self) {
        key::invert(&mut self.prefix);
        self.after = !self.after;
    }
}

/// The first position past all that start with `prefix`.
pub(in crate::plan) fn successor(mut prefix: Vec<u8>) -> Vec<u8> {
    while prefix.pop_if(|last| *last == 0xFF).is_some() {}
    match prefix.last_mut() {
        Some(last) => *last += 1,
        None => prefix.push(0xFF),
    }
    prefix
}

impl Ord for Cut {
    fn cmp(&self, other: &Self) -> Ordering {
        let shared = self.prefix.len().min(other.prefix.len());
        let outside = |cut: &Cut| if cut.after { Ordering::Greater } else { Ordering::Less };
        self.prefix[..shared].cmp(&other.prefix[..shared]).then_with(|| {
            match self.prefix.len().cmp(&other.prefix.len()) {
                Ordering::Less => outside(self),
                Ordering::Equal => self.after.cmp(&other.after),
                Ordering::Greater => outside(other).reverse(),
            }
        })
    }
}

impl PartialOrd for Cut {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Debug)]
pub(in crate::plan) struct Interval {
    pub start: Cut,
    pub end: Cut,
    /// Whether it holds one value, whose key is `start.prefix`.
    pub is_point: bool,
}

impl Interval {
    pub fn between(start: Cut, end: Cut) -> Self {
        Self { start, end, is_point: false }
    }

    pub fn starting_with(prefix: &[u8]) -> Self {
        let prefix = SmallVec::from_slice(prefix);
        Self::between(Cut { prefix: prefix.clone(), after: false }, Cut { prefix, after: true })
    }

    pub fn point(value: Value<'_>, collation: &Collation) -> Self {
        /// Planning makes several points for each predicate, and most are too short to need memory of their own.
        const LARGEST_KEPT: usize = 1024;
        thread_local!(static KEY: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut key = KEY.take();
        key.clear();
        key::encode(value, Direction::Ascending, collation, &mut key);
        let point = Self { is_point: true, ..Self::starting_with(&key) };
        if key.capacity() <= LARGEST_KEPT {
            KEY.set(key);
        }
        point
    }

    pub fn everything() -> Self {
        Self::between(Cut::first(), Cut::last())
    }

    /// Every value of the same rank.
    pub fn of_kind(kind: Kind) -> Self {
        let tags = key::first_bytes(kind);
        Self::between(
            Cut { prefix: smallvec![tags.start], after: false },
            Cut { prefix: smallvec![tags.end - 1], after: true },
        )
    }
}

/// Invariant: ascending, disjoint and none empty.
#[derive(Clone, Debug, Default)]
pub(in crate::plan) struct Intervals(SmallVec<[Interval; 1]>);

impl From<Interval> for Intervals {
    fn from(interval: Interval) -> Self {
        if interval.start < interval.end { Self(smallvec![interval]) } else { Self::default() }
    }
}

/// The union.
impl FromIterator<Interval> for Intervals {
    fn from_iter<I: IntoIterator<Item = Interval>>(intervals: I) -> Self {
        let mut all: SmallVec<[Interval; 1]> = intervals.into_iter().filter(|each| each.start < each.end).collect();
        all.sort_by(|a, b| a.start.cmp(&b.start));
        all.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps && next.end > kept.end {
                (kept.end, kept.is_point) = (next.end.clone(), false);
            }
            overlaps
        });
        Self(all)
    }
}

impl IntoIterator for Intervals {
    type Item = Interval;
    type IntoIter = smallvec::IntoIter<[Interval; 1]>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl std::ops::Deref for Intervals {
    type Target = [Interval];

    fn deref(&self) -> &[Interval] {
        &self.0
    }
}

impl Intervals {
    pub fn is_everything(&self) -> bool {
        matches!(&self[..], [only] if only.start == Cut::first() && only.end == Cut::last())
    }

    pub fn are_points(&self) -> bool {
        self.iter().all(|interval| interval.is_point)
    }

    pub fn is_one_point(&self) -> bool {
        self.len() == 1 && self.are_points()
    }

    /// `Ok` if an interval holds the key, and otherwise how many lie before it.
    #[inline]
    pub fn locate(&self, key: &[u8]) -> Result<(), usize> {
        let before = self.partition_point(|interval| interval.end.precedes(key));
        if self.get(before).is_some_and(|interval| interval.start.precedes(key)) { Ok(()) } else { Err(before) }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (mut ours, mut theirs, mut both) = (&self[..], &other[..], SmallVec::new());
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            let (start, end) = ((&a.start).max(&b.start), (&a.end).min(&b.end));
            if start < end {
                both.push(Interval { start: start.clone(), end: end.clone(), is_point: a.is_point || b.is_point });
            }
            if a.end < b.end { ours = our_rest } else { theirs = their_rest }
        }
        Self(both)
    }

    pub fn complement(&self) -> Self {
        let starts = std::iter::once(Cut::first()).chain(self.iter().map(|interval| interval.end.clone()));
        let ends = self.iter().map(|interval| interval.start.clone()).chain([Cut::last()]);
        starts.zip(ends).map(|(start, end)| Interval::between(start, end)).collect()
    }

    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.intersection(&other.complement()).is_empty()
    }

    /// Turns ascending keys into descending ones.
    pub fn invert(&mut self) {
        self.0.reverse();
        for interval in &mut self.0 {
            std::mem::swap(&mut interval.start, &mut interval.end);
            interval.start.invert();
            interval.end.invert();
        }
    }
}
