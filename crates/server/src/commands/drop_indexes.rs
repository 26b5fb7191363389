//! `dropIndexes`.

use skink_value::{DocWriter, Result, Value};

use crate::reply;
use crate::request::{Argument, Call, Label, List, arguments};

arguments! {
    struct Request<'a> {
        b"index" => which: StrictRequired<Which<'a>>,
    }
}

struct Which<'a>(Value<'a>);

impl<'a> Argument<'a> for Which<'a> {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        match value {
            Value::String(_) | Value::Document(_) => Ok(Which(value)),
            Value::Array(_) => List::<&str>::read(value, label).map(|_| Which(value)),
            _ => Err(label.wrong_type(value, "a name, an array of names or a key pattern")),
        }
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let Request { which: Which(which) } = call.parse()?;
    reply.push("nIndexesWas", reply::count(call.db().drop_indexes(&call.namespace()?, which)?));
    if which.as_str() == Some("*") {
        reply.push("msg", "non-_id indexes dropped for collection");
    }
    Ok(())
}
