//! Reads a projection's specification, and decides whether it includes or excludes.

use skink_value::{ByteSlice, Doc, Field, FieldPath, Result, Value, bail, ensure, error};

use super::tree::{Collision, Rule, Tree};
use super::{Mode, Projection};
use crate::Scope;
use crate::expression::{Expression, parse_path};
use crate::filter::{ElementFilter, Filter};

/// `filter` is given for `find`, which has operators that `$project` lacks.
pub(super) fn projection(spec: &Doc, filter: Option<&Filter>, scope: &Scope) -> Result<Projection> {
    let mut parser = Parser { scope, filter, tree: Tree::default(), mode: None, seen: Seen::default() };
    spec.iter().try_for_each(|field| parser.field(b"", field))?;
    let Parser { mut tree, mode, seen, .. } = parser;
    let id_rule = tree.find(b"_id").map(|(_, entry)| &entry.rule);
    let mode = mode.unwrap_or(match id_rule {
        Some(Rule::Keep) => Mode::Include,
        _ if seen.element_match => Mode::Include,
        _ => Mode::Exclude,
    });
    if mode == Mode::Include && id_rule.is_none() {
        _ = tree.insert(&["_id".into()], Rule::Keep, false);
    }
    Ok(Projection { mode, tree, positional: filter.filter(|_| seen.positional).cloned(), scored: None })
}

pub(super) fn additions(spec: &Doc, scope: &Scope) -> Result<Projection> {
    fn add(tree: &mut Tree, prefix: &[u8], spec: &Doc, scope: &Scope) -> Result<()> {
        for field in spec {
            let path = join(prefix, field.name())?;
            ensure!(prefix.is_empty() || !field.name().contains(&b'.'), 40183, "'{path}' has a dot in a nested name");
            match field.value() {
                Value::Document(inner) if !inner.is_empty() && !is_operator(inner) => {
                    add(tree, path.dotted(), inner, scope)?;
                }
                value => {
                    if let Some(inner) = value.as_doc().filter(|inner| !inner.is_empty()) {
                        ensure!(inner.iter().count() == 1, 40181, "the expression for '{path}' must have one operator");
                    }
                    let inserted = tree.insert(path.parts(), Rule::Compute(Expression::parse(value, scope)?), false);
                    ensure!(inserted.is_ok(), 40176, "the path '{path}' overlaps another that is being set");
                }
            }
        }
        Ok(())
    }
    let mut tree = Tree::default();
    add(&mut tree, b"", spec, scope)?;
    Ok(Projection { mode: Mode::Add, tree, positional: None, scored: None })
}

fn is_operator(spec: &Doc) -> bool {
    spec.first()
        .is_some_and(|first| !matches!(first.keyword(), "$id" | "$ref" | "$db") && first.name().starts_with(b"$"))
}

fn join(prefix: &[u8], name: &[u8]) -> Result<FieldPath> {
    let path = parse_path(name)?;
    if prefix.is_empty() { Ok(path) } else { parse_path(&[prefix, b".", name].concat()) }
}

#[derive(Default)]
struct Seen {
    positional: bool,
    element_match: bool,
}

struct Parser<'a> {
    scope: &'a Scope,
    filter: Option<&'a Filter>,
    tree: Tree,
    mode: Option<Mode>,
    seen: Seen,
}

