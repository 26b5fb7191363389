//! The keywords of a schema, and the checks on their operands.

use skink_value::{
    Array, BStr, BString, Code, Doc, Error, Field, Kind, Number, Result, Value, ValueBuf, bail, ensure, error,
};

use super::{Rule, Schema, equality};
use crate::filter::Comparison::{self, Gt, Gte, Lt, Lte};
use crate::filter::regex::Pattern;
use crate::filter::{Test, operators, parse};

/// One use of a keyword.
#[derive(Clone, Copy)]
struct Keyword<'a> {
    name: &'static str,
    operand: Value<'a>,
    /// The schema that holds the keyword.
    siblings: &'a Doc,
}

/// Gives no rule for a keyword that only describes, or that qualifies another.
type Parse = fn(Keyword<'_>) -> Result<Option<Rule>>;

/// In the order of checking: a wrong type or a missing field is the most useful thing to be told, and `properties`
/// is known to be sound by the time `additionalProperties` reads it.
const KEYWORDS: &[(&str, Parse)] = &[
    ("type", |keyword| types(keyword, json_kinds)),
    ("bsonType", |keyword| types(keyword, |name, kinds| operators::add_kinds(Value::String(name), kinds))),
    ("required", |keyword| keyword.required().map(Some)),
    ("properties", properties),
    ("patternProperties", pattern_properties),
    ("additionalProperties", additional_properties),
    ("minProperties", |keyword| count(keyword, Kind::Document, Gte)),
    ("maxProperties", |keyword| count(keyword, Kind::Document, Lte)),
    ("dependencies", dependencies),
    ("minItems", |keyword| count(keyword, Kind::Array, Gte)),
    ("maxItems", |keyword| count(keyword, Kind::Array, Lte)),
    ("uniqueItems", |keyword| Ok(keyword.flag()?.then_some(Rule::UniqueItems))),
    ("items", items),
    ("additionalItems", additional_items),
    ("minLength", |keyword| count(keyword, Kind::String, Gte)),
    ("maxLength", |keyword| count(keyword, Kind::String, Lte)),
    ("pattern", |keyword| Ok(Some(Rule::Pattern(Box::new(Pattern::new(keyword.string()?, b"")?))))),
    ("minimum", |keyword| bound(keyword, if keyword.has_flag("exclusiveMinimum") { Gt } else { Gte })),
    ("maximum", |keyword| bound(keyword, if keyword.has_flag("exclusiveMaximum") { Lt } else { Lte })),
    ("exclusiveMinimum", |keyword| exclusive(keyword, "minimum")),
    ("exclusiveMaximum", |keyword| exclusive(keyword, "maximum")),
    ("multipleOf", multiple_of),
    ("allOf", |keyword| Ok(Some(Rule::AllOf(keyword.branches()?)))),
    ("anyOf", |keyword| Ok(Some(Rule::AnyOf(keyword.branches()?)))),
    ("oneOf", |keyword| Ok(Some(Rule::OneOf(keyword.branches()?)))),
    ("not", |keyword| Ok(Some(Rule::Not(keyword.schema()?)))),
    ("enum", enumeration),
    ("title", |keyword| keyword.string().map(|_| None)),
    ("description", |keyword| keyword.string().map(|_| None)),
    ("encrypt", encryption),
    ("encryptMetadata", encryption),
];

/// The keywords of draft 4 that MongoDB leaves out.
const LEFT_OUT: [&str; 6] = ["$ref", "$schema", "default", "definitions", "format", "id"];

impl Schema {
    pub(in crate::filter) fn parse(operand: Value<'_>) -> Result<Self> {
        let spec =
            operand.as_doc().ok_or_else(|| error!(TypeMismatch, "$jsonSchema takes a document, not {operand}"))?;
        let mut operands = [None; KEYWORDS.len()];
        for field in spec {
            let name = field.name();
            ensure!(!LEFT_OUT.contains(&field.keyword()), FailedToParse, "$jsonSchema leaves out the keyword '{name}'");
            let Some(row) = KEYWORDS.iter().position(|(known, _)| name == known) else {
                bail!(FailedToParse, "unknown $jsonSchema keyword: {name}");
            };
            ensure!(operands[row].replace(field).is_none(), FailedToParse, "a schema has the keyword '{name}' twice");
        }
        let has_both_types = spec.contains("type") && spec.contains("bsonType");
        ensure!(!has_both_types, FailedToParse, "a schema takes 'type' or 'bsonType', not both");

        let mut rules = Vec::new();
        for (&(name, parse), field) in KEYWORDS.iter().zip(operands) {
            if let Some(operand) = field.map(Field::value) {
                rules.extend(parse(Keyword { name, operand, siblings: spec })?.map(|rule| (name, rule)));
            }
        }
        Ok(Self(rules))
    }
}

impl<'a> Keyword<'a> {
    fn takes(self, code: Code, expected: &str) -> Error {
        Error::new(code, format!("the $jsonSchema keyword '{}' takes {expected}, not {}", self.name, self.operand))
    }

    fn typed<T>(self, read: impl FnOnce(Value<'a>) -> Option<T>, expected: &str) -> Result<T> {
        read(self.operand).ok_or_else(|| self.takes(Code::TypeMismatch, expected))
    }

    /// The same keyword, for reading a part of its operand.
    fn with(self, operand: Value<'a>) -> Self {
        Self { operand, ..self }
    }

    fn flag(self) -> Result<bool> {
        self.typed(Value::as_bool, "true or false")
    }

    fn has_flag(self, sibling: &str) -> bool {
        self.siblings.get(sibling).and_then(Value::as_bool) == Some(true)
    }

    fn string(self) -> Result<&'a BStr> {
        self.typed(Value::as_string, "a string")
    }

    fn document(self) -> Result<&'a Doc> {
        self.typed(Value::as_doc, "a document")
    }

    fn sibling_fields(self, sibling: &str) -> &'a Doc {
        self.siblings.get(sibling).and_then(Value::as_doc).unwrap_or_default()
    }

    fn filled_array(self, if_empty: Code) -> Result<&'a Array> {
        let array = self.typed(Value::as_array, "an array")?;
        if array.is_empty() { Err(self.takes(if_empty, "at least one element")) } else { Ok(array) }
    }

    fn distinct(self, array: &'a Array) -> Result<Vec<Value<'a>>> {
        equality::sorted_if_distinct(array).ok_or_else(|| self.takes(Code::FailedToParse, "elements that all differ"))
    }

    fn names(self) -> Result<Vec<&'a BStr>> {
        let array = self.filled_array(Code::FailedToParse)?;
        let names = array.iter().map(|name| self.with(name).string()).collect::<Result<_>>()?;
        self.distinct(array).map(|_| names)
    }

    fn required(self) -> Result<Rule> {
        self.names()?.into_iter().map(parse::path).collect::<Result<_>>().map(Rule::Required)
    }

    fn schema(self) -> Result<Schema> {
        self.typed(Value::as_doc, "a schema, which is a document")?;
        Schema::parse(self.operand)
    }

    fn schemas(self, array: &'a Array) -> Result<Vec<Schema>> {
        array.iter().map(|element| self.with(element).schema()).collect()
    }

    fn branches(self) -> Result<Vec<Schema>> {
        self.schemas(self.filled_array(Code::BadValue)?)
    }

    /// `true` needs no schema, and `false` is one that nothing satisfies.
    fn schema_or_flag(self) -> Result<Option<Schema>> {
        match self.operand {
            Value::Bool(allowed) => Ok((!allowed).then(|| Schema(vec![(self.name, Rule::AnyOf(Vec::new()))]))),
            Value::Document(_) => self.schema().map(Some),
            _ => Err(self.takes(Code::TypeMismatch, "true, false or a schema")),
        }
    }

    /// Reads an operand of the form `{key: schema, ...}`.
    fn keyed<K>(self, key: fn(&BStr) -> Result<K>, schema: fn(Self) -> Result<Schema>) -> Result<Vec<(K, Schema)>> {
        self.document()?.iter().map(|field| Ok((key(field.name())?, schema(self.with(field.value()))?))).collect()
    }
}

