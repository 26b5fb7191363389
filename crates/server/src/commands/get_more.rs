//! `getMore`.

use std::time::{Duration, Instant};

use skink_value::{DocWriter, Namespace, Result, bail, ensure};

use super::Sequel;
use crate::cursors::Owner;
use crate::reply;
use crate::request::{Call, arguments};
use crate::security::Check;

const DEFAULT_WAIT: Duration = Duration::from_secs(1);

arguments! {
    struct Request<'a> {
        b"collection" => collection: Required<&'a str>,
        b"batchSize" => batch_size: Optional<u64>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let id: i64 = call.required_subject()?;
    let namespace = Namespace::new(call.database, request.collection)?;
    let mut awaits_data = false;
    let (mut results, loan) = call.server.cursors.check_out(id, |owner| {
        awaits_data = owner.awaits_data;
        admit(call, &namespace, owner).inspect(|()| call.client.peer.note_origin(owner.origin.clone()))
    })?;
    let deadline = awaits_data.then(|| Instant::now() + call.take_time_limit().unwrap_or(DEFAULT_WAIT));
    if let Some(time_left) = results.time_left {
        call.limit_time(time_left);
    }
    call.interrupt().check()?;

    let size = request.batch_size.filter(|&size| size > 0).unwrap_or(u64::MAX);
    let mut reply = reply.document("cursor");
    let has_more = reply::batch(call, &mut results, size, deadline, "nextBatch", &mut reply)?;
    if has_more {
        loan.give_back(results)?;
        call.sequel = Sequel::NextBatch(id);
    }
    reply.push("id", if has_more { id } else { 0 }).push("ns", namespace.as_str());
    Ok(())
}

fn admit(call: &Call<'_>, namespace: &Namespace, owner: &Owner) -> Result<()> {
    ensure!(owner.user == call.client.identity, Unauthorized, "the cursor belongs to another user");
    let mut check = Check::of(call);
    owner.needs.iter().try_for_each(|(actions, resource)| check.require(actions, resource))?;
    match (owner.session, call.session) {
        (None, Some(_)) => bail!(50736, "the cursor was opened outside a session, and cannot be read in one"),
        (Some(_), None) => bail!(50737, "the cursor was opened in a session, and cannot be read outside it"),
        (opener, reader) => ensure!(opener == reader, 50738, "the cursor was opened in another session"),
    }
    match (owner.transaction, call.transaction()) {
        (None, Some(_)) => bail!(50739, "the cursor was opened outside a transaction, and cannot be read in one"),
        (Some(_), None) => bail!(50740, "the cursor was opened in a transaction, and cannot be read outside it"),
        (opener, reader) => ensure!(opener == reader, 50741, "the cursor was opened in another transaction"),
    }
    ensure!(owner.namespace == *namespace, Unauthorized, "the cursor belongs to {}, not {namespace}", owner.namespace);
    ensure!(
        owner.awaits_data || call.time_left().is_none(),
        BadValue,
        "getMore takes maxTimeMS only for a cursor that awaits data"
    );
    Ok(())
}
