//! Rewrites that make a pipeline cheaper and leave its answer the same.

mod match_early;
mod merge_matches;
mod push_down;
mod top_k;
mod window_early;

pub(super) use push_down::push_down;

use super::Stage;

/// What a rule did to two neighbouring stages.
enum Change {
    None,
    /// The later one should run first.
    Swap,
    /// The earlier one now does the work of both.
    Absorbed,
}

type Rule = fn(&mut Stage, &mut Stage) -> Change;

const RULES: &[Rule] = &[merge_matches::apply, match_early::apply, window_early::apply, top_k::apply];

/// Moves each stage toward the front until no rule applies, as insertion sort would.
pub(super) fn rewrite(stages: Vec<Stage>) -> Vec<Stage> {
    let mut rewritten = Vec::with_capacity(stages.len());
    for stage in stages {
        let mut position = rewritten.len();
        rewritten.push(stage);
        while let [.., earlier, later] = &mut rewritten[..=position] {
            match RULES.iter().map(|rule| rule(earlier, later)).find(|change| !matches!(change, Change::None)) {
                Some(Change::Swap) => rewritten.swap(position - 1, position),
                Some(Change::Absorbed) => {
                    rewritten.remove(position);
                    break;
                }
                _ => break,
            }
            position -= 1;
        }
    }
    rewritten
}
