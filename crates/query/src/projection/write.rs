//! Copies a document through a projection's tree, in one pass over its fields.
//!
//! Fields that stay keep their order, and computed ones follow in the order of the specification.

use std::cell::Cell;

use bumpalo::Bump;
use skink_value::{Array, ArrayWriter, Doc, DocWriter, Field, Result, Value, bail};
use smallvec::{SmallVec, smallvec};

use super::tree::{Entry, Rule, Tree};
use super::{Mode, Projection};
use crate::Row;
use crate::expression::{check_depth_within, check_size, size_of, slice_of};

pub(super) fn project(projection: &Projection, row: Row<'_>, arena: &Bump, output: &mut DocWriter<'_>) -> Result<()> {
    let position = match &projection.positional {
        Some(filter) => filter.matched_position(row.document)?,
        None => None,
    };
    let writer = Writer { mode: projection.mode, row, arena, position, added: Cell::new(0), depth: Cell::new(0) };
    writer.document(&projection.tree, row.document, projection.positional.is_some(), output)
}

struct Writer<'a> {
    mode: Mode,
    row: Row<'a>,
    arena: &'a Bump,
    /// What the positional `$` stands for.
    position: Option<usize>,
    /// The size of what has been computed. A value is added to every element of an array, so this can grow fast.
    added: Cell<usize>,
    /// How many documents and arrays are open in the output.
    depth: Cell<usize>,
}

impl Writer<'_> {
    /// `seeking` is whether the positional `$` has yet to meet its array.
    fn document(&self, tree: &Tree, input: &Doc, seeking: bool, output: &mut DocWriter<'_>) -> Result<()> {
        self.one_level_down(|| self.fields(tree, input, seeking, output))
    }

    fn one_level_down(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        check_depth_within(self.depth.get(), Value::Document(Doc::EMPTY))?;
        self.depth.update(|depth| depth + 1);
        write()?;
        self.depth.update(|depth| depth - 1);
        Ok(())
    }

    fn fields(&self, tree: &Tree, input: &Doc, seeking: bool, output: &mut DocWriter<'_>) -> Result<()> {
        let mut written: SmallVec<[bool; 32]> = smallvec![false; tree.entries.len()];
        let mut unseen = tree.entries.len();
        for field in input {
            let Some((position, entry)) = tree.find(field.name()) else {
                if self.mode != Mode::Include {
                    output.push_field(field);
                }
                continue;
            };
            if !written[position] && self.existing(entry, field, seeking && entry.positional, output)? {
                written[position] = true;
                unseen -= 1;
                if unseen == 0 && self.mode == Mode::Include {
                    break;
                }
            }
        }
        if !tree.computes {
            return Ok(());
        }
        let pending = || tree.entries.iter().zip(&written).filter(|(_, written)| !**written).map(|(entry, _)| entry);
        pending().try_for_each(|entry| self.compute(entry, output))?;
        pending().try_for_each(|entry| first_match(entry, input, output))
    }

    /// Applies a rule to a field of the input, or returns false if its turn comes after those fields.
    #[inline]
    fn existing(&self, entry: &Entry, field: Field<'_>, seeking: bool, output: &mut DocWriter<'_>) -> Result<bool> {
        match (&entry.rule, field.value()) {
            (Rule::Keep, Value::Array(array)) if seeking => _ = output.array(field.name()).push(self.matched(array)?),
            (&Rule::Slice { position, count }, Value::Array(array)) => {
                let mut kept = output.array(field.name());
                slice_of(array, position, count).for_each(|element| _ = kept.push(element));
            }
            (Rule::Keep | Rule::Slice { .. }, _) => _ = output.push_field(field),
            (Rule::Drop, _) => {}
            (Rule::Compute(_), _) if self.mode != Mode::Include => self.compute(entry, output)?,
            (Rule::Compute(_) | Rule::FirstMatch(_), _) => return Ok(false),
            (Rule::Nested(tree), Value::Document(inner)) => {
                self.document(tree, inner, seeking, &mut output.document(field.name()))?;
            }
            (Rule::Nested(tree), Value::Array(array)) if seeking => {
                self.element(tree, self.matched(array)?, &mut output.array(field.name()))?;
            }
            (Rule::Nested(tree), Value::Array(array)) => self.array(tree, array, &mut output.array(field.name()))?,
            (Rule::Nested(tree), _) if tree.computes => self.compute(entry, output)?,
            (Rule::Nested(_), _) if self.mode == Mode::Include => {}
            (Rule::Nested(_), _) => _ = output.push_field(field),
        }
        Ok(true)
    }

    fn array(&self, tree: &Tree, input: &Array, output: &mut ArrayWriter<'_>) -> Result<()> {
        self.one_level_down(|| input.iter().try_for_each(|element| self.element(tree, element, output)))
    }

    fn element(&self, tree: &Tree, element: Value<'_>, output: &mut ArrayWriter<'_>) -> Result<()> {
        match element {
            Value::Document(inner) => self.document(tree, inner, false, &mut output.document())?,
            Value::Array(inner) => self.array(tree, inner, &mut output.array())?,
            _ if tree.computes => self.document(tree, Doc::EMPTY, false, &mut output.document())?,
            _ if self.mode == Mode::Include => {}
            _ => _ = output.push(element),
        }
        Ok(())
    }

    fn compute(&self, entry: &Entry, output: &mut DocWriter<'_>) -> Result<()> {
        match &entry.rule {
            Rule::Compute(expression) => {
                if let Some(value) = expression.evaluate(self.row, self.arena)? {
                    self.count(entry.name.len() + size_of(value))?;
                    check_depth_within(self.depth.get(), value)?;
                    output.push(&entry.name, value);
                }
                Ok(())
            }
            Rule::Nested(tree) if tree.computes => {
                self.count(entry.name.len() + size_of(Value::Document(Doc::EMPTY)))?;
                self.document(tree, Doc::EMPTY, false, &mut output.document(&entry.name))
            }
            _ => Ok(()),
        }
    }

    fn count(&self, bytes: usize) -> Result<()> {
        self.added.set(self.added.get() + bytes);
        check_size(self.added.get())
    }

    fn matched<'v>(&self, array: &'v Array) -> Result<Value<'v>> {
        match self.position.map(|position| array.get(position)) {
            Some(Some(element)) => Ok(element),
            Some(None) => bail!(51247, "the positional '$' is on an array too short to hold the element that matched"),
            None => bail!(51246, "the positional '$' needs a filter that matches an array element"),
        }
    }
}

fn first_match(entry: &Entry, input: &Doc, output: &mut DocWriter<'_>) -> Result<()> {
    let Rule::FirstMatch(filter) = &entry.rule else { return Ok(()) };
    for element in input.get(&entry.name).and_then(Value::as_array).into_iter().flatten() {
        if filter.matches(element)? {
            output.array(&entry.name).push(element);
            break;
        }
    }
    Ok(())
}
