//! What a command says about its own plan: `hint`, `$natural`, `min` and `max`.

use skink_value::key::{self, Direction};
use skink_value::{Doc, Field, Number, Result, Value, bail, ensure};

use crate::index::{Index, IndexKind, IndexSpec};
use crate::{KeyRange, Source};

pub(super) enum Hint<'a> {
    Natural(Direction),
    Index(&'a Index),
}

/// A collection that does not exist has no indexes, and any hint on it finds nothing rather than fails.
pub(super) fn resolve<'a>(hint: Option<Value<'_>>, source: &'a dyn Source) -> Result<Option<Hint<'a>>> {
    let Some(hint) = hint else { return Ok(None) };
    match hint {
        Value::Document(pattern) if pattern.is_empty() => return Ok(None),
        Value::Document(pattern) if let Some(direction) = natural(pattern)? => {
            return Ok(Some(Hint::Natural(direction)));
        }
        Value::Document(_) | Value::String(_) if source.indexes().is_empty() => return Ok(None),
        Value::Document(_) | Value::String(_) => {}
        _ => bail!(FailedToParse, "a hint is an index's name or key pattern, not {hint}"),
    }
    let mut named = source.indexes().iter().filter(|index| !index.spec.is_hidden()).filter(|index| match hint {
        Value::Document(pattern) => index.spec.has_key_pattern(pattern),
        _ => hint.as_str() == Some(index.spec.name()),
    });
    match (named.next(), named.next()) {
        (Some(index), None) => Ok(Some(Hint::Index(index))),
        (Some(_), Some(_)) => bail!(IndexNotFound, "the hint {hint} fits several indexes: give a name instead"),
        (None, _) => bail!(BadValue, "hint provided does not correspond to an existing index: {hint}"),
    }
}

/// The direction that a hint or a sort of `{$natural: ±1}` asks for.
pub(super) fn natural(spec: &Doc) -> Result<Option<Direction>> {
    let Some(direction) = spec.get("$natural") else { return Ok(None) };
    match direction.as_number().and_then(Number::to_exact_i64).filter(|_| spec.iter().count() == 1) {
        Some(1) => Ok(Some(Direction::Ascending)),
        Some(-1) => Ok(Some(Direction::Descending)),
        _ => bail!(BadValue, "$natural takes 1 or -1 and stands alone, unlike in {spec}"),
    }
}

/// The first key to read and the first not to. An empty document is no limit.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyLimits<'a> {
    pub min: &'a Doc,
    pub max: &'a Doc,
}

impl KeyLimits<'_> {
    pub fn are_set(self) -> bool {
        !self.min.is_empty() || !self.max.is_empty()
    }

    pub fn range(self, spec: &IndexSpec) -> Result<KeyRange> {
        let Self { min, max } = self;
        let same_fields = |a: &Doc, b: &Doc| a.iter().map(Field::name).eq(b.iter().map(Field::name));
        ensure!(min.is_empty() || max.is_empty() || same_fields(min, max), 51176, "min and max name different fields");
        ensure!(
            !matches!(spec.kind(), IndexKind::Wildcard(_) | IndexKind::Text(_)),
            51174,
            "min and max cannot bound the index {}",
            spec.name()
        );
        let encode = |limit: &Doc| {
            let pattern = spec.key_pattern();
            ensure!(
                limit.is_empty() || same_fields(limit, pattern),
                51174,
                "{limit} is not a key of the index {pattern}"
            );
            let mut bytes = Vec::new();
            for (part, field) in limit.iter().zip(spec.fields()) {
                key::encode(part.value(), field.direction, spec.collation(), &mut bytes);
            }
            Ok(bytes)
        };
        let range = KeyRange { start: encode(min)?, end: if max.is_empty() { vec![0xFF] } else { encode(max)? } };
        ensure!(range.start < range.end, 51175, "min must come before max in the index");
        Ok(range)
    }
}
