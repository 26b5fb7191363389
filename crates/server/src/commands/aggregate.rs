//! `aggregate`.

use skink_db::internal::{Aggregate, Cursor, Verbosity, out_to_files};
use skink_value::{ArrayBuf, Doc, DocWriter, Namespace, Result, Value, bail, ensure};

use super::{change_stream, explain};
use crate::reply::{DEFAULT_FIRST_BATCH, FirstBatch};
use crate::request::{Call, CursorOptions, Hint, List, Switch, Truth, arguments};
use crate::{outlet, reports};

/// The stages that make their own documents, and so can start a pipeline that names no collection.
const SOURCES: [&str; 6] =
    ["$documents", "$currentOp", "$changeStream", "$listLocalSessions", "$listCatalog", "$querySettings"];

arguments! {
    struct Request<'a> {
        b"pipeline" => pipeline: StrictRequired<List<'a, &'a Doc>>,
        b"cursor" => cursor: StrictOptional<CursorOptions>,
        b"explain" => explain: StrictOptional<bool>,
        b"allowDiskUse" => allow_disk_use: StrictOptional<bool>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
        b"let" => variables: Optional<&'a Doc>,
        b"bypassDocumentValidation" => bypass_validation: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = request.namespace(call)?;
    if request.explain.is_on() {
        return explain::write(call, |call| request.open(call, &namespace), Verbosity::QueryPlanner, reply);
    }
    let Some(options) = &request.cursor else { bail!(FailedToParse, "aggregate needs the 'cursor' option") };
    let mut cursor = request.open(call, &namespace)?;
    if let Some(stage) = cursor.take_out_to_files() {
        outlet::write(call, outlet::Request::parse(&stage, &call.server.config.outlets)?, &mut cursor)?;
        cursor = Cursor::over(Vec::new(), Doc::EMPTY)?;
    }
    let is_stream = cursor.is_change_stream();
    ensure!(
        !writes(call.body) || call.read_level != Some("linearizable"),
        InvalidOptions,
        "a pipeline that writes cannot be linearizable"
    );
    FirstBatch { awaits_data: is_stream, ..FirstBatch::of(options.batch_size.unwrap_or(DEFAULT_FIRST_BATCH)) }
        .write(call, namespace, cursor, reply)
}

/// Whether the command's pipeline ends by writing to a collection.
pub fn writes(body: &Doc) -> bool {
    let last = body.get("pipeline").and_then(|pipeline| pipeline.as_array()?.iter().last()?.as_doc());
    last.is_some_and(|last| {
        last.get("$out").is_some_and(|spec| out_to_files(spec).is_none()) || last.contains("$merge")
    })
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let request: Request<'_> = call.parse()?;
    ensure!(request.explain.is_none(), FailedToParse, "aggregate takes no 'explain' option within explain");
    request.open(call, &request.namespace(call)?)
}

impl Request<'_> {
    fn namespace(&self, call: &Call<'_>) -> Result<Namespace> {
        let Some(number) = call.subject::<Value<'_>>()?.as_number() else { return call.namespace() };
        ensure!(number.to_exact_i64() == Some(1), BadValue, "aggregate takes a collection's name or 1");
        let first_stage = self.pipeline.iter().next().and_then(Doc::first);
        let needs_no_collection = first_stage.is_some_and(|stage| SOURCES.contains(&stage.keyword()));
        ensure!(needs_no_collection, InvalidNamespace, "this pipeline needs a collection, not {{aggregate: 1}}");
        Namespace::new(call.database, "$cmd.aggregate")
    }

    fn open(&self, call: &Call<'_>, namespace: &Namespace) -> Result<Cursor> {
        let aggregate = Aggregate {
            pipeline: self.pipeline.array(),
            hint: Hint::given(self.hint),
            forbid_disk_use: self.allow_disk_use == Some(false),
            bypass_validation: self.bypass_validation.is_on(),
        };
        // So that `explain` refuses what a run would.
        if let Some(stage) = self.pipeline.iter().last().and_then(|last| out_to_files(last.get("$out")?)) {
            outlet::Request::parse(stage, &call.server.config.outlets)?;
        }
        let operation = call.operation(namespace, self.collation, self.variables);
        if let Some(argument) = change_stream::starting(aggregate.pipeline)? {
            return change_stream::open(call, operation, argument, aggregate.pipeline);
        }
        let Some((report, argument)) = reports::starting(aggregate.pipeline)? else {
            return call.db().aggregate(operation, aggregate);
        };
        ensure!(
            call.transaction().is_none(),
            OperationNotSupportedInTransaction,
            "{} cannot be part of a transaction",
            report.name
        );
        let documents = (report.make)(call, namespace, argument)?;
        let rest: ArrayBuf = aggregate.pipeline.iter().skip(1).collect();
        call.db().aggregate_over(operation, report.name, documents, Aggregate { pipeline: &rest, ..aggregate })
    }
}
