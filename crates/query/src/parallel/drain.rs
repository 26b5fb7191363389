//! Reads all the rows of a plan, for a stage such as a sort or a group.
//!
//! If the plan is a collection scan beneath stages that take one row at a time, each morsel gets a copy of it. A worker
//! boils the copy's rows down to a *part*, and the stage takes in parts and its own rows in the scan's order.

use std::ops::Range;
use std::sync::Arc;

use skink_value::Result;
use skink_value::key::Direction;

use super::{Morsels, SpreadScan, Turn};
use crate::{Band, Context, Plan, Row};

/// Makes copies of a plan that each read some of the records, and have counted nothing yet.
pub struct Division {
    direction: Direction,
    copy: Box<dyn Fn(Range<u64>) -> Plan + Send + Sync>,
}

impl Division {
    pub(crate) fn of_scan(direction: Direction, scan: impl Fn(Range<u64>) -> Plan + Send + Sync + 'static) -> Self {
        Self { direction, copy: Box::new(scan) }
    }

    /// The same with one more stage on top.
    pub(crate) fn beneath(self, stage: impl Fn(Plan) -> Plan + Send + Sync + 'static) -> Self {
        Self { direction: self.direction, copy: Box::new(move |ids| stage((self.copy)(ids))) }
    }
}

/// The share of a stage's work that can be done on any thread.
pub(crate) trait Digest: Send + Sync + 'static {
    type Part: Send + 'static;

    fn start(&self) -> Self::Part;

    /// Returns about how much memory the part now takes.
    fn add(&self, part: &mut Self::Part, row: Row<'_>) -> Result<usize>;

    /// What a row must lie within to matter to a part that has just been started.
    fn band(&self, _part: &Self::Part) -> Option<Band> {
        None
    }
}

/// The share that must be done in order.
pub(crate) trait Gather {
    type Digest: Digest;

    fn digest(&mut self) -> Self::Digest;

    fn take_row(&mut self, row: Row<'_>, context: &Context<'_>) -> Result<()>;

    /// What the rows to come must lie within to matter. Unless `is_new_input`, only if that is news.
    fn band(&mut self, _is_new_input: bool) -> Option<Band> {
        None
    }

    /// Has the effect of [`Self::take_row`] on each of the part's rows. Or else it has none and returns false, having
    /// told the digest to make parts of another kind.
    fn take_part(&mut self, part: <Self::Digest as Digest>::Part, context: &Context<'_>) -> Result<bool>;
}

/// Afterwards `input` can be released and described, but not advanced.
pub(crate) fn drain(input: &mut Plan, stage: &mut impl Gather, context: &Context<'_>) -> Result<()> {
    let is_done = context.workspace.workers().is_some() && drain_in_morsels(input, stage, context)?;
    if is_done { Ok(()) } else { take_rows(input, stage, context) }
}

/// Returns false if the input is not one to divide. Its frame is kept off the stack of a long pipeline.
#[inline(never)]
fn drain_in_morsels(input: &mut Plan, stage: &mut impl Gather, context: &Context<'_>) -> Result<bool> {
    let Some((division, mut scan)) = spread(input, stage, context) else { return Ok(false) };
    while let Some(turn) = scan.next(context.interrupt)? {
        let ids = match turn {
            Turn::Own(ids) => ids,
            Turn::Done(ids, (part, counts)) => {
                let count_examined = || context.source.count_examined(counts[0]);
                if stage.take_part(part, context).inspect_err(|_| count_examined())? {
                    count_examined();
                    add_counts(input, counts);
                    continue;
                }
                scan.relay.start_over();
                ids
            }
        };
        let mut copy = (division.copy)(ids);
        take_rows(&mut copy, stage, context)?;
        add_counts(input, counts_of(&mut copy));
    }
    Ok(true)
}

fn take_rows(input: &mut Plan, stage: &mut impl Gather, context: &Context<'_>) -> Result<()> {
    stage.band(true).into_iter().for_each(|band| input.narrow(band));
    while input.advance(context)? {
        stage.take_row(input.row(), context)?;
        stage.band(false).into_iter().for_each(|band| input.narrow(band));
    }
    Ok(())
}

/// Its results are parts, each with the counts of the copy that made it.
type Parts<G> = SpreadScan<(<<G as Gather>::Digest as Digest>::Part, Vec<u64>)>;

fn spread<G: Gather>(input: &Plan, stage: &mut G, context: &Context<'_>) -> Option<(Arc<Division>, Parts<G>)> {
    let division = Arc::new(input.divide()?);
    let morsels = Morsels::of(context.source, context.workspace, division.direction)?;
    let (digest, shared) = (stage.digest(), Arc::clone(&division));
    let scan = SpreadScan::new(morsels, context.workspace, move |ids, context, errand| {
        let (mut copy, mut part) = ((shared.copy)(ids), digest.start());
        digest.band(&part).into_iter().for_each(|band| copy.narrow(band));
        while copy.advance(context)? {
            errand.hold(digest.add(&mut part, copy.row())?)?;
        }
        Ok((part, counts_of(&mut copy)))
    })?;
    Some((division, scan))
}

fn counts_of(plan: &mut Plan) -> Vec<u64> {
    let mut counts = Vec::new();
    plan.visit_counts(&mut |count| counts.push(*count));
    counts
}

fn add_counts(plan: &mut Plan, counts: Vec<u64>) {
    let mut counts = counts.into_iter();
    plan.visit_counts(&mut |count| *count += counts.next().unwrap_or(0));
}
