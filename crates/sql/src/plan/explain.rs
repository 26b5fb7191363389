//! A plan as the lines of `EXPLAIN`.

use super::{Node, Run};
use crate::Result;
use crate::expr::{Expr, Op};

/// What one operator has to say beneath its heading.
pub struct Explanation<'a, 'r> {
    pub run: &'a mut Run<'r>,
    names: &'a [String],
    has_run: bool,
    lines: Vec<String>,
    only_input: Option<usize>,
}

impl Explanation<'_, '_> {
    pub fn print(&self, expr: &Expr) -> String {
        expr.print(self.names)
    }

    pub fn note(&mut self, line: String) {
        self.lines.push(format!("  {line}"));
    }

    pub fn detail<'e>(&mut self, label: &str, exprs: impl IntoIterator<Item = &'e Expr>, separator: &str) {
        let printed: Vec<_> = exprs.into_iter().map(|expr| self.print(expr)).collect();
        if !printed.is_empty() {
            self.note(format!("{label}: {}", printed.join(separator)));
        }
    }

    /// Of inputs that are alternatives. Once the plan has run, those that were used are shown instead.
    pub fn show_only_input(&mut self, place: usize) {
        self.only_input = Some(place);
    }

    pub fn subplan(&mut self, label: &str, plan: &Node) -> Result<()> {
        self.note(label.to_owned());
        let lines = plan.explain(self.run, self.names, self.has_run)?;
        self.lines.extend(beneath(lines).map(|line| format!("  {line}")));
        Ok(())
    }
}

fn beneath(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().enumerate().map(|(place, line)| format!("{}{line}", if place == 0 { "  ->  " } else { "      " }))
}

impl Node {
    /// An operator with an empty heading is left out, and its input takes its place.
    pub fn explain(&self, run: &mut Run<'_>, names: &[String], has_run: bool) -> Result<Vec<String>> {
        let mut explanation = Explanation { run, names, has_run, lines: Vec::new(), only_input: None };
        let heading = self.operator.explain(&mut explanation)?;
        let mut subqueries = Vec::new();
        for expr in self.operator.expressions() {
            expr.any(&mut |part| {
                if let Op::Subquery(subquery) = &part.op {
                    subqueries.push(subquery.clone());
                }
                false
            });
        }
        subqueries.iter().try_for_each(|subquery| explanation.subplan("Subquery", &subquery.plan))?;
        let Explanation { run, lines: details, only_input, .. } = explanation;
        let (runs, rows) = self.counts.get();
        let is_shown = |(place, input): &(usize, &Node)| {
            only_input.is_none_or(|only| if has_run && runs > 0 { input.counts.get().0 > 0 } else { only == *place })
        };
        let inputs =
            self.inputs.iter().enumerate().filter(is_shown).map(|(_, input)| input.explain(run, names, has_run));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        if heading.is_empty() && details.is_empty() && inputs.len() == 1 {
            return Ok(inputs.remove(0));
        }
        let heading =
            if heading.is_empty() { if only_input.is_some() { "Lookup" } else { "Result" } } else { &heading };
        let actual =
            if has_run { format!(" (actual rows={} loops={runs})", rows / runs.max(1)) } else { String::new() };
        let heading = format!("{heading}  (rows={:.0}){actual}", self.estimated_rows.max(1.0));
        Ok([heading].into_iter().chain(details).chain(inputs.into_iter().flat_map(beneath)).collect())
    }
}
