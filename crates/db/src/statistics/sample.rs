//! Picks documents of a collection at random, a few to a snapshot, so that the work can be slow and pin nothing.

use skink_query::RecordId;
use skink_query::statistics::SAMPLE_SIZE;
use skink_store::{Direction, KeyRange, Totals};
use skink_value::{Doc, Result};

use crate::Db;
use crate::catalog::Collection;
use crate::error::CodedIn;
use crate::layout::RecordKey;
use crate::maintenance::Pace;
use crate::read::record_id;

/// Guessing ids beats reading every record while at least one guess in this many finds one.
const MOST_GUESSES_PER_RECORD: u64 = 16;

const GUESSES_PER_STINT: usize = 16;
const RECORDS_PER_STINT: usize = 1024;

pub struct Sample<'a> {
    pub db: &'a Db,
    pub collection: &'a Collection,
    pub totals: Totals,
    pub pace: &'a Pace,
}

type Visit<'a> = &'a mut dyn FnMut(&Doc) -> Result<()>;

impl Sample<'_> {
    /// Visits about [`SAMPLE_SIZE`] documents, none twice and each as likely as any other.
    pub fn draw(&self, visit: Visit<'_>) -> Result<()> {
        let (count, last) = (self.totals.entries as u64, self.totals.watermark);
        let is_dense_from = |first: u64| first <= last && (last - first) / MOST_GUESSES_PER_RECORD < count;
        let first = if is_dense_from(1) { 1 } else { self.first_id()? };
        let random = fastrand::Rng::with_seed(last);
        if count >= 2 * SAMPLE_SIZE as u64 && is_dense_from(first) {
            self.guess(first, random, visit)
        } else {
            self.scan(random, visit)
        }
    }

    /// A queue's first ids are long gone.
    fn first_id(&self) -> Result<u64> {
        let mut records = self.db.snapshot().scan(self.collection.records, KeyRange::default(), Direction::Forward);
        Ok(if records.advance().coded_in(Some(self.collection))? { record_id(records.key())?.0 } else { 1 })
    }

    /// In no order, so that a page is seldom read twice while it is cached, which would make the cache keep it.
    fn guess(&self, first: u64, mut random: fastrand::Rng, visit: Visit<'_>) -> Result<()> {
        let mut found = foldhash::HashSet::default();
        // Twice what should be needed, and bounded because the records may be deleted meanwhile.
        for _ in 0..2 * SAMPLE_SIZE * MOST_GUESSES_PER_RECORD as usize / GUESSES_PER_STINT {
            self.pace.rest()?;
            let snapshot = self.db.snapshot();
            for _ in 0..GUESSES_PER_STINT {
                let id = RecordId(random.u64(first..=self.totals.watermark));
                let record = snapshot.get(self.collection.records, &RecordKey::new(id));
                if let Some(record) = record.coded_in(Some(self.collection))?.filter(|_| found.insert(id)) {
                    visit(Doc::from_trusted(&record))?;
                }
                if found.len() == SAMPLE_SIZE {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn scan(&self, mut random: fastrand::Rng, visit: Visit<'_>) -> Result<()> {
        let chance = SAMPLE_SIZE as f64 / self.totals.entries as f64;
        let (mut next, end) = (RecordId(0), RecordKey::new(RecordId(self.totals.watermark + 1)));
        loop {
            self.pace.rest()?;
            let rest = KeyRange::new(&*RecordKey::new(next), &*end);
            let mut records = self.db.snapshot().scan(self.collection.records, rest, Direction::Forward);
            for _ in 0..RECORDS_PER_STINT {
                if !records.advance().coded_in(Some(self.collection))? {
                    return Ok(());
                }
                if random.f64() < chance {
                    visit(Doc::from_trusted(records.value()))?;
                }
            }
            next = RecordId(record_id(records.key())?.0 + 1);
        }
    }
}
