//! An update's `updateDescription`, from the document before and after.
//!
//! It goes as deep as the update's own paths did, so that setting a whole field reports that field. A pipeline has no
//! paths, and is described in whichever way is shorter.

use skink_value::{Array, ArrayBuf, BStr, Doc, DocBuf, Field, Value, ValueBuf, array_index, doc};

use super::note::Edit;

/// What MongoDB's own record of a pipeline's update takes beside the differences, which decides when it gives up on
/// them and reports a replacement.
const ENVELOPE: usize = 19;

#[derive(Clone, Copy)]
enum Part<'a> {
    Name(&'a BStr),
    Position(usize),
}

enum Difference<'a> {
    Updated(Value<'a>),
    Removed,
    Truncated(usize),
}

#[derive(Default)]
struct Walk<'a> {
    path: Vec<Part<'a>>,
    found: Vec<(Vec<Part<'a>>, Difference<'a>)>,
}

/// `None` if the update is better told as a replacement.
pub fn describe(old: &Doc, new: &Doc, edits: Option<&[Edit<'_>]>, disambiguate: bool) -> Option<DocBuf> {
    let mut walk = Walk::default();
    let size = walk.documents(old, new, edits);
    if edits.is_none() && (walk.found.is_empty() || ENVELOPE + size >= new.size()) {
        return None;
    }
    let (mut updated, mut removed, mut truncated, mut ambiguous) = (doc! {}, Vec::new(), Vec::new(), doc! {});
    for (parts, difference) in walk.found {
        let text = |part: &Part<'_>| match part {
            Part::Name(name) => name.to_vec(),
            Part::Position(position) => position.to_string().into_bytes(),
        };
        let path = parts.iter().map(text).collect::<Vec<_>>().join(&b'.');
        let is_ambiguous = |(depth, part): (usize, &Part<'_>)| matches!(part, Part::Name(name) if name.contains(&b'.') || (depth > 0 && array_index(name).is_some()));
        if parts.iter().enumerate().any(is_ambiguous) {
            let value = |part: &Part<'_>| match *part {
                Part::Name(name) => ValueBuf::new(name),
                Part::Position(position) => ValueBuf::new(position as i32),
            };
            ambiguous.push(&path, parts.iter().map(value).collect::<ArrayBuf>());
        }
        match difference {
            Difference::Updated(value) => _ = updated.push(&path, value),
            Difference::Removed => removed.push(ValueBuf::new(BStr::new(&path))),
            Difference::Truncated(size) => truncated.push(doc! { "field": BStr::new(&path), "newSize": size as i32 }),
        }
    }
    let (removed, truncated): (ArrayBuf, ArrayBuf) = (removed.iter().collect(), truncated.iter().collect());
    let mut description = doc! { "updatedFields": updated, "removedFields": removed, "truncatedArrays": truncated };
    if disambiguate {
        description.push("disambiguatedPaths", ambiguous);
    }
    Some(description)
}

fn size_of_field(field: Field<'_>) -> usize {
    2 + field.name().len() + field.payload().len()
}

