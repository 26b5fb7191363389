//! `startSession`, `refreshSessions`, `endSessions` and `killSessions`. All that a session holds is its cursors.

use foldhash::HashSet;
use skink_value::{DocWriter, Result, Value, error};

use crate::cursors::SESSION_TIMEOUT_MINUTES;
use crate::request::{Call, List, Session, SessionId, Uuid};

pub fn start(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|cause| error!(InternalError, "cannot choose a session id: {cause}"))?;
    // The version and the variant of a random UUID.
    (id[6], id[8]) = (id[6] & 0x0F | 0x40, id[8] & 0x3F | 0x80);
    reply.document("id").push("id", Uuid(id).value());
    reply.push("timeoutMinutes", SESSION_TIMEOUT_MINUTES);
    Ok(())
}

pub fn refresh(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    named(call)?.into_iter().for_each(|session| call.server.cursors.refresh(session));
    Ok(())
}

pub fn end(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let sessions = named(call)?;
    call.server.cursors.kill_in_sessions(|session| sessions.contains(&session));
    Ok(())
}

pub fn kill(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.required_subject::<Value<'_>>()?;
    let sessions = named(call)?;
    call.server.cursors.kill_in_sessions(|session| sessions.is_empty() || sessions.contains(&session));
    Ok(())
}

fn named(call: &mut Call<'_>) -> Result<HashSet<SessionId>> {
    call.parse::<()>()?;
    if call.subject::<Value<'_>>()?.is_nullish() {
        return Ok(HashSet::default());
    }
    Ok(call.subject::<List<'_, Session<'_>>>()?.iter().map(|session| session.id).collect())
}
