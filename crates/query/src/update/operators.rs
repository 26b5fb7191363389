//! An update made of operators, as a list of edits.
//!
//! Invariant: the edits are sorted by [`path::compare`], and no edit's path contains another's.

use std::cmp::Ordering;

use skink_value::{BStr, Collation, Doc, Result, Value, bail, ensure, error};
use smallvec::SmallVec;

use super::action::{Action, Edit};
use super::array_filters::ArrayFilters;
use super::rewrite::Rewrite;
use super::{Target, action, arrays, immutable_id, path};
use crate::Scope;
use crate::filter::{ElementFilter, Filter};

/// Reads an operator's operand for one path.
type Parse = for<'a> fn(Value<'a>, &Scope) -> Result<Action<'a>>;

const OPERATORS: &[(&str, Parse)] = &[
    ("$set", |value, _| Ok(Action::Set(value))),
    ("$inc", |operand, _| action::number("$inc", operand).map(Action::Add)),
    ("$unset", |_, _| Ok(Action::Unset)),
    ("$setOnInsert", |value, _| Ok(Action::SetOnInsert(value))),
    ("$push", |operand, _| Ok(Action::Push(Box::new(arrays::Push::parse(operand)?)))),
    ("$addToSet", |operand, scope| arrays::Set::to_add(operand, scope.collation()).map(Action::AddToSet)),
    ("$pull", |operand, scope| Ok(Action::Pull(Box::new(ElementFilter::for_pull(operand, scope)?)))),
    ("$pullAll", |operand, scope| arrays::Set::to_pull(operand, scope.collation()).map(Action::PullAll)),
    ("$pop", |operand, _| arrays::End::parse(operand).map(Action::Pop)),
    ("$mul", |operand, _| action::number("$mul", operand).map(Action::Multiply)),
    ("$min", |value, _| Ok(Action::SetIf(Ordering::Less, value))),
    ("$max", |value, _| Ok(Action::SetIf(Ordering::Greater, value))),
    ("$currentDate", |operand, _| action::current_date(operand)),
    ("$bit", |operand, _| action::bits(operand)),
    // At the source. `Operators::parse` adds the edit at the destination.
    ("$rename", |_, _| Ok(Action::Unset)),
];

pub fn operator_names() -> impl Iterator<Item = &'static str> {
    OPERATORS.iter().map(|(name, _)| *name)
}

pub struct Operators<'a> {
    edits: SmallVec<[Edit<'a>; 2]>,
    array_filters: ArrayFilters,
    collation: Collation,
    is_positional: bool,
}

impl<'a> Operators<'a> {
    pub fn parse(spec: &'a Doc, array_filters: ArrayFilters, scope: &Scope) -> Result<Self> {
        let collation = scope.collation().clone();
        let mut parsed = Self { edits: SmallVec::new(), array_filters, collation, is_positional: false };
        for operator in spec {
            let name = operator.name();
            let Some((_, parse)) = OPERATORS.iter().find(|(known, _)| operator.is_named(known.as_bytes())) else {
                ensure!(
                    name.starts_with(b"$"),
                    FailedToParse,
                    "'{name}' is a plain field, and cannot stand beside operators"
                );
                bail!(
                    FailedToParse,
                    "there is no update operator {name}{}",
                    skink_value::did_you_mean(name, operator_names())
                );
            };
            let Value::Document(operands) = operator.value() else {
                bail!(FailedToParse, "{name} takes an object of paths, but was given a {}", operator.kind());
            };
            for operand in operands {
                let path = operand.name();
                parsed.check_path(path)?;
                if name == "$rename" {
                    let destination = rename_destination(path, operand.value())?;
                    parsed.check_path(destination)?;
                    parsed.edits.push(Edit { path: destination, action: Action::MoveFrom(path) });
                }
                let action =
                    parse(operand.value(), scope).map_err(|error| error.context(format_args!("{name} of '{path}'")))?;
                parsed.edits.push(Edit { path, action });
            }
        }
        if let Some((a, b)) = sort_and_find_conflict(&mut parsed.edits, true) {
            bail!(ConflictingUpdateOperators, "updating '{b}' would create a conflict at '{a}'");
        }
        if !parsed.array_filters.is_empty() {
            parsed.array_filters.check_used(parsed.edits.iter().map(|edit| edit.path))?;
        }
        Ok(parsed)
    }

