//! The operand of `$in`.

use skink_value::{Collation, FieldPath, Result, Value, ValueBuf, compare};

use super::regex::Pattern;
use super::{Comparison, Node, Predicate, Test};

#[derive(Debug)]
pub(crate) struct ValueSet {
    /// Ascending, with no two equal.
    pub values: Vec<ValueBuf>,
    pub patterns: Vec<Pattern>,
}

impl ValueSet {
    pub(super) fn new(mut values: Vec<ValueBuf>, patterns: Vec<Pattern>, collation: &Collation) -> Self {
        values.sort_by(|a, b| compare(a.get(), b.get(), collation));
        values.dedup_by(|a, b| compare(a.get(), b.get(), collation).is_eq());
        Self { values, patterns }
    }

    /// The simplest node that tests membership. A set of one value is an equality, to an upsert too.
    pub(super) fn into_node(mut self, path: FieldPath) -> Node {
        let test = match (self.values.len(), self.patterns.len()) {
            (1, 0) => Test::Compare(Comparison::Eq, self.values.remove(0)),
            (0, 1) => Test::Regex(Box::new(self.patterns.remove(0))),
            _ => Test::In(self),
        };
        Node::Path(Predicate { path, test })
    }

    pub(super) fn contains(&self, value: Value<'_>, collation: &Collation) -> Result<bool> {
        if self.values.binary_search_by(|member| compare(member.get(), value, collation)).is_ok() {
            return Ok(true);
        }
        for pattern in &self.patterns {
            if pattern.matches(value)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
