//! `$skip` and `$limit` move ahead of a stage that turns one document into one, and `$limit` ahead of `$skip`.

use super::{Change, Stage};

pub(super) fn apply(earlier: &mut Stage, later: &mut Stage) -> Change {
    match (earlier, later) {
        (Stage::Transform(_), Stage::Skip(_) | Stage::Limit(_)) => Change::Swap,
        (Stage::Skip(skip), Stage::Limit(limit)) => {
            *limit = limit.saturating_add(*skip);
            Change::Swap
        }
        (Stage::Skip(earlier), Stage::Skip(later)) => {
            *earlier = earlier.saturating_add(*later);
            Change::Absorbed
        }
        (Stage::Limit(earlier), Stage::Limit(later)) => {
            *earlier = (*earlier).min(*later);
            Change::Absorbed
        }
        _ => Change::None,
    }
}
