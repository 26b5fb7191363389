//! The operators that stand beside a path, and the checks on their operands.

use skink_value::{
    Array, Doc, Error, Field, FieldPath, Kind, Number, Result, Value, ValueBuf, bail, did_you_mean, ensure, error,
};

use super::bits::BitTest;
use super::element::ElementTest;
use super::parse::{Parser, starts_with_operator};
use super::regex::Pattern;
use super::set::ValueSet;
use super::{Comparison, Node, Predicate, Test};
use crate::geo::GeoTest;

/// One use of an operator.
#[derive(Clone, Copy)]
struct Call<'a> {
    parser: Parser<'a>,
    path: &'a FieldPath,
    name: &'a str,
    operand: Value<'a>,
    /// The document that holds the operator, where `$regex` finds its `$options`.
    siblings: &'a Doc,
}

type Parse = fn(Call<'_>) -> Result<Node>;

const OPERATORS: &[(&str, Parse)] = &[
    ("$eq", |call| call.compare(Comparison::Eq)),
    ("$gt", |call| call.compare(Comparison::Gt)),
    ("$gte", |call| call.compare(Comparison::Gte)),
    ("$lt", |call| call.compare(Comparison::Lt)),
    ("$lte", |call| call.compare(Comparison::Lte)),
    ("$in", is_in),
    ("$ne", |call| call.compare(Comparison::Eq).map(Node::negated)),
    ("$nin", |call| is_in(call).map(Node::negated)),
    ("$not", not),
    ("$exists", exists_test),
    ("$type", has_type),
    ("$regex", regex),
    ("$options", options),
    ("$elemMatch", elem_match),
    ("$all", all),
    ("$size", size),
    ("$mod", modulo),
    ("$bitsAllSet", bits),
    ("$bitsAllClear", bits),
    ("$bitsAnySet", bits),
    ("$bitsAnyClear", bits),
    ("$geoIntersects", geospatial),
    ("$geoNear", misplaced_near),
    ("$geoWithin", geospatial),
    ("$near", misplaced_near),
    ("$nearSphere", misplaced_near),
    ("$within", geospatial),
];

fn find(name: &str) -> Option<Parse> {
    OPERATORS.iter().find(|(known, _)| *known == name).map(|&(_, parse)| parse)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    OPERATORS.iter().map(|(name, _)| *name)
}

pub(super) fn exists(name: &str) -> bool {
    find(name).is_some()
}

pub(super) fn parse(parser: Parser<'_>, path: &FieldPath, operator: Field<'_>, siblings: &Doc) -> Result<Node> {
    let name = operator.keyword();
    let parse =
        find(name).ok_or_else(|| error!(BadValue, "unknown operator: {name}{}", did_you_mean(name, names())))?;
    parse(Call { parser, path, name, operand: operator.value(), siblings })
}

/// What a bare value means beside a path or in `$all`.
pub(super) fn pattern_or_equality(path: FieldPath, operand: Value<'_>) -> Result<Node> {
    let test = match operand {
        Value::Regex { pattern, options } => Test::Regex(Box::new(Pattern::new(pattern, options)?)),
        _ => Test::Compare(Comparison::Eq, comparable(operand)?),
    };
    Ok(Node::Path(Predicate { path, test }))
}

/// A whole number from 0 to the largest int.
pub(super) fn small_count(value: Value<'_>) -> Option<u32> {
    i32::try_from(value.as_number()?.to_exact_i64()?).ok()?.try_into().ok()
}

fn comparable(operand: Value<'_>) -> Result<ValueBuf> {
    ensure!(!matches!(operand, Value::Undefined), BadValue, "a filter cannot compare with undefined");
    Ok(ValueBuf::new(operand))
}

impl<'a> Call<'a> {
    fn node(self, test: Test) -> Node {
        Node::Path(Predicate { path: self.path.clone(), test })
    }

    fn takes(self, expected: &str) -> Error {
        error!(BadValue, "{} takes {expected}, not {}", self.name, self.operand)
    }

    fn array(self) -> Result<&'a Array> {
        self.operand.as_array().ok_or_else(|| self.takes("an array"))
    }

    fn compare(self, comparison: Comparison) -> Result<Node> {
        if matches!(self.operand, Value::Regex { .. }) && self.name != "$eq" {
            return Err(self.takes("any value but a regular expression"));
        }
        Ok(self.node(Test::Compare(comparison, comparable(self.operand)?)))
    }
}

fn is_in(call: Call<'_>) -> Result<Node> {
    let (mut values, mut patterns) = (Vec::new(), Vec::new());
    for member in call.array()? {
        match member {
            Value::Document(spec) if starts_with_operator(spec) => return Err(call.takes("values with no operators")),
            Value::Regex { pattern, options } => patterns.push(Pattern::new(pattern, options)?),
            _ => values.push(comparable(member)?),
        }
    }
    Ok(ValueSet::new(values, patterns, call.parser.scope.collation()).into_node(call.path.clone()))
}

fn not(call: Call<'_>) -> Result<Node> {
    match call.operand {
        Value::Regex { .. } => pattern_or_equality(call.path.clone(), call.operand).map(Node::negated),
        Value::Document(spec) if !spec.is_empty() => call.parser.operators(call.path, spec).map(Node::negated),
        _ => Err(call.takes("a regular expression or a document of operators")),
    }
}

