//! A `$match` moves ahead of a stage that leaves the fields it tests alone.

use super::{Change, Stage};

pub(super) fn apply(earlier: &mut Stage, later: &mut Stage) -> Change {
    let Stage::Match(conditions) = later else { return Change::None };
    let independent = match earlier {
        Stage::Sort(sort) => sort.limit.is_none(),
        Stage::Transform(transform) => conditions.tests_only(|name| transform.preserves(name)),
        Stage::Unwind(unwind) => conditions.tests_only(|name| unwind.preserves(name)),
        // A filter that tests no field passes `tests_only` whatever the stage, so `_id` stands in for it.
        Stage::Opaque(stage) => stage.preserves(b"_id") && conditions.tests_only(|name| stage.preserves(name)),
        Stage::Match(_)
        | Stage::Skip(_)
        | Stage::Limit(_)
        | Stage::Group(_)
        | Stage::Documents(_)
        | Stage::GeoNear(_) => false,
    };
    if independent { Change::Swap } else { Change::None }
}
