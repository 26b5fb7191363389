//! `whatsmyuri`.

use skink_value::{DocWriter, Result};

use crate::request::Call;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    reply.push("you", call.client.peer.address.to_string());
    Ok(())
}
