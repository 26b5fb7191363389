//! What each operator does to the one value that its path leads to.

use std::cmp::Ordering;
use std::sync::atomic::{self, AtomicU64};

use skink_value::{Array, BStr, Doc, Kind, Number, Result, Timestamp, Value, bail, compare, ensure, error};

use super::arrays::{End, Push, Set};
use super::rewrite::{Rewrite, Slot};
use super::{Target, path};
use crate::filter::ElementFilter;

pub struct Edit<'a> {
    pub path: &'a BStr,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Set(Value<'a>),
    SetOnInsert(Value<'a>),
    /// Sets the value if it orders this way against the old one.
    SetIf(Ordering, Value<'a>),
    Unset,
    /// The destination's half of a `$rename`.
    MoveFrom(&'a BStr),
    Add(Number),
    Multiply(Number),
    Bits(Vec<(BitOperation, Number)>),
    CurrentDate,
    CurrentTimestamp,
    Push(Box<Push<'a>>),
    AddToSet(Set<'a>),
    Pop(End),
    Pull(Box<ElementFilter>),
    PullAll(Set<'a>),
}

type BitOperation = fn(i64, i64) -> i64;

/// What an action does when its path leads nowhere.
#[derive(PartialEq)]
pub enum IfMissing {
    /// Builds the path, and fails if a value is in the way.
    Create,
    /// Does nothing, but fails if a value is in the way.
    Check,
    Skip,
}

impl Action<'_> {
    #[inline]
    pub(super) fn if_missing(&self, target: Target) -> IfMissing {
        match self {
            Action::Unset => IfMissing::Skip,
            Action::SetOnInsert(_) if target == Target::Stored => IfMissing::Skip,
            Action::Pop(_) | Action::Pull(_) | Action::PullAll(_) => IfMissing::Check,
            _ => IfMissing::Create,
        }
    }

    /// Whether MongoDB reports a modification of `old` without looking at the result.
    #[inline]
    fn always_modifies(&self, old: Value<'_>) -> bool {
        match self {
            Action::Unset => true,
            Action::Add(_) | Action::Multiply(_) => old.as_number().is_some_and(Number::is_nan),
            Action::Push(push) => push.adds_or_sorts(old.as_array().unwrap_or(Array::EMPTY)),
            _ => false,
        }
    }
}

impl Edit<'_> {
    /// Writes what takes the place of `old`, which is missing only for an action that creates.
    #[inline]
    pub fn write(&self, old: Option<Value<'_>>, slot: Slot<'_, '_>, rewrite: &Rewrite<'_>) -> Result<()> {
        let collation = rewrite.collation;
        if old.is_some_and(|old| self.action.always_modifies(old)) {
            rewrite.touched.set(true);
        }
        match &self.action {
            Action::Set(value) => slot.put(*value),
            Action::SetOnInsert(value) => slot.put(old.filter(|_| rewrite.target == Target::Stored).unwrap_or(*value)),
            Action::SetIf(order, value) => {
                slot.put(old.filter(|&old| compare(*value, old, collation) != *order).unwrap_or(*value));
            }
            Action::Unset => slot.leave_empty(),
            Action::MoveFrom(source) => slot.put(moved_value(rewrite.original, source)?.unwrap_or(Value::Null)),
            Action::Add(amount) if old.is_none() => slot.put(amount.to_value()),
            Action::Add(amount) => slot.put(self.calculate(old, |old| old.checked_add(*amount))?),
            Action::Multiply(factor) if old.is_none() => {
                slot.put(Number::Int32(0).checked_mul(*factor).map_or(Value::Int32(0), Number::to_value));
            }
            Action::Multiply(factor) => slot.put(self.calculate(old, |old| old.checked_mul(*factor))?),
            Action::Bits(operations) => slot.put(self.apply_bits(old, operations)?),
            Action::CurrentDate => slot.put(Value::Date(jiff::Timestamp::now().as_millisecond())),
            Action::CurrentTimestamp => slot.put(Value::Timestamp(next_timestamp())),
            Action::Push(push) => push.write(self.array(old)?, collation, &mut slot.array()),
            Action::AddToSet(set) => set.write_union(self.array(old)?, collation, &mut slot.array()),
            Action::Pop(end) => end.write_without(self.array(old)?, &mut slot.array()),
            Action::Pull(filter) => return self.pull(old, slot, |element| filter.matches(element)),
            Action::PullAll(set) => return self.pull(old, slot, |element| Ok(set.find(element, collation).is_some())),
        }
        Ok(())
    }

    fn calculate(
        &self,
        old: Option<Value<'_>>,
        operation: impl Fn(Number) -> Option<Number>,
    ) -> Result<Value<'static>> {
        let (path, old) = (self.path, old.unwrap_or(Value::Null));
        let Some(old) = old.as_number() else {
            bail!(TypeMismatch, "'{path}' must be a number for $inc or $mul, but its type is {}", old.kind());
        };
        let new = operation(old).ok_or_else(|| error!(BadValue, "the new value of '{path}' does not fit in a long"))?;
        // An equal result is no change, so the sign of a zero and the scale of a decimal stay as they were.
        let is_same = new.to_value().kind() == old.to_value().kind() && new.compare(old).is_eq();
        Ok(if is_same { old } else { new }.to_value())
    }

    fn apply_bits(&self, old: Option<Value<'_>>, operations: &[(BitOperation, Number)]) -> Result<Value<'static>> {
        let Some(old) = old.map_or(Some(Number::Int32(0)), integer) else {
            bail!(BadValue, "'{}' must be an int or a long for $bit", self.path);
        };
        let bits_of = |number: Number| number.truncate_to_i64().unwrap_or_default();
        let bits =
            operations.iter().fold(bits_of(old), |bits, (operation, operand)| operation(bits, bits_of(*operand)));
        let is_narrow =
            operations.iter().map(|(_, operand)| operand).chain([&old]).all(|n| matches!(n, Number::Int32(_)));
        Ok(if is_narrow { Value::Int32(bits as i32) } else { Value::Int64(bits) })
    }

    fn array<'v>(&self, old: Option<Value<'v>>) -> Result<&'v Array> {
        let path = self.path;
        match (old, &self.action) {
            (None, _) => Ok(Array::EMPTY),
            (Some(Value::Array(array)), _) => Ok(array),
            (Some(other), Action::Pop(_)) => {
                bail!(TypeMismatch, "$pop needs an array, but '{path}' is of type {}", other.kind())
            }
            (Some(other), _) => bail!(BadValue, "the update needs an array, but '{path}' is of type {}", other.kind()),
        }
    }

    fn pull(&self, old: Option<Value<'_>>, slot: Slot<'_, '_>, goes: impl Fn(Value<'_>) -> Result<bool>) -> Result<()> {
        let (old, mut new) = (self.array(old)?, slot.array());
        for element in old {
            if !goes(element)? {
                new.push(element);
            }
        }
        Ok(())
    }
}