    #[inline]
    fn check_path(&mut self, path: &BStr) -> Result<()> {
        path::check_depth(path)?;
        ensure!(
            path::parts(path).all(|part| !part.is_empty()),
            EmptyFieldName,
            "the update path '{path}' has an empty part"
        );
        if !path.contains(&b'$') {
            return Ok(());
        }
        ensure!(
            !path::is_dynamic(path::split(path).0),
            BadValue,
            "the path '{path}' cannot start with an array position"
        );
        let positionals = path::parts(path).filter(|&part| part == path::POSITIONAL).count();
        ensure!(positionals <= 1, BadValue, "the path '{path}' has more than one positional '$'");
        self.is_positional |= positionals == 1;
        path::parts(path)
            .filter_map(path::array_filter_name)
            .try_for_each(|name| self.array_filters.check_defined(name, path))
    }

    #[inline]
    pub(super) fn apply(
        &self,
        document: &Doc,
        target: Target,
        filter: Option<&Filter>,
        output: &mut Vec<u8>,
    ) -> Result<bool> {
        /// Keeps the search for the first error linear in the size of the document.
        const EDITS_RETRIED: usize = 32;
        let position = if self.is_positional { matched_position(document, filter)? } else { String::new() };
        let (collation, array_filters) = (&self.collation, Some(&self.array_filters));
        let (position, touched) = (position.as_bytes(), false.into());
        let rewrite = Rewrite { original: document, target, collation, array_filters, position, touched };
        let mut attempt = |edits: &[Edit<'_>]| {
            output.clear();
            rewrite.run(edits, output)?;
            let may_change_id = edits.iter().any(|edit| edit.path.starts_with(b"_id"));
            if may_change_id { check_id(document, Doc::from_trusted(output)) } else { Ok(()) }
        };
        // One pass meets errors in the order of the document, but MongoDB reports the first in the order of the paths.
        attempt(&self.edits).map_err(|error| {
            self.edits.chunks(1).take(EDITS_RETRIED).find_map(|edit| attempt(edit).err()).unwrap_or(error)
        })?;
        Ok(rewrite.touched.get())
    }
}

/// Finds two paths of which one contains the other or, with `wildcards`, that take one value as both array and object.
pub fn sort_and_find_conflict<'a>(edits: &mut [Edit<'a>], wildcards: bool) -> Option<(&'a BStr, &'a BStr)> {
    edits.sort_unstable_by(|a, b| path::compare(a.path, b.path));
    edits
        .windows(2)
        .map(|pair| (pair[0].path, pair[1].path))
        .find(|(a, b)| path::fork(a, b).is_none_or(|(a, b)| wildcards && path::is_wildcard(a) != path::is_wildcard(b)))
}

fn rename_destination<'a>(source: &BStr, operand: Value<'a>) -> Result<&'a BStr> {
    let Value::String(destination) = operand else { bail!(BadValue, "$rename of '{source}' needs a string") };
    ensure!(!destination.contains(&0), 9867600, "$rename of '{source}' needs a name with no NUL in it");
    ensure!(
        destination.is_empty() || path::fork(source, destination).is_some(),
        BadValue,
        "$rename cannot move '{source}' to '{destination}', because one path contains the other"
    );
    let is_fixed = !path::parts(source).chain(path::parts(destination)).any(path::is_dynamic);
    ensure!(is_fixed, BadValue, "$rename of '{source}' to '{destination}' cannot use positional parts");
    Ok(destination)
}

fn matched_position(document: &Doc, filter: Option<&Filter>) -> Result<String> {
    let position = filter.map(|filter| filter.matched_position(document)).transpose()?.flatten();
    position.map(|position| position.to_string()).ok_or_else(|| {
        error!(BadValue, "the positional '$' has nothing to stand for: the filter matched no element of an array")
    })
}

fn check_id(before: &Doc, after: &Doc) -> Result<()> {
    let is_kept = before.get("_id").is_none_or(|old| after.get("_id").is_some_and(|new| new.is_identical(old)));
    if is_kept { Ok(()) } else { Err(immutable_id()) }
}
