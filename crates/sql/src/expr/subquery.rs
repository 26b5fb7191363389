//! A query within an expression. It runs again only when the outer columns that it reads have changed.

use std::rc::Rc;

use super::Slot;
use super::eval::{any, not};
use crate::datum::compare::Comparison;
use crate::plan::{HashTable, Memo, Node, Run};
use crate::{Datum, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Exists,
    Value,
    Array,
    /// Whether the expression's arguments so compare with any row.
    Any(Comparison),
}

pub struct Subquery {
    pub demand: Demand,
    pub plan: Node,
    pub outputs: Vec<Slot>,
    value: Memo<Datum>,
    rows: Memo<HashTable>,
}

impl Subquery {
    pub fn new(demand: Demand, plan: Node, outputs: Vec<Slot>) -> Self {
        Self { demand, value: Memo::of(&plan), rows: Memo::of(&plan), plan, outputs }
    }

    pub fn depends_on(&self) -> &[Slot] {
        self.value.depends_on()
    }

    pub(super) fn eval(&self, needle: &[Datum], run: &mut Run<'_>) -> Result<Datum> {
        match self.demand {
            Demand::Any(comparison) => self.compare(comparison, needle, run).map(Datum::truth),
            _ => self.value.get(run, |run| self.compute(run)).map(|value| Datum::clone(&value)),
        }
    }

    fn compute(&self, run: &mut Run<'_>) -> Result<Datum> {
        if self.demand == Demand::Exists {
            return Ok(Datum::Bool(!self.plan.run(run, &mut |_| Ok(false))?));
        }
        let (mut values, mut bytes) = (Vec::new(), 0);
        self.plan.run(run, &mut |run| {
            let is_welcome = self.demand == Demand::Array || values.is_empty();
            ensure!(is_welcome, CARDINALITY, "more than one row returned by a subquery used as an expression");
            values.push(run.slots[self.outputs[0]].clone());
            bytes += run.slots[self.outputs[0]].footprint();
            crate::datum::check_size(bytes / 4).map(|()| true)
        })?;
        if self.demand == Demand::Array { Datum::array(&values) } else { Ok(values.pop().unwrap_or_default()) }
    }

    pub fn table(&self, run: &mut Run<'_>) -> Result<Rc<HashTable>> {
        self.rows.get(run, |run| {
            let mut table = HashTable::new(self.outputs.len(), run.store.workspace());
            self.plan.run(run, &mut |run| {
                let row = run.values(&self.outputs);
                table.insert(HashTable::hash(&row), row).map(|()| true)
            })?;
            table.finish()
        })
    }

    fn compare(&self, comparison: Comparison, needle: &[Datum], run: &mut Run<'_>) -> Result<Option<bool>> {
        let table = self.table(run)?;
        let test = |place: usize| {
            run.store.call.interrupt.tick()?;
            let row = table.rows.get(place)?;
            let pairs = needle.iter().zip(&row[..]);
            match comparison {
                Comparison::NotEqual => any(pairs.map(|(a, b)| Ok(comparison.test(a, b)))),
                _ => any(pairs.map(|(a, b)| Ok(not(comparison.test(a, b))))).map(not),
            }
        };
        let is_hashable =
            comparison == Comparison::Equal && !needle.iter().any(|part| matches!(part, Datum::Untyped(_)));
        // A lone NULL makes the answer unknown whatever it meets, so one row with a NULL, or for a NULL, is enough.
        let enough = if needle.len() == 1 { 1 } else { usize::MAX };
        match HashTable::hash(needle) {
            Some(hash) if is_hashable => any(table.find(hash).chain(table.keyless().take(enough)).map(test)),
            None => any((0..table.rows.len()).take(enough).map(test)),
            Some(_) => any((0..table.rows.len()).map(test)),
        }
    }
}
