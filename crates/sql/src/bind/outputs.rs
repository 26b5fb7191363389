//! Binds a select list, names its columns, and finds those that `ORDER BY` and `GROUP BY` refer to.

use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions};

use super::call::function_name;
use super::expr::unsupported;
use super::{Binder, folded, is_named};
use crate::Result;
use crate::expr::{self, Expr};
use crate::rows::MOST_COLUMNS;

impl Binder<'_> {
    pub fn outputs(&mut self, items: &[SelectItem]) -> Result<Vec<(String, Expr)>> {
        let is_plain = |options: &WildcardAdditionalOptions| options.to_string().is_empty();
        let mut outputs = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(syntax) => {
                    let expr = self.expr(syntax)?;
                    outputs.push((self.output_name(syntax, &expr), expr));
                }
                SelectItem::ExprWithAlias { expr, alias } => outputs.push((folded(alias), self.expr(expr)?)),
                SelectItem::Wildcard(options) if is_plain(options) => {
                    ensure!(
                        !self.block().relations.is_empty(),
                        SYNTAX,
                        "SELECT * with no tables specified is not valid"
                    );
                    for relation in 0..self.block().relations.len() {
                        outputs.extend(self.all_columns((self.blocks.len() - 1, relation), false)?);
                    }
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options)
                    if is_plain(options) =>
                {
                    outputs.extend(self.qualifier(name).and_then(|place| self.all_columns(place, true))?);
                }
                other => return Err(self.locate(unsupported(other), other)),
            }
            ensure!(outputs.len() <= MOST_COLUMNS, LIMIT_EXCEEDED, "a row can have at most {MOST_COLUMNS} columns");
        }
        Ok(outputs)
    }

    pub(super) fn qualifier(&self, name: &ast::ObjectName) -> Result<(usize, usize)> {
        let place = self.relation_named(&super::table_name(name, self.store)?);
        place
            .ok_or_else(|| self.locate(error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\""), name))
    }

    fn output_name(&self, syntax: &ast::Expr, bound: &Expr) -> String {
        use ast::Expr::*;
        let spelled = |name: &ast::Ident| {
            let own = bound.as_slot().and_then(|slot| self.slot_names[slot].rsplit('.').next());
            own.filter(|own| is_named(own, name)).unwrap_or(&name.value).to_owned()
        };
        match syntax {
            Identifier(name) => spelled(name),
            CompoundIdentifier(names) => names.last().map(spelled).unwrap_or_default(),
            CompoundFieldAccess { root, access_chain } => {
                let last = access_chain
                    .iter()
                    .rev()
                    .find_map(|access| if let ast::AccessExpr::Dot(name) = access { Some(name) } else { None });
                self.output_name(last.unwrap_or(root), bound)
            }
            Nested(inner) | Cast { expr: inner, .. } | Collate { expr: inner, .. } => self.output_name(inner, bound),
            Function(function) => function_name(&function.name),
            Subquery(_) if let expr::Op::Subquery(subquery) = &bound.op => self.slot_names[subquery.outputs[0]].clone(),
            Case { .. } => "case".to_owned(),
            Exists { .. } => "exists".to_owned(),
            Array(_) => "array".to_owned(),
            Extract { .. } => "extract".to_owned(),
            Substring { .. } => "substring".to_owned(),
            _ => "?column?".to_owned(),
        }
    }

    /// The output that a number or a bare name stands for, if any.
    pub(super) fn output(&mut self, syntax: &ast::Expr) -> Result<Option<Expr>> {
        let outputs = &self.block().outputs;
        let found = match syntax {
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                let output = digits.parse::<usize>().ok().and_then(|number| outputs.get(number.checked_sub(1)?));
                Some(output.ok_or_else(|| error!(INVALID_REFERENCE, "position {digits} is not in select list"))?)
            }
            ast::Expr::Identifier(name) => {
                let has_exact = outputs.iter().any(|(own, _)| *own == name.value);
                let mut found =
                    outputs.iter().filter(|(own, _)| if has_exact { *own == name.value } else { is_named(own, name) });
                let first = found.next();
                let is_plain = first.is_none_or(|(_, first)| found.all(|(_, other)| other == first));
                ensure!(is_plain, AMBIGUOUS_COLUMN, "\"{}\" is ambiguous", name.value);
                first
            }
            _ => None,
        };
        found.map(|(_, expr)| expr.clone()).map(|expr| self.copy(&expr)).transpose()
    }

    pub(super) fn output_or_expr(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        self.output(syntax).map_err(|error| self.locate(error, syntax))?.map_or_else(|| self.expr(syntax), Ok)
    }
}