/// Each method returns about how many bytes it would take to write down what it found.
impl<'a> Walk<'a> {
    fn documents(&mut self, old: &'a Doc, new: &'a Doc, edits: Option<&[Edit<'_>]>) -> usize {
        const SECTION: usize = 8;
        let mut unmatched: foldhash::HashMap<&BStr, Field<'a>> =
            old.iter().map(|field| (field.name(), field)).collect();
        let (mut nested, [mut changed, mut added, mut removed]) = (0, [0; 3]);
        let branches = edits.map(Branches::of);
        for field in new {
            let before = unmatched.remove(field.name());
            let (size, is_nested) = self.field(Part::Name(field.name()), before, field, branches.as_ref());
            *(if is_nested {
                &mut nested
            } else if before.is_some() {
                &mut changed
            } else {
                &mut added
            }) += size;
        }
        for field in old.iter().filter(|field| unmatched.contains_key(field.name())) {
            self.report(Some(Part::Name(field.name())), Difference::Removed);
            removed += 3 + field.name().len();
        }
        Doc::EMPTY.size()
            + nested
            + [changed, added, removed].iter().filter(|&&size| size > 0).map(|size| SECTION + size).sum::<usize>()
    }

    fn arrays(&mut self, old: &'a Array, new: &'a Array, edits: Option<&[Edit<'_>]>) -> usize {
        let (mut size, mut before) = (Doc::EMPTY.size() + 4, old.as_doc().iter());
        let branches = edits.map(Branches::of);
        for (position, element) in new.as_doc().iter().enumerate() {
            let (part, before) = (Part::Position(position), before.next());
            let is_padding =
                before.is_none() && branches.as_ref().is_some_and(|branches| branches.beyond(part).is_empty());
            if !is_padding {
                let (own, is_nested) = self.field(part, before, element, branches.as_ref());
                size += own + usize::from(own > 0 && !is_nested);
            }
        }
        if before.next().is_some() {
            self.report(None, Difference::Truncated(new.len()));
            size += 7;
        }
        size
    }

    /// Also returns whether the differences were found within the value.
    fn field(
        &mut self,
        part: Part<'a>,
        old: Option<Field<'a>>,
        new: Field<'a>,
        branches: Option<&Branches<'_>>,
    ) -> (usize, bool) {
        if old.is_some_and(|old| old.kind() == new.kind() && old.payload() == new.payload()) {
            return (0, false);
        }
        let mut inner = branches.map(|branches| branches.beyond(part));
        if let (Some([last @ Edit { path: [], appends: true }]), Some(Value::Array(old)), Value::Array(new)) =
            (inner.as_deref_mut(), old.map(Field::value), new.value())
            && !old.is_empty()
            && new.as_doc().as_bytes()[4..].starts_with(&old.as_doc().as_bytes()[4..old.as_doc().size() - 1])
        {
            *last = Edit { path: b"$[]", appends: false };
        }
        let goes_deeper =
            inner.as_ref().is_none_or(|edits| !edits.is_empty() && edits.iter().all(|edit| !edit.path.is_empty()));
        let found_before = self.found.len();
        self.path.push(part);
        let size = match (old.map(Field::value), new.value()) {
            (Some(Value::Document(old)), Value::Document(new)) if goes_deeper => {
                Some(self.documents(old, new, inner.as_deref()))
            }
            (Some(Value::Array(old)), Value::Array(new)) if goes_deeper => {
                Some(self.arrays(old, new, inner.as_deref()))
            }
            _ => None,
        };
        self.path.pop();
        match size.filter(|&size| self.found.len() > found_before && (inner.is_some() || size < new.payload().len())) {
            Some(size) => (3 + new.name().len() + size, true),
            None => {
                self.found.truncate(found_before);
                self.report(Some(part), Difference::Updated(new.value()));
                (size_of_field(new), false)
            }
        }
    }

    fn report(&mut self, last: Option<Part<'a>>, difference: Difference<'a>) {
        self.found.push((self.path.iter().copied().chain(last).collect(), difference));
    }
}

/// What is left of some edits' paths, by their first parts.
#[derive(Default)]
struct Branches<'e> {
    by_name: foldhash::HashMap<&'e [u8], Vec<Edit<'e>>>,
    by_position: foldhash::HashMap<usize, Vec<Edit<'e>>>,
    at_any_position: Vec<Edit<'e>>,
}

impl<'e> Branches<'e> {
    fn of(edits: &[Edit<'e>]) -> Self {
        let mut branches = Self::default();
        for edit in edits {
            let (first, path) = match memchr::memchr(b'.', edit.path) {
                Some(dot) => (&edit.path[..dot], &edit.path[dot + 1..]),
                None => (edit.path, &[][..]),
            };
            let rest = Edit { path, ..*edit };
            branches.by_name.entry(first).or_default().push(rest);
            if let Some(position) = array_index(first) {
                branches.by_position.entry(position).or_default().push(rest);
            } else if first.starts_with(b"$") {
                branches.at_any_position.push(rest);
            }
        }
        branches
    }

    fn beyond(&self, part: Part<'_>) -> Vec<Edit<'e>> {
        match part {
            Part::Name(name) => self.by_name.get::<[u8]>(name).cloned().unwrap_or_default(),
            Part::Position(position) => {
                self.by_position.get(&position).into_iter().flatten().chain(&self.at_any_position).copied().collect()
            }
        }
    }
}
