//! `dbCheck`. It runs in the background, and its outcome is in each member's `local.system.healthlog`.

use std::time::{Duration, Instant};

use skink_db::internal::Interrupt;
use skink_heal::Check;
use skink_value::{Doc, DocWriter, Error, Result, Value, ValueBuf, bail, ensure, error};

use crate::request::{Call, Truth, arguments};

/// The reply waits this long for the check, so that a short one has ended by then.
const PATIENCE: Duration = Duration::from_secs(10);

arguments! {
    struct Request<'a> {
        b"minKey" => min_key: Optional<Value<'a>>,
        b"maxKey" => max_key: Optional<Value<'a>>,
        b"start" => start: Optional<&'a Doc>,
        b"end" => end: Optional<&'a Doc>,
        b"maxCount" => most_entries: Optional<u64>,
        b"maxSize" => most_bytes: Optional<u64>,
        b"maxDocsPerBatch" => batch_entries: Optional<u64>,
        b"maxBatchTimeMillis" => batch_millis: Optional<u64>,
        b"validateMode" => mode: Optional<&'a str>,
        b"secondaryIndex" => index: Optional<&'a str>,
        b"snapshotRead" => _always_on_a_snapshot: Optional<Truth>,
        b"batchWriteConcern" => write_concern: Optional<&'a Doc>,
    }
}

pub fn run(call: &mut Call<'_>, _: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    ensure!(call.database != "local", InvalidNamespace, "Cannot run dbCheck on local database");
    let collection = call.subject::<Value<'_>>()?.as_str().map(String::from);
    let check = Check { database: Some(call.database.into()), collection, ..request.into_check()? };
    let (handle, deadline) = (call.server.health.data.begin_check(check)?, Instant::now() + PATIENCE);
    while Instant::now() < deadline && call.interrupt().check().is_ok() {
        if let Some(outcome) = handle.wait(Interrupt::LONGEST_WAIT) {
            return outcome;
        }
    }
    Ok(())
}

impl Request<'_> {
    fn into_check(self) -> Result<Check> {
        // Each batch waits for a majority, which is enough for any but a larger number or a mode.
        let concern = self.write_concern.and_then(|concern| concern.get("w"));
        let is_met = |w: Value<'_>| {
            w.as_str() == Some("majority") || w.as_number().is_some_and(|w| matches!(w.to_exact_i64(), Some(0 | 1)))
        };
        if !concern.is_none_or(is_met) {
            return Err(Error::unsupported("a batchWriteConcern beyond the majority"));
        }
        let validates = match self.mode {
            None | Some("dataConsistency") => false,
            Some("dataConsistencyAndMissingIndexKeysCheck" | "extraIndexKeysCheck") => true,
            Some(other) => bail!(BadValue, "'{other}' is not a validateMode"),
        };
        let bound = |key: Option<Value<'_>>, document: Option<&Doc>| match (key, document) {
            (Some(_), Some(_)) => {
                Err(error!(InvalidOptions, "dbCheck takes minKey and maxKey, or start and end, but not both"))
            }
            (None, Some(document)) => document
                .get("_id")
                .map(|id| Some(ValueBuf::new(id)))
                .ok_or_else(|| error!(BadValue, "start and end must each have an _id")),
            (key, None) => Ok(key.map(ValueBuf::new)),
        };
        let ids = match (bound(self.min_key, self.start)?, bound(self.max_key, self.end)?) {
            (None, None) => None,
            (after, last) => {
                Some((after.unwrap_or(ValueBuf::new(Value::MinKey)), last.unwrap_or(ValueBuf::new(Value::MaxKey))))
            }
        };
        if ids.is_some() && self.index.is_some() {
            return Err(Error::unsupported("bounds on the dbCheck of a secondaryIndex"));
        }
        ensure!(self.batch_entries != Some(0), BadValue, "maxDocsPerBatch must be at least 1");
        ensure!(
            self.batch_millis.is_none_or(|millis| millis >= 10),
            BadValue,
            "maxBatchTimeMillis must be at least 10"
        );
        let usual = Check::default();
        Ok(Check {
            ids,
            validates,
            index: self.index.map(String::from),
            most_entries: self.most_entries.unwrap_or(usual.most_entries),
            most_bytes: self.most_bytes.unwrap_or(usual.most_bytes),
            batch_entries: self.batch_entries.unwrap_or(usual.batch_entries),
            batch_time: self.batch_millis.map_or(usual.batch_time, Duration::from_millis),
            ..usual
        })
    }
}
