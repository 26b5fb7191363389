//! Uses a partial index only when it is certain to hold every document that the query matches.

use skink_value::{Collation, Kind};

use crate::filter::{Filter, Node, Predicate, Test};
use crate::plan::bounds::{Arrays, Translator};

/// Whether a document for which all of `known` hold must match `partial`. False may mean "cannot tell".
pub(in crate::plan) fn is_implied(partial: &Filter, known: &[&Node], collation: &Collation) -> bool {
    let collations_agree = collation == partial.collation();
    let translator = Translator { arrays: Arrays::None, collation: partial.collation(), collations_agree };
    partial.clauses().all(|(_, clause)| follows(clause, known, translator))
}

fn follows(goal: &Node, known: &[&Node], translator: Translator<'_>) -> bool {
    match goal {
        Node::And(goals) => goals.iter().all(|goal| follows(goal, known, translator)),
        Node::Or(goals) if goals.iter().any(|goal| follows(goal, known, translator)) => true,
        _ => known.iter().any(|fact| match (fact, goal) {
            (Node::Or(branches), _) => {
                branches.iter().all(|branch| follows(goal, &Vec::from_iter(branch.conjuncts()), translator))
            }
            (Node::Path(given), Node::Path(wanted)) if given.path == wanted.path => {
                let means_the_same = translator.collations_agree || matches!(wanted.test, Test::Type(_));
                is_narrower(given, wanted, translator) || (means_the_same && fact.is_same_as(goal))
            }
            _ => false,
        }),
    }
}

/// Whether every value that passes one test passes the other.
fn is_narrower(given: &Predicate, wanted: &Predicate, translator: Translator<'_>) -> bool {
    if matches!(wanted.test, Test::Exists) {
        return matches!(given.test.passes(None, translator.collation), Ok(false));
    }
    let allowed = translator.test(&given.test).zip(translator.test(&wanted.test));
    let is_exact = matches!(&wanted.test, Test::Type(kinds) if fills_its_ranks(kinds));
    allowed
        .is_some_and(|(given, wanted)| (is_exact || wanted.is_exact) && given.intervals.is_subset_of(&wanted.intervals))
}

/// Whether a value's key is enough to show that it is of one of these types. A missing field has the key of a null.
fn fills_its_ranks(kinds: &[Kind]) -> bool {
    let shares_rank = |other: &Kind| kinds.iter().any(|kind| kind.rank() == other.rank());
    let mut alike = (0..=u8::MAX).filter_map(Kind::from_tag).filter(shares_rank);
    alike.all(|kind| kinds.contains(&kind) && !matches!(kind, Kind::Null | Kind::Undefined))
}
