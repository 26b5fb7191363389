//! Functions on documents and arrays, under the names that PostgreSQL has for `jsonb` and for arrays.

use skink_value::{Array, ArrayBuf, ByteSlice, Doc, DocBuf, Value};

use super::{ANY_NUMBER, Function, lenient, strict};
use crate::Type::{Bool, Int4, Jsonb, Text};
use crate::datum::compare::Comparison;
use crate::datum::{check_size, json, parse_array};
use crate::plan::Step;
use crate::{Datum, Result};

pub static FUNCTIONS: &[Function] = &[
    strict("to_jsonb to_json row_to_json array_to_json", 1..=1, Jsonb, |a| Ok(a[0].as_json())),
    strict("json_unquote", 1..=1, Text, |a| Ok(a[0].to_unquoted())),
    strict("element", 2..=2, super::SAME, |a| {
        Ok(step(&a[1])?.take(a[0].ordered()).map_or(Datum::Null, Datum::from_bson))
    }),
    strict("jsonb_extract_path json_extract_path", 2..=ANY_NUMBER, Jsonb, |a| extract(&a[0], &a[1..])),
    strict("jsonb_extract_path_text json_extract_path_text", 2..=ANY_NUMBER, Text, |a| {
        Ok(extract(&a[0], &a[1..])?.to_unquoted())
    }),
    strict("#>", 2..=2, Jsonb, |a| extract(&a[0], &a[1].elements()?)),
    strict("#>>", 2..=2, Text, |a| Ok(extract(&a[0], &a[1].elements()?)?.to_unquoted())),
    strict("@>", 2..=2, Bool, |a| {
        Ok(Datum::Bool(contains(operand(&a[0], &a[1])?.ordered(), operand(&a[1], &a[0])?.ordered(), true)))
    }),
    strict("&&", 2..=2, Bool, |a| {
        let (some, others) = (operand(&a[0], &a[1])?, operand(&a[1], &a[0])?);
        let mut others = others.ordered().as_array().into_iter().flatten();
        Ok(Datum::Bool(others.any(|other| contains(some.ordered(), other, true))))
    }),
    strict("jsonb_exists ?", 2..=2, Bool, |a| has_key(&a[0], &a[1]).map(Datum::Bool)),
    strict("jsonb_exists_any ?|", 2..=2, Bool, |a| Ok(Datum::Bool(has_keys(a)?.contains(&true)))),
    strict("jsonb_exists_all ?&", 2..=2, Bool, |a| Ok(Datum::Bool(!has_keys(a)?.contains(&false)))),
    strict("jsonb_typeof json_typeof", 1..=1, Text, |a| {
        Ok(Datum::text(match read(&a[0])?.ordered() {
            Value::Document(_) => "object",
            Value::Array(_) => "array",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
            other => other.as_number().map_or("string", |_| "number"),
        }))
    }),
    lenient("jsonb_build_object json_build_object", 0..=usize::MAX, Jsonb, build_object),
    lenient("jsonb_build_array json_build_array", 0..=usize::MAX, Jsonb, |a| Datum::array(a)),
    strict("jsonb_set", 3..=3, Jsonb, |a| {
        let (path, new) = (a[1].elements()?, read(&a[2])?);
        Datum::built(set(read(&a[0])?.ordered(), &path, new.to_bson().get())?.get())
    }),
    strict("cardinality jsonb_array_length json_array_length", 1..=1, Int4, |a| {
        Ok(length(&a[0])?.map_or(Datum::Null, Datum::int))
    }),
    strict("array_length array_upper", 2..=2, Int4, |a| {
        let is_first_dimension = a[1].integer()? == 1;
        Ok(length(&a[0])?.filter(|length| *length > 0 && is_first_dimension).map_or(Datum::Null, Datum::int))
    }),
    lenient("array_append", 2..=2, Jsonb, |a| Datum::array(elements_or_none(&a[0])?.iter().chain([&a[1]]))),
    lenient("array_prepend", 2..=2, Jsonb, |a| Datum::array([&a[0]].into_iter().chain(&elements_or_none(&a[1])?))),
    lenient("array_cat", 2..=2, Jsonb, |a| {
        Datum::array(elements_or_none(&a[0])?.iter().chain(&elements_or_none(&a[1])?))
    }),
    lenient("array_remove", 2..=2, Jsonb, |a| {
        let is_kept =
            |item: &&Datum| Comparison::NotEqual.test(item, &a[1]).unwrap_or(item.is_null() != a[1].is_null());
        if a[0].is_null() { Ok(Datum::Null) } else { Datum::array(a[0].elements()?.iter().filter(is_kept)) }
    }),
];

