//! A statement's outcome on its way to the client, all at once or some rows at a time.
//!
//! Invariant: each value is sent as the type that the client was told, or not at all.

use std::rc::Rc;

use skink_db::internal::Interrupt;
use skink_sql::{Column, Datum, Error, Outcome, Rows, Statement};

use super::fields::Formats;
use super::link::Link;
use super::replies::{STALE_STATEMENT, Signal};
use super::{Failure, UNSUPPORTED};

pub struct Results {
    tag: String,
    rows: Option<Rows>,
    /// What the client was told before the statement ran, if it has not asked again since.
    announced: Option<Rc<[Column]>>,
    /// Once a write has committed, an error would tell the client that it had not.
    may_be_cancelled: bool,
}

impl Results {
    pub fn new(Outcome { tag, rows, .. }: Outcome, statement: &Statement) -> Self {
        Self { tag, rows, announced: None, may_be_cancelled: !statement.writes() }
    }

    /// `None` for a statement that gives no rows.
    pub fn columns(&self) -> Option<&[Column]> {
        self.announced.as_deref().or(self.rows.as_ref().map(Rows::columns))
    }

    /// Documents change their shape, so what was announced earlier may no longer be what the statement gives.
    pub fn keep_to(&mut self, announced: Rc<[Column]>) -> Result<(), Error> {
        let Some(rows) = &self.rows else { return Ok(()) };
        let has_same_names =
            rows.columns().iter().map(|column| &column.name).eq(announced.iter().map(|column| &column.name));
        if rows.remaining() > 0 && !has_same_names {
            return Err(Error::new(
                UNSUPPORTED,
                format!("{STALE_STATEMENT}: its columns differ now, so prepare it again"),
            ));
        }
        self.announced = Some(announced);
        Ok(())
    }

    pub fn send(
        &mut self,
        link: &mut Link,
        interrupt: &Interrupt,
        formats: &Formats,
        limit: u64,
    ) -> Result<(), Failure> {
        let (Some(columns), Some(rows)) = (self.columns().map(<[Column]>::to_vec), &mut self.rows) else {
            link.replies.complete(&self.tag);
            return Ok(());
        };
        formats.check(columns.len(), "columns")?;
        let mut sent = 0;
        while sent < limit
            && let Some(mut row) = rows.next_row()?
        {
            if self.may_be_cancelled {
                interrupt.tick()?;
            }
            for (datum, column) in row.iter_mut().zip(&columns).filter(|(datum, _)| !matches!(datum, Datum::Null)) {
                *datum = datum.conform(column.kind).map_err(|error| match self.announced {
                    Some(_) => {
                        Error::new(UNSUPPORTED, format!("{STALE_STATEMENT}: in {}, {}", column.name, error.message))
                    }
                    None => error,
                })?;
            }
            link.replies.row(&row, &columns, formats)?;
            link.flush_if_full()?;
            sent += 1;
        }
        if rows.remaining() > 0 {
            link.replies.signal(Signal::Suspended);
        } else if self.tag.starts_with("SELECT ") {
            link.replies.complete(&format!("SELECT {sent}"));
        } else {
            link.replies.complete(&self.tag);
        }
        Ok(())
    }
}
