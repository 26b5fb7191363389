//! Finds a filter's predicates on an index's fields, and decides which of them one key must satisfy together.
//!
//! Two predicates that pass through the same array may be met by different elements, and so by different keys. They
//! can both bound a scan only if an `$elemMatch` around both holds them to one element.

use skink_value::{BString, Collation, Kind, Value, array_index, key};
use smallvec::SmallVec;

use super::Bounds;
use super::intervals::{Interval, Intervals};
use super::predicate::{Allowed, Arrays, Translator};
use crate::filter::{ClauseSet, Comparison, ElementTest, Node, Predicate, Test};
use crate::index::{Index, IndexKind, hashed};

/// Combining predicates takes quadratic time. Any past this many are tested on the documents instead.
const MAX_CONSTRAINTS: usize = 64;

/// What a filter says about an index's keys.
pub(in crate::plan) struct Constraints {
    /// For each field, in ascending keys. `None` is unconstrained.
    pub fields: Vec<Option<Intervals>>,
    /// The clauses that hold for every document with such a key.
    pub settled: ClauseSet,
    /// Whether every document that matches has such a key in which some field is not missing.
    pub suit_sparse_index: bool,
    /// A bit for each field of which that is so, if the index leaves out missing values.
    present: u64,
}

/// The `$elemMatch` operators around a predicate, outermost first, each with the number of parts in its whole path.
type Enclosing<'a> = SmallVec<[(&'a ElementTest, usize); 1]>;

struct Constraint<'a> {
    field: usize,
    allowed: Allowed,
    /// The top-level clause that it stands for.
    clause: Option<usize>,
    requires_existence: bool,
    enclosing: Enclosing<'a>,
}

impl Constraints {
    /// `None` if no clause bears on the index.
    pub fn find<'a>(
        index: &Index,
        collation: &Collation,
        clauses: impl Iterator<Item = (usize, &'a Node)>,
    ) -> Option<Self> {
        let collations_agree = collation == index.spec.collation();
        let mut search = Search { index, collations_agree, found: Vec::new(), enclosing: Enclosing::new() };
        for (position, clause) in clauses {
            for (field, key_field) in index.spec.fields().iter().enumerate() {
                search.visit(clause, field, Some(key_field.path.parts()), Some(position));
            }
        }
        let mut found = search.found;
        if found.is_empty() {
            return None;
        }
        // Where two exclude each other, an earlier field and an equality narrow the scan most.
        found.sort_by_key(|constraint| (constraint.field, !constraint.allowed.intervals.are_points()));
        if !index.multikey.is_empty() {
            for candidate in std::mem::take(&mut found) {
                if found.iter().all(|accepted| are_compatible(index, accepted, &candidate)) {
                    found.push(candidate);
                }
            }
        }
        Some(Self::combine(index, found))
    }

    pub fn none(index: &Index) -> Self {
        Self {
            fields: vec![None; index.spec.fields().len()],
            settled: ClauseSet::default(),
            suit_sparse_index: false,
            present: 0,
        }
    }

    pub fn requires_presence(&self, field: usize) -> bool {
        self.present >> field & 1 == 1
    }

    /// Whether the field may hold a value of the kind.
    pub fn allows(&self, field: usize, kind: Kind) -> bool {
        let of_kind = Intervals::from(Interval::of_kind(kind));
        self.fields[field].as_ref().is_none_or(|allowed| !allowed.intersection(&of_kind).is_empty())
    }

    /// For a field that has no collation.
    pub fn pin(&mut self, field: usize, value: Value<'_>) {
        self.fields[field] = Some(Interval::point(value, Collation::simple()).into());
    }

    /// For a field that holds dotted paths: allows `root` and those beneath it.
    pub fn allow_paths_within(&mut self, field: usize, root: &[u8]) {
        let mut beneath = Vec::new();
        key::encode_string_prefix(&[root, b"."].concat(), &mut beneath);
        let itself = Interval::point(Value::String(root.into()), Collation::simple());
        self.fields[field] = Some([itself, Interval::starting_with(&beneath)].into_iter().collect());
    }

    fn combine(index: &Index, found: Vec<Constraint<'_>>) -> Self {
        let mut combined = Self::none(index);
        let spec = &index.spec;
        let omits_missing = spec.is_sparse() || matches!(spec.kind(), IndexKind::Wildcard(_));
        for Constraint { field, allowed: Allowed { intervals, is_exact }, clause, requires_existence, .. } in found {
            let allows_missing = || {
                let null = if is_hashed(index, field) { hashed(Value::Null, spec.collation()) } else { Value::Null };
                intervals.locate(&Interval::point(null, spec.collation()).start.prefix).is_ok()
            };
            if requires_existence || (omits_missing && !allows_missing()) {
                combined.suit_sparse_index = true;
                combined.present |= 1 << field;
            }
            if let Some(clause) = clause.filter(|_| is_exact) {
                combined.settled.insert(clause);
            }
            let so_far = &mut combined.fields[field];
            if !intervals.is_everything() {
                *so_far = Some(so_far.as_ref().map(|so_far| so_far.intersection(&intervals)).unwrap_or(intervals));
            }
        }
        combined
    }
}

