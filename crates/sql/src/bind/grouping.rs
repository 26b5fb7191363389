//! `GROUP BY`: its keys and sets, and the rewriting of all that follows it to read only keys and aggregates.

use sqlparser::ast::{self, GroupByExpr};

use super::expr::unsupported;
use super::select::Clauses;
use super::{Binder, Clause, Columns};
use crate::expr::{self, Expr, Slot, Slots};
use crate::plan::{Aggregate, Compute, Node, Operator, Step};
use crate::{Datum, Result, Type};

const MOST_SETS: usize = 4096;

#[derive(Default)]
pub(super) struct Grouping {
    keys: Vec<Expr>,
    /// Each has places in `keys`. Empty if there is no `GROUP BY`.
    sets: Vec<Vec<usize>>,
}

pub(super) struct Grouped {
    aggregate: Aggregate,
    groupings: Compute,
}

impl Grouped {
    pub fn reads(&self) -> Slots {
        expr::reads(self.aggregate.expressions())
    }

    pub fn above(self, input: Node) -> Node {
        let rows = if self.aggregate.keys.is_empty() { 1.0 } else { (input.estimated_rows / 4.0).max(1.0) };
        let node = input.then(self.aggregate).estimating(rows);
        if self.groupings.0.is_empty() { node } else { node.then(self.groupings) }
    }
}

