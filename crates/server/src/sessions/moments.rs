//! The snapshots that have been handed to snapshot reads, kept so that later reads can ask for the same time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skink_db::internal::{Db, Moment};
use skink_value::{Code, Result, Timestamp, error};

const LIFETIME: Duration = Duration::from_mins(5);
const MOST_MOMENTS: usize = 10_000;

#[derive(Default)]
pub struct Moments(Mutex<BTreeMap<u64, (Moment, Instant)>>);

impl Moments {
    /// With no time, it is now.
    pub fn at(&self, db: &Db, time: Option<Timestamp>) -> Result<Moment> {
        if let Some(moment) = time.and_then(|time| Some(self.0.lock().get(&time.to_bits())?.0.clone())) {
            return Ok(moment);
        }
        let moment = db.moment(time).map_err(|error| match error.code() {
            Code::SnapshotTooOld => error!(SnapshotTooOld, "the data as it was at atClusterTime is no longer kept"),
            _ => error,
        })?;
        let mut moments = self.0.lock();
        moments.insert(moment.time.to_bits(), (moment.clone(), Instant::now()));
        if moments.len() > MOST_MOMENTS {
            moments.pop_first();
        }
        Ok(moment)
    }

    pub fn expire(&self, now: Instant) {
        self.0.lock().retain(|_, (moment, taken)| now - *taken < LIFETIME && !moment.is_expired());
    }
}
