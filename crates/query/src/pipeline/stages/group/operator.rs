//! Runs a `$group`: reads all of its input, then returns the groups that spilled, and then the rest.

use bumpalo::Bump;
use skink_value::key::{self, Direction};
use skink_value::{Doc, DocWriter, Result, Value, ensure};

use super::Group;
use super::table::{Table, Totals};
use crate::sort::{Sorted, Sorter};
use crate::{Context, Description, Operator, Plan, Reservation, Row};

/// In a spilled row, the names of a value and of the stand-in for a missing one.
pub(crate) const PRESENT: &str = "";
pub(crate) const MISSING: &str = "-";

pub(super) struct Grouping {
    group: Group,
    input: Plan,
    allow_disk_use: bool,
    /// Held from the first `advance`, for as long as the table is.
    memory: Option<Reservation>,
    table: Table,
    /// The sorter, once the table has outgrown its memory.
    overflow: Option<Sorter>,
    /// The spilled rows, positioned on the first that is not yet in a group.
    spilled: Option<Sorted>,
    used_disk: bool,
    arena: Bump,
    key: Vec<u8>,
    output: Vec<u8>,
    rows: u64,
}

impl Grouping {
    pub fn new(group: Group, input: Plan, allow_disk_use: bool) -> Self {
        let (memory, table, overflow, spilled, used_disk, arena, key, output, rows) = Default::default();
        Self { group, input, allow_disk_use, memory, table, overflow, spilled, used_disk, arena, key, output, rows }
    }

    /// Takes in the input's current row.
    fn absorb(&mut self, memory: &mut Reservation, context: &Context<'_>) -> Result<()> {
        self.arena.reset();
        let (group, row, arena) = (&self.group, self.input.row(), &self.arena);
        let id = group.key.evaluate(row, arena)?.unwrap_or(Value::Null);
        self.key.clear();
        key::encode(id, Direction::Ascending, &group.collation, &mut self.key);
        if let Some(sorter) = &mut self.overflow {
            self.output.clear();
            let mut inputs = DocWriter::new(&mut self.output);
            inputs.push(PRESENT, id);
            for accumulator in group.accumulators() {
                let input = accumulator.input(row, arena)?;
                crate::expression::check_size(inputs.push(input.map_or(MISSING, |_| PRESENT), input).size())?;
            }
            drop(inputs);
            return sorter.push(&self.key, &self.output);
        }
        let position = match self.table.position(&self.key) {
            Some(position) => position,
            None => self.table.insert(&self.key, Totals::new(group, id, arena)?),
        };
        self.table.add(position, group, row, arena)?;
        // Reserving double leaves as much again for the sorter, whose runs would otherwise be tiny.
        if !memory.covers(if self.allow_disk_use { 2 * self.table.size } else { self.table.size }) {
            ensure!(
                self.allow_disk_use,
                QueryExceededMemoryLimitNoDiskUseAllowed,
                "$group ran out of memory, and allowDiskUse is false"
            );
            memory.release();
            memory.covers(self.table.size);
            self.overflow = Some(Sorter::new(context.workspace, true));
        }
        Ok(())
    }

    fn end_input(&mut self, context: &Context<'_>) -> Result<()> {
        if let Some(sorter) = self.overflow.take() {
            let mut sorted = sorter.finish(context.interrupt)?;
            self.used_disk = sorted.used_disk();
            self.spilled = sorted.advance()?.then_some(sorted);
        }
        Ok(())
    }

    fn next_spilled(&mut self, mut sorted: Sorted, context: &Context<'_>) -> Result<Totals> {
        self.key.clear();
        self.key.extend_from_slice(sorted.key());
        self.arena.reset();
        let id = Doc::from_trusted(sorted.payload()).get(PRESENT).unwrap_or(Value::Null);
        let mut totals = self.table.take(&self.key).map_or_else(|| Totals::new(&self.group, id, &self.arena), Ok)?;
        while sorted.key() == self.key {
            context.interrupt.tick()?;
            for (input, state) in Doc::from_trusted(sorted.payload()).iter().skip(1).zip(&mut totals.states) {
                state.add((input.name() == PRESENT).then(|| input.value()), &self.group.collation)?;
            }
            if !sorted.advance()? {
                return Ok(totals);
            }
        }
        self.spilled = Some(sorted);
        Ok(totals)
    }

    fn next_group(&mut self, context: &Context<'_>) -> Result<bool> {
        context.interrupt.tick()?;
        let spilled = self.spilled.take().map(|sorted| self.next_spilled(sorted, context)).transpose()?;
        let Some(totals) = spilled.or_else(|| self.table.take_next()) else { return Ok(false) };
        totals.write(&self.group, &mut self.output)?;
        self.rows += 1;
        Ok(true)
    }
}

impl Operator for Grouping {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        if self.memory.is_none() {
            let mut memory = context.workspace.reserve();
            while self.input.advance(context)? {
                self.absorb(&mut memory, context).map_err(|error| self.group.recode(error))?;
            }
            self.memory = Some(memory);
            self.end_input(context)?;
        }
        self.next_group(context)
    }

    fn row(&self) -> Row<'_> {
        Doc::from_trusted(&self.output).into()
    }

    fn release(&mut self) {
        self.input.release();
    }

    fn describe(&self) -> Description {
        let (mut details, inputs) = (self.group.spec.clone(), vec![self.input.describe()]);
        details.push("usedDisk", self.used_disk);
        Description { stage: "$group", details, rows: self.rows, inputs, ..Description::default() }
    }
}
