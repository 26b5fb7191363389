//! `arrayFilters`: the named conditions that `$[name]` selects elements by.

use std::collections::BTreeMap;

use skink_value::{Array, BStr, BString, ByteSlice, Result, Value, bail, ensure};

use super::path;
use crate::Scope;
use crate::filter::Filter;

#[derive(Default)]
pub struct ArrayFilters(BTreeMap<BString, Filter>);

impl ArrayFilters {
    #[inline]
    pub fn parse(specs: &Array, scope: &Scope) -> Result<Self> {
        let mut filters = BTreeMap::new();
        for spec in specs {
            let Value::Document(spec) = spec else { bail!(TypeMismatch, "an array filter must be an object") };
            let filter = Filter::parse_without_expr(spec, scope)?;
            let [name] = filter.top_level_fields()[..] else {
                bail!(FailedToParse, "every path in the array filter {spec} must start with one and the same name");
            };
            let name = name.to_owned();
            ensure!(
                name.first().is_some_and(u8::is_ascii_lowercase) && name.iter().all(u8::is_ascii_alphanumeric),
                BadValue,
                "an array filter's name must be a lower-case letter and then letters or digits, not '{name}'"
            );
            ensure!(!filters.contains_key(&name), FailedToParse, "two array filters are named '{name}'");
            filters.insert(name, filter);
        }
        Ok(Self(filters))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check_defined(&self, name: &[u8], path: &BStr) -> Result<()> {
        let name = name.as_bstr();
        ensure!(
            name.is_empty() || self.0.contains_key(name),
            BadValue,
            "no array filter is named '{name}', as '{path}' needs"
        );
        Ok(())
    }

    pub fn check_used<'p>(&self, paths: impl Iterator<Item = &'p BStr>) -> Result<()> {
        let used: foldhash::HashSet<_> =
            paths.flat_map(|path| path::parts(path)).filter_map(path::array_filter_name).collect();
        match self.0.keys().find(|name| !used.contains(name.as_slice())) {
            Some(name) => bail!(FailedToParse, "the update does not use the array filter '{name}'"),
            None => Ok(()),
        }
    }

    /// Whether the path part `$[]` or `$[name]` stands for this element.
    pub fn selects(&self, wildcard: &[u8], element: Value<'_>) -> Result<bool> {
        let filter = path::array_filter_name(wildcard).and_then(|name| self.0.get(name.as_bstr()));
        filter.map_or(Ok(true), |filter| filter.matches_as_field(element))
    }
}