fn types(keyword: Keyword<'_>, add_kinds: fn(&BStr, &mut Vec<Kind>) -> Result<()>) -> Result<Option<Rule>> {
    let names = match keyword.operand {
        Value::String(name) => vec![name],
        Value::Array(_) => keyword.names()?,
        _ => return Err(keyword.takes(Code::TypeMismatch, "the name of a type or an array of them")),
    };
    let mut kinds = Vec::new();
    for name in names {
        ensure!(name != "integer", FailedToParse, "$jsonSchema has no type 'integer': use bsonType 'int' or 'long'");
        add_kinds(name, &mut kinds)?;
    }
    Ok(Some(Rule::Type(kinds)))
}

fn json_kinds(name: &BStr, kinds: &mut Vec<Kind>) -> Result<()> {
    let alias = match &**name {
        b"boolean" => Value::string("bool"),
        b"array" | b"null" | b"number" | b"object" | b"string" => Value::String(name),
        _ => bail!(BadValue, "'{name}' is not a JSON type: BSON types go under 'bsonType'"),
    };
    operators::add_kinds(alias, kinds)
}

fn properties(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    Ok(Some(Rule::Properties(keyword.keyed(parse::path, Keyword::schema)?)))
}

fn name_pattern(pattern: &BStr) -> Result<Pattern> {
    Pattern::new(pattern, b"").map_err(|error| error!(BadValue, "in 'patternProperties', {}", error.message()))
}