fn exists_test(call: Call<'_>) -> Result<Node> {
    let node = call.node(Test::Exists);
    Ok(if call.operand.is_truthy() { node } else { node.negated() })
}

fn has_type(call: Call<'_>) -> Result<Node> {
    let mut kinds = Vec::new();
    match call.operand {
        Value::Array(names) => names.iter().try_for_each(|name| add_kinds(name, &mut kinds))?,
        name => add_kinds(name, &mut kinds)?,
    }
    ensure!(!kinds.is_empty(), FailedToParse, "$type needs at least one type");
    kinds.sort_by_key(|&kind| kind as i8);
    kinds.dedup();
    Ok(call.node(Test::Type(kinds)))
}

pub(super) fn add_kinds(name: Value<'_>, kinds: &mut Vec<Kind>) -> Result<()> {
    let kind = match (name, name.as_number()) {
        (Value::String(alias), _) if alias == "number" => {
            kinds.extend(Kind::ALL.iter().filter(|kind| kind.is_number()));
            return Ok(());
        }
        (Value::String(_), _) => name.as_str().and_then(Kind::from_alias),
        (_, Some(code)) => code.to_exact_i64().and_then(|code| Kind::from_tag(i8::try_from(code).ok()? as u8)),
        _ => bail!(TypeMismatch, "a type is a name or a number, not {name}"),
    };
    kinds.push(kind.ok_or_else(|| error!(BadValue, "{name} is not a BSON type"))?);
    Ok(())
}

fn regex(call: Call<'_>) -> Result<Node> {
    let (pattern, mut options) = match call.operand {
        Value::String(pattern) => (pattern, Default::default()),
        Value::Regex { pattern, options } => (pattern, options),
        _ => return Err(call.takes("a string or a regular expression")),
    };
    if let Some(given) = call.siblings.get("$options") {
        let given = given.as_string().ok_or_else(|| error!(BadValue, "$options takes a string, not {given}"))?;
        if !options.is_empty() {
            let first = call.siblings.iter().find(|field| matches!(field.keyword(), "$regex" | "$options"));
            let options_lead = first.is_some_and(|first| first.is_named(b"$options"));
            ensure!(options_lead, 51075, "options are set in both $regex and $options");
            ensure!(given.is_empty(), 51074, "options are set in both $options and $regex");
        } else {
            options = given;
        }
    }
    Ok(call.node(Test::Regex(Box::new(Pattern::new(pattern, options)?))))
}

fn options(call: Call<'_>) -> Result<Node> {
    ensure!(call.siblings.contains("$regex"), BadValue, "$options needs a $regex beside it");
    Ok(Node::ALWAYS)
}

fn elem_match(call: Call<'_>) -> Result<Node> {
    let spec = call.operand.as_doc().ok_or_else(|| call.takes("a document"))?;
    Ok(call.node(Test::ElemMatch(Box::new(ElementTest::parse(call.parser, spec)?))))
}

fn all(call: Call<'_>) -> Result<Node> {
    fn operator_of(member: Value<'_>) -> Option<Field<'_>> {
        member.as_doc()?.first().filter(|first| exists(first.keyword()))
    }
    let members = call.array()?;
    let Some(first) = members.iter().next() else { return Ok(Node::NEVER) };
    let clauses = members.iter().map(|member| match (operator_of(first), operator_of(member)) {
        (None, None) => pattern_or_equality(call.path.clone(), member),
        (Some(_), Some(operator)) if operator.is_named(b"$elemMatch") => {
            elem_match(Call { name: "$elemMatch", operand: operator.value(), ..call })
        }
        _ => Err(call.takes("either values or $elemMatch conditions")),
    });
    clauses.collect::<Result<_>>().map(Node::all)
}

fn size(call: Call<'_>) -> Result<Node> {
    let size = small_count(call.operand).ok_or_else(|| call.takes("an int, 0 or more"))?;
    Ok(call.node(Test::Size(size as usize)))
}

fn modulo(call: Call<'_>) -> Result<Node> {
    let mut numbers = call.array()?.iter().map(|value| value.as_number().and_then(Number::truncate_to_i64));
    let (Some(Some(divisor)), Some(Some(remainder)), None) = (numbers.next(), numbers.next(), numbers.next()) else {
        return Err(call.takes("a divisor and a remainder that each fit in a long"));
    };
    ensure!(divisor != 0, BadValue, "the divisor of $mod cannot be 0");
    Ok(call.node(Test::Mod { divisor, remainder }))
}

fn bits(call: Call<'_>) -> Result<Node> {
    Ok(call.node(Test::Bits(BitTest::parse(call.name, call.operand)?)))
}

fn geospatial(call: Call<'_>) -> Result<Node> {
    Ok(call.node(Test::Geo(Box::new(GeoTest::parse(call.siblings)?))))
}

/// One that comes first takes its whole document, and never gets here.
fn misplaced_near(call: Call<'_>) -> Result<Node> {
    bail!(BadValue, "{} must come first in its document", call.name)
}
