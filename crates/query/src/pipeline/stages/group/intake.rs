//! Takes in the input of a `$group`: into the table while memory lasts, and then into a sorter.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use skink_value::{Doc, Result, ensure};

use super::Group;
use super::digest::{Contents, GroupDigest, Part, Scratch};
use super::table::Table;
use crate::parallel::Gather;
use crate::sort::Sorter;
use crate::{Context, Reservation, Row};

/// A group costs about as much to make and merge as this many rows cost to add.
const ROWS_PER_GROUP: usize = 8;

pub(super) struct Intake {
    group: Arc<Group>,
    allow_disk_use: bool,
    pub memory: Reservation,
    pub table: Table,
    /// The sorter, once the table has outgrown its memory.
    pub overflow: Option<Sorter>,
    scratch: Scratch,
    /// Whether the workers, if there are any, are to aggregate.
    aggregates: Option<Arc<AtomicBool>>,
}

impl Intake {
    /// Boxed, because the stages of a long pipeline wait for their input on one stack.
    pub fn new(group: Arc<Group>, allow_disk_use: bool, context: &Context<'_>) -> Box<Self> {
        let (table, overflow, scratch, aggregates) = Default::default();
        let memory = context.workspace.reserve();
        Box::new(Self { group, allow_disk_use, memory, table, overflow, scratch, aggregates })
    }

    #[inline]
    fn add_row(&mut self, row: Row<'_>, context: &Context<'_>) -> Result<()> {
        if let Some(sorter) = &mut self.overflow {
            self.group.write_inputs(row, &mut self.scratch)?;
            return sorter.push(&self.scratch.key, &self.scratch.inputs);
        }
        self.table.add_row(&self.group, row, &mut self.scratch)?;
        self.check_memory(context)
    }

    fn add_inputs(&mut self, key: &[u8], inputs: &[u8], context: &Context<'_>) -> Result<()> {
        if let Some(sorter) = &mut self.overflow {
            return sorter.push(key, inputs);
        }
        self.table.add_inputs(&self.group, key, Doc::from_trusted(inputs), &mut self.scratch.arena)?;
        self.check_memory(context)
    }

    fn add_part(&mut self, part: Part, context: &Context<'_>) -> Result<bool> {
        match part.contents {
            Contents::Inputs(pairs) => {
                pairs.iter().try_for_each(|(key, inputs)| self.add_inputs(key, inputs, context)).map(|()| true)
            }
            Contents::Groups { table, rows } => {
                let fits = self.overflow.is_none() && self.memory.could_cover(self.need(self.table.size + table.size));
                let is_exact = fits && self.table.can_merge(&table);
                // A few groups are cheap, however few rows they have.
                let is_worthwhile = table.len() <= ROWS_PER_GROUP.max(rows / ROWS_PER_GROUP);
                if let Some(aggregates) = self.aggregates.as_ref().filter(|_| !(is_exact && is_worthwhile)) {
                    aggregates.store(false, Ordering::Relaxed);
                }
                if is_exact {
                    self.table.merge(table, &self.group)?;
                    self.check_memory(context)?;
                }
                Ok(is_exact)
            }
        }
    }

    /// Reserving double leaves as much again for the sorter, whose runs would otherwise be tiny.
    #[inline]
    fn need(&self, table_size: usize) -> usize {
        if self.allow_disk_use { 2 * table_size } else { table_size }
    }

    #[inline]
    fn check_memory(&mut self, context: &Context<'_>) -> Result<()> {
        if self.memory.covers(self.need(self.table.size)) { Ok(()) } else { self.start_overflow(context) }
    }

    #[cold]
    fn start_overflow(&mut self, context: &Context<'_>) -> Result<()> {
        ensure!(
            self.allow_disk_use,
            QueryExceededMemoryLimitNoDiskUseAllowed,
            "$group ran out of memory, and allowDiskUse is false"
        );
        self.memory.release();
        self.memory.covers(self.table.size);
        self.overflow = Some(Sorter::new(context.workspace, true));
        Ok(())
    }
}

impl Gather for Intake {
    type Digest = GroupDigest;

    fn digest(&mut self) -> GroupDigest {
        let aggregates = Arc::new(AtomicBool::new(self.group.accumulators().all(|each| each.may_merge())));
        GroupDigest { group: Arc::clone(&self.group), aggregates: Arc::clone(self.aggregates.insert(aggregates)) }
    }

    #[inline]
    fn take_row(&mut self, row: Row<'_>, context: &Context<'_>) -> Result<()> {
        self.add_row(row, context).map_err(|error| self.group.recode(error))
    }

    fn take_part(&mut self, part: Part, context: &Context<'_>) -> Result<bool> {
        self.add_part(part, context).map_err(|error| self.group.recode(error))
    }
}
