//! Applies sorted edits to a document in one pass, copying what they do not touch.
//!
//! Invariants: fields keep their places, and new ones follow in the order of [`path::compare_names`]. Recursion follows
//! the edits' paths, whose depth was checked. The output stops growing soon after it is too large to store.

use std::cell::Cell;

use skink_value::{
    Array, ArrayWriter, BStr, Collation, Doc, DocWriter, Kind, MAX_DOCUMENT_SIZE, Result, Value, bail, ensure,
};
use smallvec::SmallVec;

use super::action::{self, Action, Edit, IfMissing};
use super::array_filters::ArrayFilters;
use super::{Target, path};

/// How many nulls an edit past the end of an array may add.
const MAX_PADDING: usize = 1_500_000;

pub struct Rewrite<'r> {
    pub original: &'r Doc,
    pub(super) target: Target,
    pub collation: &'r Collation,
    /// `None` if `$` and `$[]` are names like any other, as in the paths of a filter.
    pub array_filters: Option<&'r ArrayFilters>,
    /// The digits that `$` stands for.
    pub position: &'r [u8],
    /// Set by an edit that counts as a change even if it leaves the same bytes.
    pub touched: Cell<bool>,
}

/// How far an edit has come: it is at the field `name`, with `rest` of its path to go.
#[derive(Clone, Copy)]
struct Step<'r> {
    name: &'r [u8],
    rest: Option<&'r [u8]>,
    edit: &'r Edit<'r>,
}

type Steps<'r> = SmallVec<[Step<'r>; 4]>;

/// Where one value goes.
pub enum Slot<'s, 'w> {
    Field(&'s mut DocWriter<'w>, &'s [u8]),
    Element(&'s mut ArrayWriter<'w>),
}

impl<'s> Slot<'s, '_> {
    #[inline]
    pub fn put(self, value: Value<'_>) {
        match self {
            Slot::Field(document, name) => _ = document.push(name, value),
            Slot::Element(array) => _ = array.push(value),
        }
    }

    /// An element becomes null, so that those after it keep their positions.
    pub fn leave_empty(self) {
        if let Slot::Element(array) = self {
            array.push(Value::Null);
        }
    }

    pub fn array(self) -> ArrayWriter<'s> {
        match self {
            Slot::Field(document, name) => document.array(name),
            Slot::Element(array) => array.array(),
        }
    }

    fn document(self) -> DocWriter<'s> {
        match self {
            Slot::Field(document, name) => document.document(name),
            Slot::Element(array) => array.document(),
        }
    }

    /// What is left of `room` after the values before this one.
    #[inline]
    fn room_within(&self, room: usize) -> Result<usize> {
        let used = match self {
            Slot::Field(document, _) => document.size(),
            Slot::Element(array) => array.size(),
        };
        ensure!(used <= room, BSONObjectTooLarge, "the updated document would be larger than the limit of 16 MiB");
        Ok(room - used)
    }
}

