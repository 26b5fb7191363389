//! How strings compare. Everything that orders or equates values takes a [`Collation`].

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::{Doc, Error, Result, Value};

/// A string order. The default is the simple one, by bytes, and it is the only one so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collation {}

impl Collation {
    pub fn simple() -> &'static Collation {
        &Collation {}
    }

    /// Reads a command's `collation` option.
    pub fn parse(spec: &Doc) -> Result<Collation> {
        match spec.iter().map(|field| (field.keyword(), field.value())).collect::<Vec<_>>()[..] {
            [] => Ok(Collation::default()),
            [("locale", Value::String(locale))] if locale == "simple" => Ok(Collation::default()),
            _ => Err(Error::unsupported("collations other than {locale: \"simple\"}")),
        }
    }

    #[inline]
    pub fn is_simple(&self) -> bool {
        self == Collation::simple()
    }

    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        a.cmp(b)
    }

    /// Bytes that order as `text` does under this collation.
    #[inline]
    pub fn sort_key<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        Cow::Borrowed(text)
    }
}
