//! Finds the documents of a collection whose field equals one of some values, again and again.
//!
//! Each search is an ordinary query, so an index serves it if one can. If the first two had to scan, the collection is
//! hashed, provided that it fits in memory. A hash only proposes candidates, and the query's own filter has the last word.

use skink_value::key::{self, Direction};
use skink_value::{ArrayBuf, Doc, DocBuf, FieldPath, Result, Value, array, array_index, doc};

use super::{add_work, plan_on, values_at};
use crate::filter::Filter;
use crate::plan::Selection;
use crate::{Context, Description, Reservation, Scope};

const SCANS_BEFORE_HASHING: u32 = 2;
/// About what a key takes in the table beyond its bytes.
const KEY_OVERHEAD: usize = 96;

pub struct Equality {
    path: FieldPath,
    scope: Scope,
    scans: u32,
    hashed: Option<Hashed>,
    pub work: Description,
}

struct Hashed {
    documents: Vec<DocBuf>,
    places_by_key: foldhash::HashMap<Vec<u8>, Vec<usize>>,
    _memory: Reservation,
}

/// The filter for documents whose `path` equals one of `values`. Unlike `$in`, it takes no value for a pattern.
pub fn filter_spec(path: &FieldPath, values: &[Value<'_>]) -> DocBuf {
    let path = path.dotted();
    let equal_to = |value: &Value<'_>| doc! { path: doc! { "$eq": value } };
    match values {
        [only] => equal_to(only),
        _ => doc! { "$or": values.iter().map(equal_to).collect::<ArrayBuf>() },
    }
}

pub fn both(a: &Doc, b: &Doc) -> DocBuf {
    doc! { "$and": array![a, b] }
}

fn scans_collection(plan: &Description) -> bool {
    plan.stage == "COLLSCAN" || plan.inputs.iter().any(scans_collection)
}

impl Equality {
    pub fn new(path: FieldPath, scope: Scope) -> Self {
        Self { path, scope, scans: 0, hashed: None, work: Description::default() }
    }

    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// `context` is on the collection to search, and `values` is not empty. A match must pass `restriction` too.
    pub fn find(
        &mut self,
        values: &[Value<'_>],
        restriction: Option<&Doc>,
        context: &Context<'_>,
        found: &mut dyn FnMut(&Doc) -> Result<()>,
    ) -> Result<()> {
        let spec = filter_spec(&self.path, values);
        let spec = restriction.map(|more| both(&spec, more)).unwrap_or(spec);
        let filter = Filter::parse(&spec, &self.scope)?;
        // Null also matches what is missing, and an array matches whole: neither is among the keys.
        let has_keys = values.iter().all(|value| !value.is_nullish() && value.as_array().is_none());
        if let Some(hashed) = self.hashed.as_ref().filter(|_| has_keys) {
            let keys = values.iter().map(|&value| self.key(value));
            let mut places: Vec<usize> =
                keys.filter_map(|key| hashed.places_by_key.get(&key)).flatten().copied().collect();
            places.sort_unstable();
            places.dedup();
            for candidate in places.into_iter().map(|place| &hashed.documents[place]) {
                context.interrupt.tick()?;
                if filter.matches(candidate)? {
                    found(candidate)?;
                }
            }
            return Ok(());
        }

        let mut plan = match context.source.view() {
            None => Selection::new(filter).plan(context)?,
            Some(_) => plan_on(context, [Value::Document(&doc! { "$match": spec })], &self.scope, true)?,
        };
        while plan.advance(context)? {
            found(plan.row().document)?;
        }
        let description = plan.describe();
        add_work(&mut self.work, &description);
        if scans_collection(&description) && self.hashed.is_none() {
            self.scans = self.scans.saturating_add(1);
            if self.scans == SCANS_BEFORE_HASHING {
                self.hashed = self.hash(context)?;
            }
        }
        Ok(())
    }

    pub fn release(&mut self) {
        if self.hashed.take().is_some() {
            self.scans = 0;
        }
    }

    fn key(&self, value: Value<'_>) -> Vec<u8> {
        let mut key = Vec::new();
        key::encode(value, Direction::Ascending, self.scope.collation(), &mut key);
        key
    }

    fn hash(&mut self, context: &Context<'_>) -> Result<Option<Hashed>> {
        // To a filter, a number in a path is both a position and a name.
        if self.path.parts().iter().any(|part| array_index(part).is_some()) {
            return Ok(None);
        }
        let (mut documents, mut places_by_key) = (Vec::new(), foldhash::HashMap::<_, Vec<usize>>::default());
        let (mut memory, mut size) = (context.workspace.reserve(), 0);
        let mut rows = plan_on(context, [], &self.scope, true)?;
        while rows.advance(context)? {
            let document = rows.row().document;
            self.work.documents_examined += 1;
            let mut values = Vec::new();
            values_at(Value::Document(document), self.path.parts(), &mut values);
            size += 2 * document.size() + values.len() * KEY_OVERHEAD;
            if !memory.covers(size) {
                return Ok(None);
            }
            values
                .into_iter()
                .for_each(|value| places_by_key.entry(self.key(value)).or_default().push(documents.len()));
            documents.push(document.to_owned());
        }
        Ok(Some(Hashed { documents, places_by_key, _memory: memory }))
    }
}
