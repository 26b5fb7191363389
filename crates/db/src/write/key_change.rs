//! The entries that one index loses and gains when one document changes.

use skink_query::index::{IndexKey, IndexKeys, IndexSpec, Multikey};
use skink_value::{Doc, Result};

/// Its buffers are reused from one document to the next.
#[derive(Default)]
pub struct KeyChange {
    old: Side,
    new: Side,
}

#[derive(Default)]
struct Side {
    keys: IndexKeys,
    /// If not, `keys` is left over from another document.
    exists: bool,
}

impl Side {
    #[inline]
    fn compute(&mut self, spec: &IndexSpec, document: Option<&Doc>) -> Result<()> {
        self.exists = document.is_some();
        document.map_or(Ok(()), |document| spec.keys(document, &mut self.keys))
    }

    /// A key whose type bits differ counts as another, since its entry must be written again.
    #[inline]
    fn without<'a>(&'a self, other: &'a Side) -> impl Iterator<Item = IndexKey<'a>> {
        let mut others = other.keys.iter().take_while(|_| other.exists).peekable();
        self.keys.iter().take_while(|_| self.exists).filter(move |key| {
            while others.next_if(|other| other.bytes < key.bytes).is_some() {}
            others.peek() != Some(key)
        })
    }
}

impl KeyChange {
    /// An insert has no old document, and a delete no new one.
    #[inline]
    pub fn compute(&mut self, spec: &IndexSpec, old: Option<&Doc>, new: Option<&Doc>) -> Result<()> {
        self.old.compute(spec, old)?;
        self.new.compute(spec, new)
    }

    #[inline]
    pub fn removed(&self) -> impl Iterator<Item = IndexKey<'_>> {
        self.old.without(&self.new)
    }

    #[inline]
    pub fn added(&self) -> impl Iterator<Item = IndexKey<'_>> {
        self.new.without(&self.old)
    }

    /// Where the new document has arrays.
    #[inline]
    pub fn multikey(&self) -> Option<&Multikey> {
        self.new.exists.then(|| self.new.keys.multikey())
    }
}
