//! Accumulators that pick values from one end of an order: of arrival, of the values themselves, or of a sort key.

use std::collections::{BTreeMap, VecDeque};

use skink_value::key::{self, Direction};
use skink_value::{Collation, Result, Value, ValueBuf, compare};

use super::{Accumulate, array_of, footprint};
use crate::expression::{Fields, check_size};

const COUNT_AND_INPUT: &[(&str, i32)] = &[("n", 5787906), ("input", 5787907)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    First,
    Last,
}

/// `$first` and `$last`.
pub(super) struct Edge {
    end: End,
    value: Option<ValueBuf>,
}

impl Edge {
    pub fn new(end: End) -> Self {
        Self { end, value: None }
    }
}

impl Accumulate for Edge {
    #[inline]
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        match &mut self.value {
            None => self.value = Some(ValueBuf::new(value)),
            Some(kept) if self.end == End::Last => kept.set(value),
            Some(_) => {}
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(&self.value))
    }

    fn heap_size(&self) -> usize {
        self.value.as_ref().map_or(0, |value| value.payload().len())
    }

    fn merges_exactly(&self) -> bool {
        true
    }
}

/// `$min` and `$max`, which skip nulls and keep the first of equal values.
pub(crate) struct Extreme {
    end: End,
    best: Edge,
}

impl Extreme {
    pub fn new(end: End) -> Self {
        Self { end, best: Edge::new(End::Last) }
    }
}

impl Accumulate for Extreme {
    #[inline]
    fn add(&mut self, value: Option<Value<'_>>, collation: &Collation) -> Result<()> {
        let Some(value) = value.filter(|value| !value.is_nullish()) else { return Ok(()) };
        let is_better = self.best.value.as_ref().is_none_or(|best| {
            let order = compare(value, best.get(), collation);
            if self.end == End::First { order.is_lt() } else { order.is_gt() }
        });
        if is_better { self.best.add(Some(value), collation) } else { Ok(()) }
    }

    fn result(&mut self) -> Result<ValueBuf> {
        self.best.result()
    }

    fn heap_size(&self) -> usize {
        self.best.heap_size()
    }

    fn merges_exactly(&self) -> bool {
        true
    }
}

/// `$firstN` and `$lastN`.
pub(crate) struct Ends {
    end: End,
    count: usize,
    values: VecDeque<ValueBuf>,
    size: usize,
}

impl Ends {
    pub const FIELDS: Fields = Fields::new(5787801, 5787901, COUNT_AND_INPUT);

    pub fn new(end: End, count: usize) -> Self {
        Self { end, count, values: VecDeque::new(), size: 0 }
    }
}

impl Accumulate for Ends {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        if self.values.len() == self.count {
            if self.end == End::First {
                return Ok(());
            }
            self.size -= self.values.pop_front().as_ref().map_or(0, footprint);
        }
        let value = ValueBuf::new(value);
        self.size += footprint(&value);
        self.values.push_back(value);
        check_size(self.size)
    }

    fn result(&mut self) -> Result<ValueBuf> {
        array_of(self.values.iter().map(ValueBuf::get))
    }

    fn heap_size(&self) -> usize {
        self.size
    }
}

/// `$top`, `$bottom` and their `N` forms, whose input is the array of a sort key and a value.
pub(super) struct Ranked {
    end: End,
    count: usize,
    as_array: bool,
    /// By key and then by order of arrival.
    kept: BTreeMap<(Box<[u8]>, u64), ValueBuf>,
    arrivals: u64,
    size: usize,
}

impl Ranked {
    pub fn new(end: End, count: usize, as_array: bool) -> Self {
        Self { end, count, as_array, kept: BTreeMap::new(), arrivals: 0, size: 0 }
    }

    fn offer(&mut self, key: &[u8], value: Value<'_>) -> Result<()> {
        if self.kept.len() == self.count {
            let worst = match self.end {
                End::First => self.kept.last_entry().filter(|worst| key < &*worst.key().0),
                End::Last => self.kept.first_entry().filter(|worst| key > &*worst.key().0),
            };
            let Some(((key, _), value)) = worst.map(|worst| worst.remove_entry()) else { return Ok(()) };
            self.size -= key.len() + footprint(&value);
        }
        let value = ValueBuf::new(value);
        self.size += key.len() + footprint(&value);
        self.arrivals += 1;
        self.kept.insert((key.into(), self.arrivals), value);
        check_size(self.size)
    }
}

impl Accumulate for Ranked {
    fn add(&mut self, pair: Option<Value<'_>>, _: &Collation) -> Result<()> {
        let mut pair = pair.and_then(Value::as_array).into_iter().flatten();
        match (pair.next(), pair.next()) {
            (Some(Value::Binary { bytes: key, .. }), Some(value)) => self.offer(key, value),
            _ => Ok(()),
        }
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let mut values = self.kept.values().map(ValueBuf::get);
        if self.as_array { array_of(values) } else { Ok(ValueBuf::new(values.next())) }
    }

    fn heap_size(&self) -> usize {
        self.size
    }
}

/// `$minN` and `$maxN`, which skip nulls and list the most extreme value first.
pub(crate) struct Extremes {
    ranked: Ranked,
    key: Vec<u8>,
}

impl Extremes {
    pub const FIELDS: Fields = Fields::new(5787900, 5787901, COUNT_AND_INPUT);

    pub fn new(end: End, count: usize) -> Self {
        Self { ranked: Ranked::new(end, count, true), key: Vec::new() }
    }
}

impl Accumulate for Extremes {
    fn add(&mut self, value: Option<Value<'_>>, collation: &Collation) -> Result<()> {
        let Some(value) = value.filter(|value| !value.is_nullish()) else { return Ok(()) };
        self.key.clear();
        key::encode(value, Direction::Ascending, collation, &mut self.key);
        self.ranked.offer(&self.key, value)
    }

    fn result(&mut self) -> Result<ValueBuf> {
        let ascending = self.ranked.kept.values().map(ValueBuf::get);
        if self.ranked.end == End::First { array_of(ascending) } else { array_of(ascending.rev()) }
    }

    fn heap_size(&self) -> usize {
        self.ranked.size
    }
}