/// The operand of `$inc` or `$mul`.
pub fn number(operator: &str, operand: Value<'_>) -> Result<Number> {
    operand.as_number().ok_or_else(|| error!(TypeMismatch, "{operator} takes a number, not {operand}"))
}

fn integer(value: Value<'_>) -> Option<Number> {
    value.as_number().filter(|_| matches!(value.kind(), Kind::Int32 | Kind::Int64))
}

pub fn bits(operand: Value<'_>) -> Result<Action<'_>> {
    let spec = operand.as_doc().filter(|spec| !spec.is_empty());
    let spec = spec.ok_or_else(|| error!(BadValue, "the operand must be an object such as {{and: 5}}"))?;
    let operations = spec.iter().map(|field| {
        let operation: BitOperation = match field.keyword() {
            "and" => |a, b| a & b,
            "or" => |a, b| a | b,
            "xor" => |a, b| a ^ b,
            other => bail!(BadValue, "the operations are and, or and xor, not '{other}'"),
        };
        Ok((operation, integer(field.value()).ok_or_else(|| error!(BadValue, "a mask must be an int or a long"))?))
    });
    operations.collect::<Result<_>>().map(Action::Bits)
}

pub fn current_date(operand: Value<'_>) -> Result<Action<'_>> {
    let only_type = operand.as_doc().filter(|spec| spec.iter().count() == 1).and_then(|spec| spec.get("$type"));
    match (operand, only_type.and_then(Value::as_str)) {
        (Value::Bool(_), _) | (_, Some("date")) => Ok(Action::CurrentDate),
        (_, Some("timestamp")) => Ok(Action::CurrentTimestamp),
        _ => bail!(BadValue, "the operand must be true, {{$type: \"date\"}} or {{$type: \"timestamp\"}}"),
    }
}

/// Each is greater than the last.
fn next_timestamp() -> Timestamp {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = Timestamp { seconds: jiff::Timestamp::now().as_second() as u32, increment: 0 };
    LAST.fetch_max(now.to_bits(), atomic::Ordering::Relaxed);
    Timestamp::from_bits(LAST.fetch_add(1, atomic::Ordering::Relaxed).wrapping_add(1))
}

/// The value that a `$rename` takes from `source`, if there is one.
pub fn moved_value<'d>(document: &'d Doc, source: &BStr) -> Result<Option<Value<'d>>> {
    let (mut value, mut is_in_array) = (Value::Document(document), false);
    for part in path::parts(source) {
        let next = match (value, path::index(part)) {
            (Value::Document(fields), _) => fields.get(part),
            (Value::Array(array), Some(index)) => {
                is_in_array = true;
                array.get(index)
            }
            _ => bail!(PathNotViable, "$rename cannot follow '{source}' through a value of type {}", value.kind()),
        };
        let Some(next) = next else { return Ok(None) };
        value = next;
    }
    ensure!(!is_in_array, BadValue, "$rename cannot move '{source}' out of an array");
    Ok(Some(value))
}

/// Whether a `$rename` has anything to move. Fails if it has, and may not.
pub fn can_move(document: &Doc, source: &BStr, destination: &BStr) -> Result<bool> {
    if moved_value(document, source)?.is_none() {
        return Ok(false);
    }
    let mut parent = Some(Value::Document(document));
    for part in path::parts(destination) {
        ensure!(
            !matches!(parent, Some(Value::Array(_))),
            BadValue,
            "$rename cannot move into the array in '{destination}'"
        );
        parent = parent.and_then(Value::as_doc).and_then(|fields| fields.get(part));
    }
    Ok(true)
}
