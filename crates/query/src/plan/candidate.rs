//! The ways to reach a selection's documents.

use std::cell::OnceCell;

use skink_value::Collation;
use skink_value::key::Direction;

use super::bounds::{Bounds, Constraints};
use super::rules::cover::{self, Cover};
use super::rules::order::{self, ScanOrder};
use super::rules::partial;
use super::{Selection, wildcard};
use crate::filter::{ClauseSet, Filter, Node};
use crate::index::{Index, IndexKind};
use crate::{Plan, Source};

/// Part of one index.
pub(super) struct IndexAccess<'a> {
    pub index: &'a Index,
    /// A wildcard index as this scan sees it.
    pub view: Option<Box<Index>>,
    pub bounds: Bounds,
    /// The clauses that need no testing afterwards.
    pub settled: ClauseSet,
    /// Filled in only if a choice depends on it.
    pub estimated_keys: OnceCell<u64>,
}

impl<'a> IndexAccess<'a> {
    pub fn new(index: &'a Index, bounds: Bounds) -> Self {
        Self { index, view: None, bounds, settled: ClauseSet::default(), estimated_keys: OnceCell::new() }
    }

    /// What says how to read the keys.
    pub fn shape(&self) -> &Index {
        self.view.as_deref().unwrap_or(self.index)
    }

    fn within(index: &'a Index, constraints: Constraints) -> Self {
        Self { settled: constraints.settled, ..Self::new(index, Bounds::new(&index.spec, constraints.fields)) }
    }

    pub fn whole(index: &'a Index) -> Self {
        Self::within(index, Constraints::none(index))
    }

    /// `None` if the clauses say nothing of the index, or if it may lack a document that they match.
    pub fn for_clauses<'n>(
        index: &'a Index,
        collation: &Collation,
        clauses: impl Iterator<Item = (usize, &'n Node)> + Clone,
    ) -> Option<Self> {
        let constraints = Constraints::find(index, collation, clauses.clone());
        if let Some(filter) = index.spec.partial_filter() {
            let known: Vec<_> = clauses.map(|(_, clause)| clause).collect();
            let constraints = constraints.unwrap_or_else(|| Constraints::none(index));
            return partial::is_implied(filter, &known, collation).then(|| Self::within(index, constraints));
        }
        let constraints = constraints.filter(|constraints| !index.spec.is_sparse() || constraints.suit_sparse_index)?;
        Some(Self::within(index, constraints))
    }

    /// The scans that the clauses allow, of any index that is not a text or geospatial one.
    pub fn usable<'n>(
        index: &'a Index,
        collation: &Collation,
        clauses: impl Iterator<Item = (usize, &'n Node)> + Clone,
    ) -> Vec<Self> {
        match index.spec.kind() {
            IndexKind::Plain | IndexKind::Hashed(_) => Vec::from_iter(Self::for_clauses(index, collation, clauses)),
            IndexKind::Wildcard(wildcard) => wildcard::scans(index, wildcard, collation, clauses),
            IndexKind::Text(_) | IndexKind::Geo(_) => Vec::new(),
        }
    }

    /// Whether it is likely to lead to fewer documents than the collection has.
    pub fn narrows_the_search(&self) -> bool {
        !self.bounds.covers_whole_index() || !holds_every_document(self.index)
    }

    /// Whether each range holds one entry at most.
    pub fn is_lookup(&self) -> bool {
        self.index.spec.is_unique() && self.bounds.are_whole_keys
    }
}

pub(super) fn visible_indexes(source: &dyn Source) -> impl Iterator<Item = &Index> {
    source.indexes().iter().filter(|index| is_visible(index))
}

pub(super) fn is_visible(index: &Index) -> bool {
    !index.spec.is_hidden() && !matches!(index.spec.kind(), IndexKind::Geo(_) | IndexKind::Text(_))
}

pub(super) fn holds_every_document(index: &Index) -> bool {
    matches!(index.spec.kind(), IndexKind::Plain | IndexKind::Hashed(_))
        && !index.spec.is_sparse()
        && index.spec.partial_filter().is_none()
}

pub(super) enum Access<'a> {
    Collection(Direction),
    Index {
        scan: IndexAccess<'a>,
        order: ScanOrder,
        covering: Option<Cover>,
    },
    Union(Vec<IndexAccess<'a>>),
    /// Operators that a special kind of index has built, which test the whole filter. They read about `rows` documents.
    Built {
        plan: Plan,
        rows: u64,
    },
}

pub(super) struct Candidate<'a> {
    pub access: Access<'a>,
    /// What is left to test.
    pub residual: Filter,
    pub needs_sort: bool,
}

impl<'a> Candidate<'a> {
    /// For a way that settles no clause and gives no order.
    pub fn plain(access: Access<'a>, selection: &Selection<'_>) -> Self {
        Self { access, residual: selection.filter.clone(), needs_sort: selection.sort.is_some() }
    }

    pub fn index(scan: IndexAccess<'a>, selection: &Selection<'_>) -> Self {
        let residual = selection.filter.without(scan.settled);
        let sort = selection.sort.as_ref().map_or(&[][..], |sort| sort.fields());
        let spec = &scan.shape().spec;
        let is_sorted_by = |field: usize| sort.iter().any(|wanted| wanted.path == spec.fields()[field].path);
        let orders_alike = selection.filter.collation() == spec.collation()
            || !(0..spec.fields().len()).any(|field| is_sorted_by(field) && scan.bounds.may_hold_strings(spec, field));
        let order = order::find(scan.shape(), &scan.bounds, sort).filter(|_| orders_alike);
        let is_merged = order.is_some_and(|order| order.merged_fields > 0);
        let covering = selection.paths_read.as_ref().filter(|_| !is_merged).and_then(|read| {
            let sorted = sort.iter().filter(|_| order.is_none()).map(|field| &field.path);
            cover::find(scan.shape(), &scan.bounds, read.iter().chain(residual.paths_read()?).chain(sorted))
        });
        let access = Access::Index { scan, order: order.unwrap_or_default(), covering };
        Self { access, residual, needs_sort: order.is_none() }
    }
}
