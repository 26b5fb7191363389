//! BSON's types: their tags, their names and their places in the sort order.

use std::fmt;

macro_rules! kinds {
    ($($kind:ident = $tag:literal, $alias:literal;)*) => {
        /// A BSON type. The discriminant is its tag byte.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Kind {
            $($kind = $tag,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind,)*];

            #[inline(always)]
            pub fn from_tag(tag: u8) -> Option<Kind> {
                static BY_TAG: [Option<Kind>; 256] = {
                    let mut kinds = [None; 256];
                    $(kinds[$tag] = Some(Kind::$kind);)*
                    kinds
                };
                BY_TAG[usize::from(tag)]
            }

            /// The name that `$type` and error messages use.
            pub fn alias(self) -> &'static str {
                match self {
                    $(Kind::$kind => $alias,)*
                }
            }
        }
    };
}

kinds! {
    Double = 0x01, "double";
    String = 0x02, "string";
    Document = 0x03, "object";
    Array = 0x04, "array";
    Binary = 0x05, "binData";
    Undefined = 0x06, "undefined";
    ObjectId = 0x07, "objectId";
    Bool = 0x08, "bool";
    Date = 0x09, "date";
    Null = 0x0A, "null";
    Regex = 0x0B, "regex";
    DbPointer = 0x0C, "dbPointer";
    JavaScript = 0x0D, "javascript";
    Symbol = 0x0E, "symbol";
    JavaScriptWithScope = 0x0F, "javascriptWithScope";
    Int32 = 0x10, "int";
    Timestamp = 0x11, "timestamp";
    Int64 = 0x12, "long";
    Decimal = 0x13, "decimal";
    MaxKey = 0x7F, "maxKey";
    MinKey = 0xFF, "minKey";
}

impl Kind {
    pub fn from_alias(alias: &str) -> Option<Kind> {
        Kind::ALL.iter().copied().find(|kind| kind.alias() == alias)
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Kind::Double | Kind::Int32 | Kind::Int64 | Kind::Decimal)
    }

    /// Values order by rank first. Types that share a rank compare with each other by value.
    #[inline]
    pub fn rank(self) -> u8 {
        match self {
            Kind::MinKey => 0,
            Kind::Undefined => 1,
            Kind::Null => 2,
            Kind::Double | Kind::Int32 | Kind::Int64 | Kind::Decimal => 3,
            Kind::String | Kind::Symbol => 4,
            Kind::Document => 5,
            Kind::Array => 6,
            Kind::Binary => 7,
            Kind::ObjectId => 8,
            Kind::Bool => 9,
            Kind::Date => 10,
            Kind::Timestamp => 11,
            Kind::Regex => 12,
            Kind::DbPointer => 13,
            Kind::JavaScript => 14,
            Kind::JavaScriptWithScope => 15,
            Kind::MaxKey => 16,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.alias())
    }
}
