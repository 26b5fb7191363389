//! `buildInfo`. Clients choose what to send by `version`, so that is MongoDB's, and `skink` is Skink's own.

use skink_value::{Array, DocWriter, MAX_DOCUMENT_SIZE, Result, array};

use crate::request::Call;

pub const MONGODB_VERSION: &str = "8.0.0";
pub const GIT_VERSION: &str = "nogitversion";

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    reply
        .push("version", MONGODB_VERSION)
        .push("versionArray", array![8, 0, 0, 0])
        .push("skink", crate::VERSION)
        .push("gitVersion", GIT_VERSION)
        .push("modules", Array::EMPTY)
        .push("allocator", "mimalloc")
        .push("javascriptEngine", "none")
        .push("sysInfo", "deprecated")
        .push("bits", usize::BITS as i32)
        .push("debug", cfg!(debug_assertions))
        .push("maxBsonObjectSize", MAX_DOCUMENT_SIZE as i32)
        .push("storageEngines", array!["skink"]);
    Ok(())
}
