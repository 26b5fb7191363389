//! Reads documents and arrays in place.
//!
//! Invariant: reading never panics, whatever the bytes. A walk checks bounds and stops at the first field that
//! does not fit. Only [`Doc::validate`] tells whether the bytes are well formed.

use bstr::BStr;

use crate::{ArrayBuf, DocBuf, Kind, Value};

const EMPTY: &[u8] = &[5, 0, 0, 0, 0];

/// A borrowed BSON document. `==` compares bytes; see [`crate::compare_documents`] for MongoDB's equality.
#[derive(PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Doc([u8]);

/// A borrowed BSON array: a document whose field names are ignored.
#[derive(PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Array(Doc);

impl Doc {
    pub const EMPTY: &Doc = Doc::from_trusted(EMPTY);

    /// Wraps bytes that were validated earlier or that Skink built itself.
    #[inline]
    pub const fn from_trusted(bytes: &[u8]) -> &Doc {
        // SAFETY: `Doc` is a transparent wrapper of `[u8]`, and no unsafe code relies on its contents.
        unsafe { &*(std::ptr::from_ref(bytes) as *const Doc) }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.len() <= EMPTY.len()
    }

    /// The encoded fields, without the length before them or the terminator after them.
    #[inline]
    pub fn field_bytes(&self) -> &[u8] {
        self.0.get(4..self.0.len().saturating_sub(1)).unwrap_or_default()
    }

    #[inline]
    pub fn iter(&self) -> Fields<'_> {
        Fields { rest: self.0.get(4..).unwrap_or_default() }
    }

    #[inline]
    pub fn first(&self) -> Option<Field<'_>> {
        self.iter().next()
    }

    /// The first field with this name.
    #[inline]
    pub fn field(&self, name: impl AsRef<[u8]>) -> Option<Field<'_>> {
        let name = name.as_ref();
        self.iter().find(|field| field.is_named(name))
    }

    /// The value of the first field with this name. Dots in the name are not special.
    #[inline]
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<Value<'_>> {
        self.field(name).map(Field::value)
    }

    pub fn contains(&self, name: impl AsRef<[u8]>) -> bool {
        self.field(name).is_some()
    }

    #[inline]
    pub const fn as_array(&self) -> &Array {
        // SAFETY: `Array` is a transparent wrapper of `Doc`.
        unsafe { &*(std::ptr::from_ref(self) as *const Array) }
    }
}

impl Array {
    pub const EMPTY: &Array = Doc::EMPTY.as_array();

    #[inline]
    pub fn as_doc(&self) -> &Doc {
        &self.0
    }

    #[inline]
    pub fn iter(&self) -> Values<'_> {
        Values(self.0.iter())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts the elements by walking them.
    pub fn len(&self) -> usize {
        self.0.iter().count()
    }

    pub fn get(&self, index: usize) -> Option<Value<'_>> {
        self.0.iter().nth(index).map(Field::value)
    }
}

/// One field of a document. Its value is decoded only on request.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    kind: Kind,
    name: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Field<'a> {
    #[inline]
    pub fn name(self) -> &'a BStr {
        BStr::new(self.name)
    }

    /// The name as text, to match against keywords. A name that is not UTF-8 reads as U+FFFD.
    #[inline]
    pub fn keyword(self) -> &'a str {
        std::str::from_utf8(self.name).unwrap_or("\u{FFFD}")
    }

    /// Names are short and usually differ in length or in their first byte, so this avoids a call to `memcmp`.
    #[inline]
    pub fn is_named(self, name: &[u8]) -> bool {
        self.name.len() == name.len() && self.name.iter().zip(name).all(|(ours, theirs)| ours == theirs)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn value(self) -> Value<'a> {
        Value::decode(self.kind, self.payload)
    }

    /// The encoded value.
    #[inline]
    pub fn payload(self) -> &'a [u8] {
        self.payload
    }
}

