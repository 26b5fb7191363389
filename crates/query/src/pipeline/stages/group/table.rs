//! The groups that are in memory, and about how much of it they take.

use bumpalo::Bump;
use skink_value::{Doc, DocWriter, Result, Value, ValueBuf};

use super::Group;
use crate::accumulator::Accumulate;
use crate::expression::{check_depth, check_size};

/// A generous size for a state with its box, and for a group's slots in the table.
const OVERHEAD: usize = 128;

pub(super) struct Totals {
    /// The first of the equal keys that arrived.
    id: ValueBuf,
    pub states: Box<[Box<dyn Accumulate>]>,
}

impl Totals {
    pub fn new(group: &Group, id: Value<'_>, arena: &Bump) -> Result<Self> {
        let states = group.accumulators().map(|accumulator| accumulator.start(id, arena)).collect::<Result<_>>()?;
        Ok(Self { id: ValueBuf::new(id), states })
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
    #[inline]
    pub fn position(&self, key: &[u8]) -> Option<usize> {
        self.positions.get(key).copied()
    }

    pub fn insert(&mut self, key: &[u8], totals: Totals) -> usize {
        self.size += key.len() + totals.id.payload().len() + OVERHEAD * (1 + totals.states.len());
        self.positions.insert(key.into(), self.groups.len());
        self.groups.push(Some(totals));
        self.groups.len() - 1
    }

    /// Adds a row's inputs to a group.
    #[inline]
    pub fn add(&mut self, position: usize, group: &Group, row: crate::Row<'_>, arena: &Bump) -> Result<()> {
        let states = self.groups[position].iter_mut().flat_map(|totals| &mut totals.states);
        for (accumulator, state) in group.accumulators().zip(states) {
            let before = state.heap_size();
            state.add(accumulator.input(row, arena)?, &group.collation)?;
            self.size = (self.size + state.heap_size()).saturating_sub(before);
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
