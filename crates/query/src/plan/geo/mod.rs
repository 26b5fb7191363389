//! Plans that read a geospatial index.
//!
//! A cell says only where a location may be, so these plans settle no clause: each document meets the whole filter.

mod nearest;

use skink_value::{BString, Collation, Result, array_index, bail, ensure};

use super::bounds::{Bounds, Constraints, Intervals};
use super::candidate::{Access, Candidate, IndexAccess};
use super::hint::Hint;
use super::rules::partial;
use super::rules::union::narrowest;
use super::{Selection, cost};
use crate::Context;
use crate::filter::{ElementTest, Node, Test};
use crate::geo::{GeoIndex, GeoTest, Near};
use crate::index::Index;
use nearest::Nearest;

/// The only way to run the selection, if its filter or its hint needs a geospatial index.
pub(super) fn required<'s>(
    selection: &Selection<'_>,
    hint: Option<&Hint<'s>>,
    context: &Context<'s>,
) -> Result<Option<Candidate<'s>>> {
    let hinted = match hint {
        Some(&Hint::Index(index)) => GeoAccess::of(index),
        _ => None,
    };
    let access = match (selection.filter.near(), hinted) {
        (Some((path, near)), _) => nearest(selection, path.parts(), near, hint, context)?,
        (None, Some(geo)) => {
            let (clauses, collation) = (clauses_of(selection), selection.filter.collation());
            let whole = || Some(geo.access(geo.other_fields(&clauses, collation)));
            geo.within(&clauses, collation).or_else(whole).map(scan_of)
        }
        (None, None) => None,
    };
    Ok(access.map(|access| Candidate::plain(access, selection)))
}

/// Ways to run the selection that compete with the others on cost.
pub(super) fn candidates<'s>(selection: &Selection<'_>, context: &Context<'s>) -> Result<Vec<Candidate<'s>>> {
    if GeoAccess::visible(context).next().is_none() {
        return Ok(Vec::new());
    }
    let (clauses, collation) = (clauses_of(selection), selection.filter.collation());
    let mut accesses: Vec<_> = scans_for(&clauses, collation, context).into_iter().map(scan_of).collect();
    for clause in clauses {
        if let Node::Or(branches) = clause {
            accesses.extend(union(branches, collation, context)?);
        }
    }
    Ok(accesses.into_iter().map(|access| Candidate::plain(access, selection)).collect())
}

fn clauses_of<'a>(selection: &'a Selection<'_>) -> Vec<&'a Node> {
    selection.filter.clauses().map(|(_, clause)| clause).collect()
}

fn scan_of(scan: IndexAccess<'_>) -> Access<'_> {
    Access::Index { scan, order: Default::default(), covering: None }
}

fn scans_for<'s>(clauses: &[&Node], collation: &Collation, context: &Context<'s>) -> Vec<IndexAccess<'s>> {
    let usable = GeoAccess::visible(context).filter(|geo| geo.holds_all_that_match(clauses, collation));
    usable.filter_map(|geo| geo.within(clauses, collation)).collect()
}

/// A scan for each branch of an `$or`, if all have one and some need a geospatial index.
fn union<'s>(branches: &[Node], collation: &Collation, context: &Context<'s>) -> Result<Option<Access<'s>>> {
    let (mut scans, mut is_geospatial) = (Vec::new(), false);
    for branch in branches {
        context.interrupt.tick()?;
        let mut usable = scans_for(&Vec::from_iter(branch.conjuncts()), collation, context);
        is_geospatial |= !usable.is_empty();
        usable.extend(narrowest(branch.conjuncts().iter(), collation, None, context.source));
        let Some(scan) = cost::fewest_keys(usable, context.source) else { return Ok(None) };
        scans.push(scan);
    }
    Ok(is_geospatial.then_some(Access::Union(scans)))
}

