//! `collMod`. The database checks the options, because it is what keeps them.

use skink_value::{DocWriter, Result};

use super::create::collection_options;
use crate::request::Call;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let options = collection_options(call)?;
    reply.push_all(&call.db().modify_collection(&call.namespace()?, &options, call.interrupt())?);
    Ok(())
}
