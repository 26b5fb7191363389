//! Which paths a wildcard index covers: those under its key's prefix, or those that its `wildcardProjection` keeps.

use skink_value::{BString, Doc, Result, Value, bail, ensure};

use crate::Scope;
use crate::projection::Projection;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    Nothing,
    /// Some of the paths beneath it, and not the path itself.
    Beneath,
    /// The path itself, and some of those beneath it.
    Itself,
    Everything,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Paths {
    /// Otherwise `listed` are the ones left out.
    pub are_included: bool,
    /// Dotted and sorted. Each stands for all beneath it too.
    pub listed: Vec<BString>,
}

impl Paths {
    pub fn under(prefix: Option<&[u8]>) -> Self {
        Self { are_included: prefix.is_some(), listed: vec![prefix.unwrap_or(b"_id").into()] }
    }

    /// Unlike other projections, it leaves out `_id` unless told otherwise.
    pub fn of_projection(spec: &Doc) -> Result<Self> {
        ensure!(!spec.is_empty(), FailedToParse, "a wildcardProjection cannot be empty");
        let mut flags = Vec::new();
        flatten(spec, b"", &mut flags)?;
        Projection::parse_for_stage(spec, &Scope::default())?;
        let id = flags.iter().find(|(path, _)| path == "_id").map(|&(_, is_kept)| is_kept);
        let are_included =
            flags.iter().find(|(path, _)| path != "_id").map_or(id == Some(true), |&(_, is_kept)| is_kept);
        let listed = flags.into_iter().filter(|&(_, is_kept)| is_kept == are_included).map(|(path, _)| path);
        let mut listed: Vec<_> = listed.chain((!are_included && id.is_none()).then(|| "_id".into())).collect();
        listed.sort();
        Ok(Self { are_included, listed })
    }

    pub fn coverage(&self, path: &[u8]) -> Coverage {
        let is_listed = self.listed.iter().any(|listed| is_within(path, listed));
        let has_listed_beneath = || self.listed.iter().any(|listed| is_within(listed, path));
        match self.are_included {
            true if is_listed => Coverage::Everything,
            true if has_listed_beneath() => Coverage::Beneath,
            false if !is_listed && has_listed_beneath() => Coverage::Itself,
            false if !is_listed => Coverage::Everything,
            _ => Coverage::Nothing,
        }
    }
}

/// Whether `path` is `outer` or lies beneath it.
fn is_within(path: &[u8], outer: &[u8]) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.first().is_none_or(|&next| next == b'.'))
}

fn flatten(spec: &Doc, prefix: &[u8], flags: &mut Vec<(BString, bool)>) -> Result<()> {
    for field in spec {
        let path = BString::from([prefix, field.name()].concat());
        match field.value() {
            Value::Document(inner) if inner.first().is_none_or(|first| !first.name().starts_with(b"$")) => {
                flatten(inner, &[&path, &b"."[..]].concat(), flags)?;
            }
            flag if flag.kind().is_number() || flag.as_bool().is_some() => flags.push((path, flag.is_truthy())),
            _ => bail!(51271, "a wildcardProjection can include or exclude '{path}', but not compute it"),
        }
    }
    Ok(())
}
