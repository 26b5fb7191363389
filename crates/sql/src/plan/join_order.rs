//! Plans a `FROM` clause: the order of its items, where each condition is tested, and how each item is looked up.

use std::cell::Cell;

use super::estimate::{Estimate, GUESSED_SELECTIVITY};
use super::join::{FullJoin, Matching, Probe};
use super::{Join, Memo, Node, Origin, Run, Scan};
use crate::Result;
use crate::datum::compare::Comparison;
use crate::expr::{Expr, Op, Slot, Slots, reads};

/// Costs, in documents read by a scan.
const QUERY_COST: f64 = 25.0;
const FETCH_COST: f64 = 4.0;
const BUILD_COST: f64 = 2.0;

/// With more items than this, only the order that begins with the first is tried.
const MOST_STARTS: usize = 16;

pub enum Source {
    /// A place in [`Planner::scans`].
    Table(usize),
    Plan(Node, Vec<Slot>),
    Inner(Vec<Source>, Vec<Expr>),
    Left(Box<[Source; 2]>, Vec<Expr>),
    Full(Box<[Source; 2]>, Vec<Expr>),
}

pub struct Planner<'a, 'r> {
    pub scans: &'a [Scan],
    pub run: &'a mut Run<'r>,
    /// Whether to estimate even where there is no choice to make.
    pub wants_estimates: bool,
}

enum Access {
    Table(Box<Scan>),
    Plan(Node),
}

struct Item {
    access: Access,
    slots: Slots,
    /// What must be joined before it.
    needs: Slots,
    /// Whether its rows depend on those, and not only which of its rows match.
    is_lateral: bool,
    /// For the right side of a left join: its `ON`, less what concerns it alone.
    optional_on: Option<Vec<Condition>>,
    estimate: Estimate,
}

struct Condition {
    expr: Expr,
    reads: Slots,
    selectivity: f64,
}

impl Condition {
    fn new(expr: Expr) -> Self {
        Self { reads: expr.reads(), expr, selectivity: GUESSED_SELECTIVITY }
    }

    /// Best tested last, on as few rows as can be.
    fn is_costly(&self) -> bool {
        self.expr.is_volatile()
            || self.expr.any(&mut |part| matches!(&part.op, Op::Subquery(query) if !query.depends_on().is_empty()))
    }
}

/// One step of an order.
#[derive(Clone, Copy)]
struct Step {
    item: usize,
    cost: f64,
    rows: f64,
    expects_to_build: bool,
    queries_before_building: u64,
}

impl Planner<'_, '_> {
    /// `wanted` has the slots that are read by what follows.
    pub fn plan(&mut self, source: Source, conditions: Vec<Expr>, wanted: &Slots) -> Result<(Node, Slots)> {
        let (mut items, mut conditions) = (Vec::new(), conditions.into_iter().map(Condition::new).collect());
        let mut wanted = wanted.clone();
        self.add_reads(&source, &mut wanted);
        self.flatten(source, &mut items, &mut conditions, &wanted)?;
        let own: Slots = items.iter().flat_map(|item| &item.slots).copied().collect();
        let is_single = items.len() == 1;
        for item in &mut items {
            let is_local = |condition: &mut Condition| {
                let is_about_it = !condition.reads.is_empty() && condition.reads.is_subset(&item.slots);
                is_about_it && (is_single || !condition.is_costly())
            };
            let local: Vec<_> = item.optional_on.as_mut().unwrap_or(&mut conditions).extract_if(.., is_local).collect();
            self.restrict(item, local, !is_single || self.wants_estimates)?;
            item.is_lateral = item.needs.intersection(&own).any(|slot| !item.slots.contains(slot));
            item.needs.extend(item.optional_on.iter().flatten().flat_map(|condition| &condition.reads));
            item.needs = &(&item.needs & &own) - &item.slots;
        }
        wanted.extend(conditions.iter().flat_map(|condition| &condition.reads));
        let (mut last, mut conditions): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| condition.is_costly() || condition.reads.is_disjoint(&own));
        if !is_single || self.wants_estimates {
            for place in 0..items.len() {
                let mut on = items[place].optional_on.take();
                self.weigh(on.as_deref_mut().unwrap_or_default(), &items)?;
                items[place].optional_on = on;
            }
            self.weigh(&mut conditions, &items)?;
        }

