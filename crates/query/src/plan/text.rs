//! Plans for a filter with `$text`, which only a text index can answer.

use std::sync::Arc;

use skink_value::key::Direction;
use skink_value::{Result, Value, bail, ensure, error};

use super::bounds::{Bounds, Constraints};
use super::candidate::{Access, Candidate, IndexAccess};
use super::operators::{IndexScan, TextMatch};
use super::{Selection, rules};
use crate::Context;
use crate::filter::{ClauseSet, Comparison, Filter, Node, Predicate, Test};
use crate::index::{Index, IndexKind};
use crate::text::{Search, TextIndex, TextQuery};

/// The scan for each term has its own copies of the leading fields' values.
const MOST_PREFIX_BYTES: usize = 16 << 20;

pub(super) fn plan<'s>(selection: &Selection<'_>, query: &TextQuery, context: &Context<'s>) -> Result<Candidate<'s>> {
    let (filter, source) = (&selection.filter, context.source);
    let Some((index, text)) = source.indexes().iter().find_map(|index| match index.spec.kind() {
        IndexKind::Text(text) => Some((index, text)),
        _ => None,
    }) else {
        bail!(IndexNotFound, "text index required for $text query: {} has none", source.namespace().as_str())
    };
    let has_hint = selection.hint.is_some_and(|hint| hint.as_doc().is_none_or(|pattern| !pattern.is_empty()));
    ensure!(!has_hint, BadValue, "$text cannot go with a hint or a sort by $natural");
    ensure!(!index.spec.is_hidden(), NoQueryExecutionPlans, "the text index {} is hidden", index.spec.name());

    let mut scans = Scans { index, text, search: query.bind(text), filter, terms: Vec::new(), others: Vec::new() };
    scans.add(&filter.clauses().map(|(_, clause)| clause).collect::<Vec<_>>(), context)?;
    let mut settled = ClauseSet::default();
    let top_level = filter.clauses().filter(|(_, clause)| matches!(clause, Node::Text(_)));
    top_level.for_each(|(position, _)| settled.insert(position));
    let plan = TextMatch::new(scans.search, text.term_field + 1, scans.terms, scans.others, filter.without(settled));
    Ok(Candidate::plain(Access::Built { plan: Box::new(plan), rows: source.document_count() }, selection))
}

/// Scans that between them meet every document that matches.
struct Scans<'a> {
    index: &'a Index,
    text: &'a TextIndex,
    search: Arc<Search>,
    filter: &'a Filter,
    terms: Vec<IndexScan>,
    /// For the other branches of each `$or` around the `$text`.
    others: Vec<IndexScan>,
}

impl Scans<'_> {
    /// Adds the scans for a conjunction.
    fn add(&mut self, clauses: &[&Node], context: &Context<'_>) -> Result<()> {
        let with_text = clauses.iter().find(|&&clause| matches!(TextQuery::among([clause]), Ok(Some(_))));
        let branches = match with_text {
            Some(Node::Or(branches)) => branches,
            Some(_) => return self.add_terms(clauses),
            None => {
                let conjuncts = clauses.iter().copied();
                if let Some(scan) = rules::union::narrowest(conjuncts, self.filter.collation(), None, context.source) {
                    self.others.push(IndexScan::new(scan, Direction::Ascending).for_fetching(false));
                    return Ok(());
                }
                let Some(Node::Or(branches)) = clauses.iter().find(|clause| matches!(clause, Node::Or(_))) else {
                    bail!(NoQueryExecutionPlans, "with $text in an $or, each of the other branches needs an index")
                };
                branches
            }
        };
        branches.iter().try_for_each(|branch| self.add(&Vec::from_iter(branch.conjuncts()), context))
    }

    fn add_terms(&mut self, clauses: &[&Node]) -> Result<()> {
        let (spec, collation) = (&self.index.spec, self.filter.collation());
        let is_complete =
            spec.partial_filter().is_none_or(|partial| rules::partial::is_implied(partial, clauses, collation));
        ensure!(
            is_complete,
            NoQueryExecutionPlans,
            "the text index {} is partial, and the filter may match more",
            spec.name()
        );
        let (mut constraints, mut prefix_size) = (Constraints::none(self.index), 0);
        for (position, field) in spec.fields()[..self.text.term_field].iter().enumerate() {
            let pinned = clauses.iter().find_map(|clause| match clause {
                Node::Path(Predicate { path, test: Test::Compare(Comparison::Eq, value) }) if *path == field.path => {
                    Some(value.get()).filter(|&value| collation.is_simple() || !Bounds::is_collated(value))
                }
                _ => None,
            });
            let missing = || {
                error!(NoQueryExecutionPlans, "the text index {} needs an equality on '{}'", spec.name(), field.path)
            };
            let pinned = pinned.ok_or_else(missing)?;
            prefix_size += skink_value::ValueBuf::new(pinned).payload().len();
            constraints.pin(position, pinned);
        }
        ensure!(
            prefix_size.saturating_mul(self.search.index_terms.len()) <= MOST_PREFIX_BYTES,
            ExceededMemoryLimit,
            "the search's terms, times the size of the values before them in the index, exceed {MOST_PREFIX_BYTES} bytes"
        );
        for term in &self.search.index_terms {
            constraints.pin(self.text.term_field, Value::string(term));
            let access = IndexAccess::new(self.index, Bounds::new(spec, constraints.fields.clone()));
            self.terms.push(IndexScan::new(access, Direction::Ascending).for_fetching(false).with_repeats());
        }
        Ok(())
    }
}
