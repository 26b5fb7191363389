//! A transaction's savepoints.
//!
//! The store cannot undo part of a transaction, so one can be rolled back to only while there is nothing to undo. They exist
//! because drivers wrap their own catalog queries in one.

use crate::{Error, Result, State};

const MOST_SAVEPOINTS: usize = 1000;
const LONGEST_NAME: usize = 255;

#[derive(Default)]
pub struct Savepoints {
    /// The oldest first.
    names: Vec<String>,
    /// How many of them a write has followed.
    passed: usize,
}

impl Savepoints {
    pub fn add(&mut self, name: String) -> Result<()> {
        ensure!(name.len() <= LONGEST_NAME, LIMIT_EXCEEDED, "a savepoint's name can have at most {LONGEST_NAME} bytes");
        let has_room = self.names.len() < MOST_SAVEPOINTS;
        ensure!(has_room, LIMIT_EXCEEDED, "a transaction can have at most {MOST_SAVEPOINTS} savepoints");
        self.names.push(name);
        Ok(())
    }

    pub fn note_write(&mut self) {
        self.passed = self.names.len();
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.names.truncate(self.place_of(name)?);
        self.passed = self.passed.min(self.names.len());
        Ok(())
    }

    pub fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let place = self.place_of(name)?;
        ensure!(place >= self.passed, UNSUPPORTED, "rolling back a write to a savepoint is not supported");
        self.names.truncate(place + 1);
        Ok(())
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        let missing = || Error::new(State("3B001"), format!("savepoint \"{name}\" does not exist"));
        self.names.iter().rposition(|other| other == name).ok_or_else(missing)
    }
}
