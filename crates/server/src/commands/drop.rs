//! `drop`.

use skink_value::{DocWriter, Result};

use crate::reply;
use crate::request::Call;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let namespace = call.namespace()?;
    if let Some(indexes) = call.db().drop_collection(&namespace)? {
        if indexes > 0 {
            reply.push("nIndexesWas", reply::count(indexes));
        }
        reply.push("ns", namespace.as_str());
    }
    Ok(())
}
