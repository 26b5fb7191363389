//! How an index makes keys from a document.

use std::sync::Arc;

use skink_value::{Doc, DocBuf, DocWriter, Field, Result, ensure};

use super::wildcard::is_wildcard;
use super::{KeyField, WildcardIndex, hashed, options, pattern};
use crate::geo::GeoIndex;
use crate::text::TextIndex;

#[derive(Debug)]
pub(crate) enum IndexKind {
    /// The values of its fields.
    Plain,
    /// The same, but for the field at this position.
    Hashed(usize),
    Wildcard(Arc<WildcardIndex>),
    Text(Arc<TextIndex>),
    Geo(GeoIndex),
}

impl IndexKind {
    /// The key pattern as it is listed.
    pub(super) fn listed_pattern(given: &Doc) -> Result<DocBuf> {
        if name(given)? == Some("text") { TextIndex::listed_pattern(given) } else { Ok(given.to_owned()) }
    }

    /// Lists the options of `spec`, and returns the fields of its keys.
    pub(super) fn parse(spec: &Doc, key_pattern: &Doc, listed: &mut DocWriter<'_>) -> Result<(Self, Vec<KeyField>)> {
        let name = name(key_pattern)?;
        let own_options = match name {
            Some("text") => TextIndex::OPTIONS,
            Some(WILDCARD) => WildcardIndex::OPTIONS,
            _ => &[],
        };
        let common: DocBuf = spec.iter().filter(|option| !own_options.contains(&option.keyword())).collect();
        options::write(&common, listed)?;
        pattern::check_length(key_pattern)?;
        match name {
            Some("2d" | "2dsphere") => {
                GeoIndex::parse(spec, key_pattern, listed).map(|(geo, fields)| (Self::Geo(geo), fields))
            }
            Some("text") => {
                TextIndex::parse(spec, key_pattern, listed).map(|(text, fields)| (Self::Text(text.into()), fields))
            }
            Some(WILDCARD) => WildcardIndex::parse(spec, key_pattern, listed)
                .map(|(wildcard, fields)| (Self::Wildcard(wildcard.into()), fields)),
            Some("hashed") => hashed::parse(spec, key_pattern).map(|(field, fields)| (Self::Hashed(field), fields)),
            _ => Ok((Self::Plain, key_pattern.iter().map(pattern::field).collect::<Result<_>>()?)),
        }
    }
}

const WILDCARD: &str = "$**";

/// The one kind that the pattern's fields ask for, unless it is a plain index.
fn name(pattern: &Doc) -> Result<Option<&str>> {
    fn asked_for(field: Field<'_>) -> Option<&str> {
        field.value().as_str().or(is_wildcard(field.name()).then_some(WILDCARD))
    }
    let mut names = pattern.iter().filter_map(asked_for);
    let first = names.next();
    ensure!(names.all(|name| Some(name) == first), CannotCreateIndex, "the index {pattern} mixes kinds of index");
    Ok(first)
}
