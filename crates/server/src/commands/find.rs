//! `find`.

use skink_db::internal::{Cursor, Find};
use skink_value::{Doc, DocWriter, Namespace, Result, ensure};

use crate::reply::{DEFAULT_FIRST_BATCH, FirstBatch};
use crate::request::{Call, Hint, Switch, arguments};

arguments! {
    struct Request<'a> {
        b"filter" => filter: StrictOptional<&'a Doc>,
        b"projection" => projection: StrictOptional<&'a Doc>,
        b"sort" => sort: StrictOptional<&'a Doc>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: StrictOptional<&'a Doc>,
        b"let" => variables: Optional<&'a Doc>,
        b"skip" => skip: Optional<u64>,
        b"limit" => limit: Optional<u64>,
        b"batchSize" => batch_size: Optional<u64>,
        b"singleBatch" => single_batch: StrictOptional<bool>,
        b"allowDiskUse" => allow_disk_use: StrictOptional<bool>,
        b"min" => min: StrictOptional<&'a Doc>,
        b"max" => max: StrictOptional<&'a Doc>,
        b"returnKey" => return_key: StrictOptional<bool>,
        b"showRecordId" => show_record_id: StrictOptional<bool>,
        b"tailable" => tailable: StrictOptional<bool>,
        b"awaitData" => await_data: StrictOptional<bool>,
        b"noCursorTimeout" => no_cursor_timeout: StrictOptional<bool>,
        b"oplogReplay" => _oplog_replay: StrictOptional<bool>,
        b"allowPartialResults" => _allow_missing_shards: StrictOptional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let cursor = request.open(call, &namespace)?;
    let first = FirstBatch {
        size: request.batch_size.unwrap_or(DEFAULT_FIRST_BATCH),
        limit: request.limit(),
        is_last: request.single_batch.is_on(),
        times_out: !request.no_cursor_timeout.is_on(),
        awaits_data: request.await_data.is_on(),
    };
    first.write(call, namespace, cursor, reply)
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    call.parse::<Request<'_>>()?.open(call, &call.namespace()?)
}

impl Request<'_> {
    fn limit(&self) -> Option<u64> {
        self.limit.filter(|&limit| limit > 0)
    }

    #[inline]
    fn open(&self, call: &Call<'_>, namespace: &Namespace) -> Result<Cursor> {
        if call.is_api_strict {
            self.check_stable()?;
        }
        let tails = self.tailable.is_on();
        ensure!(!tails || !self.single_batch.is_on(), BadValue, "a tailable cursor cannot have singleBatch");
        ensure!(tails || !self.await_data.is_on(), FailedToParse, "awaitData needs a tailable cursor");
        let find = Find {
            filter: self.filter.unwrap_or_default(),
            projection: self.projection.unwrap_or_default(),
            sort: self.sort.unwrap_or_default(),
            hint: Hint::given(self.hint),
            min: self.min.unwrap_or_default(),
            max: self.max.unwrap_or_default(),
            skip: self.skip.unwrap_or(0),
            limit: self.limit(),
            return_key: self.return_key.is_on(),
            show_record_id: self.show_record_id.is_on(),
            forbid_disk_use: self.allow_disk_use == Some(false),
        };
        let operation = call.operation(namespace, self.collation, self.variables);
        if tails { call.db().tail(operation, find) } else { call.db().find(operation, find) }
    }

    fn check_stable(&self) -> Result<()> {
        let unstable = [
            ("min", self.min.is_some()),
            ("max", self.max.is_some()),
            ("returnKey", self.return_key.is_some()),
            ("showRecordId", self.show_record_id.is_some()),
            ("tailable", self.tailable.is_some()),
            ("awaitData", self.await_data.is_some()),
            ("noCursorTimeout", self.no_cursor_timeout.is_some()),
        ];
        for (name, is_given) in unstable {
            ensure!(!is_given, APIStrictError, "apiStrict is set, but find's {name} is not in API Version 1");
        }
        Ok(())
    }
}
