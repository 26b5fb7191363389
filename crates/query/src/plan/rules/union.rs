//! Answers an `$or` with one index scan for each branch.

use skink_value::Result;

use crate::Context;
use crate::filter::{Filter, Node};
use crate::plan::candidate::IndexAccess;
use crate::plan::cost;

/// Up to this many branches, the clauses outside the `$or` help to bound each of them.
const MAX_BRANCHES_WITH_OUTER_CLAUSES: usize = 32;

/// The scans for the first `$or` in which every branch has an index. They settle no clause.
pub(in crate::plan) fn branches<'a>(filter: &Filter, context: &Context<'a>) -> Result<Option<Vec<IndexAccess<'a>>>> {
    'clauses: for (position, clause) in filter.clauses() {
        let Node::Or(branches) = clause else { continue };
        let has_few = branches.len() <= MAX_BRANCHES_WITH_OUTER_CLAUSES;
        let mut scans = Vec::new();
        for branch in branches {
            context.interrupt.tick()?;
            let outer = filter.clauses().take_while(|_| has_few).filter(|&(other, _)| other != position);
            let clauses = branch.conjuncts().iter().chain(outer.map(|(_, clause)| clause)).enumerate();
            let usable = IndexAccess::usable(context.source, filter.collation(), clauses);
            let narrowing = usable.filter(IndexAccess::narrows_the_search).collect();
            let Some(scan) = cost::fewest_keys(narrowing, context.source) else { continue 'clauses };
            scans.push(scan);
        }
        return Ok(Some(scans));
    }
    Ok(None)
}
