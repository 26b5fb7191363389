//! Dotted field paths.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use bstr::{BStr, BString, ByteSlice};

/// A path such as `items.0.price`, split once. It has at least one part. Clones share their memory.
///
/// What a part may contain, and what happens at an array, differs between filters, updates and expressions, so
/// each checks and walks paths in its own way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldPath {
    /// The parts, and then the whole path unless that is its only part.
    names: Arc<[BString]>,
}

impl FieldPath {
    pub fn new(dotted: impl AsRef<[u8]>) -> Self {
        let dotted = dotted.as_ref();
        if !dotted.contains(&b'.') {
            return Self { names: Arc::new([dotted.into()]) };
        }
        Self { names: dotted.split(|&byte| byte == b'.').chain([dotted]).map(BString::from).collect() }
    }

    #[inline]
    pub fn parts(&self) -> &[BString] {
        match &*self.names {
            [parts @ .., _] if !parts.is_empty() => parts,
            only => only,
        }
    }

    #[inline]
    pub fn dotted(&self) -> &BStr {
        self.names[self.names.len() - 1].as_bstr()
    }

    /// Whether `other` is this path or lies beneath it.
    pub fn is_prefix_of(&self, other: &FieldPath) -> bool {
        other.parts().starts_with(self.parts())
    }

    /// Whether a change at one path can change the value at the other.
    pub fn overlaps(&self, other: &FieldPath) -> bool {
        self.is_prefix_of(other) || other.is_prefix_of(self)
    }
}

/// Part by part, so that the paths beneath one follow it directly.
impl Ord for FieldPath {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts().cmp(other.parts())
    }
}

impl PartialOrd for FieldPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dotted().fmt(f)
    }
}

/// The array position that a path part names: decimal digits with no leading zero.
#[inline]
pub fn array_index(part: &[u8]) -> Option<usize> {
    match part {
        [b'0'] | [b'1'..=b'9', ..] => part.to_str().ok()?.parse().ok(),
        _ => None,
    }
}
