//! The groups that are in memory, and about how much of it they take.

use bumpalo::Bump;
use skink_value::{Doc, DocWriter, Result, Value, ValueBuf};

use super::digest::Scratch;
use super::{Group, PRESENT, id_in};
use crate::Row;
use crate::accumulator::Accumulate;
use crate::expression::{check_depth, check_size};

/// A generous size for a state with its box, and for a group's slots in the table.
const OVERHEAD: usize = 128;

pub(super) struct Totals {
    /// The first of the equal keys that arrived.
    id: ValueBuf,
    states: Box<[Box<dyn Accumulate>]>,
}

impl Totals {
    pub fn new(group: &Group, id: Value<'_>, arena: &Bump) -> Result<Self> {
        let states = group.accumulators().map(|accumulator| accumulator.start(id, arena)).collect::<Result<_>>()?;
        Ok(Self { id: ValueBuf::new(id), states })
    }

    /// Adds what [`Group::write_inputs`] gave.
    #[inline]
    pub fn add_inputs(&mut self, group: &Group, inputs: &Doc) -> Result<()> {
        inputs.iter().skip(1).zip(&mut self.states).try_for_each(|(input, state)| {
            state.add(input.is_named(PRESENT.as_bytes()).then(|| input.value()), &group.collation)
        })
    }

    fn heap_size(&self) -> usize {
        self.states.iter().map(|state| state.heap_size()).sum()
    }

    fn merges_exactly(&self) -> bool {
        self.states.iter().all(|state| state.merges_exactly())
    }

    pub fn write(mut self, group: &Group, output: &mut Vec<u8>) -> Result<()> {
        output.clear();
        let mut document = DocWriter::new(output);
        document.push("_id", &self.id);
        for ((name, _), state) in group.outputs.iter().zip(&mut self.states) {
            check_size(document.push(name, state.result()?).size())?;
        }
        drop(document);
        check_depth(Doc::from_trusted(output))
    }
}

#[derive(Default)]
pub(super) struct Table {
    positions: foldhash::HashMap<Box<[u8]>, usize>,
    /// In order of first appearance. A group is taken out when it is returned.
    groups: Vec<Option<Totals>>,
    returned: usize,
    pub size: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    #[inline]
    fn position(&self, key: &[u8]) -> Option<usize> {
        self.positions.get(key).copied()
    }

    fn insert(&mut self, key: Box<[u8]>, totals: Totals) -> usize {
        self.size += key.len() + totals.id.payload().len() + OVERHEAD * (1 + totals.states.len());
        self.positions.insert(key, self.groups.len());
        self.groups.push(Some(totals));
        self.groups.len() - 1
    }

    #[inline]
    pub fn add_row(&mut self, group: &Group, row: Row<'_>, Scratch { arena, key, .. }: &mut Scratch) -> Result<()> {
        arena.reset();
        let position = if group.key.as_constant().is_some() && !self.groups.is_empty() {
            0
        } else {
            let id = group.id_of(row, arena, key)?;
            match self.position(key) {
                Some(position) => position,
                None => self.insert(key.as_slice().into(), Totals::new(group, id, arena)?),
            }
        };
        let Some(totals) = &mut self.groups[position] else { return Ok(()) };
        for (accumulator, state) in group.accumulators().zip(&mut totals.states) {
            let before = state.heap_size();
            state.add(accumulator.input(row, arena)?, &group.collation)?;
            self.size = (self.size + state.heap_size()).saturating_sub(before);
        }
        Ok(())
    }

    /// Adds a row that [`Group::write_inputs`] has evaluated.
    pub fn add_inputs(&mut self, group: &Group, key: &[u8], inputs: &Doc, arena: &mut Bump) -> Result<()> {
        let position = match self.position(key) {
            Some(position) => position,
            None => {
                arena.reset();
                self.insert(key.into(), Totals::new(group, id_in(inputs), arena)?)
            }
        };
        self.change(position, |totals| totals.add_inputs(group, inputs))
    }

    #[inline]
    fn change(&mut self, position: usize, change: impl FnOnce(&mut Totals) -> Result<()>) -> Result<()> {
        let Some(totals) = &mut self.groups[position] else { return Ok(()) };
        let before = totals.heap_size();
        change(totals)?;
        self.size = (self.size + totals.heap_size()).saturating_sub(before);
        Ok(())
    }

    /// Whether merging in a table of later rows gives what adding those rows would.
    pub fn can_merge(&self, later: &Table) -> bool {
        let ours = later.positions.keys().filter_map(|key| self.groups[self.position(key)?].as_ref());
        later.groups.iter().flatten().chain(ours).all(Totals::merges_exactly)
    }

    pub fn merge(&mut self, later: Table, group: &Group) -> Result<()> {
        let mut keys = Vec::from_iter(later.positions);
        keys.sort_unstable_by_key(|&(_, position)| position);
        for ((key, _), later) in keys.into_iter().zip(later.groups.into_iter().flatten()) {
            let Some(position) = self.position(&key) else {
                self.size += later.heap_size();
                self.insert(key, later);
                continue;
            };
            self.change(position, |totals| {
                let mut pairs = totals.states.iter_mut().zip(later.states);
                pairs.try_for_each(|(state, later)| state.merge(later, &group.collation))
            })?;
        }
        Ok(())
    }

    pub fn take(&mut self, key: &[u8]) -> Option<Totals> {
        let position = self.position(key)?;
        self.groups[position].take()
    }

    pub fn take_next(&mut self) -> Option<Totals> {
        self.groups[self.returned..].iter_mut().find_map(|totals| {
            self.returned += 1;
            totals.take()
        })
    }
}
