//! One document's keys in one index, in buffers that serve document after document.

use skink_value::key::{self, TypeBits};
use skink_value::{Collation, Doc, Result, Value, ensure};

use super::tuples::{self, Slot};
use super::{IndexSpec, Multikey};

/// A long array beside a long string repeats the string for each element.
const MAX_KEY_BYTES_PER_DOCUMENT: usize = 128 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexKey<'a> {
    pub bytes: &'a [u8],
    pub type_bits: &'a [u8],
}

/// One document's keys in one index.
#[derive(Debug, Default)]
pub struct IndexKeys {
    bytes: Vec<u8>,
    spans: Vec<Span>,
    type_bits: TypeBits,
    multikey: Multikey,
}

/// Where a key and then its type bits lie.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: usize,
    key_end: usize,
    end: usize,
}

impl Span {
    #[inline]
    fn of(self, bytes: &[u8]) -> IndexKey<'_> {
        IndexKey { bytes: &bytes[self.start..self.key_end], type_bits: &bytes[self.key_end..self.end] }
    }
}

impl IndexKeys {
    /// In ascending order of `bytes`, which never repeat.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = IndexKey<'_>> {
        self.spans.iter().map(|span| span.of(&self.bytes))
    }

    /// Where the document had arrays.
    pub fn multikey(&self) -> &Multikey {
        &self.multikey
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.multikey.clear();
    }

    pub(crate) fn multikey_mut(&mut self) -> &mut Multikey {
        &mut self.multikey
    }

    /// Adds the key that has one value for each of the index's fields.
    #[inline]
    pub(crate) fn push<'v>(&mut self, spec: &'v IndexSpec, values: impl IntoIterator<Item = Value<'v>>) -> Result<()> {
        self.push_collated(spec, values.into_iter().map(|value| (value, spec.collation())))
    }

    #[inline]
    pub(super) fn push_collated<'v>(
        &mut self,
        spec: &IndexSpec,
        values: impl Iterator<Item = (Value<'v>, &'v Collation)>,
    ) -> Result<()> {
        let Self { bytes, spans, type_bits, .. } = self;
        let start = bytes.len();
        ensure!(
            start < MAX_KEY_BYTES_PER_DOCUMENT,
            ExceededMemoryLimit,
            "one document's keys in the index {} exceed {MAX_KEY_BYTES_PER_DOCUMENT} bytes",
            spec.name()
        );
        type_bits.clear();
        for ((value, collation), field) in values.zip(spec.fields()) {
            key::encode_with_types(value, field.direction, collation, bytes, type_bits);
        }
        let key_end = bytes.len();
        bytes.extend_from_slice(type_bits.as_bytes());
        spans.push(Span { start, key_end, end: bytes.len() });
        Ok(())
    }

    pub(super) fn fill(&mut self, spec: &IndexSpec, document: &Doc) -> Result<()> {
        let mut multikey = std::mem::take(&mut self.multikey);
        let filled = tuples::for_each(spec.fields(), document, &mut multikey, &mut |tuple: &[Slot<'_>]| {
            if spec.is_sparse() && tuple.iter().all(|slot| slot.value.is_none()) {
                return Ok(());
            }
            self.push(spec, tuple.iter().map(|slot| slot.value.unwrap_or(Value::Null)))
        });
        self.multikey = multikey;
        filled
    }

    pub(super) fn finish(&mut self) {
        let Self { bytes, spans, .. } = self;
        if spans.len() > 1 {
            spans.sort_unstable_by_key(|span| (span.of(bytes).bytes, span.start));
            spans.dedup_by_key(|span| span.of(bytes).bytes);
        }
    }
}
