//! `explain`. A command other than `find` and `aggregate` is explained as the `find` for its documents.

use skink_db::{Cursor, Verbosity};
use skink_value::{Doc, DocBuf, DocWriter, Result, bail, ensure};

use super::{build_info, table};
use crate::request::{Call, arguments};

arguments! {
    struct Request<'a> {
        b"verbosity" => verbosity: Optional<&'a str>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let verbosity = match call.parse::<Request<'_>>()?.verbosity {
        Some("queryPlanner") => Verbosity::QueryPlanner,
        Some("executionStats") => Verbosity::ExecutionStats,
        Some("allPlansExecution") | None => Verbosity::AllPlansExecution,
        Some(other) => bail!(BadValue, "verbosity is queryPlanner, executionStats or allPlansExecution, not '{other}'"),
    };
    let (body, database): (&Doc, _) = (call.required_subject()?, call.database);
    let command = table::named_by(body)?;
    let Some(plan) = command.plan else { bail!(IllegalOperation, "{} cannot be explained", command.name) };
    (call.command, call.body) = (command, body);
    let cursor = plan(call)?;
    ensure!(call.database == database, InvalidNamespace, "explain and its command name different databases");
    write(call, cursor, verbosity, reply)
}

pub fn write(call: &Call<'_>, cursor: Cursor, verbosity: Verbosity, reply: &mut DocWriter<'_>) -> Result<()> {
    reply.push("explainVersion", "1").push_all(&cursor.explain(call.db(), call.interrupt(), verbosity)?);
    let mut command: DocBuf = call.body.iter().filter(|field| !field.is_named(b"$db")).collect();
    reply.push("command", &*command.push("$db", call.database));
    reply
        .document("serverInfo")
        .push("host", &*rustix::system::uname().nodename().to_string_lossy())
        .push("port", i32::from(call.server.port))
        .push("version", build_info::MONGODB_VERSION);
    Ok(())
}
