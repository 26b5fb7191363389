//! `local.system.healthlog`, the capped collection in which checks and repairs are recorded.

use skink_query::Interrupt;
use skink_value::{Doc, Namespace, Result, doc};

use crate::catalog::CollectionOptions;
use crate::write::{Writer, check_limits};
use crate::{Db, Operation};

/// In the database `local`.
pub const HEALTH_LOG: &str = "system.healthlog";

/// MongoDB's.
const SIZE: i32 = 100_000_000;

impl Db {
    /// Creates the collection if need be.
    pub fn add_to_health_log(&self, entry: &Doc) -> Result<()> {
        let (namespace, interrupt) = (Namespace::new("local", HEALTH_LOG)?, Interrupt::default());
        let operation = Operation::new(&namespace, &interrupt);
        self.create_if_missing(operation, &CollectionOptions::parse(&doc! { "capped": true, "size": SIZE })?)?;
        let entry = self.storable(entry, false)?;
        check_limits(&entry, "health log entry")?;
        self.in_step(operation, |mut step| {
            let collection = self.existing(step.snapshot(), &namespace)?;
            let mut writer = Writer::new(step, collection)?;
            writer.insert(&entry, 1).and_then(|()| writer.commit())
        })
    }
}
