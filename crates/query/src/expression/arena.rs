//! Builds computed values in the arena, within limits.
//!
//! Invariant: no computed value is larger than [`MAX_VALUE_SIZE`] or deeper than a command may be, and one evaluation
//! holds at most [`MAX_MEMORY`]. So no expression can exhaust memory, or the stack of code that walks its result.

use std::cell::Cell;

use bumpalo::Bump;
use skink_value::{ArrayWriter, Doc, DocWriter, Encode, Kind, MAX_MESSAGE_DEPTH, Result, Value, ValueBuf, ensure};

use super::node::{Environment, Outcome};

/// An intermediate value may be larger than a stored document.
const MAX_VALUE_SIZE: usize = 64 << 20;
const MAX_MEMORY: usize = 512 << 20;
const LARGEST_SPARE_BUFFER: usize = 64 << 10;

thread_local! {
    /// BSON is written to a `Vec` and then copied to the arena. Reusing the `Vec` saves an allocation for each value.
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_VALUE_SIZE, ExceededMemoryLimit, "a computed value exceeds {} MiB", MAX_VALUE_SIZE >> 20);
    Ok(())
}

pub(crate) fn check_depth(document: &Doc) -> Result<()> {
    check_depth_within(0, Value::Document(document))
}

/// Checks a value that is to lie inside `levels` documents and arrays.
pub(crate) fn check_depth_within(levels: usize, value: Value<'_>) -> Result<()> {
    const SMALLEST_LEVEL: usize = 7;
    let document = match value {
        Value::Document(document) | Value::JavaScriptWithScope { scope: document, .. } => document,
        Value::Array(array) => array.as_doc(),
        _ => return Ok(()),
    };
    let room = MAX_MESSAGE_DEPTH.saturating_sub(levels);
    ensure!(
        room > 0 && (document.size() < SMALLEST_LEVEL * (room - 1) || !document.nests_deeper_than(room)),
        Overflow,
        "a computed value is nested deeper than {MAX_MESSAGE_DEPTH} levels"
    );
    Ok(())
}

/// About how many bytes the value takes as an element.
pub(crate) fn size_of(value: Value<'_>) -> usize {
    16 + match value {
        Value::String(text) | Value::Symbol(text) | Value::JavaScript(text) => text.len(),
        Value::Regex { pattern: text, options } => text.len() + options.len(),
        Value::DbPointer { namespace, .. } => namespace.len(),
        Value::JavaScriptWithScope { code, scope } => code.len() + scope.size(),
        Value::Document(document) => document.size(),
        Value::Array(array) => array.as_doc().size(),
        Value::Binary { bytes, .. } => bytes.len(),
        _ => 0,
    }
}

impl<'a, 'e> Environment<'a, 'e> {
    pub fn keep_bytes(&self, bytes: &[u8]) -> Result<&'a [u8]> {
        check_size(bytes.len())?;
        ensure!(
            self.held_outside + self.arena.allocated_bytes() + bytes.len() <= MAX_MEMORY,
            ExceededMemoryLimit,
            "an expression needs more than {} MiB for one document",
            MAX_MEMORY >> 20
        );
        Ok(self.arena.alloc_slice_copy(bytes))
    }

    pub fn keep(&self, value: &ValueBuf) -> Outcome<'a> {
        Ok(Some(Value::decode(value.get().kind(), self.keep_bytes(value.payload())?)))
    }

    pub fn keep_string(&self, text: impl AsRef<[u8]>) -> Outcome<'a> {
        Ok(Some(Value::string(self.keep_bytes(text.as_ref())?)))
    }

    /// The same surroundings with another arena, for a loop that discards what each turn computes.
    /// `held` is what the loop itself has gathered.
    pub fn within<'s>(&self, arena: &'s Bump, held: usize) -> Environment<'s, 'e>
    where
        'a: 's,
    {
        let mut inner: Environment<'s, 'e> = *self;
        inner.held_outside += self.arena.allocated_bytes() + held;
        inner.arena = arena;
        inner
    }

    /// `fill` must call [`check_size`] as it goes if it can write much more than it reads.
    fn build(&self, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<&'a [u8]> {
        let mut buffer = SPARE_BUFFER.take();
        buffer.clear();
        fill(&mut buffer)?;
        let kept = self.keep_bytes(&buffer);
        if buffer.capacity() <= LARGEST_SPARE_BUFFER {
            SPARE_BUFFER.set(buffer);
        }
        kept
    }

    fn build_nested(&self, kind: Kind, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Outcome<'a> {
        let bytes = self.build(fill)?;
        check_depth(Doc::from_trusted(bytes))?;
        Ok(Some(Value::decode(kind, bytes)))
    }

    pub fn build_string(&self, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Outcome<'a> {
        Ok(Some(Value::string(self.build(fill)?)))
    }

    pub fn build_array(&self, fill: impl FnOnce(&mut ArrayWriter<'_>) -> Result<()>) -> Outcome<'a> {
        self.build_nested(Kind::Array, |buffer| fill(&mut ArrayWriter::new(buffer)))
    }

    /// A missing element becomes null.
    pub fn array_of(&self, elements: impl IntoIterator<Item = impl Encode>) -> Outcome<'a> {
        self.build_array(|array| elements.into_iter().try_for_each(|element| check_size(array.push(element).size())))
    }

    /// A missing field is left out.
    pub fn document_of<'v>(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, Option<Value<'v>>)>,
    ) -> Outcome<'a> {
        self.build_nested(Kind::Document, |buffer| {
            let mut document = DocWriter::new(buffer);
            let mut present = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
            present.try_for_each(|(name, value)| check_size(document.push(name, value).size()))
        })
    }
}
