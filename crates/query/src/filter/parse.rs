//! Reads the structure of a filter: its fields and the operators that have no path.

use skink_value::{BStr, Doc, Error, FieldPath, Number, Result, Value, ValueBuf, bail, did_you_mean, ensure};

use super::schema::Schema;
use super::{Node, Predicate, Test, operators};
use crate::Scope;
use crate::expression::Expression;
use crate::geo::Near;
use crate::text::TextQuery;

const MAX_PATH_PARTS: usize = 199;

/// The operators that [`Parser::pathless`] implements.
pub(super) const PATHLESS: [&str; 10] =
    ["$and", "$or", "$nor", "$comment", "$alwaysTrue", "$alwaysFalse", "$expr", "$sampleRate", "$jsonSchema", "$text"];

const DB_REF_FIELDS: [&str; 3] = ["$ref", "$id", "$db"];

/// Where a filter stands, which decides whether it may use the operators that need a whole document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Query,
    Upsert,
    Element,
    Restricted,
    Validator,
}

#[derive(Clone, Copy)]
pub(super) struct Parser<'a> {
    pub scope: &'a Scope,
    pub place: Place,
}

impl Parser<'_> {
    pub fn clauses(self, spec: &Doc) -> Result<Vec<Node>> {
        let mut clauses = Vec::new();
        for field in spec {
            let node = if field.name().starts_with(b"$") && !DB_REF_FIELDS.contains(&field.keyword()) {
                self.pathless(field.keyword(), field.value())?
            } else {
                self.condition(path(field.name())?, field.value())?
            };
            node.add_to(&mut clauses);
        }
        Ok(clauses)
    }

    /// What stands beside a path: operators, a pattern or a value.
    pub fn condition(self, path: FieldPath, condition: Value<'_>) -> Result<Node> {
        match condition {
            Value::Document(spec) if starts_with_operator(spec) => self.operators(&path, spec),
            _ => operators::pattern_or_equality(path, condition),
        }
    }

    pub fn operators(self, path: &FieldPath, spec: &Doc) -> Result<Node> {
        if Near::is_spelled_by(spec) {
            return Ok(Node::Path(Predicate { path: path.clone(), test: Test::Near(Box::new(Near::parse(spec)?)) }));
        }
        let mut clauses = Vec::new();
        for field in spec {
            operators::parse(self, path, field, spec)?.add_to(&mut clauses);
        }
        Ok(Node::all(clauses))
    }

    fn pathless(self, name: &str, operand: Value<'_>) -> Result<Node> {
        if matches!(name, "$expr" | "$where" | "$text" | "$jsonSchema") {
            self.check_whole_document(name)?;
        }
        if self.place == Place::Validator {
            let is_random = name == "$sampleRate" || (name == "$expr" && calls_rand(operand));
            ensure!(!is_random, 3040500, "a validator cannot use $rand or $sampleRate");
        }
        let collation = self.scope.collation();
        Ok(match name {
            "$and" => {
                let mut clauses = Vec::new();
                self.branches(name, operand)?.into_iter().for_each(|branch| branch.add_to(&mut clauses));
                Node::all(clauses)
            }
            "$or" => Node::any(self.branches(name, operand)?, collation),
            "$nor" => Node::any(self.branches(name, operand)?, collation).negated(),
            "$comment" => Node::ALWAYS,
            "$alwaysTrue" | "$alwaysFalse" => {
                let is_one = operand.as_number().and_then(Number::to_exact_i64) == Some(1);
                ensure!(is_one, FailedToParse, "{name} takes the number 1, not {operand}");
                if name == "$alwaysTrue" { Node::ALWAYS } else { Node::NEVER }
            }
            "$expr" => Node::Expr {
                expression: Box::new(Expression::parse(operand, self.scope)?),
                spec: ValueBuf::new(operand),
            },
            "$sampleRate" => match operand.as_number().map(Number::to_f64) {
                Some(rate @ 0.0..=1.0) => Node::Sample(rate),
                _ => bail!(BadValue, "$sampleRate takes a number from 0 to 1, not {operand}"),
            },
            "$jsonSchema" => Node::Schema { schema: Schema::parse(operand)?, spec: ValueBuf::new(operand) },
            "$text" => Node::Text(Box::new(TextQuery::parse(operand)?)),
            "$where" => return Err(Error::unsupported(format_args!("the {name} operator"))),
            _ if operators::exists(name) => bail!(BadValue, "{name} needs a field: write {{field: {{{name}: ...}}}}"),
            _ => bail!(BadValue, "unknown top level operator: {name}{}", did_you_mean(name, PATHLESS)),
        })
    }

    fn check_whole_document(self, name: &str) -> Result<()> {
        match (self.place, name) {
            (Place::Query, _) | (Place::Element, "$jsonSchema") | (Place::Upsert, "$text" | "$where") => Ok(()),
            (Place::Element, _) => bail!(BadValue, "{name} applies to a whole document, so $elemMatch cannot hold it"),
            (Place::Restricted | Place::Validator, "$where" | "$text") => bail!(BadValue, "{name} is not allowed here"),
            (Place::Validator, _) => Ok(()),
            (Place::Restricted | Place::Upsert, _) => bail!(QueryFeatureNotAllowed, "{name} is not allowed here"),
        }
    }

    fn branches(self, name: &str, operand: Value<'_>) -> Result<Vec<Node>> {
        let Some(branches) = operand.as_array().filter(|branches| !branches.is_empty()) else {
            bail!(BadValue, "{name} takes an array of one or more filters, not {operand}");
        };
        let parse = |branch: Value<'_>| match branch {
            Value::Document(spec) => self.clauses(spec).map(Node::all),
            _ => bail!(BadValue, "each element of {name} must be a document, and {branch} is not"),
        };
        branches.iter().map(parse).collect()
    }
}

pub(super) fn path(dotted: &BStr) -> Result<FieldPath> {
    let dots = dotted.iter().filter(|&&byte| byte == b'.').count();
    ensure!(dots < MAX_PATH_PARTS, 5729100, "a path in a filter can have at most {MAX_PATH_PARTS} parts");
    Ok(FieldPath::new(dotted))
}

fn calls_rand(expression: Value<'_>) -> bool {
    match expression {
        Value::Document(fields) => fields
            .iter()
            .any(|field| field.is_named(b"$rand") || (!field.is_named(b"$literal") && calls_rand(field.value()))),
        Value::Array(elements) => elements.iter().any(calls_rand),
        _ => false,
    }
}

/// Whether a document is operators rather than a value. A DBRef is a value, though its names start with `$`.
pub(super) fn starts_with_operator(spec: &Doc) -> bool {
    spec.first().is_some_and(|first| first.name().starts_with(b"$")) && !(spec.contains("$ref") && spec.contains("$id"))
}
