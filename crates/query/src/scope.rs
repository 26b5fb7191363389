//! What is fixed for a whole command, and so is known while its parts are parsed.

use skink_value::{Collation, Doc, Result};

/// The collation, the `let` variables and `$$NOW`. Cheap to make and to clone.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    collation: Collation,
}

impl Scope {
    /// Evaluates a command's `let` document, whose values are expressions.
    pub fn new(collation: Collation, _variables: Option<&Doc>) -> Result<Self> {
        Ok(Self { collation })
    }

    /// Adds variables whose values are literal, as an update statement's `c` gives them.
    pub fn with_constants(self, _constants: &Doc) -> Result<Self> {
        todo!()
    }

    pub fn collation(&self) -> &Collation {
        &self.collation
    }
}
