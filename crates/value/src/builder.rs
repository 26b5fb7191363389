//! Builds documents and arrays, either owned ([`DocBuf`]) or in place at the end of a buffer ([`DocWriter`]).
//!
//! A field name must not contain NUL. Code that takes names from values checks that, and the size of the result.

use std::borrow::Borrow;
use std::ops::Deref;

use bstr::{BStr, BString};

use crate::{Array, Decimal, Doc, Field, Kind, Number, ObjectId, Timestamp, Value, ValueBuf};

/// Anything that can be stored in a field.
pub trait Encode {
    fn as_value(&self) -> Value<'_>;
}

macro_rules! encode {
    ($($source:ty => |$this:ident| $value:expr,)*) => {$(
        impl Encode for $source {
            #[inline]
            fn as_value(&self) -> Value<'_> {
                let $this = self;
                $value
            }
        }
    )*};
}

encode! {
    Value<'_> => |value| *value,
    ValueBuf => |value| value.get(),
    bool => |flag| Value::Bool(*flag),
    i32 => |number| Value::Int32(*number),
    i64 => |number| Value::Int64(*number),
    f64 => |number| Value::Double(*number),
    Decimal => |number| Value::Decimal(*number),
    Number => |number| number.to_value(),
    str => |text| Value::string(text),
    String => |text| Value::string(text),
    BStr => |text| Value::String(text),
    BString => |text| Value::string(text),
    Doc => |doc| Value::Document(doc),
    DocBuf => |doc| Value::Document(doc),
    Array => |array| Value::Array(array),
    ArrayBuf => |array| Value::Array(array),
    ObjectId => |id| Value::ObjectId(*id),
    Timestamp => |timestamp| Value::Timestamp(*timestamp),
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn as_value(&self) -> Value<'_> {
        (**self).as_value()
    }
}

/// `None` is stored as null.
impl<T: Encode> Encode for Option<T> {
    fn as_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::as_value)
    }
}

impl Value<'_> {
    /// Passes the encoded value to `write`, piece by piece.
    #[inline]
    pub(crate) fn write_payload(self, write: &mut impl FnMut(&[u8])) {
        fn write_string(text: &[u8], write: &mut impl FnMut(&[u8])) {
            write(&(text.len() as u32 + 1).to_le_bytes());
            write(text);
            write(&[0]);
        }
        match self {
            Value::Undefined | Value::Null | Value::MinKey | Value::MaxKey => {}
            Value::Double(number) => write(&number.to_le_bytes()),
            Value::String(text) | Value::Symbol(text) | Value::JavaScript(text) => write_string(text, write),
            Value::Document(doc) => write(doc.as_bytes()),
            Value::Array(array) => write(array.as_doc().as_bytes()),
            Value::Binary { subtype, bytes } => {
                write(&(bytes.len() as u32).to_le_bytes());
                write(&[subtype]);
                write(bytes);
            }
            Value::ObjectId(id) => write(&id.0),
            Value::Bool(flag) => write(&[u8::from(flag)]),
            Value::Date(number) | Value::Int64(number) => write(&number.to_le_bytes()),
            Value::Regex { pattern, options } => {
                for part in [pattern, options] {
                    write(part);
                    write(&[0]);
                }
            }
            Value::DbPointer { namespace, id } => {
                write_string(namespace, write);
                write(&id.0);
            }
            Value::JavaScriptWithScope { code, scope } => {
                write(&((9 + code.len() + scope.size()) as u32).to_le_bytes());
                write_string(code, write);
                write(scope.as_bytes());
            }
            Value::Int32(number) => write(&number.to_le_bytes()),
            Value::Timestamp(timestamp) => write(&timestamp.to_bits().to_le_bytes()),
            Value::Decimal(number) => write(&number.to_le_bytes()),
        }
    }
}

/// Appends a document to a buffer. Dropping the writer finishes the document.
pub struct DocWriter<'a> {
    buffer: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> DocWriter<'a> {
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        let start = buffer.len();
        buffer.extend_from_slice(&[0; 4]);
        Self { buffer, start }
    }

    #[inline]
    fn begin_field(&mut self, kind: Kind, name: &[u8]) {
        self.buffer.push(kind as u8);
        self.buffer.extend_from_slice(name);
        self.buffer.push(0);
    }

    #[inline]
    pub fn push(&mut self, name: impl AsRef<[u8]>, value: impl Encode) -> &mut Self {
        let value = value.as_value();
        self.begin_field(value.kind(), name.as_ref());
        value.write_payload(&mut |bytes| self.buffer.extend_from_slice(bytes));
        self
    }

    /// Copies a field without decoding it.
    #[inline]
    pub fn push_field(&mut self, field: Field<'_>) -> &mut Self {
        self.begin_field(field.kind(), field.name());
        self.buffer.extend_from_slice(field.payload());
        self
    }

    /// Copies every field of `doc`.
    #[inline]
    pub fn push_all(&mut self, doc: &Doc) -> &mut Self {
        self.buffer.extend_from_slice(doc.field_bytes());
        self
    }

    /// Starts a nested document.
    #[inline]
    pub fn document(&mut self, name: impl AsRef<[u8]>) -> DocWriter<'_> {
        self.begin_field(Kind::Document, name.as_ref());
        DocWriter::new(self.buffer)
    }

    /// Starts a nested array.
    #[inline]
    pub fn array(&mut self, name: impl AsRef<[u8]>) -> ArrayWriter<'_> {
        self.begin_field(Kind::Array, name.as_ref());
        ArrayWriter::new(self.buffer)
    }

    /// The size the document would have if it ended here.
    #[inline]
    pub fn size(&self) -> usize {
        self.buffer.len() - self.start + 1
    }

    /// Takes back every field added since [`Self::size`] returned `size`.
    pub fn rewind(&mut self, size: usize) {
        self.buffer.truncate(self.start + size - 1);
    }
}

