//! A `$sort` followed by a `$limit` keeps only as many rows as it will return.

use super::{Change, Stage};

pub(super) fn apply(earlier: &mut Stage, later: &mut Stage) -> Change {
    let (Stage::Sort(sort), &mut Stage::Limit(limit)) = (earlier, later) else { return Change::None };
    sort.limit = Some(sort.limit.map_or(limit, |own| own.min(limit)));
    Change::Absorbed
}
