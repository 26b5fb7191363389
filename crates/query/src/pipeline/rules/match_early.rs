//! A `$match` moves ahead of a stage that leaves the fields it tests alone.

use super::{Change, Stage};

pub(super) fn apply(earlier: &mut Stage, later: &mut Stage) -> Change {
    let Stage::Match(conditions) = later else { return Change::None };
    let independent = match earlier {
        Stage::Sort(sort) => sort.limit.is_none(),
        Stage::Transform(transform) => conditions.tests_only(|name| transform.preserves(name)),
        Stage::Unwind(unwind) => conditions.tests_only(|name| unwind.preserves(name)),
        Stage::Match(_) | Stage::Skip(_) | Stage::Limit(_) | Stage::Group(_) => false,
    };
    if independent { Change::Swap } else { Change::None }
}
