//! Query filters, as `find` and `$match` take them.
//!
//! `parse` and `operators` build a tree of [`Node`]s, `traverse` finds the values at a path, and [`Test`] judges each.

mod bits;
mod element;
mod mismatch;
mod near;
mod node;
mod operators;
mod parse;
mod position;
mod print;
pub(crate) mod regex;
mod schema;
mod set;
mod test;
mod traverse;

use std::sync::Arc;

use skink_value::{BStr, Collation, Doc, DocBuf, FieldPath, Layout, Result, Value};

pub use element::ElementFilter;
pub(crate) use element::ElementTest;
pub use mismatch::Mismatch;
pub use near::refuse_near;
use node::Subject;
pub(crate) use node::{Node, Predicate};
use parse::{Parser, Place};
pub(crate) use test::{Comparison, Test};
pub(crate) use traverse::for_each_value;

use crate::geo::Near;
use crate::{Band, Scope};

/// Every filter operator that Skink implements.
pub fn operator_names() -> impl Iterator<Item = &'static str> {
    operators::names().chain(parse::PATHLESS)
}

/// A compiled filter. `Send + Sync`; clones share the compiled form.
#[derive(Clone, Debug)]
pub struct Filter {
    compiled: Arc<Compiled>,
    /// Clauses that are known to hold, and so are not tested.
    settled: ClauseSet,
}

#[derive(Debug)]
struct Compiled {
    /// All of these must hold. None is itself an `And`.
    clauses: Vec<Node>,
    /// The position of the `$near` among them.
    near: Option<usize>,
    collation: Collation,
}

/// Some of a filter's top-level clauses, by position. Only the first 64 can be members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClauseSet(u64);

impl ClauseSet {
    pub fn insert(&mut self, position: usize) {
        self.0 |= Self::bit(position);
    }

    #[inline]
    pub fn contains(self, position: usize) -> bool {
        self.0 & Self::bit(position) != 0
    }

    #[inline]
    fn bit(position: usize) -> u64 {
        if position < u64::BITS as usize { 1 << position } else { 0 }
    }
}

impl Filter {
    pub fn parse(spec: &Doc, scope: &Scope) -> Result<Self> {
        Self::parse_in(Place::Query, spec, scope)
    }

    /// For `arrayFilters` and partial indexes, where `$expr` is `QueryFeatureNotAllowed`.
    pub fn parse_without_expr(spec: &Doc, scope: &Scope) -> Result<Self> {
        Self::parse_in(Place::Restricted, spec, scope)
    }

    /// An upsert takes all that a query does but `$expr`.
    pub fn parse_for_upsert(spec: &Doc, scope: &Scope) -> Result<Self> {
        Self::parse_in(Place::Upsert, spec, scope)
    }

    /// For a collection's validator, which may not leave a document's fate to chance.
    pub fn parse_validator(spec: &Doc, scope: &Scope) -> Result<Self> {
        Self::parse_in(Place::Validator, spec, scope)
    }

    fn parse_in(place: Place, spec: &Doc, scope: &Scope) -> Result<Self> {
        let clauses = Parser { scope, place }.clauses(spec)?;
        near::refuse_if(!matches!(place, Place::Query | Place::Upsert) && clauses.iter().any(near::is_in))?;
        Ok(Self::from_clauses(near::find(&clauses)?, clauses, scope.collation()))
    }

    fn from_clauses(near: Option<usize>, clauses: Vec<Node>, collation: &Collation) -> Self {
        Self {
            compiled: Arc::new(Compiled { clauses, near, collation: collation.clone() }),
            settled: ClauseSet::default(),
        }
    }

    /// The filter that every document matches.
    pub fn everything(scope: &Scope) -> Self {
        Self::from_clauses(None, Vec::new(), scope.collation())
    }

