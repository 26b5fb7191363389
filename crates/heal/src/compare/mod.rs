//! `dbCheck`: the primary hashes ranges and puts the hashes in the log, and every other member hashes the same ranges.
//!
//! Each note is a landmark, at which every member takes a snapshot. A hash is of the snapshot of the landmark before its own.
//! So all hash the same commit whatever is being written, and no writer waits.

mod lead;
mod note;

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use lead::Leading;
use note::{Batch, Digest, Event, Note, hash};
use parking_lot::Mutex;
use skink_db::internal::{Anatomy, Lead};
use skink_store::integrity::Landmark;
use skink_store::{Snapshot, TableId};
use skink_value::{Namespace, Result, Timestamp, ValueBuf, doc, ensure, error};

use crate::Healer;
use crate::finding::{Finder, Trouble};
use crate::health_log::{Severity, Subject};
use crate::pace::{Throttle, lower_priority};
use crate::report::long;

const MOST_WAITING: usize = 16;

/// A member lets go of a snapshot for which no hash has come in this time.
const PATIENCE: Duration = Duration::from_mins(1);

pub struct Check {
    /// With none, every database is checked, and the catalog too.
    pub database: Option<String>,
    pub collection: Option<String>,
    /// The documents whose `_id`s are above the first and up to the second. Some others may be checked with them.
    pub ids: Option<(ValueBuf, ValueBuf)>,
    /// Checks this index alone.
    pub index: Option<String>,
    /// For each table.
    pub most_entries: u64,
    pub most_bytes: u64,
    pub batch_entries: u64,
    pub batch_time: Duration,
    /// Has every member validate the collection too.
    pub validates: bool,
    /// Logs only what is wrong.
    pub is_quiet: bool,
}

impl Default for Check {
    fn default() -> Self {
        let (database, collection, ids, index, validates, is_quiet) = Default::default();
        let (most_entries, most_bytes, batch_entries, batch_time) = (u64::MAX, u64::MAX, 5000, Duration::from_secs(1));
        Self {
            database,
            collection,
            ids,
            index,
            most_entries,
            most_bytes,
            batch_entries,
            batch_time,
            validates,
            is_quiet,
        }
    }
}

/// The check goes on if this is dropped.
pub struct CheckHandle(mpsc::Receiver<Result<()>>);

impl CheckHandle {
    /// The primary's outcome, if it has finished by then. The other members may be a little behind.
    pub fn wait(&self, time: Duration) -> Option<Result<()>> {
        self.0.recv_timeout(time).ok()
    }
}

#[derive(Default)]
pub struct Checks {
    waiting: Mutex<VecDeque<(Check, mpsc::Sender<Result<()>>)>>,
    following: Mutex<Following>,
}

/// What a member that follows a check remembers from one landmark to the next.
#[derive(Default)]
struct Following {
    last: Option<Landmark>,
    /// A table that has been equal from its first key up to this one, and the timestamp at which that began.
    agreed: Option<(TableId, Vec<u8>, u64)>,
}

impl Healer {
    /// Queues a check. On a server that stands alone there is nothing to compare with, so it validates instead.
    pub fn begin_check(&self, check: Check) -> Result<CheckHandle> {
        ensure!(self.store().lead() != Lead::NONE, NotWritablePrimary, "not primary: dbCheck starts on the primary");
        self.chosen(&check)?;
        let ((done, outcome), mut queue) = (mpsc::channel(), self.checks.waiting.lock());
        ensure!(
            queue.len() < MOST_WAITING,
            OperationFailed,
            "{MOST_WAITING} checks are waiting already, which is the limit"
        );
        queue.push_back((check, done));
        self.store().end_wait_for_landmark();
        Ok(CheckHandle(outcome))
    }

    fn chosen(&self, check: &Check) -> Result<Vec<Namespace>> {
        let snapshot = self.store().snapshot();
        let collections = match check.database.as_deref().zip(check.collection.as_deref()) {
            Some((database, name)) => vec![self.db.anatomy(&snapshot, &Namespace::new(database, name)?)?],
            None => self.db.anatomies(&snapshot, check.database.as_deref())?,
        };
        if let Some(name) = &check.index {
            let has_it = |each: &Anatomy| each.tables().into_iter().any(|table| each.index_name(table) == Some(name));
            ensure!(collections.iter().any(has_it), IndexNotFound, "index not found with name [{name}]");
        }
        Ok(collections.iter().map(|collection| collection.namespace().clone()).collect())
    }

    pub(crate) fn keep_comparing(&self) {
        lower_priority();
        while self.rest.check().is_ok() {
            let deadline = Instant::now() + PATIENCE;
            if !self.compare_next(deadline) && Instant::now() >= deadline {
                *self.checks.following.lock() = Following::default();
            }
        }
    }

    /// One step, as the background makes it: leads a check that is waiting, or follows a landmark that comes by the deadline.
    /// Returns whether there was either.
    pub fn compare_next(&self, deadline: Instant) -> bool {
        let next = self.checks.waiting.lock().pop_front();
        let Some((check, done)) = next else {
            let landmark = self.store().next_landmark(deadline);
            return landmark.map(|landmark| self.follow(landmark, &mut self.checks.following.lock())).is_some();
        };
        let outcome = self.lead_check(&check);
        if let Err(error) = &outcome {
            tracing::warn!(code = ?error.code(), "A dbCheck was cut short");
            self.add_to_log(
                &Subject::default(),
                Severity::Warning,
                "dbCheckStop",
                error.message(),
                &doc! { "success": false },
            );
        }
        _ = done.send(outcome);
        true
    }

