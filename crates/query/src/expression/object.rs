//! Operators that read and build documents field by field, and those that describe a value or a row.

use skink_value::{BStr, Result, Value, bail, ensure};

use super::call::{Call, boolean, integer, or_null, type_name};
use super::meta;
use super::node::{Node, Outcome};
use super::parse::Parser;
use super::table::{Fields, Folding, Operator};
use crate::accumulator::Merge;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::custom("$getField", parse_get_field, get_field),
    Operator::custom("$setField", |parser, name, spec| parse_change(parser, name, spec, &SET_FIELD), set_field),
    Operator::custom("$unsetField", |parser, name, spec| parse_change(parser, name, spec, &UNSET_FIELD), set_field),
    Operator::exactly("$objectToArray", 1, object_to_array),
    Operator::exactly("$arrayToObject", 1, array_to_object),
    Operator::exactly("$bsonSize", 1, |call| integer(call.document(or_null!(call.get(0)?), 31393)?.size() as i64)),
    Operator::exactly("$binarySize", 1, binary_size),
    Operator::exactly("$type", 1, |call| Ok(Some(Value::string(type_name(call.get(0)?))))),
    Operator::exactly("$isNumber", 1, |call| boolean(call.get(0)?.and_then(Value::as_number).is_some())),
    Operator::custom("$meta", meta::parse, meta::evaluate).folding(Folding::Never),
];

const SET_FIELD: Fields = Fields::new(4161100, 4161101, &[("field", 4161102), ("input", 4161109), ("value", 4161103)]);
const UNSET_FIELD: Fields = Fields::new(4161100, 4161101, &[("field", 4161102), ("input", 4161109)]);

fn parse_get_field(parser: &mut Parser<'_>, name: &str, spec: Value<'_>) -> Result<Vec<Node>> {
    const FIELDS: Fields = Fields::new(3041700, 3041701, &[("field", 3041702), ("input", 3041703)]);
    if spec.as_doc().is_some_and(|spec| spec.first().is_none_or(|first| !first.name().starts_with(b"$"))) {
        parser.named(name, spec, &FIELDS)
    } else {
        Ok(vec![parser.operand(spec)?, parser.current()])
    }
}

fn get_field<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let name = call.string(call.get(0)?, 3041704)?;
    let Some(input) = call.get(1)? else { return Ok(None) };
    Ok(or_null!(Some(input)).as_doc().and_then(|input| input.get(name)))
}

fn parse_change(parser: &mut Parser<'_>, name: &str, spec: Value<'_>, fields: &Fields) -> Result<Vec<Node>> {
    let arguments = parser.named(name, spec, fields)?;
    let written_as_array = spec.as_doc().and_then(|spec| spec.get("field")?.as_array()).is_some();
    match &arguments[0] {
        Node::Field(_) | Node::Path(..) | Node::Root | Node::Local(_) => {
            bail!(4161108, "{name} needs a constant 'field'; put a name that starts with '$' in $literal")
        }
        field => match field.as_constant().filter(|_| !written_as_array) {
            Some(Some(Value::String(field))) => {
                ensure!(!field.contains(&0), 9534700, "a field name cannot contain NUL")
            }
            None | Some(Some(Value::Document(_))) => bail!(4161106, "{name} needs a constant 'field'"),
            Some(other) => bail!(4161107, "{name} needs a string as its 'field', but found {}", type_name(other)),
        },
    }
    Ok(arguments)
}

fn set_field<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let name = call.string(call.get(0)?, 4161107)?;
    let input = call.document(or_null!(call.get(1)?), 4161105)?;
    let value = call.get(2)?;
    let existing =
        input.iter().map(|field| (field.name(), if field.name() == name { value } else { Some(field.value()) }));
    call.document_of(existing.chain((!input.contains(name)).then_some((name, value))))
}

fn object_to_array<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let input = call.document(or_null!(call.get(0)?), 40390)?;
    call.build_array(|output| {
        input.iter().try_for_each(|field| {
            output.document().push("k", field.name()).push("v", field.value());
            super::check_size(output.size())
        })
    })
}

fn array_to_object<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let input = call.array(or_null!(call.get(0)?), 40386)?;
    let mut merged = Merge::default();
    for entry in input {
        let (name, value) = match input.get(0) {
            Some(Value::Array(_)) => read_pair(call, entry)?,
            Some(Value::Document(_)) => read_key_and_value(call, entry)?,
            _ => return Err(call.needs(40398, "[name, value] arrays or {k, v} objects", entry)),
        };
        merged.set(name, value)?;
    }
    call.document_of(merged.fields().map(|(name, value)| (name, Some(value))))
}

fn read_pair<'a>(call: &Call<'a, '_>, entry: Value<'a>) -> Result<(&'a BStr, Value<'a>)> {
    let mut elements = call.array(entry, 40396)?.iter();
    let (Some(name), Some(value), None) = (elements.next(), elements.next(), elements.next()) else {
        bail!(40397, "$arrayToObject needs arrays of exactly two elements")
    };
    let name = call.string(name, 40395)?;
    ensure!(!name.contains(&0), 4940400, "a field name cannot contain NUL");
    Ok((name, value))
}

fn read_key_and_value<'a>(call: &Call<'a, '_>, entry: Value<'a>) -> Result<(&'a BStr, Value<'a>)> {
    let entry = call.document(entry, 40391)?;
    ensure!(entry.iter().count() == 2, 40392, "$arrayToObject needs objects with exactly the fields 'k' and 'v'");
    let (Some(name), Some(value)) = (entry.get("k"), entry.get("v")) else {
        bail!(40393, "$arrayToObject needs objects with the fields 'k' and 'v'")
    };
    let name = call.string(name, 40394)?;
    ensure!(!name.contains(&0), 4940401, "a field name cannot contain NUL");
    Ok((name, value))
}

fn binary_size<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    match or_null!(call.get(0)?) {
        Value::String(text) => integer(text.len() as i64),
        Value::Binary { bytes, .. } => integer(bytes.len() as i64),
        other => Err(call.needs(51276, "a string or binary data", other)),
    }
}
