//! `system.profile`, the capped collection of each database that only the profiler writes to.

use skink_query::Interrupt;
use skink_value::{Doc, Namespace, Result, doc, ensure};

use super::{Writer, check_limits};
use crate::catalog::CollectionOptions;
use crate::{Db, Operation};

pub const SYSTEM_PROFILE: &str = "system.profile";

/// Unless the user has created it with another.
const DEFAULT_SIZE: i32 = 1 << 20;

impl Db {
    /// Creates the collection if need be.
    pub fn prepare_profile(&self, database: &str) -> Result<()> {
        let (namespace, interrupt) = (Namespace::new(database, SYSTEM_PROFILE)?, Interrupt::default());
        let options = CollectionOptions::parse(&doc! { "capped": true, "size": DEFAULT_SIZE })?;
        let existing = self.create_if_missing(Operation::new(&namespace, &interrupt), &options)?;
        let is_capped = existing.is_none_or(|collection| collection.cap.is_some());
        ensure!(is_capped, NamespaceExists, "{namespace} exists, but is not capped");
        Ok(())
    }

    /// Does nothing in a database that `data` does not have, so that naming one never creates it.
    pub fn add_to_profile(&self, database: &str, entry: &Doc, data: &Db) -> Result<()> {
        let (namespace, interrupt) = (Namespace::new(database, SYSTEM_PROFILE)?, Interrupt::default());
        let snapshot = self.snapshot();
        if self.catalog.get(&snapshot, &namespace)?.is_none()
            && !data.catalog.list(&data.snapshot(), Some(database))?.is_empty()
        {
            self.prepare_profile(database)?;
        }
        let entry = self.storable(entry, false)?;
        check_limits(&entry, "profile entry")?;
        self.in_step(Operation::new(&namespace, &interrupt), |mut step| {
            let collection = self.catalog.get(step.snapshot(), &namespace)?;
            let Some(collection) = collection.filter(|collection| collection.cap.is_some()) else { return Ok(()) };
            let mut writer = Writer::new(step, collection)?;
            writer.insert(&entry, 1).and_then(|()| writer.commit())
        })
    }
}
