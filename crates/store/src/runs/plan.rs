//! Decides what a checkpoint merges into a table's base tree, and what it leaves for a new run.
//!
//! Merging rewrites every leaf that a change falls in, so a checkpoint spends a budget on it: first on the last leaf,
//! where appends go, and then on from where the last *sweep* ended, round the table. Within those ranges the memtables
//! and all runs are merged down. Most tables fit the budget whole, and so have no runs. In the others, each checkpoint
//! does a like share of the work, and the sweep comes round when the runs have taken in a tenth of the base.
//!
//! The new run absorbs older ones that are no larger, which keeps their number logarithmic.
//!
//! Invariant: a plan has read every leaf of a run that it consumes, and goes around those that are damaged.

use super::{Run, RunCursor};
use crate::integrity::Alarm;
use crate::overlay::{Changes, Layers};
use crate::range::KeyRanges;
use crate::tree::Tree;
use crate::{Direction, Error, Geometry, KeyRange, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Usual,
    /// The disk is full, so as little as possible is rewritten.
    Frugal,
}

pub struct Plan {
    /// Merged into the base, from every layer.
    pub merged: KeyRanges,
    /// How many of the newest runs join the memtables in the new run.
    pub absorbed: usize,
    /// No more than this many keys go into the new run.
    pub run_keys: u64,
    /// Where the next sweep starts.
    pub sweep: Vec<u8>,
    /// About how many entries it writes.
    pub work: u64,
}

impl Plan {
    pub fn new(base: &Tree, layers: Layers<'_>, geometry: Geometry, effort: Effort) -> Result<Self> {
        let (keys, entries) = (layers.recent_keys(), base.root.map_or(0, |root| root.block.entries));
        let leaf = geometry.leaf(base.kind.compressor());
        let budget = match effort {
            // A table's first run is a cost to its readers, which has to be worth it.
            Effort::Usual => Spending {
                leaves: (geometry.cheap_rewrite / leaf) as u64,
                entries: geometry.entries_per_change * keys * if base.runs.is_empty() { 2 } else { 1 },
            },
            Effort::Frugal => Spending { leaves: (geometry.headroom / 8 / leaf) as u64, entries: 0 },
        };
        let work = keys + entries.min(geometry.entries_per_change * keys);
        let mut plan = Self { merged: KeyRanges::all(), absorbed: 0, run_keys: 0, sweep: Vec::new(), work };
        if !base.kind.may_have_runs() || (base.runs.is_empty() && entries <= budget.entries) {
            return Ok(plan);
        }

        let last_leaf = base.leaf_for(None, layers.pager).1;
        let sweep = base.sweep.clone().min(last_leaf.start.clone());
        let ahead = vec![KeyRange::new([], &*sweep), KeyRange::new(sweep, &*last_leaf.start), last_leaf];
        let mut survey = Survey { base, layers, budget, spent: Spending::default(), changes: 0 };
        (plan.merged, plan.sweep) = survey.sweep(ahead)?;
        plan.work = keys.max(survey.changes) + survey.spent.entries;

        let rest = plan.merged.complement();
        let left_of = |run: &Run| rest.iter().map(|range| run.count(base.table, range, layers.pager)).sum::<u64>();
        plan.run_keys = if rest.is_empty() { 0 } else { keys };
        for run in base.runs.iter().take_while(|_| effort == Effort::Usual) {
            match left_of(run) {
                left if left <= plan.run_keys && is_readable(run, &rest, layers) => {
                    (plan.absorbed, plan.run_keys, plan.work) =
                        (plan.absorbed + 1, plan.run_keys + left, plan.work + left)
                }
                _ => break,
            }
        }
        Ok(plan)
    }
}

pub(super) fn is_readable(run: &Run, ranges: &KeyRanges, layers: Layers<'_>) -> bool {
    ranges.iter().all(|range| {
        let mut cursor = RunCursor::new(layers.table, run, range, Direction::Forward);
        loop {
            match cursor.advance(Direction::Forward, layers.pager) {
                Ok(()) if cursor.entry().is_some() => {}
                outcome => return outcome.is_ok(),
            }
        }
    })
}

/// Of the base. A budget is used up when both parts are.
#[derive(Clone, Copy, Default)]
struct Spending {
    leaves: u64,
    entries: u64,
}

struct Survey<'a> {
    base: &'a Tree,
    layers: Layers<'a>,
    budget: Spending,
    spent: Spending,
    changes: u64,
}

impl Survey<'_> {
    /// Goes through the ranges from last to first. Returns what the budget covers of them, and where it ran out.
    fn sweep(&mut self, mut ahead: Vec<KeyRange>) -> Result<(KeyRanges, Vec<u8>)> {
        let (mut covered, mut stop) = (Vec::new(), Vec::new());
        while let Some(range) = ahead.pop() {
            let before = (self.spent, self.changes);
            match self.reach_in(&range) {
                Ok(None) => covered.push(range),
                Ok(Some(end)) => {
                    covered.push(KeyRange::new(range.start, &*end));
                    stop = end;
                    break;
                }
                Err(Error::Damaged(damage)) => {
                    self.layers.pager.alarms.raise(Alarm::Range(damage.table, damage.keys.clone()));
                    (self.spent, self.changes) = before;
                    ahead.extend(KeyRanges::from_iter([damage.keys]).complement().within(&range).iter().rev().cloned());
                }
                Err(error) => return Err(error),
            }
        }
        Ok((covered.into_iter().collect(), stop))
    }

    /// Spends on the leaves that a range's changes fall in. Returns where the budget ran out, if it did.
    fn reach_in(&mut self, range: &KeyRange) -> Result<Option<Vec<u8>>> {
        let mut changes = Changes::new(self.layers, KeyRanges::from_iter([range.clone()]))?;
        while let Some((key, _)) = changes.entry() {
            let (entries, leaf) = self.base.leaf_for(Some(key), self.layers.pager);
            if self.spent.leaves >= self.budget.leaves && self.spent.entries >= self.budget.entries {
                return Ok(Some(leaf.start.max(range.start.clone())));
            }
            self.spent =
                Spending { leaves: self.spent.leaves + 1, entries: self.spent.entries.saturating_add(entries) };
            // A bulk load's changes are all here, and there is no run among them to check.
            if leaf.end.is_none() && self.layers.runs.is_empty() {
                break;
            }
            loop {
                changes.advance()?;
                self.changes += 1;
                if !changes.has_any_before(leaf.end.as_deref()) {
                    break;
                }
            }
        }
        Ok(None)
    }
}
