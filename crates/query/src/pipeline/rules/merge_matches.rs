//! Neighbouring `$match` stages become one, so that the planner sees all their conditions.

use super::{Change, Stage};

pub(super) fn apply(earlier: &mut Stage, later: &mut Stage) -> Change {
    let (Stage::Match(earlier), Stage::Match(later)) = (earlier, later) else { return Change::None };
    earlier.absorb(later);
    Change::Absorbed
}