/// `None` if the collection does not exist.
fn nearest<'s>(
    selection: &Selection<'_>,
    path: &[BString],
    near: &Near,
    hint: Option<&Hint<'s>>,
    context: &Context<'s>,
) -> Result<Option<Access<'s>>> {
    ensure!(!matches!(hint, Some(Hint::Natural(_))), BadValue, "$near gives its own order, so $natural cannot");
    if context.source.indexes().is_empty() {
        return Ok(None);
    }
    let (clauses, collation) = (clauses_of(selection), selection.filter.collation());
    let searches = GeoAccess::visible(context).filter_map(|geo| {
        let fields = geo.index.spec.fields();
        let field = geo.kind.fields.iter().copied().find(|&field| fields[field].path.parts() == path)?;
        let others = geo.other_fields(&clauses, collation);
        let is_reached = match hint {
            Some(Hint::Index(hinted)) => hinted.id == geo.index.id,
            _ => {
                field == 0 || others[0].is_some() || clauses.iter().any(|&clause| tests(clause, fields[0].path.parts()))
            }
        };
        (is_reached && near.suits(geo.kind) && geo.holds_all_that_match(&clauses, collation))
            .then_some((geo, field, others))
    });
    let rank = |(geo, field, others): &(GeoAccess<'_>, usize, Vec<Option<Intervals>>)| {
        let is_direct = others[..*field].iter().all(|allowed| allowed.as_ref().is_some_and(Intervals::are_points));
        (is_direct, others.iter().flatten().count(), !geo.kind.is_flat())
    };
    let Some((geo, field, others)) = searches.max_by_key(rank) else {
        bail!(
            NoQueryExecutionPlans,
            "unable to find index for $geoNear query: '{}' needs a 2dsphere index for a GeoJSON point, a 2d index for \
             $near with a pair, or either for $nearSphere with a pair",
            bstr::join(".", path).escape_ascii()
        )
    };
    near.check_center(geo.kind)?;
    let plan = Box::new(Nearest::new(geo.index, field, others, near.clone(), selection.filter.clone()));
    Ok(Some(Access::Built { plan, rows: context.source.document_count() }))
}

fn tests(clause: &Node, path: &[BString]) -> bool {
    match clause {
        Node::Path(predicate) => predicate.path.parts() == path,
        Node::Not(inner) => tests(inner, path),
        _ => false,
    }
}

/// A test that some location at `path` must pass for the clause to hold.
fn geo_test<'n>(clause: &'n Node, path: &[BString]) -> Option<&'n GeoTest> {
    let Node::Path(predicate) = clause else { return None };
    match (&predicate.test, path.strip_prefix(predicate.path.parts())?) {
        (Test::Geo(test), []) => Some(test),
        (Test::ElemMatch(test), rest) => match (&**test, rest) {
            (ElementTest::Value(Node::Path(inner)), []) if let Test::Geo(test) = &inner.test => Some(test),
            (ElementTest::Fields(node), [next, ..]) if array_index(next).is_none() => {
                node.conjuncts().iter().find_map(|clause| geo_test(clause, rest))
            }
            _ => None,
        },
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct GeoAccess<'s> {
    index: &'s Index,
    kind: &'s GeoIndex,
}

impl<'s> GeoAccess<'s> {
    fn of(index: &'s Index) -> Option<Self> {
        Some(Self { index, kind: GeoIndex::of(&index.spec)? })
    }

    fn visible(context: &Context<'s>) -> impl Iterator<Item = Self> + use<'s> {
        context.source.indexes().iter().filter_map(Self::of).filter(|geo| !geo.index.spec.is_hidden())
    }

    /// Given that they have a location in it.
    fn holds_all_that_match(self, clauses: &[&Node], collation: &Collation) -> bool {
        self.index.spec.partial_filter().is_none_or(|filter| partial::is_implied(filter, clauses, collation))
    }

    /// What the clauses allow in each field that is not geospatial.
    fn other_fields(self, clauses: &[&Node], collation: &Collation) -> Vec<Option<Intervals>> {
        let found = Constraints::find(self.index, collation, clauses.iter().copied().enumerate());
        let mut fields = found.unwrap_or_else(|| Constraints::none(self.index)).fields;
        self.kind.fields.iter().for_each(|&field| fields[field] = None);
        fields
    }

    fn access(self, fields: Vec<Option<Intervals>>) -> IndexAccess<'s> {
        IndexAccess::new(self.index, Bounds::new(&self.index.spec, fields))
    }

    /// `None` unless a clause confines one of the geospatial fields.
    fn within(self, clauses: &[&Node], collation: &Collation) -> Option<IndexAccess<'s>> {
        let mut fields = self.other_fields(clauses, collation);
        for &field in &self.kind.fields {
            let path = self.index.spec.fields()[field].path.parts();
            let mut tests = clauses.iter().filter_map(|clause| geo_test(clause, path));
            let ids = tests.find_map(|test| self.kind.ids_for(test, self.index.multikey.in_field(field)));
            fields[field] = ids.as_deref().map(Intervals::of_cells);
        }
        self.kind.fields.iter().any(|&field| fields[field].is_some()).then(|| self.access(fields))
    }
}
