//! `$count` and `$sortByCount`, which are short for a `$group` and one more stage.

use skink_value::{Encode, Result, Value, bail, doc, ensure};

use super::{Stage, group, sort, transform};
use crate::Scope;

pub(super) fn parse_count(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(name) = spec.as_string() else { bail!(40156, "$count needs a field name, but found {}", spec.kind()) };
    ensure!(!name.is_empty(), 40157, "the field name of $count cannot be empty");
    ensure!(!name.starts_with(b"$"), 40158, "the field name of $count cannot start with '$'");
    ensure!(!name.contains(&0), 40159, "the field name of $count cannot contain NUL");
    ensure!(!name.contains(&b'.'), 40160, "the field name of $count cannot contain '.'");
    group::parse(doc! { "_id": Value::Null, name: doc! { "$sum": 1 } }.as_value(), scope, stages)?;
    transform::parse_project(doc! { "_id": 0 }.as_value(), scope, stages)
}

pub(super) fn parse_sort_by_count(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    const WANTED: &str = "$sortByCount needs a path that starts with '$', or an operator";
    match spec {
        Value::Document(key) => {
            ensure!(key.first().is_some_and(|first| first.name().starts_with(b"$")), 40147, "{WANTED}")
        }
        Value::String(path) => ensure!(path.starts_with(b"$"), 40148, "{WANTED}"),
        _ => bail!(40149, "{WANTED}"),
    }
    group::parse(doc! { "_id": spec, "count": doc! { "$sum": 1 } }.as_value(), scope, stages)?;
    sort::parse(doc! { "count": -1 }.as_value(), scope, stages)
}
