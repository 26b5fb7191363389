//! `getLog`.

use skink_value::{ArrayBuf, DocWriter, Result, array, bail};

use crate::reply;
use crate::request::Call;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let lines = match call.required_subject()? {
        "*" => {
            reply.push("names", array!["global", "startupWarnings"]);
            return Ok(());
        }
        "global" => call.server.log.global(),
        "startupWarnings" => call.server.log.startup_warnings(),
        other => bail!(OperationFailed, "there is no log named '{other}'"),
    };
    reply.push("totalLinesWritten", reply::count(lines.total)).push("log", ArrayBuf::from_iter(lines.recent));
    Ok(())
}