pub fn is_container(datum: &Datum) -> bool {
    matches!(datum.ordered(), Value::Document(_) | Value::Array(_))
}

/// A literal is taken to be JSON.
pub(super) fn read(datum: &Datum) -> Result<Datum> {
    if let Datum::Untyped(text) = datum { json::parse(text) } else { Ok(datum.clone()) }
}

/// Beside an array, a literal may also be spelled `{a,b}`.
fn operand(datum: &Datum, other: &Datum) -> Result<Datum> {
    match (datum, other.ordered()) {
        (Datum::Untyped(text), _)
            if text.starts_with('{') && !text.contains(':') && other.ordered().as_doc().is_none() =>
        {
            parse_array(text)
        }
        _ => read(datum),
    }
}

fn step(key: &Datum) -> Result<Step> {
    match key {
        Datum::Number(_) => key.integer().map(Step::Index),
        _ => key.string().map(|name| Step::Name(name.into_owned())),
    }
}

/// Within an array, a name that is a number is an index.
fn step_within(container: Value<'_>, key: &Datum) -> Result<Step> {
    let index = container.as_array().and_then(|_| key.printed().parse().ok());
    index.map_or_else(|| step(key), |index| Ok(Step::Index(index)))
}

fn extract(from: &Datum, path: &[Datum]) -> Result<Datum> {
    let from = read(from)?;
    let mut value = Some(from.ordered());
    for key in path {
        value = value.map(|value| step_within(value, key).map(|step| step.take(value))).transpose()?.flatten();
    }
    Ok(value.map_or(Datum::Null, |value| Datum::from_bson(value).as_json()))
}

fn length(array: &Datum) -> Result<Option<i64>> {
    Ok(match array {
        Datum::Untyped(_) => Some(array.elements()?.len() as i64),
        _ => array.ordered().as_array().map(|array| array.len() as i64),
    })
}

fn elements_or_none(array: &Datum) -> Result<Vec<Datum>> {
    if array.is_null() { Ok(Vec::new()) } else { array.elements() }
}

fn contains(whole: Value<'_>, part: Value<'_>, is_outermost: bool) -> bool {
    let holds = |items: &Array, wanted: Value<'_>| items.iter().any(|item| contains(item, wanted, false));
    match (whole, part) {
        (Value::Document(whole), Value::Document(part)) => {
            part.iter().all(|field| whole.get(field.name()).is_some_and(|own| contains(own, field.value(), false)))
        }
        (Value::Array(whole), Value::Array(part)) => part.iter().all(|wanted| holds(whole, wanted)),
        (Value::Array(whole), scalar) => is_outermost && scalar.as_doc().is_none() && holds(whole, scalar),
        (Value::Null, Value::Null) => true,
        _ => Comparison::Equal.test(&Datum::from_bson(whole), &Datum::from_bson(part)) == Some(true),
    }
}

fn has_key(container: &Datum, key: &Datum) -> Result<bool> {
    let (container, key) = (read(container)?, key.string()?);
    Ok(match container.ordered() {
        Value::Document(document) => document.contains(&*key),
        other => contains(other, Value::string(&*key), true),
    })
}

fn has_keys(args: &[Datum]) -> Result<Vec<bool>> {
    args[1].elements()?.iter().map(|key| has_key(&args[0], key)).collect()
}

