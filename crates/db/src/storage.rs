//! The data file and the log as wholes: their figures, and giving space back.

use skink_query::Interrupt;
use skink_store::Figures;
use skink_value::{Result, Timestamp};

use crate::Db;
use crate::error::Coded;

#[derive(Clone, Copy, Debug)]
pub struct StorageReport {
    pub figures: Figures,
    /// The disk space that the data file takes up.
    pub allocated_bytes: u64,
    /// About how much of that [`Db::compact`] could give back.
    pub spare_bytes: u64,
    /// The log has every commit later than this.
    pub history_start: Timestamp,
    pub history_bytes: u64,
}

impl Db {
    pub fn storage_report(&self) -> Result<StorageReport> {
        let (history_start, history_bytes) = self.store.history();
        Ok(StorageReport {
            figures: self.store.figures(),
            allocated_bytes: self.store.allocated_bytes().coded()?,
            spare_bytes: self.store.spare_bytes().coded()?,
            history_start: Timestamp::from_bits(history_start),
            history_bytes,
        })
    }

    /// Shrinks the data file, which all collections share, while reads and writes go on. Returns the bytes freed.
    pub fn compact(&self, interrupt: &Interrupt) -> Result<u64> {
        let freed = self.store.compact(&|| interrupt.check().is_ok()).coded()?;
        interrupt.check().map(|()| freed)
    }
}