    fn lead_check(&self, check: &Check) -> Result<()> {
        let mut throttle = self.rest.throttle(&self.settings.check_mebibytes_per_second);
        let subjects = self.chosen(check)?.into_iter().map(Some).chain(check.database.is_none().then_some(None));
        for namespace in subjects {
            let Ok(collection) = namespace.map(|name| self.db.anatomy(&self.store().snapshot(), &name)).transpose()
            else {
                continue;
            };
            if self.members.get().is_some() {
                let (subject, lead) = (Subject::of(collection.as_ref()), self.store().lead());
                drop(collection);
                Leading { healer: self, check, subject, lead, throttle: &mut throttle }.run()?;
            } else if let Some(collection) = collection {
                self.check_alone(&collection, &mut throttle)?;
            }
        }
        Ok(())
    }

    fn check_alone(&self, collection: &Anatomy, throttle: &mut Throttle<'_>) -> Result<()> {
        let subject = Subject::of(Some(collection));
        self.add_to_log(&subject, Severity::Info, "dbCheckStart", "", &doc! {});
        let found = self.audit(collection, &mut |bytes| throttle.spend(bytes))?;
        let (severity, message) = outcome(found.errors.is_empty());
        let errors: skink_value::ArrayBuf = found.errors.iter().collect();
        self.add_to_log(
            &subject,
            severity,
            "dbCheckBatch",
            message,
            &doc! { "success": true, "count": long(found.records), "errors": errors },
        );
        self.add_to_log(&subject, Severity::Info, "dbCheckStop", "", &doc! {});
        Ok(())
    }

    fn follow(&self, landmark: Landmark, following: &mut Following) {
        let Ok(note) = postcard::from_bytes::<Note>(&landmark.note) else { return };
        let previous = following.last.take();
        if let Event::Batch { of, table, keys, digest } = &note.event {
            let hashed = match previous.filter(|previous| previous.stamp.timestamp == *of) {
                Some(Landmark { snapshot, .. }) => {
                    let owner = self.subject_in(&snapshot, &note.subject);
                    hash(&snapshot, owner.as_ref(), *table, keys, |_| false).map(|batch| (batch, owner))
                }
                None => Err(error!(SnapshotTooOld, "this member has restarted or fallen behind")),
            };
            let is_consistent = hashed.as_ref().is_ok_and(|(batch, _)| batch.digest == *digest);
            match hashed {
                Ok((batch, owner)) => self.log_batch(&note, owner.as_ref(), &batch, &landmark),
                Err(error) => {
                    let data = doc! { "success": false, "error": error.message() };
                    self.add_to_log(
                        &note.subject,
                        Severity::Warning,
                        "dbCheckBatch",
                        "dbCheck batch not checked",
                        &data,
                    );
                }
            }
            let goes_on =
                following.agreed.take().filter(|(known, reached, _)| known == table && *reached == keys.start);
            let since =
                goes_on.map(|(.., since)| since).or(keys.start.is_empty().then_some(*of)).filter(|_| is_consistent);
            match (since, &keys.end) {
                (Some(since), Some(end)) => following.agreed = Some((*table, end.clone(), since)),
                (Some(since), None) => {
                    let mut ledger = self.ledger.lock();
                    ledger.agreed.insert(table.0, since);
                    ledger.is_unsaved = true;
                }
                (None, _) => {}
            }
        } else {
            self.log_event(&note);
        }
        following.last = (!matches!(note.event, Event::Stop { .. })).then_some(landmark);
    }

    fn subject_in(&self, snapshot: &Snapshot, subject: &Subject) -> Option<Anatomy> {
        let found = self.db.anatomy(snapshot, &Namespace::parse(subject.namespace.as_ref()?).ok()?).ok();
        found.filter(|found| Some(found.uuid()) == subject.uuid)
    }

    fn log_event(&self, Note { subject, is_quiet, event }: &Note) {
        if let Event::Stop { validates } = event {
            validates.inspect(|&table| self.audits.add(table));
            self.save();
        }
        if !is_quiet {
            let operation = if matches!(event, Event::Start) { "dbCheckStart" } else { "dbCheckStop" };
            self.add_to_log(subject, Severity::Info, operation, "", &doc! {});
        }
    }

    /// A batch that differs from the primary's becomes a finding.
    fn log_batch(&self, note: &Note, owner: Option<&Anatomy>, found: &Batch, landmark: &Landmark) {
        let Event::Batch { of, table, ref keys, digest } = note.event else { return };
        let (is_consistent, index) = (found.digest == digest, owner.and_then(|owner| owner.index_name(table)));
        if !is_consistent || !note.is_quiet {
            let hex = |digest: Digest| format!("{:032x}", u128::from_be_bytes(digest.md5));
            let optime =
                doc! { "ts": Timestamp::from_bits(landmark.stamp.timestamp), "t": long(landmark.stamp.entry.term) };
            let mut data = doc! {
                "success": true,
                "count": long(found.digest.count),
                "bytes": long(found.digest.bytes),
                "md5": doc! { "expected": hex(digest), "found": hex(found.digest) },
                "batchStart": found.ends[0],
                "batchEnd": found.ends[1],
                "readTimestamp": Timestamp::from_bits(of),
                "optime": optime,
            };
            index.inspect(|name| _ = data.push("indexName", name));
            let (severity, message) = outcome(is_consistent);
            self.add_to_log(
                &note.subject,
                severity,
                if index.is_some() { "dbCheckIndexBatch" } else { "dbCheckBatch" },
                message,
                &data,
            );
        }
        if !is_consistent {
            self.open_finding(Trouble::Disagreement { table, keys: keys.clone(), is_narrowed: false }, Finder::DbCheck);
        }
    }
}

fn outcome(is_consistent: bool) -> (Severity, &'static str) {
    if is_consistent {
        (Severity::Info, "dbCheck batch consistent")
    } else {
        (Severity::Error, "dbCheck batch inconsistent")
    }
}
