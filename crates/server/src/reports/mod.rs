//! The stages that start a pipeline with documents that the server makes. Each is a file, and a row of [`REPORTS`].

mod coll_stats;
pub mod current_op;
mod index_stats;
mod plan_cache_stats;
mod sessions;

use std::time::SystemTime;

pub use sessions::identities;
use skink_value::{Array, ArrayBuf, DocBuf, Field, Namespace, Result, Value, array, bail, doc};

use crate::request::Call;
use crate::security::Name;
use crate::security::{Need, needs};

pub struct Report {
    pub name: &'static str,
    pub need: Need,
    /// Takes the stage's argument.
    pub make: fn(&Call<'_>, &Namespace, Value<'_>) -> Result<Vec<DocBuf>>,
}

const REPORTS: &[Report] = &[
    Report { name: "$collStats", need: Need::collection("collStats"), make: coll_stats::make },
    Report { name: "$currentOp", need: needs::CURRENT_OP_REPORT, make: current_op::make },
    Report { name: "$indexStats", need: Need::collection("indexStats"), make: index_stats::make },
    Report { name: "$listLocalSessions", need: needs::LIST_SESSIONS_REPORT, make: sessions::make },
    Report { name: "$planCacheStats", need: Need::collection("planCacheRead"), make: plan_cache_stats::make },
];

/// The names of the stages that the server implements itself.
pub fn report_names() -> impl Iterator<Item = &'static str> {
    REPORTS.iter().map(|report| report.name).chain(["$changeStream", "$changeStreamSplitLargeEvent"])
}

/// The report that starts a pipeline, with its argument. It is an error to have one anywhere else.
pub fn starting(pipeline: &Array) -> Result<Option<(&'static Report, Value<'_>)>> {
    if let Some((report, _)) = stages(pipeline).skip(1).flatten().find_map(as_report) {
        bail!(40602, "{} must be the first stage", report.name);
    }
    let facets = stages(pipeline).flatten().filter(|stage| stage.is_named(b"$facet"));
    let branches = facets.filter_map(|facet| facet.value().as_doc()).flatten();
    let mut within = branches.filter_map(|branch| branch.value().as_array()).flat_map(stages).flatten();
    if let Some((report, _)) = within.find_map(as_report) {
        bail!(40600, "{} cannot be used within $facet", report.name);
    }
    Ok(stages(pipeline).next().flatten().and_then(as_report))
}

/// `None` stands for a malformed stage, which the pipeline's parser will refuse.
fn stages(pipeline: &Array) -> impl Iterator<Item = Option<Field<'_>>> {
    pipeline.iter().map(|stage| stage.as_doc().filter(|stage| stage.iter().nth(1).is_none())?.first())
}

fn as_report(stage: Field<'_>) -> Option<(&'static Report, Value<'_>)> {
    named(stage.name()).map(|report| (report, stage.value()))
}

pub fn named(name: &[u8]) -> Option<&'static Report> {
    REPORTS.iter().find(|report| name == report.name.as_bytes())
}

/// This server's name and port.
pub fn host(call: &Call<'_>) -> String {
    format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), call.server.port)
}

/// What a command runs on, as `currentOp` and a profile give it. Names that are not valid may be of any length.
pub fn namespace_of((database, collection): (&[u8], Option<&[u8]>)) -> String {
    let [database, collection] = [database, collection.unwrap_or(b"$cmd")].map(|name| &name[..name.len().min(255)]);
    format!("{}.{}", String::from_utf8_lossy(database), String::from_utf8_lossy(collection))
}

pub fn users(only: &Name) -> ArrayBuf {
    array![doc! { "user": &only.name, "db": &only.database }]
}

pub fn date(time: SystemTime) -> Value<'static> {
    Value::Date(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64))
}
