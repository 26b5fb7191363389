//! `dropDatabase`.

use skink_value::{DocWriter, Result, ensure};

use crate::request::{Call, whole};

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    ensure!(whole(call.required_subject()?) == 1, 5255100, "dropDatabase takes the value 1");
    call.db().drop_database(call.database)?;
    call.server.replica_set.as_ref().map_or(Ok(()), |set| set.local.drop_database(call.database))
}