fn pattern_properties(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    Ok(Some(Rule::PatternProperties(keyword.keyed(name_pattern, Keyword::schema)?)))
}

fn additional_properties(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    let Some(schema) = keyword.schema_or_flag()? else { return Ok(None) };
    let mut names: Vec<BString> =
        keyword.sibling_fields("properties").iter().map(|field| field.name().into()).collect();
    names.sort_unstable();
    let patterns = keyword.sibling_fields("patternProperties").iter().map(|field| name_pattern(field.name()));
    Ok(Some(Rule::OtherProperties(names, patterns.collect::<Result<_>>()?, schema)))
}

fn dependencies(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    let dependencies = keyword.keyed(parse::path, |dependency| match dependency.operand {
        Value::Array(_) => Ok(Schema(vec![(dependency.name, dependency.required()?)])),
        Value::Document(_) => dependency.schema(),
        _ => Err(dependency.takes(Code::TypeMismatch, "a schema or an array of names for each field")),
    });
    Ok(Some(Rule::Dependencies(dependencies?)))
}

fn count(keyword: Keyword<'_>, kind: Kind, comparison: Comparison) -> Result<Option<Rule>> {
    let limit = keyword.operand.as_number().and_then(Number::to_exact_i64).and_then(|limit| limit.try_into().ok());
    let limit = limit.ok_or_else(|| keyword.takes(Code::FailedToParse, "a whole number, 0 or more"))?;
    Ok(Some(Rule::Count(kind, comparison, limit)))
}

fn items(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    Ok(Some(match keyword.operand {
        Value::Array(schemas) => Rule::LeadingItems(keyword.schemas(schemas)?),
        _ => Rule::ItemsFrom(0, keyword.schema()?),
    }))
}

/// Means something only beside an array of `items`.
fn additional_items(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    let leading = keyword.siblings.get("items").and_then(Value::as_array);
    Ok(keyword.schema_or_flag()?.zip(leading).map(|(schema, leading)| Rule::ItemsFrom(leading.len(), schema)))
}

fn bound(keyword: Keyword<'_>, comparison: Comparison) -> Result<Option<Rule>> {
    keyword.typed(Value::as_number, "a number")?;
    Ok(Some(Rule::Bound(Test::Compare(comparison, ValueBuf::new(keyword.operand)))))
}

fn exclusive(keyword: Keyword<'_>, bound: &str) -> Result<Option<Rule>> {
    ensure!(keyword.siblings.contains(bound), FailedToParse, "'{}' needs a '{bound}' beside it", keyword.name);
    keyword.flag().map(|_| None)
}

fn multiple_of(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    let divisor = keyword.typed(Value::as_number, "a number")?;
    if divisor.is_zero() || divisor.is_negative() {
        return Err(keyword.takes(Code::FailedToParse, "a number above 0"));
    }
    if divisor.is_nan() || divisor.compare(Number::Double(f64::INFINITY)).is_eq() {
        return Err(keyword.takes(Code::BadValue, "a finite number"));
    }
    Ok(Some(Rule::MultipleOf(divisor)))
}

fn enumeration(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    let members = keyword.distinct(keyword.filled_array(Code::FailedToParse)?)?;
    Ok(Some(Rule::Enum(members.into_iter().map(ValueBuf::new).collect())))
}

fn encryption(keyword: Keyword<'_>) -> Result<Option<Rule>> {
    Err(Error::unsupported(format_args!("field level encryption (the $jsonSchema keyword '{}')", keyword.name)))
}