#[derive(Clone)]
pub struct Fields<'a> {
    /// From the next field's tag through the document's terminator.
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    /// The bytes not yet walked, with the document's terminator.
    #[inline]
    pub fn remainder(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let (&tag, rest) = self.rest.split_first()?;
        let kind = Kind::from_tag(tag)?;
        let (name, rest) = split_c_string(rest)?;
        let (payload, rest) = rest.split_at_checked(payload_size(kind, rest)?)?;
        self.rest = rest;
        Some(Field { kind, name, payload })
    }
}

#[derive(Clone)]
pub struct Values<'a>(Fields<'a>);

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        self.0.next().map(Field::value)
    }
}

/// Splits around the first NUL. Eight bytes at a time beats a vector search on strings as short as field names.
#[inline(always)]
pub(crate) fn split_c_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut length = 0;
    loop {
        let Some(word) = bytes[length..].first_chunk() else {
            length += bytes[length..].iter().position(|&byte| byte == 0)?;
            break;
        };
        let word = u64::from_le_bytes(*word);
        let zero_bytes = word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080;
        if zero_bytes != 0 {
            length += zero_bytes.trailing_zeros() as usize / 8;
            break;
        }
        length += 8;
    }
    let (text, rest) = bytes.split_at_checked(length)?;
    Some((text, rest.get(1..)?))
}

/// The length that `bytes` starts with. A negative one reads as too large for any buffer.
#[inline(always)]
pub(crate) fn length_prefix(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

/// How long a value of some kind is: a fixed number of bytes, and perhaps as many more as its first four say.
pub(crate) const fn size_rule(kind: Kind) -> (u8, bool) {
    match kind {
        Kind::Undefined | Kind::Null | Kind::MinKey | Kind::MaxKey => (0, false),
        Kind::Bool => (1, false),
        Kind::Int32 => (4, false),
        Kind::Double | Kind::Date | Kind::Timestamp | Kind::Int64 => (8, false),
        Kind::ObjectId => (12, false),
        Kind::Decimal => (16, false),
        Kind::Document | Kind::Array | Kind::JavaScriptWithScope | Kind::Regex => (0, true),
        Kind::String | Kind::Symbol | Kind::JavaScript => (4, true),
        Kind::Binary => (5, true),
        Kind::DbPointer => (16, true),
    }
}

/// A table, since a jump on each field's kind costs a walk more than all its other work.
#[inline(always)]
fn payload_size(kind: Kind, bytes: &[u8]) -> Option<usize> {
    static RULES: [(u8, bool); 256] = {
        let (mut rules, mut place) = ([(0, false); 256], 0);
        while place < Kind::ALL.len() {
            rules[Kind::ALL[place] as usize] = size_rule(Kind::ALL[place]);
            place += 1;
        }
        rules
    };
    match RULES[kind as usize] {
        (fixed, false) => Some(fixed.into()),
        _ if kind == Kind::Regex => regex_size(bytes),
        (fixed, true) => Some(length_prefix(bytes)? + usize::from(fixed)),
    }
}

#[cold]
fn regex_size(bytes: &[u8]) -> Option<usize> {
    let (_pattern, rest) = split_c_string(bytes)?;
    let (_options, rest) = split_c_string(rest)?;
    Some(bytes.len() - rest.len())
}

impl<'a> IntoIterator for &'a Doc {
    type Item = Field<'a>;
    type IntoIter = Fields<'a>;

    #[inline]
    fn into_iter(self) -> Fields<'a> {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a Array {
    type Item = Value<'a>;
    type IntoIter = Values<'a>;

    #[inline]
    fn into_iter(self) -> Values<'a> {
        self.iter()
    }
}

impl Default for &Doc {
    fn default() -> Self {
        Doc::EMPTY
    }
}

impl ToOwned for Doc {
    type Owned = DocBuf;

    fn to_owned(&self) -> DocBuf {
        DocBuf::from_trusted(self.0.to_vec())
    }
}

impl ToOwned for Array {
    type Owned = ArrayBuf;

    fn to_owned(&self) -> ArrayBuf {
        self.iter().collect()
    }
}