fn is_hashed(index: &Index, field: usize) -> bool {
    matches!(index.spec.kind(), IndexKind::Hashed(hashed) if *hashed == field)
}

/// Hashes have no order and may collide, so they can only find what may be equal.
fn hashes(test: &Test, is_negated: bool, translator: Translator<'_>) -> Option<Allowed> {
    let point = |value: Value<'_>| {
        let can_hash = translator.collations_agree || !Bounds::is_collated(value);
        can_hash.then(|| Interval::point(hashed(value, translator.collation), translator.collation))
    };
    let intervals = match (test, is_negated) {
        (Test::Compare(Comparison::Eq, value), false) => point(value.get())?.into(),
        (Test::In(set), false) if set.patterns.is_empty() => {
            set.values.iter().map(|value| point(value.get())).collect::<Option<_>>()?
        }
        (Test::Exists, false) => Interval::everything().into(),
        (Test::Exists, true) => point(Value::Null)?.into(),
        _ => return None,
    };
    Some(Allowed { intervals, is_exact: false })
}

fn are_compatible(index: &Index, a: &Constraint<'_>, b: &Constraint<'_>) -> bool {
    let parts = |constraint: &Constraint<'_>| index.spec.fields()[constraint.field].path.parts();
    let shared = parts(a).iter().zip(parts(b)).take_while(|(a, b)| a == b).count();
    let common = a.enclosing.iter().zip(&b.enclosing).take_while(|(a, b)| std::ptr::eq(a.0, b.0));
    let pinned = common.last().map_or(0, |(enclosing, _)| enclosing.1);
    !(pinned..shared).any(|part| index.multikey.at(a.field, part) || index.multikey.at(b.field, part))
}

struct Search<'a, 'i> {
    index: &'i Index,
    collations_agree: bool,
    found: Vec<Constraint<'a>>,
    enclosing: Enclosing<'a>,
}

impl<'a> Search<'a, '_> {
    /// `rest` is the field's path from where `node` stands, or `None` if `node` tests an element of the field itself.
    fn visit(&mut self, node: &'a Node, field: usize, rest: Option<&[BString]>, clause: Option<usize>) {
        let (Predicate { path, test }, is_negated) = match node {
            Node::Path(predicate) => (predicate, false),
            Node::Not(inner) if let Node::Path(predicate) = &**inner => (predicate, true),
            _ => return,
        };
        let Some(beyond) = rest.map_or(Some(&[][..]), |rest| rest.strip_prefix(path.parts())) else { return };
        let translator = Translator {
            arrays: self.arrays(field),
            collation: self.index.spec.collation(),
            collations_agree: self.collations_agree,
        };
        if let Test::ElemMatch(element_test) = test {
            if !is_negated && rest.is_some() && translator.arrays != Arrays::Positional {
                self.visit_element(element_test, field, beyond);
            }
        } else if beyond.is_empty()
            && self.found.len() < MAX_CONSTRAINTS
            && let Some(allowed) = match is_negated {
                _ if is_hashed(self.index, field) => hashes(test, is_negated, translator),
                true => translator.negation(test),
                false => translator.test(test),
            }
        {
            let requires_existence = !is_negated && matches!(test, Test::Exists | Test::Type(_));
            self.found.push(Constraint {
                field,
                allowed,
                clause,
                requires_existence,
                enclosing: self.enclosing.clone(),
            });
        }
    }

    fn visit_element(&mut self, test: &'a ElementTest, field: usize, beyond: &[BString]) {
        let (node, rest) = match (test, beyond) {
            (ElementTest::Value(node), []) => (node, None),
            (ElementTest::Fields(node), [_, ..]) => (node, Some(beyond)),
            _ => return,
        };
        self.enclosing.push((test, self.index.spec.fields()[field].path.parts().len() - beyond.len()));
        node.conjuncts().iter().for_each(|conjunct| self.visit(conjunct, field, rest, None));
        self.enclosing.pop();
    }

    fn arrays(&self, field: usize) -> Arrays {
        let multikey = &self.index.multikey;
        if !multikey.in_field(field) {
            return Arrays::None;
        }
        let parts = self.index.spec.fields()[field].path.parts();
        let mut after_arrays = (1..parts.len()).filter(|&part| multikey.at(field, part - 1)).peekable();
        if after_arrays.peek().is_none() {
            Arrays::AtEnd
        } else if after_arrays.any(|part| array_index(&parts[part]).is_some()) {
            Arrays::Positional
        } else {
            Arrays::OnTheWay
        }
    }
}
