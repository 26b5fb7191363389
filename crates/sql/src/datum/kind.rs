//! The types that a column of a result can have.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Unknown,
    Bool,
    Int4,
    Int8,
    Float8,
    Numeric,
    Text,
    Bytea,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Jsonb,
}

impl Type {
    fn identity(self) -> (&'static str, u32) {
        match self {
            Self::Unknown => ("unknown", 705),
            Self::Bool => ("boolean", 16),
            Self::Int4 => ("integer", 23),
            Self::Int8 => ("bigint", 20),
            Self::Float8 => ("double precision", 701),
            Self::Numeric => ("numeric", 1700),
            Self::Text => ("text", 25),
            Self::Bytea => ("bytea", 17),
            Self::Uuid => ("uuid", 2950),
            Self::Date => ("date", 1082),
            Self::Time => ("time without time zone", 1083),
            Self::Timestamp => ("timestamp without time zone", 1114),
            Self::TimestampTz => ("timestamp with time zone", 1184),
            Self::Interval => ("interval", 1186),
            Self::Jsonb => ("jsonb", 3802),
        }
    }

    pub fn name(self) -> &'static str {
        self.identity().0
    }

    /// PostgreSQL's number for it.
    pub fn oid(self) -> u32 {
        self.identity().1
    }

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Int4 | Self::Int8 | Self::Float8 | Self::Numeric)
    }

    pub(crate) fn is_instant(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    /// The narrowest type for values of both. JSON holds anything.
    pub(crate) fn unite(self, other: Self) -> Self {
        match (self, other) {
            (a, b) if a == b => a,
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            (a, b) if (a.is_number() && b.is_number()) || (a.is_instant() && b.is_instant()) => {
                if (a as u8) < (b as u8) { b } else { a }
            }
            _ => Self::Jsonb,
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self == Self::Unknown { other } else { self }
    }
}
