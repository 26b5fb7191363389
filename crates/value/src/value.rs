//! A single BSON value, borrowed or owned.

use std::fmt;

use bstr::{BStr, ByteSlice};
use smallvec::SmallVec;

use crate::document::{length_prefix, split_c_string};
use crate::{Array, Decimal, Doc, Encode, Kind, Number, ObjectId};

/// BSON's internal timestamp, which orders by `seconds` and then `increment`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    pub seconds: u32,
    pub increment: u32,
}

impl Timestamp {
    pub fn from_bits(bits: u64) -> Self {
        Self { seconds: (bits >> 32) as u32, increment: bits as u32 }
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.seconds) << 32 | u64::from(self.increment)
    }
}

/// A decoded value that borrows its bytes. A missing field is `None`, never a `Value`.
///
/// Text is bytes: MongoDB stores strings that are not UTF-8, so dumps hold them and Skink must keep them.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Double(f64),
    String(&'a BStr),
    Document(&'a Doc),
    Array(&'a Array),
    Binary {
        subtype: u8,
        bytes: &'a [u8],
    },
    Undefined,
    ObjectId(ObjectId),
    Bool(bool),
    /// Milliseconds since 1970.
    Date(i64),
    Null,
    Regex {
        pattern: &'a BStr,
        options: &'a BStr,
    },
    DbPointer {
        namespace: &'a BStr,
        id: ObjectId,
    },
    JavaScript(&'a BStr),
    Symbol(&'a BStr),
    JavaScriptWithScope {
        code: &'a BStr,
        scope: &'a Doc,
    },
    Int32(i32),
    Timestamp(Timestamp),
    Int64(i64),
    Decimal(Decimal),
    MaxKey,
    MinKey,
}

#[inline(always)]
fn fixed<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

/// Splits off a string that has a length before it and a NUL after it.
#[inline(always)]
fn split_string(bytes: &[u8]) -> (&BStr, &[u8]) {
    let end = length_prefix(bytes).unwrap_or_default() + 4;
    (BStr::new(bytes.get(4..end - 1).unwrap_or_default()), bytes.get(end..).unwrap_or_default())
}

impl<'a> Value<'a> {
    /// Reads an encoded value. A malformed payload gives some value of that kind, never a panic.
    #[inline(always)]
    pub fn decode(kind: Kind, payload: &'a [u8]) -> Self {
        match kind {
            Kind::Double => Value::Double(f64::from_le_bytes(fixed(payload))),
            Kind::String => Value::String(split_string(payload).0),
            Kind::Document => Value::Document(Doc::from_trusted(payload)),
            Kind::Array => Value::Array(Doc::from_trusted(payload).as_array()),
            Kind::Binary => {
                Value::Binary { subtype: fixed::<5>(payload)[4], bytes: payload.get(5..).unwrap_or_default() }
            }
            Kind::Undefined => Value::Undefined,
            Kind::ObjectId => Value::ObjectId(ObjectId(fixed(payload))),
            Kind::Bool => Value::Bool(fixed(payload) != [0]),
            Kind::Date => Value::Date(i64::from_le_bytes(fixed(payload))),
            Kind::Null => Value::Null,
            Kind::Regex => {
                let (pattern, rest) = split_c_string(payload).unwrap_or_default();
                let (options, _) = split_c_string(rest).unwrap_or_default();
                Value::Regex { pattern: BStr::new(pattern), options: BStr::new(options) }
            }
            Kind::DbPointer => {
                let (namespace, id) = split_string(payload);
                Value::DbPointer { namespace, id: ObjectId(fixed(id)) }
            }
            Kind::JavaScript => Value::JavaScript(split_string(payload).0),
            Kind::Symbol => Value::Symbol(split_string(payload).0),
            Kind::JavaScriptWithScope => {
                let (code, scope) = split_string(payload.get(4..).unwrap_or_default());
                Value::JavaScriptWithScope { code, scope: Doc::from_trusted(scope) }
            }
            Kind::Int32 => Value::Int32(i32::from_le_bytes(fixed(payload))),
            Kind::Timestamp => Value::Timestamp(Timestamp::from_bits(u64::from_le_bytes(fixed(payload)))),
            Kind::Int64 => Value::Int64(i64::from_le_bytes(fixed(payload))),
            Kind::Decimal => Value::Decimal(Decimal::from_le_bytes(fixed(payload))),
            Kind::MaxKey => Value::MaxKey,
            Kind::MinKey => Value::MinKey,
        }
    }

    pub fn string(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Value::String(BStr::new(text))
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Value::Double(_) => Kind::Double,
            Value::String(_) => Kind::String,
            Value::Document(_) => Kind::Document,
            Value::Array(_) => Kind::Array,
            Value::Binary { .. } => Kind::Binary,
            Value::Undefined => Kind::Undefined,
            Value::ObjectId(_) => Kind::ObjectId,
            Value::Bool(_) => Kind::Bool,
            Value::Date(_) => Kind::Date,
            Value::Null => Kind::Null,
            Value::Regex { .. } => Kind::Regex,
            Value::DbPointer { .. } => Kind::DbPointer,
            Value::JavaScript(_) => Kind::JavaScript,
            Value::Symbol(_) => Kind::Symbol,
            Value::JavaScriptWithScope { .. } => Kind::JavaScriptWithScope,
            Value::Int32(_) => Kind::Int32,
            Value::Timestamp(_) => Kind::Timestamp,
            Value::Int64(_) => Kind::Int64,
            Value::Decimal(_) => Kind::Decimal,
            Value::MaxKey => Kind::MaxKey,
            Value::MinKey => Kind::MinKey,
        }
    }

    #[inline]
    pub fn as_number(self) -> Option<Number> {
        match self {
            Value::Int32(number) => Some(Number::Int32(number)),
            Value::Int64(number) => Some(Number::Int64(number)),
            Value::Double(number) => Some(Number::Double(number)),
            Value::Decimal(number) => Some(Number::Decimal(number)),
            _ => None,
        }
    }

    #[inline]
    pub fn as_string(self) -> Option<&'a BStr> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    /// The value if it is a string and valid UTF-8.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        self.as_string()?.to_str().ok()
    }

    #[inline]
    pub fn as_doc(self) -> Option<&'a Doc> {
        if let Value::Document(doc) = self { Some(doc) } else { None }
    }

    #[inline]
    pub fn as_array(self) -> Option<&'a Array> {
        if let Value::Array(array) = self { Some(array) } else { None }
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(flag) } else { None }
    }

    /// Null or undefined.
    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Value::Null | Value::Undefined)
    }

    /// MongoDB's truth: everything but false, zero, null and undefined.
    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Value::Bool(flag) => flag,
            Value::Null | Value::Undefined => false,
            other => !other.as_number().is_some_and(Number::is_zero),
        }
    }

    /// Whether both encode to the same bytes. Stricter than [`crate::compare`], to which `1` equals `1.0`.
    pub fn is_identical(self, other: Value<'_>) -> bool {
        match (self, other) {
            (Value::String(ours), Value::String(theirs)) => ours == theirs,
            (Value::Document(ours), Value::Document(theirs)) => ours == theirs,
            (Value::Array(ours), Value::Array(theirs)) => ours == theirs,
            _ => self.kind() == other.kind() && ValueBuf::new(self) == ValueBuf::new(other),
        }
    }
}

/// An owned value. Numbers, ids and short strings need no allocation. `==` compares bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ValueBuf {
    kind: Kind,
    payload: SmallVec<[u8; 24]>,
}

impl ValueBuf {
    pub fn new(value: impl Encode) -> Self {
        let mut owned = Self { kind: Kind::Null, payload: SmallVec::new() };
        owned.set(value);
        owned
    }

    /// Replaces the value, reusing the allocation.
    pub fn set(&mut self, value: impl Encode) {
        let value = value.as_value();
        self.kind = value.kind();
        self.payload.clear();
        value.write_payload(&mut |bytes| self.payload.extend_from_slice(bytes));
    }

    #[inline]
    pub fn get(&self) -> Value<'_> {
        Value::decode(self.kind, &self.payload)
    }

    /// The encoded value.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }
}

impl fmt::Debug for ValueBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}