pub(super) fn build_object(pairs: &[Datum]) -> Result<Datum> {
    ensure!(
        pairs.len().is_multiple_of(2),
        INVALID_ARGUMENT,
        "an object needs an even number of arguments: keys and values"
    );
    let (mut places, mut fields) = (foldhash::HashMap::default(), Vec::new());
    for pair in pairs.chunks(2) {
        let name = pair[0].printed();
        ensure!(
            !pair[0].is_null() && !name.contains('\0'),
            INVALID_ARGUMENT,
            "a key cannot be NULL or hold a zero byte"
        );
        match *places.entry(name.clone()).or_insert(fields.len()) {
            place if place < fields.len() => fields[place] = (name, &pair[1]),
            _ => fields.push((name, &pair[1])),
        }
    }
    let mut document = DocBuf::new();
    fields.into_iter().try_for_each(|(name, value)| check_size(document.push(&*name, value.to_bson()).size()))?;
    Datum::built(Value::Document(&document))
}

fn merged(old: &Doc, new: &Doc) -> DocBuf {
    let kept = old.iter().map(|field| new.field(field.name()).unwrap_or(field));
    kept.chain(new.iter().filter(|field| !old.contains(field.name()))).collect()
}

pub(super) fn concatenate(first: &Datum, second: &Datum) -> Result<Datum> {
    let side = |own: &Datum, other: &Datum| match (operand(own, other), other.ordered()) {
        (Err(_), Value::Array(_)) => Ok(own.clone()),
        (read, _) => read,
    };
    let (first, second) = (side(first, second)?, side(second, first)?);
    if let (Value::Document(old), Value::Document(new)) = (first.ordered(), second.ordered()) {
        return Datum::built(Value::Document(&merged(old, new)));
    }
    let items = |side: Datum| if side.ordered().as_array().is_some() { side.elements() } else { Ok(vec![side]) };
    Datum::array(items(first)?.iter().chain(&items(second)?))
}

/// A document less a field, or an array less a place or less a text.
pub fn without(container: &Datum, key: &Datum) -> Result<Datum> {
    Ok(match (container.ordered(), step(key)?) {
        (Value::Document(document), Step::Name(name)) => {
            Datum::wrap(document.iter().filter(|field| !field.is_named(name.as_bytes())).collect::<DocBuf>())
        }
        (Value::Array(array), step) => {
            let length = array.len() as i64;
            let is_kept = |(place, item): &(i64, Value<'_>)| match &step {
                Step::Index(index) => place != index && place - length != *index,
                Step::Name(name) => item.as_str() != Some(name),
            };
            Datum::wrap((0..).zip(array).filter(is_kept).map(|(_, item)| item).collect::<ArrayBuf>())
        }
        _ => {
            bail!(INVALID_ARGUMENT, "only a name can be taken from an object, and only a name or a place from an array")
        }
    })
}

/// Only the path's last step may be missing.
fn set(within: Value<'_>, path: &[Datum], new: Value<'_>) -> Result<skink_value::ValueBuf> {
    use skink_value::ValueBuf;
    let Some((key, rest)) = path.split_first() else { return Ok(ValueBuf::new(new)) };
    let step = step_within(within, key)?;
    let child = match step.take(within) {
        Some(old) => set(old, rest, new)?,
        None if rest.is_empty() => ValueBuf::new(new),
        None => return Ok(ValueBuf::new(within)),
    };
    Ok(match (within, step) {
        (Value::Document(document), Step::Name(name)) => {
            ensure!(!name.as_bytes().contains_str("\0"), INVALID_ARGUMENT, "a key cannot hold a zero byte");
            ValueBuf::new(merged(document, DocBuf::new().push(name, child)))
        }
        (Value::Array(array), Step::Index(index)) => {
            let mut items = Vec::from_iter(array);
            match usize::try_from(if index < 0 { index + items.len() as i64 } else { index }) {
                Ok(place) if place < items.len() => items[place] = child.get(),
                Ok(_) => items.push(child.get()),
                Err(_) => items.insert(0, child.get()),
            }
            ValueBuf::new(ArrayBuf::from_iter(items))
        }
        _ => ValueBuf::new(within),
    })
}
