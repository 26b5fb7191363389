//! The primary's part: it chooses the batches, and puts their hashes in the log.

use std::time::{Duration, Instant};

use skink_db::internal::{Coded, Lead};
use skink_store::integrity::Landmark;
use skink_store::{Direction, KeyRange, Snapshot, TableId};
use skink_value::{Result, ensure};

use super::Check;
use super::note::{Digest, Event, Note, hash};
use crate::Healer;
use crate::health_log::Subject;
use crate::pace::Throttle;

const BATCH_BYTES: u64 = 4 << 20;

type Stretch = (TableId, KeyRange);

/// The check of one collection, or of the tables that are of none.
pub struct Leading<'a, 't> {
    pub healer: &'a Healer,
    pub check: &'a Check,
    pub subject: Subject,
    pub lead: Lead,
    pub throttle: &'a mut Throttle<'t>,
}

impl Leading<'_, '_> {
    pub fn run(mut self) -> Result<()> {
        let (start, mut last) = self.announce(Event::Start)?;
        self.healer.log_event(&start);
        let (ranges, records) = self.ranges(&last.snapshot)?;
        for (table, keys) in ranges {
            last = self.walk(table, keys, last)?;
        }
        let (stop, _) = self.announce(Event::Stop { validates: records.filter(|_| self.check.validates) })?;
        self.healer.log_event(&stop);
        Ok(())
    }

    /// What is to be compared, and the table of the documents.
    fn ranges(&mut self, snapshot: &Snapshot) -> Result<(Vec<Stretch>, Option<TableId>)> {
        let whole = |table| (table, KeyRange::default());
        let Some(collection) = self.healer.subject_in(snapshot, &self.subject) else {
            let permanent =
                [TableId::CATALOG, TableId::BOOKKEEPING].into_iter().filter(|_| self.subject.namespace.is_none());
            return Ok((permanent.map(whole).collect(), None));
        };
        let tables = collection.tables();
        let ranges = match (&self.check.index, &self.check.ids) {
            (Some(name), _) => {
                tables.into_iter().filter(|&table| collection.index_name(table) == Some(name)).map(whole).collect()
            }
            (None, Some((after, last))) => {
                let (entries, records) =
                    collection.ranges_between(after.get(), last.get(), &mut |bytes| self.throttle.spend(bytes))?;
                vec![(tables[0], records), (tables[1], entries)]
            }
            (None, None) => tables.into_iter().map(whole).collect(),
        };
        Ok((ranges, Some(collection.records())))
    }

    /// Takes the last landmark, and returns the one that is last afterwards.
    fn walk(&mut self, table: TableId, mut keys: KeyRange, mut last: Landmark) -> Result<Landmark> {
        // Writers could add keys faster than they are checked, so it stops past the one that is last now.
        let mut cursor = last.snapshot.scan(table, keys.clone(), Direction::Backward);
        let last_key = if cursor.advance().coded()? { cursor.key().to_vec() } else { Vec::new() };
        drop(cursor);
        let (Check { most_entries, most_bytes, batch_entries, batch_time, .. }, mut done) =
            (self.check, Digest::default());
        while last.snapshot.kind(table).is_some() && done.count < *most_entries && done.bytes < *most_bytes {
            let (owner, began) = (self.healer.subject_in(&last.snapshot, &self.subject), Instant::now());
            let is_full = |so_far: &Digest| {
                so_far.count >= (most_entries - done.count).min(*batch_entries)
                    || so_far.bytes >= (most_bytes - done.bytes).min(BATCH_BYTES)
                    || (so_far.count.is_multiple_of(64) && began.elapsed() >= *batch_time)
            };
            let batch = hash(&last.snapshot, owner.as_ref(), table, &keys, is_full)?;
            let event =
                Event::Batch { of: last.stamp.timestamp, table, keys: batch.keys.clone(), digest: batch.digest };
            self.throttle.spend(batch.digest.bytes as usize)?;
            let note;
            (note, last) = self.announce(event)?;
            self.healer.log_batch(&note, owner.as_ref(), &batch, &last);
            (done.count, done.bytes) = (done.count + batch.digest.count, done.bytes + batch.digest.bytes);
            match batch.keys.end.filter(|end| keys.contains(end) && keys.start <= last_key) {
                Some(end) => keys.start = end,
                None => break,
            }
        }
        Ok(last)
    }

    /// Returns when the note is committed, with its landmark.
    fn announce(&self, event: Event) -> Result<(Note, Landmark)> {
        let (store, note) =
            (self.healer.store(), Note { subject: self.subject.clone(), is_quiet: self.check.is_quiet, event });
        let (bytes, before) = (postcard::to_stdvec(&note).expect("every length is known"), store.last_sequenced());
        store.propose_landmark(self.lead, &bytes).coded()?;
        loop {
            self.healer.rest.check()?;
            match store.next_landmark(Instant::now() + Duration::from_millis(100)) {
                Some(landmark) if landmark.stamp.timestamp > before.timestamp && landmark.note == bytes => {
                    return Ok((note, landmark));
                }
                _ => ensure!(
                    store.lead() == self.lead,
                    InterruptedDueToReplStateChange,
                    "this member stopped being the primary"
                ),
            }
        }
    }
}
