//! The combinations of values that a document has for a list of fields. Indexes store them all; a sort takes the least.
//!
//! - An array gives a tuple for each element, and fields that pass through one array take the same element.
//! - Two different arrays in one tuple would multiply, and are refused.
//! - An empty array at the end of a path is undefined. An array in an array is a value, and is not looked into.
//! - A part that spells a position in an array selects that element alone.

use skink_value::{Array, BString, Doc, Result, Value, array_index, bail, ensure};
use smallvec::SmallVec;

use super::{KeyField, Multikey};

/// More than any one array can give. Only positions can make arrays multiply.
const MAX_TUPLES: usize = 1 << 23;

/// One field's way down its path.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    /// `None` is missing.
    pub value: Option<Value<'a>>,
    rest: &'a [BString],
    arrival: Arrival,
}

/// How a slot came to its value, which decides what becomes of an array at the end of the path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    /// It is expanded.
    ByName,
    /// It stays whole, but counts as an array of the tuple.
    ByPosition,
    /// It is a value like any other.
    AsElement,
}

type Slots<'a> = SmallVec<[Slot<'a>; 4]>;

/// Calls `emit` at least once, and adds the arrays that it meets to `multikey`.
#[inline]
pub(crate) fn for_each<'a>(
    fields: &'a [KeyField],
    document: &'a Doc,
    multikey: &mut Multikey,
    emit: &mut impl FnMut(&[Slot<'a>]) -> Result<()>,
) -> Result<()> {
    let mut slots = Slots::new();
    for field in fields {
        let mut slot =
            Slot { value: Some(Value::Document(document)), rest: field.path.parts(), arrival: Arrival::ByName };
        slot.descend();
        slots.push(slot);
    }
    if slots.iter().all(|slot| slot.array().is_none()) {
        return emit(&slots);
    }
    Expansion { fields, multikey, emit, emitted: 0 }.expand(&mut slots)
}

impl<'a> Slot<'a> {
    /// Goes down through documents, to the end of the path or to an array.
    #[inline]
    fn descend(&mut self) {
        while let [part, rest @ ..] = self.rest {
            (self.value, self.rest) = match self.value {
                Some(Value::Document(document)) => (document.get(part), rest),
                Some(Value::Array(_)) => return,
                _ => (None, &[][..]),
            };
            self.arrival = Arrival::ByName;
        }
    }

    #[inline]
    fn array(&self) -> Option<&'a Array> {
        self.value.and_then(Value::as_array).filter(|_| self.arrival != Arrival::AsElement)
    }

    /// Steps into `array` if the slot needs no particular element of it in turn.
    fn select(&mut self, array: &'a Array) -> Result<bool> {
        let [part, rest @ ..] = self.rest else {
            let is_whole = self.arrival == Arrival::ByPosition && !array.is_empty();
            self.arrival = if is_whole { Arrival::AsElement } else { self.arrival };
            return Ok(is_whole);
        };
        let Some(element) = array_index(part).and_then(|position| array.get(position)) else { return Ok(false) };
        let is_also_a_name = array.iter().filter_map(Value::as_doc).any(|element| element.contains(part));
        ensure!(!is_also_a_name, 16746, "'{part}' is both a position in an array and a field of one of its elements");
        *self = Slot { value: Some(element), rest, arrival: Arrival::ByPosition };
        self.descend();
        Ok(true)
    }

    /// The slot at one element of its array, or with `None` in an empty array.
    fn at(self, element: Option<Value<'a>>) -> Self {
        let mut slot = Slot { arrival: Arrival::AsElement, ..self };
        match (self.rest, element) {
            ([], _) => slot.value = element.or(Some(Value::Undefined)),
            (_, Some(Value::Document(_))) => slot.value = element,
            _ => slot.value = None,
        }
        slot.descend();
        slot
    }
}

struct Expansion<'a, 'e, F> {
    fields: &'a [KeyField],
    multikey: &'e mut Multikey,
    emit: &'e mut F,
    emitted: usize,
}

impl<'a, F: FnMut(&[Slot<'a>]) -> Result<()>> Expansion<'a, '_, F> {
    /// Each level of recursion goes at least one level down the document.
    fn expand(&mut self, slots: &mut [Slot<'a>]) -> Result<()> {
        let Some((first, array)) = slots.iter().enumerate().find_map(|(field, slot)| Some((field, slot.array()?)))
        else {
            self.emitted += 1;
            ensure!(self.emitted <= MAX_TUPLES, ExceededMemoryLimit, "a document can have at most {MAX_TUPLES} keys");
            return (self.emit)(slots);
        };
        if let Some(other) = slots.iter().position(|slot| slot.array().is_some_and(|its| !std::ptr::eq(array, its))) {
            let (first, other) = (&self.fields[first].path, &self.fields[other].path);
            bail!(CannotIndexParallelArrays, "cannot index parallel arrays [{other}] [{first}]");
        }
        let mut iterating: SmallVec<[(usize, Slot<'a>); 4]> = SmallVec::new();
        for (field, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| slot.array().is_some()) {
            self.multikey.mark(field, self.fields[field].path.parts().len() - slot.rest.len() - 1);
            if !slot.select(array)? {
                iterating.push((field, *slot));
            }
        }
        if iterating.is_empty() {
            return self.expand(slots);
        }
        for element in array.iter().map(Some).chain(array.is_empty().then_some(None)) {
            let mut tuple = Slots::from_slice(slots);
            iterating.iter().for_each(|&(field, slot)| tuple[field] = slot.at(element));
            self.expand(&mut tuple)?;
        }
        Ok(())
    }
}