        let order = best_order(&items, &conditions, &own)?;
        let mut items: Vec<_> = items.into_iter().map(Some).collect();
        let (mut joined, mut missing) = (None::<Node>, own.clone());
        for step in order {
            let Some(mut item) = items[step.item].take() else { continue };
            missing = &missing - &item.slots;
            let ready = conditions.extract_if(.., |condition| condition.reads.is_disjoint(&missing));
            let ready: Vec<_> = ready.map(|condition| condition.expr).collect();
            let (inner, padded) =
                (item.slots.clone(), item.optional_on.as_ref().map(|_| Vec::from_iter(item.slots.clone())));
            let (on, after) = match item.optional_on.take() {
                Some(on) => (on.into_iter().map(|condition| condition.expr).collect(), ready),
                None => (ready, Vec::new()),
            };
            let outer_rows = joined.as_ref().map(|outer| outer.estimated_rows);
            let node = look_up(item, on, step, outer_rows, &wanted);
            let node = match joined.or_else(|| padded.is_some().then(Node::unit)) {
                Some(outer) => Node::new(Join { padded, inner }, [outer, node]),
                None => node,
            };
            joined = Some(node.estimating(step.rows).filtered(after));
        }
        last.sort_by_key(Condition::is_costly);
        Ok((joined.unwrap_or_else(Node::unit).filtered(last.into_iter().map(|condition| condition.expr)), own))
    }

    /// Adds what the parts of `source` read of one another.
    fn add_reads(&self, source: &Source, slots: &mut Slots) {
        let (parts, conditions): (&[Source], &[Expr]) = match source {
            Source::Table(_) => (&[], &[]),
            Source::Plan(node, _) => return slots.extend(node.depends_on()),
            Source::Inner(parts, conditions) => (parts, conditions),
            Source::Left(parts, conditions) | Source::Full(parts, conditions) => (&parts[..], conditions),
        };
        slots.extend(reads(conditions));
        parts.iter().for_each(|part| self.add_reads(part, slots));
    }

    fn slots_of(&self, source: &Source) -> Slots {
        match source {
            Source::Table(place) => self.scans[*place].fields.iter().map(|field| field.slot).collect(),
            Source::Plan(_, slots) => slots.iter().copied().collect(),
            Source::Inner(parts, _) => parts.iter().flat_map(|part| self.slots_of(part)).collect(),
            Source::Left(parts, _) | Source::Full(parts, _) => {
                parts.iter().flat_map(|part| self.slots_of(part)).collect()
            }
        }
    }

    fn flatten(
        &mut self,
        source: Source,
        items: &mut Vec<Item>,
        conditions: &mut Vec<Condition>,
        wanted: &Slots,
    ) -> Result<()> {
        match source {
            Source::Inner(parts, on) => {
                conditions.splice(0..0, on.into_iter().map(Condition::new));
                parts.into_iter().try_for_each(|part| self.flatten(part, items, conditions, wanted))?;
            }
            Source::Left(parts, on) => {
                let (optional, [left, right]) = (self.slots_of(&parts[1]), *parts);
                if conditions.iter().any(|condition| rejects_nulls(&condition.expr, &optional)) {
                    return self.flatten(Source::Inner(vec![left, right], on), items, conditions, wanted);
                }
                self.flatten(left, items, conditions, wanted)?;
                let item = self.item(right, conditions, wanted)?;
                items.push(Item { optional_on: Some(on.into_iter().map(Condition::new).collect()), ..item });
            }
            other => items.push(self.item(other, conditions, wanted)?),
        }
        Ok(())
    }

    fn item(&mut self, source: Source, conditions: &[Condition], wanted: &Slots) -> Result<Item> {
        let slots = self.slots_of(&source);
        let wanted =
            || wanted.iter().chain(conditions.iter().flat_map(|condition| &condition.reads)).copied().collect();
        let access = match source {
            Source::Table(place) => Access::Table(Box::new(self.scans[place].clone())),
            Source::Plan(node, _) => Access::Plan(node),
            Source::Full(parts, on) => {
                let ([left, right], wanted) = (*parts, wanted());
                let (left, outer) = self.plan(left, Vec::new(), &wanted)?;
                let (right, inner) = self.plan(right, Vec::new(), &wanted)?;
                let is_lateral = !right.depends_on().is_disjoint(&outer);
                ensure!(!is_lateral, INVALID_REFERENCE, "the right side of a FULL JOIN cannot refer to its left side");
                let join = FullJoin { matching: matching(on, &inner, &inner), outer: outer.into_iter().collect() };
                Access::Plan(Node::new(join, [left, right]))
            }
            nested => Access::Plan(self.plan(nested, Vec::new(), &wanted())?.0),
        };
        let (needs, rows) = match &access {
            Access::Table(scan) => (Slots::new(), scan.documents()),
            Access::Plan(node) => (node.depends_on(), node.estimated_rows),
        };
        Ok(Item { access, slots, needs, is_lateral: false, optional_on: None, estimate: Estimate { read: rows, rows } })
    }

    fn restrict(&mut self, item: &mut Item, local: Vec<Condition>, wants_estimate: bool) -> Result<()> {
        item.estimate.rows = (item.estimate.rows * GUESSED_SELECTIVITY.powi(local.len() as i32)).max(1.0);
        let (costly, cheap): (Vec<_>, Vec<_>) = local.into_iter().partition(|condition| condition.expr.has_subquery());
        let local = cheap.into_iter().chain(costly).map(|condition| condition.expr);
        match &mut item.access {
            Access::Table(scan) => {
                scan.conditions.extend(local);
                item.estimate = if wants_estimate { scan.estimate(self.run)? } else { item.estimate };
            }
            Access::Plan(node) => *node = std::mem::replace(node, Node::unit()).filtered(local),
        }
        Ok(())
    }

    /// An equality passes one pair in as many as the more varied side has values.
    fn weigh(&mut self, conditions: &mut [Condition], items: &[Item]) -> Result<()> {
        let mut weighed: Vec<(Vec<usize>, f64)> = Vec::new();
        for condition in
            conditions.iter_mut().filter(|condition| matches!(condition.expr.op, Op::Compare(Comparison::Equal)))
        {
            let (mut values, mut sides) = (1.0f64, Vec::new());
            for (place, item) in items.iter().enumerate().filter(|(_, item)| !item.slots.is_disjoint(&condition.reads))
            {
                sides.push(place);
                values = values.max(match &item.access {
                    Access::Table(scan) => {
                        match condition.expr.args.iter().find_map(|side| scan.field(side.as_slot()?)) {
                            Some(field) => scan.distinct_values(field, self.run)?,
                            None => scan.documents(),
                        }
                    }
                    Access::Plan(_) => item.estimate.read,
                });
            }
            // The parts of a composite key are not independent: together they have no more values than a side has rows.
            let most = sides.iter().map(|place| items[*place].estimate.read).fold(f64::MAX, f64::min);
            let earlier: f64 =
                weighed.iter().filter(|(others, _)| *others == sides).map(|(_, values)| values).product();
            values = if earlier > 1.0 { values.min(most / earlier).max(1.0) } else { values };
            condition.selectivity = 1.0 / values;
            weighed.push((sides, values));
        }
        Ok(())
    }
}

