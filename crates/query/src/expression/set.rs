//! Operators that treat arrays as sets. Of equal elements, the first stands for them all.

use skink_value::{Array, Collation, Value, compare};

use super::array::all_arrays;
use super::call::{Call, boolean, or_null};
use super::node::{NULL, Outcome};
use super::table::{Folding, Operator};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::variadic("$setUnion", union).folding(Folding::Commutative),
    Operator::variadic("$setIntersection", intersection).folding(Folding::Commutative),
    Operator::exactly("$setDifference", 2, difference),
    Operator::counted("$setEquals", 2, usize::MAX, 17045, equals),
    Operator::exactly("$setIsSubset", 2, is_subset),
    Operator::exactly("$allElementsTrue", 1, |call| {
        boolean(call.array(call.get(0)?, 17040)?.iter().all(Value::is_truthy))
    }),
    Operator::exactly("$anyElementTrue", 1, |call| {
        boolean(call.array(call.get(0)?, 17041)?.iter().any(Value::is_truthy))
    }),
];

/// Distinct values in order.
struct Set<'a> {
    members: Vec<Value<'a>>,
    collation: &'a Collation,
}

impl<'a> Set<'a> {
    fn new(array: &'a Array, collation: &'a Collation) -> Self {
        let mut set = Self { members: Vec::new(), collation };
        set.add_all(array);
        set
    }

    fn add_all(&mut self, array: &'a Array) {
        self.members.extend(array);
        self.members.sort_by(|&a, &b| compare(a, b, self.collation));
        self.members.dedup_by(|a, b| compare(*a, *b, self.collation).is_eq());
    }

    fn position(&self, value: Value<'_>) -> Option<usize> {
        self.members.binary_search_by(|&member| compare(member, value, self.collation)).ok()
    }

    fn contains(&self, value: Value<'_>) -> bool {
        self.position(value).is_some()
    }
}

fn union<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some(arrays) = all_arrays(call, call.values(), 17043)? else { return NULL };
    let mut union = Set::new(Array::EMPTY, call.collation);
    arrays.into_iter().for_each(|array| union.add_all(array));
    call.array_of(union.members)
}

fn intersection<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some(arrays) = all_arrays(call, call.values(), 17047)? else { return NULL };
    let common = arrays.into_iter().map(|array| Set::new(array, call.collation)).reduce(|mut common, set| {
        common.members.retain(|&member| set.contains(member));
        common
    });
    call.array_of(common.into_iter().flat_map(|set| set.members))
}

fn difference<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (kept, removed) = call.pair()?;
    let (kept, removed) = (or_null!(kept), or_null!(removed));
    let (kept, removed) = (call.array(kept, 17048)?, Set::new(call.array(removed, 17049)?, call.collation));
    let distinct = Set::new(kept, call.collation);
    let mut seen = vec![false; distinct.members.len()];
    let mut is_first = |value| distinct.position(value).is_some_and(|at| !std::mem::replace(&mut seen[at], true));
    call.array_of(kept.iter().filter(|&value| !removed.contains(value) && is_first(value)))
}

fn equals<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let array = |position: usize| {
        call.array(call.get(position)?, if call.arguments()[position].is_constant() { 5887502 } else { 17044 })
    };
    for position in (0..call.arguments().len()).filter(|&position| call.arguments()[position].is_constant()) {
        array(position)?;
    }
    let first = Set::new(array(0)?, call.collation);
    for position in 1..call.arguments().len() {
        let other = Set::new(array(position)?, call.collation);
        if other.members.len() != first.members.len() || !other.members.iter().all(|&member| first.contains(member)) {
            return boolean(false);
        }
    }
    boolean(true)
}

fn is_subset<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (part, whole) = call.pair()?;
    let (part, whole) = if !call.arguments()[0].is_constant() && call.arguments()[1].is_constant() {
        let whole = call.array(whole, 17311)?;
        (call.array(part, 17310)?, whole)
    } else {
        (call.array(part, 17046)?, call.array(whole, 17042)?)
    };
    let whole = Set::new(whole, call.collation);
    boolean(part.iter().all(|element| whole.contains(element)))
}
