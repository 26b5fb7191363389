//! Answers an `$or` with one index scan for each branch.

use skink_value::{Collation, Result};

use crate::filter::{Filter, Node};
use crate::index::Index;
use crate::plan::candidate::{IndexAccess, visible_indexes};
use crate::plan::cost;
use crate::{Context, Source};

/// Up to this many branches, the clauses outside the `$or` help to bound each of them.
const MAX_BRANCHES_WITH_OUTER_CLAUSES: usize = 32;

/// The scans for the first `$or` in which every branch has an index, or has the `only` one. They settle no clause.
pub(in crate::plan) fn branches<'a>(
    filter: &Filter,
    only: Option<&Index>,
    context: &Context<'a>,
) -> Result<Option<Vec<IndexAccess<'a>>>> {
    'clauses: for (position, clause) in filter.clauses() {
        let Node::Or(branches) = clause else { continue };
        let has_few = branches.len() <= MAX_BRANCHES_WITH_OUTER_CLAUSES;
        let mut scans = Vec::new();
        for branch in branches {
            context.interrupt.tick()?;
            let outer = filter.clauses().take_while(|_| has_few).filter(|&(other, _)| other != position);
            let clauses = branch.conjuncts().iter().chain(outer.map(|(_, clause)| clause));
            let Some(scan) = narrowest(clauses, filter.collation(), only, context.source) else { continue 'clauses };
            scans.push(scan);
        }
        return Ok(Some(scans));
    }
    Ok(None)
}

/// The scan with the fewest keys among those that the clauses narrow.
pub(in crate::plan) fn narrowest<'a, 'n>(
    clauses: impl Iterator<Item = &'n Node> + Clone,
    collation: &Collation,
    only: Option<&Index>,
    source: &'a dyn Source,
) -> Option<IndexAccess<'a>> {
    let indexes = visible_indexes(source).filter(|index| only.is_none_or(|only| only.id == index.id));
    let usable = indexes.flat_map(|index| IndexAccess::usable(index, collation, clauses.clone().enumerate()));
    cost::fewest_keys(usable.filter(IndexAccess::narrows_the_search).collect(), source)
}
