//! `$jsonSchema`: draft 4 of JSON Schema, as MongoDB has adapted it to BSON.
//!
//! A keyword says nothing about values of a type it is not meant for, an array is never taken for its elements, and
//! collations do not apply. Checking recurses no deeper than the schema nests.

mod blame;
mod equality;
mod parse;

use skink_value::{Array, BString, ByteSlice, Collation, Doc, FieldPath, Kind, Number, Result, Value, ValueBuf};

pub(super) use blame::Blame;

use super::regex::Pattern;
use super::{Comparison, Test, traverse};

/// The rules that must all hold, each with the keyword it came from.
#[derive(Debug)]
pub(crate) struct Schema(Vec<(&'static str, Rule)>);

#[derive(Debug)]
enum Rule {
    Type(Vec<Kind>),
    /// Ascending, by [`equality::order`].
    Enum(Vec<ValueBuf>),
    AllOf(Vec<Schema>),
    AnyOf(Vec<Schema>),
    OneOf(Vec<Schema>),
    Not(Schema),
    Bound(Test),
    MultipleOf(Number),
    Pattern(Box<Pattern>),
    /// Bounds the characters of a string, the elements of an array or the fields of a document.
    Count(Kind, Comparison, u64),
    UniqueItems,
    /// A schema for each of the first elements.
    LeadingItems(Vec<Schema>),
    /// A schema for the elements from this position on.
    ItemsFrom(usize, Schema),
    Required(Vec<FieldPath>),
    Properties(Vec<(FieldPath, Schema)>),
    PatternProperties(Vec<(Pattern, Schema)>),
    /// A schema for the fields that have none of these names, which are sorted, and match none of these patterns.
    OtherProperties(Vec<BString>, Vec<Pattern>, Schema),
    /// Schemas for the whole document, each in force if its field is there.
    Dependencies(Vec<(FieldPath, Schema)>),
}

impl Schema {
    pub(super) fn accepts(&self, value: Value<'_>) -> Result<bool> {
        self.check(value, &mut Blame::Unwanted)
    }

    pub(super) fn check(&self, value: Value<'_>, blame: &mut Blame) -> Result<bool> {
        all(&self.0, |(keyword, rule)| Ok(rule.check(value, blame)? || blame.keyword(keyword)))
    }
}

impl Rule {
    fn check(&self, value: Value<'_>, blame: &mut Blame) -> Result<bool> {
        Ok(match (self, value) {
            (Rule::Type(kinds), _) => kinds.contains(&value.kind()),
            (Rule::Enum(members), _) => members.binary_search_by(|member| equality::order(member.get(), value)).is_ok(),
            (Rule::AllOf(schemas), _) => all(schemas, |schema| schema.check(value, blame))?,
            (Rule::AnyOf(schemas), _) => !all(schemas, |schema| Ok(!schema.accepts(value)?))?,
            (Rule::OneOf(schemas), _) => {
                schemas.iter().map(|schema| schema.accepts(value).map(usize::from)).sum::<Result<usize>>()? == 1
            }
            (Rule::Not(schema), _) => !schema.accepts(value)?,
            (Rule::Bound(test), _) => !value.kind().is_number() || test.passes(Some(value), Collation::simple())?,
            (Rule::MultipleOf(divisor), _) => value.as_number().is_none_or(|number| is_multiple(number, *divisor)),
            (Rule::Pattern(pattern), Value::String(_)) => pattern.matches(value)?,
            (Rule::Count(kind, comparison, limit), _) => {
                value.kind() != *kind || comparison.accepts((count(value) as u64).cmp(limit))
            }
            (_, Value::Array(array)) => self.check_array(array, blame)?,
            (_, Value::Document(document)) => self.check_document(document, blame)?,
            _ => true,
        })
    }

    fn check_array(&self, array: &Array, blame: &mut Blame) -> Result<bool> {
        let elements = array.iter().enumerate();
        let mut check =
            |(position, element), schema: &Schema| Ok(schema.check(element, blame)? || blame.field(position));
        match self {
            Rule::UniqueItems => Ok(equality::sorted_if_distinct(array).is_some()),
            Rule::LeadingItems(schemas) => all(elements.zip(schemas), |(element, schema)| check(element, schema)),
            Rule::ItemsFrom(start, schema) => all(elements.skip(*start), |element| check(element, schema)),
            _ => Ok(true),
        }
    }

    fn check_document(&self, document: &Doc, blame: &mut Blame) -> Result<bool> {
        let has = |path| any_at(document, path, |_| Ok(true));
        match self {
            Rule::Required(paths) => all(paths, |path| Ok(has(path)? || blame.field(path.dotted()))),
            Rule::Properties(properties) => all(properties, |(path, schema)| {
                let mut failure = None;
                let passes = any_at(document, path, |value| schema.check(value, failure.insert(blame.clone())))?;
                let Some(failure) = failure.filter(|_| !passes) else { return Ok(true) };
                *blame = failure;
                Ok(blame.field(path.dotted()))
            }),
            Rule::PatternProperties(properties) => all(document, |field| {
                all(properties, |(pattern, schema)| {
                    let applies = pattern.matches(Value::String(field.name()))?;
                    Ok(!applies || schema.check(field.value(), blame)? || blame.field(field.name()))
                })
            }),
            Rule::OtherProperties(names, patterns, schema) => all(document, |field| {
                let is_other = names.binary_search_by(|name| name.as_bstr().cmp(field.name())).is_err()
                    && all(patterns, |pattern| Ok(!pattern.matches(Value::String(field.name()))?))?;
                Ok(!is_other || schema.check(field.value(), blame)? || blame.field(field.name()))
            }),
            Rule::Dependencies(dependencies) => {
                all(dependencies, |(path, schema)| Ok(!has(path)? || schema.check(Value::Document(document), blame)?))
            }
            _ => Ok(true),
        }
    }
}

fn all<T>(items: impl IntoIterator<Item = T>, mut holds: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if !holds(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As in MongoDB, a name with dots in it is a path, which may lead to several values.
fn any_at(document: &Doc, path: &FieldPath, mut holds: impl FnMut(Value<'_>) -> Result<bool>) -> Result<bool> {
    match path.parts() {
        [name] => document.get(name).map_or(Ok(false), holds),
        parts => traverse::any(Some(Value::Document(document)), parts, false, &mut |value, _| {
            value.map_or(Ok(false), &mut holds)
        }),
    }
}

fn count(value: Value<'_>) -> usize {
    match value {
        Value::String(text) => text.chars().count(),
        Value::Array(array) => array.len(),
        Value::Document(document) => document.iter().count(),
        _ => 0,
    }
}

/// Judged in decimal, so that 0.3 is a multiple of 0.1. The divisor is above zero.
fn is_multiple(number: Number, divisor: Number) -> bool {
    match (number, divisor) {
        (Number::Int32(number), Number::Int32(divisor)) => number % divisor == 0,
        _ => Number::Decimal(number.to_decimal() % divisor.to_decimal()).is_zero(),
    }
}
