//! What `update` and `delete` share: a batch of statements, each of which succeeds or fails by itself.

use skink_value::{Doc, Error, Result, bail};
use smallvec::SmallVec;

use crate::reply::is_interruption;
use crate::request::{Arguments, Call, List};

pub struct Statements<S>(SmallVec<[S; 1]>);

impl<'a, S: Arguments<'a>> Statements<S> {
    /// Reads them all, so that one malformed statement fails the command before any has run.
    #[inline]
    pub fn parse(call: &Call<'a>, inline: Option<List<'a, &'a Doc>>) -> Result<Self> {
        let (documents, owner) = (call.batch(inline)?, call.command.batch.unwrap_or_default());
        let mut statements = SmallVec::with_capacity(documents.len());
        for document in documents {
            statements.push(S::from_document(owner, document)?);
        }
        Ok(Self(statements))
    }

    /// Returns the statements that failed, by position. An ordered batch stops at the first.
    #[inline]
    pub fn run(
        &self,
        call: &Call<'_>,
        ordered: Option<bool>,
        mut execute: impl FnMut(usize, &S) -> Result<()>,
    ) -> Vec<(usize, Error)> {
        let mut errors = Vec::new();
        for (index, statement) in self.0.iter().enumerate() {
            if let Err(error) = call.interrupt().tick().and_then(|()| execute(index, statement)) {
                let is_last = !call.is_unordered(ordered) || is_interruption(&error);
                errors.push((index, error));
                if is_last {
                    break;
                }
            }
        }
        errors
    }

    /// The one statement that `explain` allows.
    pub fn only(&self) -> Result<&S> {
        let [statement] = &self.0[..] else { bail!(InvalidLength, "explain takes exactly one statement") };
        Ok(statement)
    }
}
