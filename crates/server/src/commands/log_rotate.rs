//! `logRotate`.

use skink_value::{DocWriter, Result, Value, ensure, error};

use crate::request::Call;

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let name = call.subject::<Value<'_>>()?.as_str().unwrap_or("server");
    ensure!(name == "server", NoSuchKey, "there is no log named '{name}': the only one is 'server'");
    call.server.log.rotate().map_err(|cause| error!(OperationFailed, "cannot rotate the log: {cause}"))
}
