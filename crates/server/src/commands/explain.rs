//! `explain`.

use skink_db::internal::{Cursor, Explain, Verbosity};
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
    let plan_here = |call: &mut Call<'_>| {
        let cursor = plan(call)?;
        ensure!(call.database == database, InvalidNamespace, "explain and its command name different databases");
        Ok(cursor)
    };
    write(call, plan_here, verbosity, reply)
}

pub fn write(
    call: &mut Call<'_>,
    plan: impl FnOnce(&mut Call<'_>) -> Result<Cursor>,
    verbosity: Verbosity,
    reply: &mut DocWriter<'_>,
) -> Result<()> {
    call.notes = Some(Box::default());
    let cursor = plan(call)?;
    let notes = call.notes.take().unwrap_or_default();
    let request = Explain { verbosity, notes: &notes, is_pipeline: call.command.name == "aggregate" };
    reply.push("explainVersion", "1").push_all(&cursor.explain(call.db(), call.interrupt(), request)?);
    let mut command: DocBuf = call.body.iter().filter(|field| !field.is_named(b"$db")).collect();
    reply.push("command", &*command.push("$db", call.database));
    reply
        .document("serverInfo")
        .push("host", &*rustix::system::uname().nodename().to_string_lossy())
        .push("port", i32::from(call.server.port))
        .push("version", build_info::MONGODB_VERSION)
        .push("gitVersion", build_info::GIT_VERSION);
    Ok(())
}