impl Drop for DocWriter<'_> {
    #[inline]
    fn drop(&mut self) {
        let size = self.size() as u32;
        self.buffer.push(0);
        self.buffer[self.start..self.start + 4].copy_from_slice(&size.to_le_bytes());
    }
}

/// Appends an array to a buffer. Dropping the writer finishes the array.
pub struct ArrayWriter<'a> {
    doc: DocWriter<'a>,
    len: usize,
}

impl<'a> ArrayWriter<'a> {
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { doc: DocWriter::new(buffer), len: 0 }
    }

    #[inline]
    fn next_name<'n>(&mut self, digits: &'n mut itoa::Buffer) -> &'n str {
        self.len += 1;
        digits.format(self.len - 1)
    }

    #[inline]
    pub fn push(&mut self, value: impl Encode) -> &mut Self {
        let mut digits = itoa::Buffer::new();
        let name = self.next_name(&mut digits);
        self.doc.push(name, value);
        self
    }

    /// Starts a nested document.
    pub fn document(&mut self) -> DocWriter<'_> {
        let mut digits = itoa::Buffer::new();
        let name = self.next_name(&mut digits);
        self.doc.document(name)
    }

    /// Starts a nested array.
    pub fn array(&mut self) -> ArrayWriter<'_> {
        let mut digits = itoa::Buffer::new();
        let name = self.next_name(&mut digits);
        self.doc.array(name)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size the array would have if it ended here.
    pub fn size(&self) -> usize {
        self.doc.size()
    }
}

/// An owned document.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DocBuf(Vec<u8>);

impl DocBuf {
    pub fn new() -> Self {
        Self::build(|_| {})
    }

    pub fn build(fill: impl FnOnce(&mut DocWriter<'_>)) -> Self {
        let mut bytes = Vec::with_capacity(64);
        fill(&mut DocWriter::new(&mut bytes));
        Self(bytes)
    }

    /// Wraps bytes that were validated earlier or that Skink built itself.
    pub fn from_trusted(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// Reopens the document to add fields at its end.
    pub fn writer(&mut self) -> DocWriter<'_> {
        self.0.resize(self.0.len().max(5) - 1, 0);
        DocWriter { buffer: &mut self.0, start: 0 }
    }

    pub fn push(&mut self, name: impl AsRef<[u8]>, value: impl Encode) -> &mut Self {
        self.writer().push(name, value);
        self
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Default for DocBuf {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for DocBuf {
    type Target = Doc;

    #[inline]
    fn deref(&self) -> &Doc {
        Doc::from_trusted(&self.0)
    }
}

impl Borrow<Doc> for DocBuf {
    fn borrow(&self) -> &Doc {
        self
    }
}

impl<'a> FromIterator<Field<'a>> for DocBuf {
    fn from_iter<I: IntoIterator<Item = Field<'a>>>(fields: I) -> Self {
        Self::build(|doc| fields.into_iter().for_each(|field| _ = doc.push_field(field)))
    }
}

/// An owned array.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ArrayBuf {
    doc: DocBuf,
    len: usize,
}

impl ArrayBuf {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, value: impl Encode) -> &mut Self {
        self.doc.push(itoa::Buffer::new().format(self.len), value);
        self.len += 1;
        self
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl Deref for ArrayBuf {
    type Target = Array;

    #[inline]
    fn deref(&self) -> &Array {
        self.doc.as_array()
    }
}

impl Borrow<Array> for ArrayBuf {
    fn borrow(&self) -> &Array {
        self
    }
}

impl<T: Encode> FromIterator<T> for ArrayBuf {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut array = Self::new();
        values.into_iter().for_each(|value| _ = array.push(value));
        array
    }
}

/// Builds a [`DocBuf`]: `doc! { "ok": 1.0, "cursor": doc! { "id": 0_i64 } }`.
#[macro_export]
macro_rules! doc {
    () => { $crate::DocBuf::new() };
    ($($name:tt : $value:expr),+ $(,)?) => {{
        let mut doc = $crate::DocBuf::new();
        doc.writer()$(.push($name, &$value))+;
        doc
    }};
}

/// Builds an [`ArrayBuf`]: `array![1, "two", doc! {}]`.
#[macro_export]
macro_rules! array {
    () => { $crate::ArrayBuf::new() };
    ($($value:expr),+ $(,)?) => {{
        let mut array = $crate::ArrayBuf::new();
        array$(.push(&$value))+;
        array
    }};
}
