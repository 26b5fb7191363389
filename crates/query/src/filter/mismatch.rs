//! Says why a document does not match a filter, for the error that a validator gives.

use std::fmt;

use skink_value::{Collation, Doc, Value};

use super::node::Subject;
use super::schema::Blame;
use super::{Node, print};

/// The first condition that a document fails.
#[derive(Debug)]
pub struct Mismatch {
    /// Dotted paths. None if the condition is on the document as a whole.
    pub fields: Vec<String>,
    /// Reads on from the name of the field: "breaks the schema's 'minimum' rule".
    pub reason: String,
}

impl Mismatch {
    pub(super) fn find(clause: &Node, document: &Doc, collation: &Collation) -> Option<Self> {
        let reason = match clause.matches(&mut Subject::document(document), collation) {
            Ok(true) => return None,
            Ok(false) => match Self::in_schema(clause, document) {
                Some(mismatch) => return Some(mismatch),
                None => format!("does not match {}", print::conjunction(&[clause])),
            },
            Err(error) => format!("could not be checked: {}", error.message()),
        };
        let mut paths = Vec::new();
        if !clause.collect_paths(&mut paths) {
            paths.clear();
        }
        let mut fields: Vec<_> = paths.iter().map(|path| path.dotted().to_string()).collect();
        fields.sort_unstable();
        fields.dedup();
        Some(Self { fields, reason })
    }

    fn in_schema(clause: &Node, document: &Doc) -> Option<Self> {
        let Node::Schema { schema, .. } = clause else { return None };
        let mut blame = Blame::wanted();
        schema.check(Value::Document(document), &mut blame).ok()?;
        let (keyword, path) = blame.into_verdict()?;
        let reason = match keyword {
            "required" => "is missing, and the schema requires it".to_owned(),
            _ => format!("breaks the schema's '{keyword}' rule"),
        };
        Some(Self { fields: Vec::from_iter((!path.is_empty()).then_some(path)), reason })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fields[..] {
            [field] => write!(f, "the field '{field}' {}", self.reason),
            _ => write!(f, "the document {}", self.reason),
        }
    }
}
