//! The comparisons of a field with a variable that a `$lookup` pipeline starts by requiring in `$expr`.
//!
//! Each implies an ordinary predicate, which an index or a hash can serve. Invariant: the predicate passes every
//! document that the comparison does. It may pass more, since the `$expr` stays in the pipeline.

use skink_value::{Array, ArrayBuf, Doc, DocBuf, FieldPath, Value, doc};

use crate::Source;
use crate::expression::parse_path;

/// Each operator, its mirror image, and for a range the operator that it rules out.
const OPERATORS: [(&str, &str, Option<&str>); 5] = [
    ("$eq", "$eq", None),
    ("$lt", "$gt", Some("$gte")),
    ("$lte", "$gte", Some("$gt")),
    ("$gt", "$lt", Some("$lte")),
    ("$gte", "$lte", Some("$lt")),
];

pub(super) struct Comparison {
    pub path: FieldPath,
    /// A variable, or a path within one.
    pub operand: String,
    /// `None` for equality.
    excluded: Option<&'static str>,
}

/// Those in the first stage that use one of `variables`.
pub(super) fn comparisons(stages: &Array, variables: &Doc) -> Vec<Comparison> {
    let mut found = Vec::new();
    if let Some(filter) = stages.get(0).and_then(|first| first.as_doc()?.get("$match")) {
        collect(filter, false, variables, &mut found);
    }
    found
}

fn collect(condition: Value<'_>, is_expression: bool, variables: &Doc, found: &mut Vec<Comparison>) {
    for field in condition.as_doc().unwrap_or_default() {
        match (field.keyword(), field.value()) {
            ("$expr", inner) if !is_expression => collect(inner, true, variables, found),
            ("$and", Value::Array(all)) => all.iter().for_each(|one| collect(one, is_expression, variables, found)),
            (name, Value::Array(operands)) if is_expression => {
                found.extend(Comparison::read(name, operands, variables))
            }
            _ => {}
        }
    }
}

impl Comparison {
    fn read(name: &str, operands: &Array, variables: &Doc) -> Option<Self> {
        let (left, right) = (operands.get(0)?.as_str()?, operands.get(1)?.as_str()?);
        let is_mirrored = left.starts_with("$$");
        let (field, operand) = if is_mirrored { (right, left) } else { (left, right) };
        let &(.., excluded) = OPERATORS.iter().find(|row| name == if is_mirrored { row.1 } else { row.0 })?;
        variables.get(operand.strip_prefix("$$")?.split('.').next()?)?;
        let path = field.strip_prefix('$').filter(|path| !path.contains('$'))?;
        Some(Self { path: parse_path(path.as_bytes()).ok()?, operand: operand.to_owned(), excluded })
    }

    pub fn is_equality(&self) -> bool {
        self.excluded.is_none()
    }

    /// The filter that follows when the operand is `value`, if one does.
    pub fn implied(&self, value: Value<'_>, source: &dyn Source) -> Option<DocBuf> {
        let path = self.path.dotted();
        match (self.excluded, value) {
            (_, Value::Array(_) | Value::Undefined) => None,
            (None, _) => Some(doc! { path: doc! { "$eq": value } }),
            (Some(_), Value::Null | Value::MinKey | Value::MaxKey | Value::Regex { .. }) => None,
            // An expression orders values of all types, and a filter only those of one. So this keeps the other types.
            (Some(excluded), _) => {
                self.meets_no_array(source).then(|| doc! { path: doc! { "$not": doc! { excluded: value } } })
            }
        }
    }

    /// A filter looks inside arrays and an expression does not. An index of every document knows if there are any.
    fn meets_no_array(&self, source: &dyn Source) -> bool {
        source.view().is_none()
            && source.indexes().iter().any(|index| {
                let is_plain = index.spec.key_pattern().iter().all(|field| field.kind().is_number());
                let has_path = index.spec.fields().iter().any(|field| field.path == self.path);
                let is_whole = !index.spec.is_sparse() && index.spec.partial_filter().is_none();
                is_plain && has_path && is_whole && index.multikey.is_empty()
            })
    }
}

/// The stage that requires all of `filters`, if there are any.
pub(super) fn match_all(filters: &[DocBuf]) -> Option<DocBuf> {
    (!filters.is_empty()).then(|| doc! { "$match": doc! { "$and": filters.iter().collect::<ArrayBuf>() } })
}
