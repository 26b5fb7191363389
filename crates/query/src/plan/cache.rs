//! Remembers, for each shape of query, which indexes could serve it. The choice among those is costed every time.
//!
//! A shape is a filter's operators and paths without their values, its collation, and the sort. It is known by a hash.
//!
//! Invariants: a cache belongs to one list of indexes, and is dropped with it. It rules out only plain indexes, which
//! no query needs, so even two shapes with one hash could cost time and never change an answer.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::time::SystemTime;

use skink_value::{DocBuf, DocWriter, FieldPath, doc};

use super::Selection;
use super::candidate::is_visible;
use crate::Context;
use crate::filter::{Node, Test};
use crate::index::{Index, IndexKind};

/// With fewer, looking at each index takes about as long as looking up the shape.
const FEWEST_INDEXES: usize = 6;

const MOST_SHAPES: usize = 256;

/// A full cache takes in one of this many new shapes, so that a stream of them costs little and a frequent one gets in.
const ADMIT_ONE_IN: u32 = 32;

const LARGEST_EXAMPLE: usize = 1024;

#[derive(Default)]
pub struct PlanCache(RwLock<foldhash::HashMap<Shape, CachedShape>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape(u64);

#[derive(Clone, Debug)]
pub struct CachedShape {
    pub shape: Shape,
    pub created: SystemTime,
    /// The first query of this shape, unless it was too large to keep.
    pub example: Option<DocBuf>,
    relevant: Places,
}

/// A bit for each place in a list of indexes. Any past the last bit is a member.
#[derive(Clone, Copy, Debug)]
struct Places(u64);

impl Places {
    const ALL: Self = Self(u64::MAX);

    fn select(self, indexes: &[Index]) -> impl Iterator<Item = &Index> {
        let is_member = move |place: usize| self.0.checked_shr(place as u32).is_none_or(|bits| bits & 1 == 1);
        let members = indexes.iter().enumerate().filter(move |&(place, _)| is_member(place));
        members.map(|(_, index)| index).filter(|index| is_visible(index))
    }
}

/// The indexes that are worth considering.
pub(super) fn relevant_indexes<'s>(
    selection: &Selection<'_>,
    context: &Context<'s>,
) -> impl Iterator<Item = &'s Index> + use<'s> {
    let indexes = context.source.indexes();
    let cache = context.source.plan_cache().filter(|_| indexes.len() >= FEWEST_INDEXES);
    cache.map_or(Places::ALL, |cache| cache.relevant(selection, indexes)).select(indexes)
}

impl PlanCache {
    fn relevant(&self, selection: &Selection<'_>, indexes: &[Index]) -> Places {
        let (shape, shapes) = (Shape::of(selection), self.0.read().unwrap_or_else(PoisonError::into_inner));
        if let Some(cached) = shapes.get(&shape) {
            return cached.relevant;
        }
        let is_admitted = shapes.len() < MOST_SHAPES || fastrand::u32(..ADMIT_ONE_IN) == 0;
        drop(shapes);
        if !is_admitted {
            return Places::ALL;
        }
        let places = indexes.iter().zip(0..u64::BITS).filter(|(index, _)| may_serve(index, selection));
        let relevant = Places(places.map(|(_, place)| 1 << place).sum());
        let example = Some(example(selection)).filter(|example| example.size() <= LARGEST_EXAMPLE);
        let mut shapes = self.lock();
        if shapes.len() >= MOST_SHAPES
            && let Some(oldest) = shapes.values().min_by_key(|cached| cached.created).map(|cached| cached.shape)
        {
            shapes.remove(&oldest);
        }
        shapes.insert(shape, CachedShape { shape, created: SystemTime::now(), example, relevant });
        relevant
    }

    /// The oldest first.
    pub fn shapes(&self) -> Vec<CachedShape> {
        let mut shapes: Vec<_> = self.lock().values().cloned().collect();
        shapes.sort_by_key(|cached| cached.created);
        shapes
    }

    /// Forgets one shape, or all.
    pub fn clear(&self, only: Option<Shape>) {
        self.lock().retain(|&shape, _| only.is_some_and(|only| only != shape));
    }

    fn lock(&self) -> RwLockWriteGuard<'_, foldhash::HashMap<Shape, CachedShape>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CachedShape {
    /// `indexes` are those that the cache belongs to.
    pub fn relevant<'a>(&self, indexes: &'a [Index]) -> impl Iterator<Item = &'a Index> + use<'a> {
        self.relevant.select(indexes)
    }
}

fn example(selection: &Selection<'_>) -> DocBuf {
    let sort = selection.sort.as_ref().map(|sort| sort.to_doc()).unwrap_or_default();
    let mut example = doc! { "query": selection.filter.to_doc(), "sort": sort };
    if let Some(collation) = selection.filter.collation().as_doc() {
        example.push("collation", collation);
    }
    example
}

/// It reads nothing that is not part of the shape.
fn may_serve(index: &Index, selection: &Selection<'_>) -> bool {
    let fields = index.spec.fields();
    let has = |path: &FieldPath| fields.iter().any(|field| field.path.parts().first() == path.parts().first());
    !matches!(index.spec.kind(), IndexKind::Plain)
        || index.spec.partial_filter().is_some()
        || selection.filter.clauses().any(|(_, clause)| may_test(clause, &has))
        || selection.sort.as_ref().is_some_and(|sort| sort.fields().iter().any(|field| has(&field.path)))
}

fn may_test(node: &Node, is_indexed: &impl Fn(&FieldPath) -> bool) -> bool {
    match node {
        Node::And(nodes) | Node::Or(nodes) => nodes.iter().any(|node| may_test(node, is_indexed)),
        Node::Not(node) => may_test(node, is_indexed),
        Node::Path(predicate) => is_indexed(&predicate.path),
        _ => true,
    }
}

fn hasher() -> impl Hasher {
    foldhash::quality::FixedState::default().build_hasher()
}

impl Shape {
    pub fn of(selection: &Selection<'_>) -> Self {
        let mut state = hasher();
        state.write_u64(hash_in_any_order(selection.filter.clauses().map(|(_, clause)| clause)));
        selection.filter.collation().as_doc().map(|collation| collation.as_bytes()).hash(&mut state);
        for field in selection.sort.iter().flat_map(|sort| sort.fields()) {
            (field.path.dotted(), discriminant(&field.direction)).hash(&mut state);
        }
        Self(state.finish())
    }

    /// The fields by which tools match an `explain` to an entry of the cache.
    pub fn write(self, report: &mut DocWriter<'_>) {
        let hash = format!("{:08X}", self.0 >> 32);
        report.push("queryHash", &hash).push("planCacheShapeHash", &hash).push("planCacheKey", &hash);
    }
}

fn hash_in_any_order<'a>(nodes: impl Iterator<Item = &'a Node>) -> u64 {
    nodes.map(hash_node).fold(0, u64::wrapping_add)
}

fn hash_node(node: &Node) -> u64 {
    let mut state = hasher();
    discriminant(node).hash(&mut state);
    match node {
        Node::And(nodes) | Node::Or(nodes) => state.write_u64(hash_in_any_order(nodes.iter())),
        Node::Not(node) => state.write_u64(hash_node(node)),
        Node::Path(predicate) => {
            (predicate.path.dotted(), discriminant(&predicate.test)).hash(&mut state);
            if let Test::Compare(comparison, _) = &predicate.test {
                discriminant(comparison).hash(&mut state);
            }
        }
        _ => {}
    }
    state.finish()
}
