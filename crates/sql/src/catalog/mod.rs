//! The tables, functions and types by which PostgreSQL's tools learn what a database holds.
//!
//! Each table is made when a statement names it, from the [`Inventory`]. What Skink does not have, such as triggers, is a
//! table with no rows.
//!
//! Invariant: nothing here shows a name that the user's privileges would keep from the MongoDB protocol.

mod functions;
mod information_schema;
mod inventory;
mod pg_catalog;
mod types;

pub(crate) use functions::{cast, function};
pub(crate) use inventory::Inventory;

use crate::store::Store;
use crate::{Column, Datum, Result, Type};

pub(crate) type Inquiry = fn(&[Datum], &Store<'_>) -> Result<Datum>;

pub(crate) struct Relation {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Datum>>,
}

type Rows = Vec<Vec<Datum>>;

struct Definition {
    name: &'static str,
    /// Each is `name:type`, and text if it has no type. `rows` gives their values.
    columns: &'static str,
    /// The columns after those, which are the same in every row: `name=value`, or `name` for NULL.
    constants: &'static str,
    rows: fn(&Store<'_>) -> Result<Rows>,
}

/// The schemas, by OID. A database's collections are all in `public`.
const SCHEMAS: [(u32, &str); 3] = [(PG_CATALOG, "pg_catalog"), (PUBLIC, "public"), (13_000, "information_schema")];
const PG_CATALOG: u32 = 11;
const PUBLIC: u32 = 2200;

/// The one role that is shown, which is the session's user. Nothing in Skink has an owner.
const OWN_ROLE: u32 = 10;

pub(crate) fn relation(schema: Option<&str>, name: &str, store: &Store<'_>) -> Result<Option<Relation>> {
    let all = match schema {
        None | Some("pg_catalog") => pg_catalog::TABLES,
        Some("information_schema") => information_schema::TABLES,
        Some(_) => &[],
    };
    all.iter().find(|definition| definition.name == name).map(|definition| definition.build(store)).transpose()
}

impl Definition {
    fn build(&self, store: &Store<'_>) -> Result<Relation> {
        let typed = |column: &str| match column.split_once(':') {
            None => Column::new(column, Type::Text),
            Some((name, "int")) => Column::new(name, Type::Int4),
            Some((name, "bool")) => Column::new(name, Type::Bool),
            Some((name, "float")) => Column::new(name, Type::Float8),
            Some((name, _array)) => Column::new(name, Type::Jsonb),
        };
        let (mut columns, mut constants): (Vec<_>, Vec<_>) =
            (self.columns.split_whitespace().map(typed).collect(), Vec::new());
        for constant in self.constants.split_whitespace() {
            let (name, value) = constant.split_once('=').map_or((constant, Datum::Null), |(name, text)| {
                let value = text.parse().map(Datum::Bool).or(text.parse().map(Datum::int));
                (name, value.unwrap_or_else(|_| Datum::text(text)))
            });
            columns.push(Column::new(name, value.kind().or(Type::Text)));
            constants.push(value);
        }
        let mut rows = (self.rows)(store)?;
        rows.iter_mut().for_each(|row| row.extend_from_slice(&constants));
        debug_assert!(rows.iter().all(|row| row.len() == columns.len()), "{}", self.name);
        Ok(Relation { columns, rows })
    }
}

/// What may stand in a [`row`].
trait Cell {
    fn datum(self) -> Datum;
}

macro_rules! cells {
    ($($type:ty => $convert:expr),+ $(,)?) => {
        $(impl Cell for $type {
            fn datum(self) -> Datum {
                $convert(self)
            }
        })+
    };
}

cells! {
    Datum => std::convert::identity,
    bool => Datum::Bool,
    &str => Datum::text,
    String => Datum::text,
    i32 => |number| Datum::int(i64::from(number)),
    u32 => |number| Datum::int(i64::from(number)),
    usize => |number| Datum::int(number as i64),
    f64 => Datum::float,
}

impl<T: Cell> Cell for Option<T> {
    fn datum(self) -> Datum {
        self.map_or(Datum::Null, Cell::datum)
    }
}

macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($crate::catalog::Cell::datum($cell)),+] };
}
use row;

fn array<T: Cell>(items: impl IntoIterator<Item = T>) -> Result<Datum> {
    Datum::array(&items.into_iter().map(Cell::datum).collect::<Vec<_>>())
}