fn rejects_nulls(condition: &Expr, slots: &Slots) -> bool {
    let is_theirs = |side: &Expr| side.as_slot().is_some_and(|slot| slots.contains(&slot));
    match condition.op {
        Op::Compare(_) => condition.args.iter().any(is_theirs),
        Op::In => is_theirs(&condition.args[0]),
        _ => false,
    }
}

/// From each start, always joins next what leaves the fewest rows, and keeps the order that costs least.
fn best_order(items: &[Item], conditions: &[Condition], own: &Slots) -> Result<Vec<Step>> {
    let order_from = |start: usize| {
        let (mut order, mut missing) = (Vec::<Step>::new(), own.clone());
        while order.len() < items.len() {
            let is_next = |place: &usize| {
                let is_new =
                    if order.is_empty() { *place == start } else { order.iter().all(|step| step.item != *place) };
                is_new && items[*place].needs.is_disjoint(&missing)
            };
            let outer_rows = order.last().map(|step| step.rows);
            let steps =
                (0..items.len()).filter(is_next).map(|place| step(items, place, conditions, &missing, outer_rows));
            let best = steps.min_by(|a, b| a.rows.total_cmp(&b.rows).then(a.cost.total_cmp(&b.cost)))?;
            missing = &missing - &items[best.item].slots;
            order.push(best);
        }
        Some(order)
    };
    let cost = |order: &Vec<Step>| order.iter().map(|step| step.cost).sum::<f64>();
    let orders = (0..if items.len() > MOST_STARTS { 1 } else { items.len().max(1) }).filter_map(order_from);
    let best = orders.min_by(|a, b| cost(a).total_cmp(&cost(b)));
    best.ok_or_else(|| {
        error!(INVALID_REFERENCE, "the left side of a RIGHT JOIN cannot be referred to by its right side")
    })
}

