//! `fsync`, which returns after a full checkpoint.

use skink_value::{DocWriter, Error, Result, Value};

use crate::request::{Call, arguments};

arguments! {
    struct Request<'a> {
        b"lock" => lock: Optional<Value<'a>>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    if call.parse::<Request<'_>>()?.lock.is_some_and(Value::is_truthy) {
        return Err(Error::unsupported("fsync with lock"));
    }
    call.db().checkpoint()?;
    reply.push("numFiles", 1);
    Ok(())
}
