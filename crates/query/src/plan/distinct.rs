//! The plan of a `distinct` command.

use std::collections::BTreeMap;

use skink_value::key::{self, Direction};
use skink_value::{
    ArrayBuf, BString, Collation, Doc, FieldPath, MAX_DOCUMENT_SIZE, Result, Value, ValueBuf, array_index, ensure,
};

use super::Selection;
use super::candidate::{Access, Candidate, IndexAccess, visible_indexes};
use super::hint::KeyLimits;
use crate::filter::Filter;
use crate::index::{Index, IndexKind};
use crate::parallel::{Digest, Gather, drain};
use crate::sort::strict_path;
use crate::{Context, Plan, Row, Scope};

/// Left in a reply for what is not the values.
const REPLY_OVERHEAD: usize = 4096;

/// A `distinct` command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distinct<'a> {
    pub key: &'a str,
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
}

impl Distinct<'_> {
    /// The values in ascending order.
    pub fn run(&self, scope: &Scope, context: &Context<'_>) -> Result<ArrayBuf> {
        self.values_in(self.plan(scope, context)?, scope, context)
    }

    /// The same, among the rows of a plan that has applied the filter.
    pub fn values_in(&self, mut plan: Plan, scope: &Scope, context: &Context<'_>) -> Result<ArrayBuf> {
        let wanted = Wanted { path: self.path()?, collation: scope.collation().clone() };
        let mut listing = Listing { values: wanted.start(), wanted };
        drain(&mut plan, &mut listing, context)?;
        Ok(listing.values.by_key.values().collect())
    }

    /// The plan for the documents that hold the values, which is what `explain` shows.
    pub fn plan(&self, scope: &Scope, context: &Context<'_>) -> Result<Plan> {
        let (path, filter) = (self.path()?, Filter::parse(self.filter, scope)?);
        let selection = Selection { hint: self.hint, paths_read: Some(vec![path.clone()]), ..Selection::new(filter) };
        let mut candidate = selection.choose(KeyLimits::default(), context)?;
        if self.hint.is_none() && selection.filter.is_empty() && scope.collation().is_simple() {
            // A sparse index will do, because a missing field is not a value.
            let lists_values = |index: &&Index| {
                index.spec.fields()[0].path == path
                    && matches!(index.spec.kind(), IndexKind::Plain)
                    && index.multikey.is_empty()
                    && index.spec.collation().is_simple()
                    && index.spec.partial_filter().is_none()
            };
            if let Some(index) = visible_indexes(context.source).find(lists_values) {
                candidate = Candidate::index(IndexAccess::whole(index), &selection);
            }
        }
        if let Access::Index { covering: Some(cover), .. } = &mut candidate.access {
            cover.skips_repeats = true;
        }
        Ok(selection.build(candidate, context))
    }

    fn path(&self) -> Result<FieldPath> {
        ensure!(!self.key.contains('\0'), 31032, "the key of distinct cannot contain a NUL byte");
        strict_path(self.key.as_bytes())
    }
}

/// Where the values are, and which of them are equal.
#[derive(Clone)]
struct Wanted {
    path: FieldPath,
    collation: Collation,
}

struct Listing {
    wanted: Wanted,
    values: Values,
}

impl Gather for Listing {
    type Digest = Wanted;

    fn digest(&mut self) -> Wanted {
        self.wanted.clone()
    }

    fn take_row(&mut self, row: Row<'_>, _: &Context<'_>) -> Result<()> {
        self.wanted.add(&mut self.values, row).map(drop)
    }

    fn take_part(&mut self, part: Values, _: &Context<'_>) -> Result<bool> {
        part.by_key.values().try_for_each(|value| self.values.add(value.get())).map(|()| true)
    }
}

impl Digest for Wanted {
    type Part = Values;

    fn start(&self) -> Values {
        Values { by_key: BTreeMap::new(), key: Vec::new(), size: 0, collation: self.collation.clone() }
    }

    fn add(&self, values: &mut Values, row: Row<'_>) -> Result<usize> {
        values.add_at(Value::Document(row.document), self.path.parts())?;
        // A key is about as large as its value.
        Ok(2 * values.size + values.by_key.len() * size_of::<(Vec<u8>, ValueBuf)>())
    }
}

struct Values {
    by_key: BTreeMap<Vec<u8>, ValueBuf>,
    key: Vec<u8>,
    /// As an array.
    size: usize,
    collation: Collation,
}

impl Values {
    /// Unlike in a filter, a number selects a position in an array and nothing else, and that element is expanded.
    fn add_at(&mut self, value: Value<'_>, parts: &[BString]) -> Result<()> {
        let (next, rest) = match (value, parts) {
            (Value::Array(array), []) => return array.iter().try_for_each(|element| self.add(element)),
            (_, []) => return self.add(value),
            (Value::Document(document), [part, rest @ ..]) => (document.get(part), rest),
            (Value::Array(array), [part, rest @ ..]) if let Some(at) = array_index(part) => (array.get(at), rest),
            (Value::Array(array), _) => {
                let mut documents = array.iter().filter(|element| matches!(element, Value::Document(_)));
                return documents.try_for_each(|element| self.add_at(element, parts));
            }
            _ => return Ok(()),
        };
        next.map_or(Ok(()), |next| self.add_at(next, rest))
    }

    fn add(&mut self, value: Value<'_>) -> Result<()> {
        self.key.clear();
        key::encode(value, Direction::Ascending, &self.collation, &mut self.key);
        if !self.by_key.contains_key(&self.key) {
            let value = ValueBuf::new(value);
            let digits = self.by_key.len().checked_ilog10().unwrap_or(0) as usize + 1;
            self.size += 2 + digits + value.payload().len();
            let fits = self.size + REPLY_OVERHEAD <= MAX_DOCUMENT_SIZE;
            ensure!(fits, 17217, "the distinct values do not fit in a reply of {MAX_DOCUMENT_SIZE} bytes: use $group");
            self.by_key.insert(self.key.clone(), value);
        }
        Ok(())
    }
}
