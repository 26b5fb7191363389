//! The types that the catalog names, with PostgreSQL's numbers for them.

use crate::Type;
use crate::datum::cast::Target;

pub struct PgType {
    pub oid: u32,
    pub array_oid: u32,
    /// As `pg_type` has it, and as the standard does.
    pub short_name: &'static str,
    pub name: &'static str,
    /// In bytes, or -1 if it varies.
    pub length: i32,
    pub category: &'static str,
}

const fn of(
    oid: u32,
    array_oid: u32,
    short_name: &'static str,
    name: &'static str,
    length: i32,
    category: &'static str,
) -> PgType {
    PgType { oid, array_oid, short_name, name, length, category }
}

const SMALLINT: u32 = 21;
const VARCHAR: u32 = 1043;
const NUMERIC: u32 = 1700;

/// PostgreSQL adds the size of a value's header to a type's modifier.
const MODIFIER_BASE: i32 = 4;

pub static TYPES: [PgType; 21] = [
    of(16, 1000, "bool", "boolean", 1, "B"),
    of(17, 1001, "bytea", "bytea", -1, "U"),
    of(19, 1003, "name", "name", 64, "S"),
    of(20, 1016, "int8", "bigint", 8, "N"),
    of(SMALLINT, 1005, "int2", "smallint", 2, "N"),
    of(23, 1007, "int4", "integer", 4, "N"),
    of(25, 1009, "text", "text", -1, "S"),
    of(26, 1028, "oid", "oid", 4, "N"),
    of(114, 199, "json", "json", -1, "U"),
    of(700, 1021, "float4", "real", 4, "N"),
    of(701, 1022, "float8", "double precision", 8, "N"),
    of(1042, 1014, "bpchar", "character", -1, "S"),
    of(VARCHAR, 1015, "varchar", "character varying", -1, "S"),
    of(1082, 1182, "date", "date", 4, "D"),
    of(1083, 1183, "time", "time without time zone", 8, "D"),
    of(1114, 1115, "timestamp", "timestamp without time zone", 8, "D"),
    of(1184, 1185, "timestamptz", "timestamp with time zone", 8, "D"),
    of(1186, 1187, "interval", "interval", 16, "T"),
    of(NUMERIC, 1231, "numeric", "numeric", -1, "N"),
    of(2950, 2951, "uuid", "uuid", 16, "U"),
    of(3802, 3807, "jsonb", "jsonb", -1, "U"),
];

impl PgType {
    pub fn numbered(oid: u32) -> Option<&'static Self> {
        TYPES.iter().find(|known| known.oid == oid)
    }

    /// With its modifier, or -1 for none. A field that has only been seen to be null counts as text, as it does in a result.
    pub fn describing(target: &Target) -> (&'static Self, i32) {
        let (oid, modifier) = match *target {
            Target::SmallInt => (SMALLINT, -1),
            Target::Varchar(length) => {
                (VARCHAR, i32::try_from(length).map_or(-1, |length| length.saturating_add(MODIFIER_BASE)))
            }
            Target::Numeric { precision, scale } => {
                (NUMERIC, ((precision as i32) << 16 | scale & 0x7FF) + MODIFIER_BASE)
            }
            _ => (target.kind().or(Type::Text).oid(), -1),
        };
        (Self::numbered(oid).unwrap_or(&TYPES[TYPES.len() - 1]), modifier)
    }

    pub fn name_with(&self, modifier: i32) -> String {
        match (self.oid, modifier.saturating_sub(MODIFIER_BASE)) {
            (VARCHAR, length @ 0..) => format!("{}({length})", self.name),
            // The scale is the low eleven bits, with a sign.
            (NUMERIC, packed @ 0..) => format!("{}({},{})", self.name, packed >> 16, packed << 21 >> 21),
            _ => self.name.to_owned(),
        }
    }
}
