//! Dotted field paths.

use std::fmt;

use bstr::{BStr, BString, ByteSlice};

/// A path such as `items.0.price`, split once. It has at least one part.
///
/// What a part may contain, and what happens at an array, differs between filters, updates and expressions, so
/// each checks and walks paths in its own way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath {
    parts: Box<[BString]>,
    dotted: BString,
}

impl FieldPath {
    pub fn new(dotted: impl AsRef<[u8]>) -> Self {
        let dotted = dotted.as_ref();
        Self { parts: dotted.split_str(".").map(BString::from).collect(), dotted: dotted.into() }
    }

    #[inline]
    pub fn parts(&self) -> &[BString] {
        &self.parts
    }

    pub fn dotted(&self) -> &BStr {
        self.dotted.as_bstr()
    }

    /// Whether `other` is this path or lies beneath it.
    pub fn is_prefix_of(&self, other: &FieldPath) -> bool {
        other.parts.starts_with(&self.parts)
    }

    /// Whether a change at one path can change the value at the other.
    pub fn overlaps(&self, other: &FieldPath) -> bool {
        self.is_prefix_of(other) || other.is_prefix_of(self)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dotted.fmt(f)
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
