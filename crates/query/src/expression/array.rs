//! Operators that take arrays apart and put them together.

use std::cmp::Ordering;

use skink_value::{Array, ByteSlice, Result, Value, array_index, bail, ensure};

use super::call::{Call, boolean, integer, or_null};
use super::check_size;
use super::node::{Node, Outcome};
use super::parse::Parser;
use super::table::{Fields, OPTIONAL, Operator};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::exactly("$isArray", 1, |call| boolean(call.get(0)?.and_then(Value::as_array).is_some())),
    Operator::exactly("$size", 1, |call| integer(call.array(call.get(0)?, 17124)?.len() as i64)),
    Operator::exactly("$first", 1, |call| Ok(call.array(or_null!(call.get(0)?), 28689)?.iter().next())),
    Operator::exactly("$last", 1, |call| Ok(call.array(or_null!(call.get(0)?), 28689)?.iter().last())),
    Operator::exactly("$arrayElemAt", 2, element_at),
    Operator::exactly("$in", 2, contains),
    Operator::between("$indexOfArray", 2, 4, index_of),
    Operator::variadic("$concatArrays", concatenate),
    Operator::between("$range", 2, 3, range),
    Operator::exactly("$reverseArray", 1, reverse),
    Operator::between("$slice", 2, 3, slice),
    Operator::custom("$sortArray", parse_sort, sort),
    Operator::custom("$zip", parse_zip, zip),
];

fn element_at<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (array, index) = call.pair()?;
    let (array, index) = (or_null!(array), or_null!(index));
    let (array, index) = (call.array(array, 28689)?, call.int(index, [28690, 28691])?);
    let distance = index.unsigned_abs() as usize;
    Ok(if index < 0 { array.len().checked_sub(distance) } else { Some(distance) }.and_then(|index| array.get(index)))
}

fn contains<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (wanted, array) = call.pair()?;
    boolean(call.array(array, 40081)?.iter().any(|element| call.compare(Some(element), wanted).is_eq()))
}

fn index_of<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let array = call.array(or_null!(call.get(0)?), 40090)?;
    let (range, wanted) = (call.search_range()?, call.get(1)?);
    let mut candidates = array.iter().enumerate().take(range.end).skip(range.start);
    let found = candidates.find(|&(_, element)| call.compare(Some(element), wanted).is_eq());
    integer(found.map_or(-1, |(index, _)| index as i64))
}

/// Every argument, or `None` at the first that is null.
pub(super) fn all_arrays<'a>(
    call: &Call<'a, '_>,
    values: impl Iterator<Item = Outcome<'a>>,
    code: i32,
) -> Result<Option<smallvec::SmallVec<[&'a Array; 4]>>> {
    values.map(|value| super::call::present(value?).map(|value| call.array(value, code)).transpose()).collect()
}

fn concatenate<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some(arrays) = all_arrays(call, call.values(), 28664)? else { return Ok(Some(Value::Null)) };
    call.array_of(arrays.into_iter().flatten())
}

fn range<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    const SMALLEST_ELEMENT: usize = 7;
    let (start, end) = call.pair()?;
    let (start, end) = (i64::from(call.int(start, [34443, 34444])?), i64::from(call.int(end, [34445, 34446])?));
    let step = i64::from(call.int(call.get_or(2, Value::Int32(1))?, [34447, 34448])?);
    ensure!(step != 0, 34449, "$range needs a step other than zero");
    let count = ((end - start + step - step.signum()) / step).max(0);
    check_size((count as usize).saturating_mul(SMALLEST_ELEMENT))?;
    call.array_of((0..count).map(|index| (start + index * step) as i32))
}

fn reverse<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let elements: Vec<_> = call.array(or_null!(call.get(0)?), 34435)?.iter().collect();
    call.array_of(elements.iter().rev())
}

/// The elements that `$slice` keeps. With no `count`, `position` counts from the front or, if negative, the back.
pub(crate) fn slice_of(array: &Array, position: i32, count: Option<i32>) -> impl Iterator<Item = Value<'_>> {
    let distance = position.unsigned_abs() as usize;
    let skip = match count {
        _ if position < 0 => array.len().saturating_sub(distance),
        Some(_) => distance,
        None => 0,
    };
    array.iter().skip(skip).take(count.map_or(distance, |count| count.unsigned_abs() as usize))
}

fn slice<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (array, position) = call.pair()?;
    let (array, position) = (or_null!(array), or_null!(position));
    let (array, position) = (call.array(array, 28724)?, call.int(position, [28725, 28726])?);
    let count = if call.has(2) { Some(call.int(or_null!(call.get(2)?), [28727, 28728])?) } else { None };
    ensure!(count.is_none_or(|count| count > 0), 28729, "the third argument of $slice must be positive");
    call.array_of(slice_of(array, position, count))
}

