//! `killCursors`. Anyone may close their own.

use skink_value::{Array, ArrayBuf, DocWriter, Namespace, Result};

use crate::cursors::Owner;
use crate::request::{Call, List, arguments};
use crate::security::{Check, Resource, actions};

arguments! {
    struct Request<'a> {
        b"cursors" => cursors: Required<List<'a, i64>>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    Namespace::new(call.database, call.subject()?)?;
    let (mut killed, mut not_found) = (ArrayBuf::new(), ArrayBuf::new());
    for id in request.cursors.iter() {
        if call.server.cursors.kill_if(id, |owner| admit(call, owner))? { &mut killed } else { &mut not_found }
            .push(id);
    }
    reply.push("cursorsKilled", killed).push("cursorsNotFound", not_found);
    reply.push("cursorsAlive", Array::EMPTY).push("cursorsUnknown", Array::EMPTY);
    Ok(())
}

fn admit(call: &Call<'_>, Owner { user, namespace, .. }: &Owner) -> Result<()> {
    let (mut check, any) = (Check::of(call), actions!("killAnyCursor"));
    if *user == call.client.identity || check.allows(any, Resource::Data(namespace.database(), namespace.collection()))
    {
        return Ok(());
    }
    check.require(any, Resource::Cluster)
}
