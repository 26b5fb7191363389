//! `getDefaultRWConcern`. The defaults cannot be changed, so they are always the implicit ones.

use std::time::SystemTime;

use skink_value::{DocWriter, Result, doc, ensure};

use crate::reports::date;
use crate::request::{Call, Truth, arguments};

arguments! {
    struct Request {
        b"inMemory" => _is_the_same_on_disk: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<Request>()?;
    ensure!(call.server.replica_set.is_some(), 51300, "getDefaultRWConcern needs a replica set");
    reply
        .push("defaultReadConcern", doc! { "level": "local" })
        .push("defaultWriteConcern", doc! { "w": "majority", "wtimeout": 0 })
        .push("defaultWriteConcernSource", "implicit")
        .push("defaultReadConcernSource", "implicit")
        .push("localUpdateWallClockTime", date(SystemTime::now() - call.server.started.elapsed()));
    Ok(())
}