fn step(items: &[Item], place: usize, conditions: &[Condition], missing: &Slots, outer_rows: Option<f64>) -> Step {
    let (item, outer) = (&items[place], outer_rows.unwrap_or(1.0));
    let is_ready = |condition: &&Condition| {
        !condition.reads.is_disjoint(&item.slots)
            && condition.reads.intersection(missing).all(|slot| item.slots.contains(slot))
    };
    let ready: Vec<_> = item.optional_on.as_deref().unwrap_or(conditions).iter().filter(is_ready).collect();
    let matches = item.estimate.rows * ready.iter().map(|condition| condition.selectivity).product::<f64>();
    let rows = outer * matches.max(if item.optional_on.is_some() { 1.0 } else { 0.0 });
    let keys = ready.iter().filter(|condition| key_sides(&condition.expr, &item.slots).is_some());
    let candidates = item.estimate.rows * keys.map(|condition| condition.selectivity).product::<f64>();
    let build = item.estimate.read + BUILD_COST * item.estimate.rows;
    let query = match &item.access {
        Access::Table(scan) => {
            let is_served = |condition: &&&Condition| {
                let operands = matches!(condition.expr.op, Op::Compare(_) | Op::Any(_)).then_some(&condition.expr.args);
                let mut fields = operands.into_iter().flatten().filter_map(|side| scan.field(side.as_slot()?));
                !matches!(condition.expr.op, Op::Compare(Comparison::NotEqual))
                    && fields.any(|field| scan.is_indexed(field))
            };
            // Where nothing has been weighed, an equality on an index is taken to be a narrow one.
            let fetched = |condition: &&Condition| match outer_rows {
                None => 1.0,
                Some(_) => FETCH_COST * scan.documents() * condition.selectivity,
            };
            QUERY_COST + ready.iter().filter(is_served).map(fetched).fold(item.estimate.read, f64::min)
        }
        Access::Plan(_) if !item.is_lateral => f64::INFINITY,
        Access::Plan(_) => item.estimate.read,
    };
    let by_hash = build + outer * (1.0 + candidates);
    let expects_to_build = !item.is_lateral && by_hash < outer * query;
    let cost = match outer_rows {
        // A subquery that runs for each outer row should begin where those rows lead.
        None if candidates < item.estimate.rows => candidates,
        None => item.estimate.read,
        Some(_) => rows + if expects_to_build { by_hash } else { outer * query },
    };
    let has_keys = candidates < item.estimate.rows || outer_rows.is_none();
    let break_even = if has_keys || query > item.estimate.read { (build / query).ceil() as u64 } else { u64::MAX };
    let queries_before_building = if expects_to_build && outer_rows.is_some() { 0 } else { break_even };
    Step {
        item: place,
        cost,
        rows: rows.max(1.0),
        expects_to_build: expects_to_build || break_even == 0,
        queries_before_building,
    }
}

/// The inner and the outer side of an equality that can be looked up in a hash table.
fn key_sides<'e>(condition: &'e Expr, inner: &Slots) -> Option<(&'e Expr, &'e Expr)> {
    let (Op::Compare(Comparison::Equal), [a, b]) = (&condition.op, &condition.args[..]) else { return None };
    let fits = |(inside, outside): &(&Expr, &Expr)| {
        let (inside, outside) = (inside.reads(), outside.reads());
        !inside.is_empty() && inside.is_subset(inner) && !outside.is_empty() && outside.is_disjoint(inner)
    };
    [(a, b), (b, a)].into_iter().find(fits).filter(|_| !condition.is_volatile())
}

fn matching(conditions: Vec<Expr>, inner: &Slots, wanted: &Slots) -> Matching {
    let keys = conditions.iter().filter_map(|condition| key_sides(condition, inner));
    let (inner_keys, outer_keys) = keys.map(|(inside, outside)| (inside.clone(), outside.clone())).unzip();
    Matching { inner_keys, outer_keys, conditions, kept: inner.intersection(wanted).copied().collect() }
}

/// The rows of `item` that satisfy `on`, which reads outer columns.
fn look_up(item: Item, on: Vec<Expr>, step: Step, outer_rows: Option<f64>, wanted: &Slots) -> Node {
    let matches = step.rows / outer_rows.unwrap_or(1.0);
    // A given document changes from one run to the next, and must not be remembered.
    let is_given = matches!(&item.access, Access::Table(scan) if matches!(scan.origin, Origin::Given(_)));
    let (whole, query) = match item.access {
        Access::Table(scan) => (Node::new(Scan::clone(&scan), []), Some(Node::new(*scan, []))),
        Access::Plan(node) => (node, None),
    };
    let (whole, matching) = (whole.estimating(item.estimate.rows), matching(on, &item.slots, wanted));
    if is_given || item.is_lateral || (outer_rows.is_none() && matching.inner_keys.is_empty()) {
        return whole.filtered(matching.conditions);
    }
    let query = query.map(|query| query.filtered(matching.conditions.clone()).estimating(matches));
    let queries_left = Cell::new(if query.is_some() { step.queries_before_building } else { 0 });
    let expects_to_build = step.expects_to_build || queries_left.get() <= 3 && outer_rows.is_none() || query.is_none();
    let probe = Probe { matching, table: Memo::of(&whole), queries_left, expects_to_build };
    Node::new(probe, Vec::from_iter([whole].into_iter().chain(query))).estimating(matches)
}