impl Binder<'_> {
    pub(super) fn grouping(&mut self, group_by: &GroupByExpr) -> Result<Grouping> {
        let items = match group_by {
            GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            other => return Err(unsupported(other)),
        };
        let mut grouping = Grouping { keys: Vec::new(), sets: vec![Vec::new(); items.len().min(1)] };
        for item in items {
            let mut places = |list: &[ast::Expr]| {
                list.iter().map(|key| self.key(key, &mut grouping.keys)).collect::<Result<Vec<_>>>()
            };
            let mut units =
                |lists: &[Vec<ast::Expr>]| lists.iter().map(|list| places(list)).collect::<Result<Vec<_>>>();
            let choices = match item {
                ast::Expr::GroupingSets(sets) => units(sets)?,
                ast::Expr::Rollup(lists) => {
                    units(lists).map(|units| (0..=units.len()).rev().map(|kept| units[..kept].concat()).collect())?
                }
                ast::Expr::Cube(lists) => {
                    ensure!(
                        lists.len() <= MOST_SETS.ilog2() as usize,
                        TOO_COMPLEX,
                        "there can be at most {MOST_SETS} grouping sets"
                    );
                    let with_or_without = |sets: Vec<Vec<usize>>, unit: Vec<usize>| {
                        sets.into_iter().flat_map(|set| [[&set[..], &unit].concat(), set]).collect()
                    };
                    units(lists)?.into_iter().fold(vec![Vec::new()], with_or_without)
                }
                ast::Expr::Tuple(list) => vec![places(list)?],
                single => vec![places(std::slice::from_ref(single))?],
            };
            ensure!(
                grouping.sets.len() * choices.len() <= MOST_SETS,
                TOO_COMPLEX,
                "there can be at most {MOST_SETS} grouping sets"
            );
            grouping.sets =
                grouping.sets.iter().flat_map(|set| choices.iter().map(|choice| [&set[..], choice].concat())).collect();
        }
        Ok(grouping)
    }

    /// A name means an input column before it means an output.
    fn key(&mut self, syntax: &ast::Expr, keys: &mut Vec<Expr>) -> Result<usize> {
        let is_input = if let ast::Expr::Identifier(name) = syntax { self.is_input(name) } else { Ok(false) };
        let output = is_input.and_then(|is_input| if is_input { Ok(None) } else { self.output(syntax) });
        let output = output.map_err(|error| self.locate(error, syntax))?;
        let key = output.map_or_else(|| self.in_clause(Clause::Plain, |binder| binder.expr(syntax)), Ok)?;
        let block = self.block();
        let mut late = Slots::from_iter(
            block.aggregations.iter().map(|(slot, _)| *slot).chain(block.windows.iter().map(|window| window.slot)),
        );
        late.extend(
            block.groupings.iter().map(|(slot, _)| *slot).chain(block.expansion.iter().flat_map(Operator::writes)),
        );
        if !key.reads().is_disjoint(&late) {
            return Err(self.locate(
                error!(GROUPING, "GROUP BY cannot hold an aggregate, a window or a function that gives rows"),
                syntax,
            ));
        }
        let place = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
        keys.extend((place == keys.len()).then_some(key));
        Ok(place)
    }

    /// The fields that have one value for each value of `key`: those within it, or all if it identifies a document.
    fn determined_by(&self, key: &Expr) -> Vec<Slot> {
        let Some((scan, path)) = self.path_of(key).filter(|_| key.as_slot().is_some()) else { return Vec::new() };
        let is_own = self.blocks.last().is_some_and(|block| {
            block.relations.iter().any(|relation| matches!(relation.columns, Columns::Open(own) if own == scan))
        });
        let (table, fields) = (&self.scans[scan].table, &self.scans[scan].fields);
        let identifies = matches!(&path[..], [Step::Name(name)] if name == "_id" && !table.outline.is_view || table.is_primary_key(name));
        fields
            .iter()
            .filter(|field| is_own && (identifies || field.path.starts_with(&path)))
            .map(|field| field.slot)
            .collect()
    }

    /// `None` if the block is not grouped.
    pub(super) fn group(&mut self, clauses: &mut Clauses) -> Result<Option<Grouped>> {
        let (Grouping { keys, mut sets }, inputs) = (std::mem::take(&mut clauses.grouping), self.input_slots());
        let (aggregations, groupings) =
            (std::mem::take(&mut self.block().aggregations), std::mem::take(&mut self.block().groupings));
        if sets.is_empty() && aggregations.is_empty() && groupings.is_empty() && clauses.having.is_none() {
            return Ok(None);
        }
        sets.resize(sets.len().max(1), Vec::new());
        let determined: Vec<_> = keys.iter().map(|key| self.determined_by(key)).collect();
        let mut slot_for = |key: &Expr| {
            key.as_slot()
                .filter(|slot| inputs.contains(slot))
                .unwrap_or_else(|| self.new_slot(key.print(&self.slot_names)))
        };
        let mut keys: Vec<_> = keys.into_iter().map(|key| (slot_for(&key), key)).collect();

        let (block, mut read) = (self.block(), Slots::new());
        let mut later: Vec<_> = block.outputs.iter_mut().map(|(_, expr)| expr).chain(&mut clauses.having).collect();
        later.extend(clauses.order.iter_mut().chain(&mut clauses.distinct_on).map(|key| &mut key.expr));
        later.extend(
            block.expansion.iter_mut().flat_map(|expansion| &mut expansion.calls).flat_map(|(_, args, _)| args),
        );
        for window in &mut block.windows {
            later.extend(
                window
                    .partition
                    .iter_mut()
                    .chain(&mut window.order)
                    .map(|key| &mut key.expr)
                    .chain(window.call.arguments_mut()),
            );
        }
        for expr in later {
            expr.replace(&mut |part| {
                keys.iter().find(|(_, key)| key == part).map(|(slot, _)| Expr::slot(*slot, part.kind))
            });
            read.extend(expr.reads());
        }
        for slot in read.intersection(&inputs) {
            if keys.iter().all(|(key, _)| key != slot) {
                let ungrouped = || {
                    error!(
                        GROUPING,
                        "column \"{}\" must appear in the GROUP BY clause or be used in an aggregate function",
                        self.slot_names[*slot]
                    )
                };
                let by = determined.iter().position(|slots| slots.contains(slot)).ok_or_else(ungrouped)?;
                sets.iter_mut().filter(|set| set.contains(&by)).for_each(|set| set.push(keys.len()));
                keys.push((*slot, Expr::slot(*slot, Type::Unknown)));
            }
        }

        let set_slot = self.new_slot("grouping set");
        let mut computed = Vec::new();
        for (slot, args) in groupings {
            let places = args.iter().map(|arg| keys.iter().position(|(_, key)| key == arg)).collect::<Option<Vec<_>>>();
            let places = places.ok_or_else(|| error!(GROUPING, "arguments to GROUPING must be keys of GROUP BY"))?;
            let bits = |set: &Vec<usize>| {
                Datum::int(places.iter().fold(0, |bits, place| bits << 1 | i64::from(!set.contains(place))))
            };
            let by_set = Expr::constant(Datum::array(&Vec::from_iter(sets.iter().map(bits)))?);
            computed.push((slot, self.call("element", vec![by_set, Expr::slot(set_slot, Type::Int4)])?));
        }
        let masks = sets.iter().map(|set| (0..keys.len()).map(|place| set.contains(&place)).collect()).collect();
        let sets = (sets.len() > 1 || !computed.is_empty()).then_some((set_slot, masks));
        Ok(Some(Grouped { aggregate: Aggregate { keys, sets, aggregations }, groupings: Compute(computed) }))
    }
}
