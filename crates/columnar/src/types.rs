//! The types that split a field into columns. Their names are stored: in schemas and in the files' metadata.

use std::borrow::Cow;

/// Mostly a BSON type. Null is none: it is the absence of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Object,
    Array,
    Bool,
    Int32,
    Int64,
    Double,
    Decimal,
    String,
    ObjectId,
    Date,
    Timestamp,
    Uuid,
    /// With its subtype.
    Binary(u8),
    Regex,
    JavaScript,
    Symbol,
    Undefined,
    MinKey,
    MaxKey,
    /// A value that no other type holds exactly, as the BSON of `{v: value}`.
    Bson,
}

/// The field that holds the value of a [`Type::Bson`].
pub const WRAPPED_FIELD: &str = "v";
pub const UUID_SUBTYPE: u8 = 4;

const NAMES: [(Type, &str); 20] = [
    (Type::Array, "array"),
    (Type::Binary(0), "binData"),
    (Type::Bool, "bool"),
    (Type::Bson, "bson"),
    (Type::Date, "date"),
    (Type::Decimal, "decimal"),
    (Type::Double, "double"),
    (Type::Int32, "int32"),
    (Type::Int64, "int64"),
    (Type::JavaScript, "javascript"),
    (Type::MaxKey, "maxKey"),
    (Type::MinKey, "minKey"),
    (Type::Object, "object"),
    (Type::ObjectId, "objectId"),
    (Type::Regex, "regex"),
    (Type::String, "string"),
    (Type::Symbol, "symbol"),
    (Type::Timestamp, "timestamp"),
    (Type::Undefined, "undefined"),
    (Type::Uuid, "uuid"),
];

impl Type {
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::Binary(subtype @ 1..) => format!("binData{subtype}").into(),
            _ => NAMES.iter().find(|(known, _)| *known == self).map_or("", |(_, name)| name).into(),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let listed = NAMES.iter().find(|(_, known)| *known == name).map(|&(found, _)| found);
        listed.or_else(|| name.strip_prefix("binData")?.parse().ok().map(Self::Binary))
    }
}