impl Parser<'_> {
    fn field(&mut self, prefix: &[u8], field: Field<'_>) -> Result<()> {
        let (name, value) = (field.name(), field.value());
        ensure!(!name.contains_str(".$."), 31394, "the positional '$' must end its path, unlike in '{name}'");
        if let Some(array) = name.strip_suffix(b".$") {
            return self.positional(join(prefix, array)?, value);
        }
        let path = join(prefix, name)?;
        match value {
            Value::Document(inner) if inner.is_empty() => bail!(51270, "the projection of '{path}' is an empty object"),
            Value::Document(inner) if is_operator(inner) && inner.iter().count() == 1 => self.operator(&path, inner),
            Value::Document(inner) => inner.iter().try_for_each(|field| self.field(path.dotted(), field)),
            _ if is_flag(value) => self.flag(&path, value.is_truthy()),
            _ => self.compute(&path, value, 31310),
        }
    }

    fn insert(&mut self, path: &FieldPath, rule: Rule, positional: bool) -> Result<()> {
        self.tree.insert(path.parts(), rule, positional).map_err(|collision| match collision {
            Collision::Taken => error!(31250, "the projected path '{path}' collides with an earlier one"),
            Collision::Beneath => error!(31249, "the projected path '{path}' lies beneath an earlier one"),
        })
    }

    /// Settles the mode, and returns whether it is `mode`.
    fn settle(&mut self, mode: Mode) -> bool {
        *self.mode.get_or_insert(mode) == mode
    }

    /// `_id` alone may go against the mode.
    fn flag(&mut self, path: &FieldPath, keep: bool) -> Result<()> {
        self.insert(path, if keep { Rule::Keep } else { Rule::Drop }, false)?;
        match keep {
            _ if path.dotted() == "_id" => {}
            true => ensure!(self.settle(Mode::Include), 31253, "cannot include '{path}' in a projection that excludes"),
            false => {
                ensure!(self.settle(Mode::Exclude), 31254, "cannot exclude '{path}' in a projection that includes")
            }
        }
        Ok(())
    }

    fn compute(&mut self, path: &FieldPath, value: Value<'_>, code_if_excluding: i32) -> Result<()> {
        let expression = Expression::parse(value, self.scope)?;
        if !self.settle(Mode::Include) {
            let message = format!("cannot compute '{path}' in a projection that excludes");
            return Err(skink_value::Error::new(skink_value::Code(code_if_excluding), message));
        }
        self.insert(path, Rule::Compute(expression), false)
    }

    fn positional(&mut self, path: FieldPath, value: Value<'_>) -> Result<()> {
        ensure!(value.as_doc().is_none(), 31271, "the positional '$' cannot be used with an operator or an object");
        ensure!(is_flag(value), 31308, "the positional '$' cannot be used with a literal");
        ensure!(value.is_truthy(), 31395, "the positional '$' cannot be used to exclude");
        ensure!(self.filter.is_some(), 31324, "the positional '$' cannot be used in a pipeline");
        ensure!(!self.seen.positional, 31276, "a projection can have only one positional '$'");
        ensure!(!self.seen.element_match, 31256, "a projection cannot have both a positional '$' and $elemMatch");
        self.seen.positional = true;
        self.insert(&path, Rule::Keep, true)?;
        ensure!(self.settle(Mode::Include), 31253, "cannot include '{path}' in a projection that excludes");
        Ok(())
    }

    fn operator(&mut self, path: &FieldPath, spec: &Doc) -> Result<()> {
        let Some(operator) = spec.first() else { return Ok(()) };
        let whole = Value::Document(spec);
        match operator.keyword() {
            "$slice" if self.filter.is_some() => match slice_rule(operator.value()) {
                Some(rule) => self.insert(path, rule, false),
                None => self.compute(path, whole, 31252),
            },
            "$elemMatch" if self.filter.is_some() => {
                let Some(condition) = operator.value().as_doc() else { bail!(31274, "$elemMatch needs an object") };
                ensure!(path.parts().len() == 1, 31275, "$elemMatch projects only top-level fields, not '{path}'");
                ensure!(!self.seen.positional, 31255, "a projection cannot have both a positional '$' and $elemMatch");
                self.seen.element_match = true;
                self.insert(path, Rule::FirstMatch(ElementFilter::for_elem_match(condition, self.scope)?), false)
            }
            "$meta" if self.filter.is_some() || self.mode == Some(Mode::Exclude) => {
                self.insert(path, Rule::Compute(Expression::parse(whole, self.scope)?), false)
            }
            name if name != "$function" && !crate::expression::operator_names().any(|known| known == name) => {
                bail!(
                    31325,
                    "there is no expression operator {}{}",
                    operator.name(),
                    skink_value::did_you_mean(name, crate::expression::operator_names())
                )
            }
            _ => self.compute(path, whole, 31252),
        }
    }
}

fn is_flag(value: Value<'_>) -> bool {
    value.kind().is_number() || value.as_bool().is_some()
}

/// Reads `find`'s own `$slice`. Anything else is taken for the expression of the same name.
fn slice_rule(operand: Value<'_>) -> Option<Rule> {
    // The cast saturates, and makes NaN zero.
    let int = |value: Value<'_>| value.as_number().map(|number| number.to_f64() as i32);
    let Value::Array(pair) = operand else { return Some(Rule::Slice { position: int(operand)?, count: None }) };
    let count = int(pair.get(1)?).filter(|&count| count > 0 && pair.len() == 2)?;
    Some(Rule::Slice { position: int(pair.get(0)?)?, count: Some(count) })
}
