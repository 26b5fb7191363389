//! From a row's values to a document's fields.

use skink_value::{DocBuf, DocWriter, ValueBuf};
use sqlparser::ast::{self, Ident};
use sqlparser::parser::Parser;

use crate::bind::Binder;
use crate::datum::check_size;
use crate::expr::Expr;
use crate::parse::parse_fragment;
use crate::plan::Step;
use crate::table::{Declared, Table};
use crate::{Datum, Error, Result, Type};

const LONGEST_PATH: usize = 100;

/// A column that a statement gives values to.
#[derive(Clone)]
pub struct Assignee {
    pub path: Vec<String>,
    pub declared: Option<Declared>,
    /// Whether its values involve something of type `numeric`, and not only literals such as `1.5`.
    pub is_exact: bool,
}

impl Assignee {
    pub fn new(binder: &Binder<'_>, table: &Table, names: &[&Ident]) -> Result<Self> {
        ensure!(names.len() <= LONGEST_PATH, LIMIT_EXCEEDED, "a path can have at most {LONGEST_PATH} parts");
        let mut path = Vec::<String>::new();
        for name in names {
            ensure!(!name.value.contains('\0'), INVALID_NAME, "a field's name cannot hold a zero byte");
            let parent = Vec::from_iter(path.iter().cloned().map(Step::Name));
            path.push(table.spelling(binder.store, &parent, name)?.unwrap_or_else(|| name.value.clone()));
        }
        let declared = if let [name] = &path[..] { table.declaration(name).cloned() } else { None };
        Ok(Self { path, declared, is_exact: false })
    }

    pub fn named(binder: &Binder<'_>, table: &Table, name: &ast::ObjectName) -> Result<Self> {
        let names = name.0.iter().map(|part| part.as_ident().ok_or_else(|| Error::unsupported("a computed name")));
        names
            .collect::<Result<Vec<_>>>()
            .and_then(|names| Self::new(binder, table, &names))
            .map_err(|error| binder.locate(error, name))
    }

    pub fn declared(declared: &Declared) -> Self {
        Self { path: vec![declared.name.clone()], declared: Some(declared.clone()), is_exact: false }
    }

    /// `None` stands for `DEFAULT`.
    pub fn bind(&mut self, binder: &mut Binder<'_>, syntax: Option<&ast::Expr>) -> Result<Expr> {
        let is_default = |syntax: &&ast::Expr| matches!(syntax, ast::Expr::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("default"));
        let before = binder.exact_numbers;
        let expr = match (
            syntax.filter(|syntax| !is_default(syntax)),
            self.declared.as_ref().and_then(|column| column.default.as_ref()),
        ) {
            (Some(syntax), _) => binder.expr(syntax)?,
            (None, Some(default)) => parse_fragment(default, Parser::parse_expr)
                .and_then(|default| binder.default(&default))
                .map_err(|error| Error { position: None, ..error })?,
            (None, None) => Expr::constant(Datum::Null),
        };
        self.is_exact |= binder.exact_numbers > before;
        binder.expect(&expr, self.declared.as_ref().map_or(Type::Unknown, |column| column.target.kind()));
        Ok(expr)
    }

    /// `old` is the value that it replaces.
    pub fn stored(&self, value: &Datum, old: &Datum) -> Result<ValueBuf> {
        let Some(Declared { name, target, is_required, .. }) = &self.declared else {
            let is_exact = self.is_exact || old.kind() == Type::Numeric;
            return Ok(if is_exact { value.to_bson() } else { value.as_literal().to_bson() });
        };
        let value = target
            .assign(value)
            .map_err(|error| Error { message: format!("column \"{name}\": {}", error.message), ..error })?;
        ensure!(
            !(*is_required && value.is_null()),
            NOT_NULL_VIOLATION,
            "null value in column \"{name}\" violates not-null constraint"
        );
        Ok(value.to_bson())
    }
}

/// No field may be given twice, nor both whole and in part.
pub fn check_distinct(assignees: &[Assignee]) -> Result<()> {
    let mut paths = Vec::from_iter(assignees.iter().map(|assignee| &assignee.path));
    paths.sort();
    let twice = paths.windows(2).find(|pair| pair[1].starts_with(pair[0]));
    twice.map_or(Ok(()), |pair| {
        Err(error!(DUPLICATE_COLUMN, "column \"{}\" is given more than once", pair[0].join(".")))
    })
}

/// With dotted paths as nested documents, and fields in the order given.
pub fn build(fields: &[(&[String], ValueBuf)]) -> Result<DocBuf> {
    fn write(fields: &[(&[String], &ValueBuf)], document: &mut DocWriter<'_>) {
        let mut opened = Vec::new();
        for (path, value) in fields {
            match path {
                [name] => _ = document.push(name, value),
                [parent, ..] if !opened.contains(&parent) => {
                    opened.push(parent);
                    let children = fields
                        .iter()
                        .filter(|(other, _)| other[0] == *parent)
                        .map(|(other, value)| (&other[1..], *value));
                    write(&Vec::from_iter(children), &mut document.document(parent));
                }
                _ => {}
            }
        }
    }
    check_size(fields.iter().map(|(_, value)| value.payload().len()).sum())?;
    Ok(DocBuf::build(|document| write(&Vec::from_iter(fields.iter().map(|(path, value)| (*path, value))), document)))
}
