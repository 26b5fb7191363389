//! A path into a document that a statement reads, and the slot that it is read into.

use skink_value::{Doc, Value};

use crate::expr::Slot;
use crate::{Datum, Type};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Name(String),
    /// From 0, or backwards from -1.
    Index(i64),
}

impl Step {
    /// Unlike a path in a MongoDB filter, a name never looks inside an array.
    #[inline]
    pub fn take<'a>(&self, from: Value<'a>) -> Option<Value<'a>> {
        match (self, from) {
            (Self::Name(name), Value::Document(document)) => document.get(name),
            (Self::Index(index), Value::Array(array)) => {
                array.get(usize::try_from(if *index < 0 { array.len() as i64 + index } else { *index }).ok()?)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Empty for the whole document.
    pub path: Vec<Step>,
    pub slot: Slot,
    pub declared: Type,
}

impl Field {
    pub fn find<'a>(&self, document: &'a Doc) -> Option<Value<'a>> {
        self.path.iter().try_fold(Value::Document(document), |value, step| step.take(value))
    }

    /// A declared column has its declared type, unless what another client has stored there would be changed by that.
    #[inline]
    pub fn convert(&self, value: Option<Value<'_>>) -> Datum {
        let datum = value.map_or(Datum::Null, Datum::from_bson);
        match self.declared {
            Type::Unknown | Type::Text => datum,
            Type::Jsonb => datum.as_json(),
            Type::Time | Type::Interval => datum.cast(self.declared).unwrap_or(datum),
            Type::Numeric if datum.kind() == Type::Float8 => datum,
            declared if declared == datum.kind() => datum,
            declared => datum.conform(declared).unwrap_or(datum),
        }
    }

    /// As a filter or an index names it, if one can.
    pub fn dotted(&self) -> Option<String> {
        let part = |step: &Step| match step {
            Step::Name(name) => Some(name.clone())
                .filter(|name| !(name.is_empty() || name.starts_with('$') || name.contains(['.', '\0']))),
            Step::Index(index) => (*index >= 0).then(|| index.to_string()),
        };
        let parts: Vec<_> = self.path.iter().map(part).collect::<Option<_>>()?;
        (!parts.is_empty()).then(|| parts.join("."))
    }
}
