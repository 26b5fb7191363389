//! A whole result. It is complete before its first row is sent, so that each column's type is true of all its values.

use std::sync::Arc;

use skink_query::sort::{Sorted, Sorter};
use skink_query::{Interrupt, Workspace};

use crate::datum::codec;
use crate::{Call, Datum, Result, Type};

/// The protocol counts a row's columns in 16 bits.
pub(crate) const MOST_COLUMNS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
}

impl Column {
    pub(crate) fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind }
    }
}

/// Collects rows in order. A sorter holds them, because it knows how to share memory and how to spill.
pub(crate) struct Spool {
    sorter: Sorter,
    /// With the types to use where no value tells.
    columns: Vec<Column>,
    seen: Vec<Type>,
    count: u64,
    buffer: Vec<u8>,
}

impl Spool {
    pub fn new(columns: Vec<Column>, workspace: &Arc<Workspace>) -> Self {
        let seen = vec![Type::Unknown; columns.len()];
        Self { sorter: Sorter::new(workspace, true), columns, seen, count: 0, buffer: Vec::new() }
    }

    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = &'a Datum>) -> Result<()> {
        self.buffer.clear();
        for (datum, seen) in row.into_iter().zip(&mut self.seen) {
            *seen = seen.unite(if matches!(datum, Datum::Untyped(_)) { Type::Text } else { datum.kind() });
            codec::encode(datum, &mut self.buffer);
        }
        self.count += 1;
        Ok(self.sorter.push(&self.count.to_be_bytes(), &self.buffer)?)
    }

    pub fn finish(mut self, interrupt: &Interrupt) -> Result<Rows> {
        for (column, seen) in self.columns.iter_mut().zip(self.seen) {
            column.kind = seen.or(column.kind).or(Type::Text);
        }
        Ok(Rows { sorted: self.sorter.finish(interrupt)?, columns: self.columns, remaining: self.count })
    }
}

pub struct Rows {
    sorted: Sorted,
    columns: Vec<Column>,
    remaining: u64,
}

impl Rows {
    pub(crate) fn of_text(names: &[&str], rows: impl IntoIterator<Item = Vec<String>>, call: Call<'_>) -> Result<Self> {
        let mut spool =
            Spool::new(names.iter().map(|name| Column::new(*name, Type::Text)).collect(), call.db.workspace());
        rows.into_iter().try_for_each(|row| spool.push(&Vec::from_iter(row.into_iter().map(Datum::text))))?;
        spool.finish(call.interrupt)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    pub fn next_row(&mut self) -> Result<Option<Vec<Datum>>> {
        if self.remaining == 0 || !self.sorted.advance()? {
            return Ok(None);
        }
        self.remaining -= 1;
        let mut bytes = self.sorted.payload();
        self.columns.iter().map(|_| codec::decode(&mut bytes)).collect::<Result<_>>().map(Some)
    }
}
