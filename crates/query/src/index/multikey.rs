//! Where an index's paths have held arrays, which decides what the planner may infer from a key.

use skink_value::{ArrayBuf, Doc, DocBuf, Value, doc};
use smallvec::SmallVec;

/// Which parts of an index's paths have ever held an array. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Multikey {
    /// A bit for each part of each field; the top bit also stands for all deeper parts. The last word is never zero.
    fields: SmallVec<[u64; 2]>,
}

fn bit(part: usize) -> u64 {
    1 << part.min(63)
}

impl Multikey {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    #[inline]
    pub fn includes(&self, other: &Multikey) -> bool {
        other.fields.iter().enumerate().all(|(field, parts)| parts & !self.parts(field) == 0)
    }

    pub fn add(&mut self, other: &Multikey) {
        for (field, &parts) in other.fields.iter().enumerate() {
            self.add_parts(field, parts);
        }
    }

    /// As the catalog stores it.
    pub fn to_doc(&self) -> DocBuf {
        doc! { "arrayParts": self.fields.iter().map(|parts| parts.cast_signed()).collect::<ArrayBuf>() }
    }

    pub fn from_doc(stored: &Doc) -> Option<Self> {
        let mut multikey = Self::default();
        for (field, parts) in stored.get("arrayParts")?.as_array()?.iter().enumerate() {
            let Value::Int64(parts) = parts else { return None };
            multikey.add_parts(field, parts.cast_unsigned());
        }
        Some(multikey)
    }

    /// Whether any part of the field's path has held an array.
    pub fn in_field(&self, field: usize) -> bool {
        self.parts(field) != 0
    }

    /// Whether the path that ends with this part of the field's has held an array.
    pub fn at(&self, field: usize, part: usize) -> bool {
        self.parts(field) & bit(part) != 0
    }

    pub(crate) fn mark(&mut self, field: usize, part: usize) {
        self.add_parts(field, bit(part));
    }

    pub(super) fn clear(&mut self) {
        self.fields.clear();
    }

    #[inline]
    fn parts(&self, field: usize) -> u64 {
        self.fields.get(field).copied().unwrap_or_default()
    }

    fn add_parts(&mut self, field: usize, parts: u64) {
        if parts != 0 {
            self.fields.resize(self.fields.len().max(field + 1), 0);
            self.fields[field] |= parts;
        }
    }
}