    /// Whether there is nothing to test.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.clauses().next().is_none()
    }

    #[inline]
    pub fn matches(&self, document: &Doc) -> Result<bool> {
        self.holds_for(Subject::document(document))
    }

    /// For the next document of a scan, to which it moves the layout.
    #[inline]
    pub(crate) fn matches_next(&self, document: &Doc, layout: &mut Layout) -> Result<bool> {
        layout.move_to(document);
        self.holds_for(Subject::Scanned(document, layout))
    }

    /// Whether a document would match if it had `value` under each of [`Self::top_level_fields`].
    /// This is how an array filter tests an element.
    pub fn matches_as_field(&self, value: Value<'_>) -> Result<bool> {
        self.holds_for(Subject::Field(value))
    }

    #[inline]
    fn holds_for<'a>(&'a self, mut subject: Subject<'a>) -> Result<bool> {
        for (_, clause) in self.clauses() {
            if !clause.matches(&mut subject, self.collation())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Why `document` does not match, if it does not. This is slower than [`Self::matches`].
    pub fn mismatch(&self, document: &Doc) -> Option<Mismatch> {
        self.clauses().find_map(|(_, clause)| Mismatch::find(clause, document, self.collation()))
    }

    /// The array position through which `document` matches, which the positional `$` stands for.
    pub fn matched_position(&self, document: &Doc) -> Result<Option<usize>> {
        position::find(&self.compiled.clauses, document, self.collation())
    }

    /// The fields that the filter pins to one value, which an upsert copies into its new document.
    pub fn equalities(&self) -> Vec<(&FieldPath, Value<'_>)> {
        self.compiled.clauses.iter().filter_map(Node::as_equality).collect()
    }

    /// The paths that the filter reads, unless it needs the whole document.
    pub fn paths_read(&self) -> Option<Vec<&FieldPath>> {
        let mut paths = Vec::new();
        self.clauses().all(|(_, clause)| clause.collect_paths(&mut paths)).then_some(paths)
    }

    /// The distinct first parts of the filter's paths.
    pub fn top_level_fields(&self) -> Vec<&BStr> {
        let paths = self.paths_read().unwrap_or_default();
        let mut names: Vec<&BStr> = paths.iter().map(|path| path.parts()[0].as_ref()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The filter in normal form, as `explain` shows it.
    pub fn to_doc(&self) -> DocBuf {
        print::conjunction(&self.clauses().map(|(_, clause)| clause).collect::<Vec<_>>())
    }

    /// Whether the two have the same clauses, in any order.
    pub fn is_equivalent_to(&self, other: &Filter) -> bool {
        let within = |part: &Filter, whole: &Filter| {
            part.clauses().all(|(_, ours)| whole.clauses().any(|(_, theirs)| ours.is_same_as(theirs)))
        };
        within(self, other) && within(other, self)
    }

    #[inline]
    pub fn collation(&self) -> &Collation {
        &self.compiled.collation
    }

    /// The top-level clauses that are still to be tested, with their positions.
    #[inline]
    pub(crate) fn clauses(&self) -> impl Iterator<Item = (usize, &Node)> + Clone {
        self.compiled.clauses.iter().enumerate().filter(|&(position, _)| !self.settled.contains(position))
    }

    /// What a match lies within. Clauses after one that can fail have no say, as ruling a document out would hide its error.
    pub(crate) fn bands(&self) -> Vec<Band> {
        let mut bands = Vec::new();
        for (_, clause) in self.clauses().take_while(|(_, clause)| !clause.can_fail()) {
            if let Node::Path(Predicate { path, test: Test::Compare(comparison, operand) }) = clause {
                Band::new(path, *comparison, operand.get()).into_iter().for_each(|band| band.add_to(&mut bands));
            }
        }
        bands
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.clauses().any(|(_, clause)| clause.can_fail())
    }

    /// The `$near` clause, which only a plan can answer.
    #[inline]
    pub(crate) fn near(&self) -> Option<(&FieldPath, &Near)> {
        match &self.compiled.clauses[self.compiled.near?] {
            Node::Path(Predicate { path, test: Test::Near(near) }) => Some((path, near)),
            _ => None,
        }
    }

    /// What is left to test of a document for which `settled` hold.
    pub(crate) fn without(&self, settled: ClauseSet) -> Self {
        Self { compiled: Arc::clone(&self.compiled), settled: ClauseSet(self.settled.0 | settled.0) }
    }
}