fn is_descending(direction: Value<'_>) -> Option<bool> {
    direction.as_number()?.to_exact_i64().filter(|direction| matches!(direction, 1 | -1)).map(i64::is_negative)
}

fn parse_sort(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    let [input, order] = Fields::new(2942500, 2942501, &[("input", 2942502), ("sortBy", 2942503)]).read(name, spec)?;
    let order = order.unwrap_or(Value::Null);
    match order {
        Value::Document(keys) => {
            ensure!(!keys.is_empty(), 2942505, "$sortArray needs at least one field to sort by");
            for key in keys {
                let valid =
                    is_descending(key.value()).is_some() && key.name().split_str(".").all(|part| !part.is_empty());
                ensure!(valid, 2942505, "$sortArray needs a path and 1 or -1, not '{}': {}", key.name(), key.value());
            }
        }
        _ if order.kind().is_number() => {
            ensure!(is_descending(order).is_some(), 2942506, "$sortArray sorts by 1 or -1")
        }
        _ => bail!(2942507, "$sortArray sorts by 1, -1 or an object of those"),
    }
    Ok(vec![parser.optional(input)?, Node::constant(order)])
}

/// Unlike `$sort`, this does not look inside arrays, except by position.
fn sort_key<'a>(element: Value<'a>, path: &[u8]) -> Option<Value<'a>> {
    element.as_doc()?;
    path.split_str(".").try_fold(element, |value, part| match value {
        Value::Array(array) => array.get(array_index(part)?),
        _ => value.as_doc()?.get(part),
    })
}

fn sort<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (input, order) = call.pair()?;
    let mut elements: Vec<_> = call.array(or_null!(input), 2942504)?.iter().collect();
    let directed = |a, b, direction| {
        if is_descending(direction) == Some(true) {
            call.compare(Some(b), Some(a))
        } else {
            call.compare(Some(a), Some(b))
        }
    };
    elements.sort_by(|&a, &b| match order.unwrap_or(Value::Int32(1)) {
        Value::Document(keys) => keys.iter().fold(Ordering::Equal, |order, key| {
            let at = |element| sort_key(element, key.name()).unwrap_or(Value::Null);
            order.then_with(|| directed(at(a), at(b), key.value()))
        }),
        direction => directed(a, b, direction),
    });
    call.array_of(elements)
}

/// Gives the array of defaults, which is absent unless the longest input decides the length, and then the inputs.
fn parse_zip(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields =
        Fields::new(34460, 34464, &[("inputs", 34465), ("useLongestLength", OPTIONAL), ("defaults", OPTIONAL)]);
    let [inputs, longest, defaults] = FIELDS.read(name, spec)?;
    let Some(inputs @ Value::Array(_)) = inputs else { bail!(34461, "the 'inputs' of $zip must be an array") };
    let defaults = defaults.unwrap_or(Value::Array(Array::EMPTY));
    let Some(default_count) = defaults.as_array().map(Array::len) else {
        bail!(34462, "the 'defaults' of $zip must be an array")
    };
    let Some(longest) = longest.map_or(Some(false), Value::as_bool) else {
        bail!(34463, "the 'useLongestLength' of $zip must be a boolean")
    };
    let mut arguments = parser.list(inputs)?;
    ensure!(!arguments.is_empty(), 34465, "$zip needs at least one input");
    ensure!(longest || default_count == 0, 34466, "$zip takes 'defaults' only with 'useLongestLength'");
    ensure!([0, arguments.len()].contains(&default_count), 34467, "$zip needs as many defaults as inputs");
    arguments.insert(0, parser.optional(longest.then_some(defaults))?);
    Ok(arguments)
}

fn zip<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let inputs = (1..call.arguments().len()).map(|position| call.get(position));
    let Some(inputs) = all_arrays(call, inputs, 34468)? else { return Ok(Some(Value::Null)) };
    let defaults = call.get(0)?.and_then(Value::as_array);
    let lengths = inputs.iter().map(|input| input.len());
    let length = if defaults.is_some() { lengths.max() } else { lengths.min() };
    let mut inputs: Vec<_> = inputs.into_iter().map(Array::iter).collect();
    call.build_array(|output| {
        for _ in 0..length.unwrap_or_default() {
            let (size, mut defaults) = (output.size(), defaults.unwrap_or(Array::EMPTY).iter());
            let mut tuple = output.array();
            for input in &mut inputs {
                check_size(size + tuple.push(input.next().or(defaults.next())).size())?;
            }
        }
        Ok(())
    })
}
