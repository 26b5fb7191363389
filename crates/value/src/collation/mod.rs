//! How strings compare. Everything that orders or equates values takes a [`Collation`].
//!
//! Invariant: two strings compare as their sort keys do.

mod locale;
mod settings;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use icu_collator::CollatorBorrowed;

use crate::{Doc, DocBuf, Result};
use settings::Settings;

/// A string order. The default is the simple one, by bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collation(Option<Arc<Linguistic>>);

#[derive(Debug)]
struct Linguistic {
    listed: DocBuf,
    collator: CollatorBorrowed<'static>,
}

impl Collation {
    /// Names the code and data that make sort keys. Indexes store such keys, so this changes whenever they may.
    pub const DATA_VERSION: &str = "ICU4X 2.4, CLDR 49";

    pub fn simple() -> &'static Collation {
        static SIMPLE: Collation = Collation(None);
        &SIMPLE
    }

    /// Reads the `collation` option of a command or an index.
    pub fn parse(spec: &Doc) -> Result<Collation> {
        let Some(settings) = Settings::parse(spec)? else { return Ok(Self(None)) };
        Ok(Self(Some(Arc::new(Linguistic { listed: settings.to_doc(), collator: settings.collator()? }))))
    }

    /// With every option spelled out, as `listIndexes` shows it. The simple collation is not listed.
    pub fn as_doc(&self) -> Option<&Doc> {
        self.0.as_ref().map(|order| &*order.listed)
    }

    #[inline]
    pub fn is_simple(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        match &self.0 {
            None => a.cmp(b),
            Some(order) => order.compare(a, b),
        }
    }

    /// Bytes that order as `text` does under this collation.
    #[inline]
    pub fn sort_key<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.0 {
            None => Cow::Borrowed(text),
            Some(order) => Cow::Owned(order.sort_key(text)),
        }
    }
}

// Out of line, so that they add nothing to the loops that compare bytes.
impl Linguistic {
    #[inline(never)]
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        self.collator.compare_utf8(a, b)
    }

    #[inline(never)]
    fn sort_key(&self, text: &[u8]) -> Vec<u8> {
        let mut key = Vec::with_capacity(text.len() + 8);
        let Ok(()) = self.collator.write_sort_key_utf8_to(text, &mut key);
        key
    }
}

impl PartialEq for Linguistic {
    fn eq(&self, other: &Self) -> bool {
        self.listed.as_bytes() == other.listed.as_bytes()
    }
}

impl Eq for Linguistic {}
