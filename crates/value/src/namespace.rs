//! Names of databases and collections.

use std::fmt;

use crate::{Result, ensure, error};

const MAX_DATABASE_NAME: usize = 63;

/// `database.collection`. These are the rules for naming one in any command; creating a collection has more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Namespace {
    full: String,
    dot: usize,
}

impl Namespace {
    pub fn new(database: &str, collection: &str) -> Result<Self> {
        Self::check_database(database)?;
        ensure!(!collection.contains('\0'), InvalidNamespace, "a collection name cannot contain a NUL character");
        ensure!(
            !collection.is_empty() && !collection.starts_with('.'),
            InvalidNamespace,
            "Invalid namespace specified '{database}.{collection}'"
        );
        Ok(Self { full: [database, ".", collection].concat(), dot: database.len() })
    }

    pub fn parse(full: &str) -> Result<Self> {
        let (database, collection) =
            full.split_once('.').ok_or_else(|| error!(InvalidNamespace, "Invalid namespace specified '{full}'"))?;
        Self::new(database, collection)
    }

    pub fn check_database(name: &str) -> Result<()> {
        ensure!(
            (1..=MAX_DATABASE_NAME).contains(&name.len()),
            InvalidNamespace,
            "a database name must have 1 to {MAX_DATABASE_NAME} bytes, and '{name}' has {}",
            name.len()
        );
        ensure!(
            !name.bytes().any(|byte| matches!(byte, b'/' | b'\\' | b'.' | b' ' | b'"' | b'\0')),
            InvalidNamespace,
            "Invalid database name '{}': it cannot contain / \\ . \", a space or NUL",
            name.escape_debug()
        );
        Ok(())
    }

    pub fn database(&self) -> &str {
        &self.full[..self.dot]
    }

    pub fn collection(&self) -> &str {
        &self.full[self.dot + 1..]
    }

    pub fn as_str(&self) -> &str {
        &self.full
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.full)
    }
}