impl<'r> Rewrite<'r> {
    /// Appends the new document to `output`.
    #[inline]
    pub fn run(&self, edits: &'r [Edit<'r>], output: &mut Vec<u8>) -> Result<()> {
        let mut steps = Steps::new();
        for edit in edits {
            if let Action::MoveFrom(source) = edit.action
                && !action::can_move(self.original, source, edit.path)?
            {
                continue;
            }
            let (name, rest) = path::split(edit.path);
            if name.starts_with(b"$") && self.target == Target::Stored {
                let is_written = edit.action.if_missing(self.target) == IfMissing::Create;
                let is_allowed = !is_written || (rest.is_some() && self.original.contains(name));
                ensure!(
                    is_allowed,
                    DollarPrefixedFieldName,
                    "an operator cannot write the top-level field in '{}'",
                    edit.path
                );
            }
            steps.push(Step { name, rest, edit });
        }
        output.reserve(self.original.size());
        self.document(self.original, &steps, DocWriter::new(output), MAX_DOCUMENT_SIZE)
    }

    fn document(&self, old: &Doc, steps: &[Step<'r>], mut new: DocWriter<'_>, room: usize) -> Result<()> {
        // Those that have not met their field yet. Of two fields with one name, only the first is changed.
        let mut groups: SmallVec<[(&[u8], Option<_>); 4]> =
            steps.chunk_by(|a, b| a.name == b.name).map(|group| (group[0].name, Some(group))).collect();
        for field in old {
            let found = if groups.spilled() {
                groups.binary_search_by(|(name, _)| path::compare_names(name, field.name())).ok()
            } else {
                groups.iter().position(|(name, _)| field.is_named(name))
            };
            match found.and_then(|found| groups[found].1.take()) {
                Some(group) => self.value(Some(field.value()), group, Slot::Field(&mut new, field.name()), room)?,
                None => _ = new.push_field(field),
            }
        }
        for &(name, group) in &groups {
            if let Some(group) = group
                && self.creates(group)?
            {
                self.value(None, group, Slot::Field(&mut new, name), room)?;
            }
        }
        Ok(())
    }

    /// Writes what `steps`, which have all reached the same place, make of the value there.
    fn value(&self, old: Option<Value<'_>>, steps: &[Step<'r>], slot: Slot<'_, '_>, room: usize) -> Result<()> {
        let room = slot.room_within(room)?;
        if let Some(Step { edit, .. }) = steps.iter().find(|step| step.rest.is_none()) {
            ensure!(steps.len() == 1, ConflictingUpdateOperators, "two edits meet at '{}' in this document", edit.path);
            return edit.write(old, slot, self);
        }
        let inner = self.descend(steps)?;
        let are_wildcards = self.is_wildcard(inner[0].name);
        match old.unwrap_or(Value::Document(Doc::EMPTY)) {
            Value::Array(array) if are_wildcards => self.selected_elements(array, &inner, slot.array(), room),
            Value::Array(array) => self.numbered_elements(array, &inner, slot.array(), room),
            Value::Document(fields) if !are_wildcards => self.document(fields, &inner, slot.document(), room),
            other => self.check_blocked(steps, other.kind()).map(|()| slot.put(other)),
        }
    }

    /// Moves each step one part along. `$` and wildcards can bring edits together in any order, so this sorts again.
    fn descend(&self, steps: &[Step<'r>]) -> Result<Steps<'r>> {
        let advance = |step: &Step<'r>| {
            let (name, rest) = path::split(step.rest.unwrap_or_default());
            let is_positional = name == path::POSITIONAL && self.array_filters.is_some();
            Step { name: if is_positional { self.position } else { name }, rest, edit: step.edit }
        };
        let mut inner: Steps<'r> = steps.iter().map(advance).collect();
        inner.sort_by(|a, b| path::compare_names(a.name, b.name));
        if let Some([a, b]) = inner.array_windows().find(|[a, b]| self.is_wildcard(a.name) != self.is_wildcard(b.name))
        {
            bail!(ConflictingUpdateOperators, "'{}' and '{}' conflict in this document", a.edit.path, b.edit.path);
        }
        Ok(inner)
    }

    fn selected_elements(&self, old: &Array, steps: &[Step<'r>], mut new: ArrayWriter<'_>, room: usize) -> Result<()> {
        let mut selected = Steps::new();
        for element in old {
            selected.clear();
            for step in steps {
                if self.array_filters.map_or(Ok(true), |filters| filters.selects(step.name, element))? {
                    selected.push(*step);
                }
            }
            if selected.is_empty() {
                new.push(element);
            } else {
                self.value(Some(element), &selected, Slot::Element(&mut new), room)?;
            }
        }
        Ok(())
    }

    fn numbered_elements(&self, old: &Array, steps: &[Step<'r>], mut new: ArrayWriter<'_>, room: usize) -> Result<()> {
        let mut steps = Steps::from_slice(steps);
        steps.sort_by_key(|step| path::index(step.name));
        let mut elements = old.iter();
        for group in steps.chunk_by(|a, b| path::index(a.name) == path::index(b.name)) {
            let Some(index) = path::index(group[0].name) else {
                self.check_blocked(group, Kind::Array)?;
                continue;
            };
            elements.by_ref().take(index - new.len()).for_each(|element| _ = new.push(element));
            let element = elements.next();
            if element.is_some() || self.creates(group)? {
                let (path, padding) = (group[0].edit.path, index - new.len());
                ensure!(padding <= MAX_PADDING, 34, "'{path}' would pad an array with more than {MAX_PADDING} nulls");
                (0..padding).for_each(|_| _ = new.push(Value::Null));
                self.value(element, group, Slot::Element(&mut new), room)?;
            }
        }
        elements.for_each(|element| _ = new.push(element));
        Ok(())
    }

    /// Whether steps that have reached a missing value make one.
    #[inline]
    fn creates(&self, steps: &[Step<'r>]) -> Result<bool> {
        self.check_no_wildcard_ahead(steps)?;
        Ok(steps.iter().any(|step| step.edit.action.if_missing(self.target) == IfMissing::Create))
    }

    /// Fails unless every step may give up at a value that it cannot enter.
    fn check_blocked(&self, steps: &[Step<'r>], obstacle: Kind) -> Result<()> {
        self.check_no_wildcard_ahead(steps)?;
        match steps.iter().find(|step| step.edit.action.if_missing(self.target) != IfMissing::Skip) {
            Some(step) => bail!(PathNotViable, "cannot follow '{}' through a value of type {obstacle}", step.edit.path),
            None => Ok(()),
        }
    }

    fn check_no_wildcard_ahead(&self, steps: &[Step<'r>]) -> Result<()> {
        for Step { rest, edit, .. } in steps {
            if let Some(wildcard) = rest.and_then(|rest| path::parts(rest).find(|part| self.is_wildcard(part))) {
                bail!(BadValue, "'{}' needs an array to exist where it has {}", edit.path, BStr::new(wildcard));
            }
        }
        Ok(())
    }

    #[inline]
    fn is_wildcard(&self, part: &[u8]) -> bool {
        path::is_wildcard(part) && self.array_filters.is_some()
    }
}
