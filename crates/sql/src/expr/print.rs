//! Expressions as `EXPLAIN` shows them.

use super::{Demand, Expr, Op};
use crate::Datum;

impl Expr {
    /// `names` has one for each slot.
    pub fn print(&self, names: &[String]) -> String {
        let args: Vec<_> = self.args.iter().map(|arg| arg.print(names)).collect();
        let infix = |operator: &str| format!("({})", args.join(&format!(" {operator} ")));
        let call = |name: &str| format!("{name}({})", args.join(", "));
        match &self.op {
            Op::Constant(Datum::Null) => "NULL".to_owned(),
            Op::Constant(bare @ (Datum::Number(_) | Datum::Bool(_))) => bare.printed().to_string(),
            Op::Constant(other) => format!("'{}'", other.printed().replace('\'', "''")),
            Op::Parameter(place) => format!("${}", place + 1),
            Op::Slot(slot) => names[*slot].clone(),
            Op::Compare(comparison) => infix(comparison.symbol()),
            Op::Arithmetic(operator) => infix(operator.symbol()),
            Op::And if args.is_empty() => "true".to_owned(),
            Op::And => infix("AND"),
            Op::Or => infix("OR"),
            Op::Not => format!("(NOT {})", args[0]),
            Op::IsNull => format!("({} IS NULL)", args[0]),
            Op::Case | Op::Switch => call("case"),
            Op::Coalesce => call("coalesce"),
            Op::In => format!("({} IN ({}))", args[0], args[1..].join(", ")),
            Op::Any(comparison) => format!("({} {} ANY ({}))", args[0], comparison.symbol(), args[1]),
            Op::Cast(target) => format!("{}::{}", args[0], target.name()),
            Op::Call(function) => call(function.name()),
            Op::Inquiry(name, _) => call(name),
            Op::Subquery(subquery) => match subquery.demand {
                Demand::Exists => "EXISTS (subquery)".to_owned(),
                Demand::Value => "(subquery)".to_owned(),
                Demand::Array => "ARRAY(subquery)".to_owned(),
                Demand::Any(comparison) => format!("({} {} ANY (subquery))", args.join(", "), comparison.symbol()),
            },
        }
    }
}
